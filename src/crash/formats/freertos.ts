// FreeRTOS leaves the wording of its hooks to each firmware. These are the usual ones.
import type { Crash } from "../../journal/crash.ts";
import { type CrashFormat, capture, TAGS } from "../format.ts";

const LEVEL = String.raw`(?:(?:FreeRTOS|RTOS|fatal|error|panic)\W{1,4}){0,3}`;
const OVERFLOWS = [
  String.raw`(?:a |task )?stack[ _]?over ?flow(?: detected| occurred| hook| error)?(?:\W*$|\W+(?:(?:in|on|for|from|by) )?(?:task|thread)|(?: in|[:!\]]+| -) (?!(?:0|no|none|not|off|on|false|ok|enabled|disabled|check\w*)\b)\S{1,40}(?: \S{1,20})?$)`,
  String.raw`(?:task|thread)\W.{1,40}?(?<! no )(?:stack ?over ?flow(?:ed)?|overflowed (?:its |the )?stack)\W*$`,
  String.raw`vApplicationStackOverflowHook\b(?!.*\b(?:installed|registered|enabled)\b)`,
];
const OVERFLOW = new RegExp(`^${TAGS}${LEVEL}(?:${OVERFLOWS.join("|")})`, "i");
/** With a module's tag or with details, "malloc failed" is an ordinary error, which its caller handles. */
const NO_MEMORY = new RegExp(
  String.raw`^\W{0,40}${LEVEL}(?:pvPort)?malloc failed(?: hook)?(?:\W*$|\W+(?:heap|out of|halt|free heap))|^${TAGS}${LEVEL}vApplicationMallocFailedHook\b(?!.*\b(?:installed|registered|enabled)\b)`,
  "i",
);
const TASK = [
  /\b(?:task|thread)(?: ?name)?[ :=[]+["'[<]?(?!(?:stack|name|handle|0x\w+)\b)([\w./-]+(?: Svc)?)/i,
  /(?:overflow|detected|hook)(?: in|[:!]| -) ["']?([\w./-]+(?: Svc)?)/i,
];

function parse(line: string): Crash {
  const reason = line.replace(/^[^\w[]+|[\s*=]+$/g, "");
  return OVERFLOW.test(line)
    ? { kind: "stack_overflow", reason, frames: [], task: capture(line, ...TASK) }
    : { kind: "abort", reason, frames: [] };
}

export const freeRtos: CrashFormat = {
  markers: ["overflow", "over flow", "malloc failed", "MallocFailedHook"],
  opens: (line) => OVERFLOW.test(line) || NO_MEMORY.test(line),
  maxUnrelatedLines: 2,
  abortsNext: true,
  parse,
};
