import { type DeviceAction, permitFor } from "./actions.ts";
import { type DeviceState, Judge } from "./judge.ts";
import { RESTART_TO_LOOSEN, Refusal } from "./refusal.ts";
import type { Rules } from "./rules.ts";

/** What a port's rules say to some writes and actions. */
export interface Verdict {
  needs: "nothing" | "token" | "person";
  warnings: string[];
  /** The device's state once the writes have arrived. */
  state: DeviceState;
}

type Request = { writes: Buffer[]; actions: Pick<DeviceAction, "type" | "content">[] };

export function isPermitted({ permits }: Rules, actions: DeviceAction[]): boolean {
  return actions.every((action) => permits.includes(permitFor(action)));
}

function judged(rules: Rules, state: DeviceState, { writes, actions }: Request): Verdict | Refusal {
  const judge = new Judge(rules, state);
  try {
    const allowed = writes.map((bytes) => judge.write(bytes));
    for (const { content } of actions) if (content) judge.file(content);
    const free = !allowed.includes(false) && isPermitted(rules, actions);
    const needs = free ? "nothing" : rules.needsPerson ? "person" : "token";
    return { needs, warnings: [...judge.warnings], state: judge.state };
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

function strictness(verdict: Verdict | Refusal): number {
  return ["nothing", "token", "person", "refusal"].indexOf(verdict instanceof Refusal ? "refusal" : verdict.needs);
}

/** Judges without changing anything. It says so where the edited file alone would ask for less. */
export function verdictOn(rules: Rules, state: DeviceState, request: Request): Verdict | Refusal {
  const verdict = judged(rules, state, request);
  const { edited } = rules;
  if (!edited || strictness(verdict) === 0) return verdict;
  const afterRestart = edited === "unguarded" ? 0 : strictness(judged(edited, state, request));
  if (afterRestart >= strictness(verdict)) return verdict;
  return verdict instanceof Refusal
    ? verdict.with({ hint: RESTART_TO_LOOSEN })
    : { ...verdict, warnings: [...verdict.warnings, RESTART_TO_LOOSEN] };
}
