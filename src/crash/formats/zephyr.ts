import type { Crash, CrashKind, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, captureNumber, printedFrame } from "../format.ts";

const FATAL = />>> ZEPHYR FATAL ERROR \d+: (.{1,80}?)(?: on CPU \d+)?$/m;
const ASSERTION = /(ASSERTION FAIL (?:\[.{0,300}\] )?@ (?<file>\S{1,300}):(?<line>\d+))/;
/** The kernel logs its dump as the module "os". Zephyr 2.0 used printk. */
const MODULE = /^(?:os|FATAL):(?: |$)/;

const BODY = [
  /^\*{5} .{1,60} \*{5}$/,
  // A fault's details, an assertion's message, and most rows of registers.
  /^(?:\s| ?\*\* )/,
  /^[\w/[\] ]{1,12}: +(?:0x)?[0-9a-f]{8}/,
  /^(?:Faulting instruction|EXC_RETURN|call trace|Backtrace:|Current thread:|Fault during interrupt|ESR_ELn|ELR_ELn)/,
];

function isBody(line: string): boolean {
  return [MODULE, ...BODY].some((pattern) => pattern.test(line)) && !FATAL.test(line);
}

function classify(dump: string): [CrashKind, string] {
  const assertion = capture(dump, ASSERTION);
  const message = capture(dump, /ASSERTION FAIL .*\n\t(.+)/);
  if (assertion) return ["assert", message ? `${assertion}: ${message}` : assertion];
  const fatal = capture(dump, FATAL) ?? "Fatal error";
  if (/stack overflow/i.test(dump)) return ["stack_overflow", "Stack overflow"];
  // Arm's own reason codes all print as "Unknown error"; the fault's heading and detail say more.
  const fault = capture(dump, /^\*{5} (.+) \*{5}$/m, /mcause: \d+, (.+)/, /EXCCAUSE \d+ \((.+)\)/);
  const detail = capture(dump, /\*{5}\n {2}([A-Z].+)/);
  if (fatal === "Kernel oops") return ["oops", fatal];
  return ["panic", fault && fatal !== "Kernel panic" ? [fault, detail].filter(Boolean).join(": ") : fatal];
}

function backtraceOf(dump: string): Frame[] {
  const pc = captureAddress(dump, /(?:\(r15\/pc\):|\bmepc:|\*\* +PC|\b[ER]IP:|ELR_ELn:) +(?:0x)?([0-9a-f]{1,16})/);
  const frames: Frame[] = pc ? [{ address: pc }] : [];
  const unwound = [...dump.matchAll(/^ +(?:\d+: [sf]p: \w+ +(?:ra|lr): (?:0x)?|0x)([0-9a-f]{8,16})/gm)]
    .map(([, digits]): Frame => ({ address: `0x${digits}`, role: "return" }))
    .filter(({ address }, depth) => depth > 0 || address !== pc);
  if (unwound.length > 0) return [...frames, ...unwound];
  const calls = [...dump.matchAll(/(0x[0-9a-f]{8}):0x[0-9a-f]{8}/g)].map(([, address]): Frame => ({ address }));
  if (calls.length > 0) return calls;
  const link = captureAddress(dump, /\b(?:lr|ra): +(?:0x)?([0-9a-f]{8,16})/);
  return link ? [...frames, { address: link, role: "link" }] : frames;
}

function parse(logged: string): Crash {
  const lines = logged.split("\n").map((line) => line.replace(MODULE, ""));
  const dump = lines.join("\n");
  const [kind, reason] = classify(dump);
  const frames = [...printedFrame(ASSERTION.exec(dump)?.groups), ...backtraceOf(dump)];
  const trapValue = /access fault|page fault|misaligned/i.test(reason) ? [/mtval: ([0-9a-f]+)/] : [];
  return {
    kind,
    reason,
    frames,
    task: capture(dump, /Current thread: \S+ \((?!unknown\))(.+)\)/),
    core: captureNumber(dump, /FATAL ERROR .{1,90} on CPU (\d+)/),
    fault_address: captureAddress(dump, /(?:MMFAR|BFAR) Address: 0x([0-9a-f]+)/, ...trapValue),
  };
}

export const zephyr: CrashFormat = {
  markers: ["ZEPHYR FATAL ERROR", "ASSERTION FAIL "],
  opens: (line) => FATAL.test(line) || ASSERTION.test(line),
  precedes: isBody,
  continues: isBody,
  ends: (line) => /(?:Halting|Resetting) system$/.test(line),
  closesHeader: (line) => FATAL.test(line),
  maxUnrelatedLines: 3,
  parse,
};
