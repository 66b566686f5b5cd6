import type { Crash, CrashKind } from "../../journal/crash.ts";
import type { CrashFormat } from "../format.ts";

/** Safe mode is also entered on request, by a button or by `microcontroller.on_next_reset`. That is no crash. */
const CAUSES: [RegExp, CrashKind][] = [
  [/power dipped/i, "brownout"],
  [/watchdog/i, "watchdog"],
  [/stack overflow|stack was too small/i, "stack_overflow"],
  [/crashed hard|fatal error|failed to allocate|unable to allocate/i, "panic"],
];
const ADVICE = /^(?:Please file an issue|Press (?:reset|any key)| with the contents|https:\/\/github)/;

function parse(dump: string): Crash | undefined {
  const causes = dump.split("\n").filter((line, index) => index > 0 && !ADVICE.test(line));
  const kind = CAUSES.find(([words]) => words.test(causes.join(" ")))?.[1];
  const detail = causes.filter((line) => !line.includes("crashed hard")).join(" ");
  return kind && { kind, reason: `Safe mode: ${detail || causes[0]}`, frames: [] };
}

/** CircuitPython restarts in safe mode after its core has crashed, and then says why. */
export const circuitPython: CrashFormat = {
  markers: ["in safe mode"],
  opens: (line) => /^You are (?:running )?in safe mode\b/.test(line),
  continues: (line, earlier) =>
    [1, 2].includes(earlier.length) || ADVICE.test(line) || /this message:$/.test(earlier.at(-1) ?? ""),
  ends: (line) => /Press (?:reset to exit safe mode|any key to enter the REPL)/.test(line),
  maxUnrelatedLines: 2,
  parse,
};
