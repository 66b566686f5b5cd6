import type { ErrorCode } from "../base/error-codes.ts";
import { BenchError } from "../base/errors.ts";
import type { GdbError } from "../board/gdb/session.ts";
import { shorten } from "./inspector.ts";

export const NO_DEBUG_INFO_HINT = "Build with -g, do not strip the ELF, and `flash` it.";

const CAUSES: [said: RegExp, code: ErrorCode, hint: string][] = [
  [
    /(?:Cannot|Could not) insert|too many hardware/,
    "too_many_breakpoints",
    "The chip has too few comparators, or none for that address. Give fewer: a Cortex-M has 2 to 8 for `break` and 1 to 4 for `watch`, and an inlined function takes one for each copy.",
  ],
  [/No symbol table|has unknown type|no line number information/, "no_debug_info", NO_DEBUG_INFO_HINT],
  [
    /not defined|No symbol |No source file|No (?:compiled code for )?line|no member named/,
    "unknown_symbol",
    'Check the spelling. The compiler drops what is unused, and a local exists only in its function. commands: ["info functions NAME"] or ["info variables NAME"] searches.',
  ],
];

/** gdb's refusal of what a caller asked for, with its cause. */
export function explainRefusal(what: string, { message, output }: GdbError): BenchError {
  const said = /^Command aborted/.test(message) ? output : message;
  const [, code = "invalid_argument", hint = "Correct it. The board runs on."] =
    CAUSES.find(([pattern]) => pattern.test(said)) ?? [];
  return new BenchError(code, `${what} gdb: ${shorten(said.replace(/\s+/g, " ").trim(), 300)}`, hint);
}
