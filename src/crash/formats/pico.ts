import type { Crash } from "../../journal/crash.ts";
import type { CrashFormat } from "../format.ts";

function parse(dump: string): Crash {
  const reason = dump.split("\n")[1]?.trim() ?? "panic()";
  const kind = /stack ?overflow/i.test(reason) ? "stack_overflow" : reason === "Hard assert" ? "assert" : "panic";
  return { kind, reason, frames: [] };
}

/** The Pico SDK's panic(): a heading, and then its message. */
export const pico: CrashFormat = {
  markers: ["*** PANIC ***"],
  opens: (line) => line === "*** PANIC ***",
  continues: (_line, earlier) => earlier.length === 1,
  maxUnrelatedLines: 1,
  parse,
};
