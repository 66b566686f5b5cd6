import type { Crash, Frame } from "../../journal/crash.ts";
import { faultIn, framesOf, hasRegisters, registersIn } from "../fault-registers.ts";
import { type CrashFormat, capture, captureAddress, captureNumber, printedFrame } from "../format.ts";

/** Every fault ends in this assertion too. Before NuttX 12 it had no message, and "line:" before the number. */
const ASSERTION =
  /Assertion failed ?(?<message>.{0,300}?):? at file: ?(?<file>\S{0,300}?)(?::| line: ?)(?<line>\d+)(?: task(?:\(CPU\d+\))?: (?<task>.{1,60}?)(?: process: .*| 0x\w+)?)?$/m;
const TRAP = /EXCEPTION: (.{1,60}?)\.? +MCAUSE: /;
const BACKTRACE = /(?:backtrace|BackTrace)\| ?(\d+)(?:\|\d+\])?:((?: +0x[\da-f]+)+)/g;
/** With CONFIG_DEBUG_FEATURES each line starts with the name of the function that prints it. */
const PRINTER = /^(?:(?:arm|arm64|riscv|xtensa|up)_\w+|_assert|\w{0,20}dump\w{0,20}):/;
const BODY =
  /^(?:Current Version: NuttX|PANIC!!!|Hard Fault |\w+ Stack:|(?:0x)?[\da-f]{8,16}: |\[BackTrace|backtrace\||\s)|^\w{1,4}: +(?:0x)?[\da-f]+\b/;

function backtraceOf(dump: string): Frame[] {
  const pc = captureAddress(dump, /\b(?:EPC|ELR): ?\s*(?:0x)?([\da-f]+)/);
  const ra = captureAddress(dump, /\b(?:RA|x30): ?\s*(?:0x)?([\da-f]+)/);
  const registers: Frame[] = pc
    ? [{ address: pc }, ...(ra ? [{ address: ra, role: "link" as const }] : [])]
    : framesOf(registersIn(dump));
  // The failed task's backtrace comes first, over several lines. Those of all tasks follow the task list.
  const rows = [...(dump.split(/\bPID +(?:GROUP|PRI)/)[0] ?? "").matchAll(BACKTRACE)];
  const addresses = rows
    .filter(([, task]) => task === rows[0]?.[1])
    .flatMap(([, , words = ""]) => words.trim().split(/ +/));
  if (addresses.length === 0) return registers;
  // A backtrace taken in the handler starts with the handler's own frames.
  const fault = addresses.findIndex((address) => Number(address) === Number(registers[0]?.address));
  return addresses
    .slice(Math.max(fault, 0))
    .map((address, depth) => ({ address, role: fault >= 0 && depth === 0 ? undefined : "return" }));
}

function parse(dump: string): Crash {
  const { message, task, ...place } = ASSERTION.exec(dump)?.groups ?? {};
  const facts = { frames: backtraceOf(dump), task, core: captureNumber(dump, / task\(CPU(\d+)\)/) };
  if (/PANIC!!! (?:Hard|Bus|Usage|Memory|Secure)|arm_(?:hard|bus|usage|mem|secure)fault/.test(dump))
    return { ...faultIn(dump), ...facts };
  const trap = capture(dump, TRAP);
  if (trap) {
    const address = /fault|misaligned/.test(trap) ? captureAddress(dump, /MTVAL: ([\da-f]+)/) : undefined;
    return { kind: "fault", reason: trap, fault_address: address, ...facts };
  }
  const reason = message === "panic" ? "PANIC()" : `Assertion failed${message ? `: ${message}` : ""}`;
  return {
    kind: message === "panic" ? "panic" : "assert",
    reason,
    ...facts,
    frames: [...printedFrame(place), ...facts.frames],
  };
}

const isBody = (line: string): boolean =>
  (PRINTER.test(line) || BODY.test(line) || TRAP.test(line) || hasRegisters(line)) && !ASSERTION.test(line);

export const nuttx: CrashFormat = {
  markers: [" at file:"],
  opens: (line) => ASSERTION.test(line),
  precedes: isBody,
  continues: isBody,
  maxUnrelatedLines: 4,
  parse,
};
