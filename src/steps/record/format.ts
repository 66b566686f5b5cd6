import type { Table } from "../../base/table.ts";
import { decodePayload, type PayloadEncoding } from "../../protocol/payload.ts";

/** What the writer and the reader of a steps file agree on. docs/reference/formats.md describes the format. */
export const STEPS_VERSION = 2;

/** @limit Steps in a file. @past `export` and `run` fail. */
export const MAX_STEPS = 5000;
/** @limit A steps file. @past `export` and `run` fail. */
export const MAX_FILE_BYTES = 2 * 1024 * 1024;

/** Replaces a secret in a steps file: its text comes from this environment variable. */
export interface FromEnvironment {
  env: string;
  suffix?: string;
}

export interface Step {
  call: string;
  args: Table;
  expect: Table;
  pause_ms?: number;
  /** The version of the file that the step was read from. */
  version?: number;
}

export function isGiven(list: unknown): boolean {
  return Array.isArray(list) ? list.length > 0 : list !== undefined;
}

/** What a device that echoes will print first. Undefined if that is not known, as for a secret or a key. */
export function typedBy({ command, data, encoding = "utf8", keys }: Table): string | undefined {
  const typed = command ?? data ?? (isGiven(keys) ? undefined : "");
  return typeof typed === "string" ? decodePayload(typed, encoding as PayloadEncoding, "data").toString() : undefined;
}

/** True if a step checks the device's output. A returning prompt or a finished write shows only that the device is there. */
export function isCheck({ args, expect }: Step): boolean {
  const { stop, ok: _ok, ...content } = expect;
  if (Object.values(content).some(isGiven) || isGiven(args.fail_on)) return true;
  const stops = [stop ?? "match"].flat();
  return stops.every((each) => each === "crash") || (isGiven(args.until) && stops.every((each) => each === "match"));
}
