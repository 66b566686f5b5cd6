import type { Job } from "../base/jobs.ts";
import type { Fields, Reply } from "./tool.ts";

export interface News {
  events?: Fields[];
  events_omitted?: number;
  problems: readonly string[];
}

/** A call that outlasted `wait_ms`. The `job` tool gets its result. */
export interface RunningJob {
  state: "running";
  job: string;
  progress?: string;
  elapsed_ms: number;
}

export function runningReply(id: string, { progress, elapsedMs }: Job<Reply>): Reply<RunningJob> {
  return { fields: { state: "running", job: id, progress: progress?.message, elapsed_ms: elapsedMs } };
}

type ListNames<T> = { [Name in keyof T]-?: T[Name] extends readonly unknown[] ? Name : never }[keyof T];

/** `T` with its lists optional, since an empty one is left out. */
export type Compact<T> = string extends keyof T ? T : Omit<T, ListNames<T>> & Partial<Pick<T, ListNames<T>>>;

/** Drops undefined fields and empty lists, which would only cost tokens. */
export function compact<T extends object>(fields: T): Compact<T> {
  const kept: Partial<T> = {};
  for (const name in fields) {
    const value = fields[name];
    if (value !== undefined && !(Array.isArray(value) && value.length === 0)) kept[name] = value;
  }
  return kept as Compact<T>;
}
