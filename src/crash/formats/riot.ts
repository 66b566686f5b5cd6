import type { Crash, Frame } from "../../journal/crash.ts";
import { faultIn, hasRegisters } from "../fault-registers.ts";
import { type CrashFormat, capture, captureAddress, printedFrame } from "../format.ts";
import { describeTrap } from "../risc-v.ts";

const PANIC = "*** RIOT kernel panic:";
const HARD_FAULT = /^(?:Context before hardfault:|Stack pointer corrupted, reset to top of stack)$/m;
/** The place is a file and line with DEBUG_ASSERT_VERBOSE, and else the caller's address. */
const ASSERTION = /^(?:(?<file>\S{1,300}):(?<line>\d+)|(?<caller>0x[\da-f]+)) => (?:FAILED ASSERTION|\*\*\* RIOT)/m;
const BODY =
  /^(?:FSR\/FAR:|Misc$|[Aa]ctive thread:|Hard fault occurred|Attempting to recon|In GDB:|ISR stack overflowed|Unhandled trap:|Machine Cause Error|Trap: |FAILED ASSERTION|0x[\da-f]+$|\s)/;

function parse(dump: string): Crash {
  const task = capture(dump, /^Active thread: \d+ "(.*)"/m);
  if (/^(?:ISR stack overflowed|Stack pointer corrupted)/m.test(dump))
    return { ...faultIn(dump), kind: "stack_overflow", task };
  if (HARD_FAULT.test(dump)) return { ...faultIn(dump), task };
  const register = (name: string): string | undefined =>
    captureAddress(dump, new RegExp(`\\b${name}[:=] *0x([\\da-f]+)`));
  const [mcause, mepc, mtval] = ["mcause", "mepc", "mtval"].map(register);
  const trap = mcause && describeTrap(BigInt(mcause), mtval ? BigInt(mtval) : undefined);
  if (trap) return { ...trap, frames: mepc ? [{ address: mepc }] : [] };
  const place = ASSERTION.exec(dump)?.groups;
  const reason = capture(dump, /kernel panic:\n(?!\*\*\* )(.+)/) ?? (place ? "FAILED ASSERTION." : "Kernel panic");
  const callers = [...(place?.caller ? [place.caller] : []), ...(dump.match(/^0x[\da-f]+$/gm) ?? [])];
  return {
    kind: reason.startsWith("FAILED ASSERTION")
      ? "assert"
      : /stack (?:overflow|smashing)/i.test(reason)
        ? "stack_overflow"
        : "panic",
    reason,
    frames: [...printedFrame(place), ...callers.map((address): Frame => ({ address, role: "return" }))],
  };
}

export const riot: CrashFormat = {
  markers: ["RIOT kernel panic", "before hardfault", "Stack pointer corrupted", "=> FAILED ASSERTION"],
  opens: (line) => line.endsWith(PANIC) || HARD_FAULT.test(line) || ASSERTION.test(line),
  precedes: (line) =>
    /^(?:ISR stack overflowed|Unhandled trap:|Machine Cause Error|Trap: mcause| +m(?:cause|epc|tval):)/.test(line),
  continues: (line, earlier) => Boolean(earlier.at(-1)?.endsWith(PANIC)) || BODY.test(line) || hasRegisters(line),
  ends: (line) => /^\*\*\* (?:halted\.|rebooting\.\.\.)$/.test(line),
  closesHeader: (line) => line.endsWith(PANIC),
  maxUnrelatedLines: 4,
  parse,
};
