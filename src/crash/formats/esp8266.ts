import { type Crash, type CrashKind, type Frame, MAX_STACK_WORDS } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, printedFrame } from "../format.ts";

const EXCEPTION = /^(?:Fatal e|E)xception \(?(\d{1,2})(?:\(\w{1,40})?\):(?: \w{1,40})?$/m;
const PANIC = /^Panic (?<file>\S{1,200}):(?<line>\d+) (?<name>.{1,200}?)(?:: Assertion '.*)?$/m;
const OVERFLOW = /^(Stack (?:overflow|smashing) detected|PANIC: Stack overrun)/m;
const CUT_HERE = "CUT HERE FOR EXCEPTION DECODER";

/** The Xtensa EXCCAUSE values that this chip raises. */
const CAUSES: Record<string, string> = {
  0: "IllegalInstruction",
  2: "InstructionFetchError",
  3: "LoadStoreError",
  4: "Level1Interrupt",
  6: "IntegerDivideByZero",
  9: "LoadStoreAlignment",
  20: "InstFetchProhibited",
  28: "LoadProhibited",
  29: "StoreProhibited",
};

function isHeader(line: string): boolean {
  return (
    line.includes(CUT_HERE) ||
    /^(?:User exception \(|Unhandled C\+\+ exception|Abort called|Soft WDT reset|Generic Reset|epc1=0x)/.test(line) ||
    [EXCEPTION, PANIC, OVERFLOW].some((pattern) => pattern.test(line))
  );
}

/**
 * True for a header line that follows the opening line: the SDK prints the exception, and the Arduino core repeats it.
 */
function isLateHeader(line: string): boolean {
  return line.includes(CUT_HERE) || EXCEPTION.test(line);
}

function classify(dump: string): [CrashKind, string] {
  // Check for overflow and watchdog first: newer cores print a fake exception after both, for exception decoders.
  const overflow = capture(dump, OVERFLOW);
  if (overflow) return ["stack_overflow", overflow];
  if (dump.includes("Soft WDT reset")) return ["watchdog", "Soft WDT reset"];
  const panic = PANIC.exec(dump)?.[0];
  if (panic) return [panic.includes(": Assertion '") ? "assert" : "panic", panic];
  const abort = capture(dump, /^(Unhandled C\+\+ exception.*|Abort called)/m);
  if (abort) return ["abort", abort];
  const cause = capture(dump, EXCEPTION);
  if (cause === undefined) return ["panic", "Stack dump with no cause given"];
  return ["panic", `Exception ${cause}${CAUSES[cause] ? ` (${CAUSES[cause]})` : ""}`];
}

function parse(dump: string): Crash {
  const [kind, reason] = classify(dump);
  const address = captureAddress(dump, /epc1=0x([0-9a-f]{8})/);
  const frames: Frame[] = address ? [{ address }] : [];
  frames.push(...printedFrame(PANIC.exec(dump)?.groups));
  // Code is in instruction RAM at 0x401 and in flash at 0x402.
  const words = dump.match(/(?<= )40[12][0-9a-f]{5}\b/g)?.slice(0, MAX_STACK_WORDS);
  return {
    kind,
    reason,
    frames,
    stack_words: words?.map((word) => `0x${word}`),
    task: capture(dump, /^ctx: (\w+)/m),
    fault_address: /Prohibited|LoadStore/.test(reason) ? captureAddress(dump, /excvaddr=0x([0-9a-f]{8})/) : undefined,
  };
}

/** The Arduino core for ESP8266, and the bare SDK's "Fatal exception". */
export const esp8266: CrashFormat = {
  markers: ["epc1=0x4", "epc1=0x0", "epc1=0x3", "Soft WDT reset", ">>>stack>>>"],
  opens: (line) => /^(?:epc1=0x[0-9a-f]{8},? epc2=|Soft WDT reset$|>>>stack>>>)/.test(line),
  precedes: isHeader,
  continues: (line) => /^(?:[0-9a-f]{8}: {2}[0-9a-f]{8} |ctx: |sp: [0-9a-f]{8} )/.test(line) || isLateHeader(line),
  ends: (line) => line.startsWith("<<<stack<<<"),
  closesHeader: (line) => line.startsWith(">>>stack>>>"),
  maxUnrelatedLines: 4,
  parse,
};
