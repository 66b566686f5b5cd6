import { type Crash, type CrashKind, type Frame, MAX_STACK_WORDS } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, captureNumber, printedFrame } from "../format.ts";

/** Matches the ELF hash in a dump or a boot log. A hash of all zeros means that the build did not fill it in. */
export const ELF_HASH = /ELF file SHA256: +(?!0+\b)([0-9a-f]{4,64})/;

const GURU = /Guru Meditation Error: Core +\d panic'ed \(([^)\n]{0,100})\)/;
/** ESP-IDF 2 and the first Arduino cores. */
const OLD_GURU = /Guru Meditation Error of type (\w{1,40}) occurred on core/;
const ABORT = /abort\(\) was called at PC 0x([0-9a-f]{8})/;
const ASSERT = /(assert failed: (?:.{1,200}?:\d+ \(|0x[0-9a-f]{8}).*)/;
const ERROR_CHECK = /(ESP_ERROR_CHECK failed: esp_err_t .*)/;
const HEAP = /(CORRUPT HEAP: .*)/;
const STACK_OVERFLOW = /\*\*\*ERROR\*\*\* (A stack overflow in task .{1,40}) has been detected/;
const SMASHING = /(Stack smashing protect failure)!/;
const WATCHDOG_ABORT = /task_wdt: Aborting\./;
const BROWNOUT = /(Brownout detector was triggered)/;
const FATAL = [GURU, OLD_GURU, ABORT, ASSERT, ERROR_CHECK, HEAP, STACK_OVERFLOW, SMASHING, WATCHDOG_ABORT, BROWNOUT];
/** By default the firmware goes on after this report. */
const WATCHDOG_REPORT = /Task watchdog got triggered\. The following tasks/;
/** esp_system_abort() prints any message, and then one of these. A running firmware can print them too. */
const BARE_DUMP = /^(?:Backtrace: ?0x[0-9a-f]{8}:0x|Core +\d register dump:)/;
const HALT = /^(?:Rebooting\.\.\.|CPU halted\.|Entering gdb stub)/m;

const BODY = [
  /^[A-Z][A-Z0-9/_]{1,8} *: 0x[0-9a-f]{8}/,
  /^(?:0x)?[0-9a-f]{8}: /,
  /^Core +\d (?:register dump|was running in ISR context)/,
  /^(?:Backtrace|Stack memory|Debug exception reason|Memory dump at|Stack pointer|Stack bounds|ELF file SHA256)\b/,
  /^(?:file: "|func: |expression: |Detected in task |Exception was unhandled|Please enable CONFIG_|Rebooting in )/,
  /^(?:Cache |[ID]cache |[di]bus |MMU |[Aa]ccess to cache|Write back error|EXTMEM_|Setting breakpoint)/,
  /^ +(?:memory type|faulting address|world|operation type|byte-enables):/,
  /task_wdt: |^ - .{1,40} \(CPU \d|^Tasks currently running|^CPU \d: /,
];

function starvedTasks(dump: string): [CrashKind, string] {
  const starved = [...dump.matchAll(/(?:task_wdt:|^) +- (.{1,60})/gm)].map((match) => match[1]);
  return ["watchdog", `Task watchdog${starved.length > 0 ? ` not reset in time by ${starved.join(", ")}` : ""}`];
}

function classify(dump: string): [CrashKind, string] {
  if (WATCHDOG_ABORT.test(dump)) return starvedTasks(dump);
  const heap = capture(dump, HEAP);
  if (heap) return ["heap_corruption", heap];
  const overflow = capture(dump, STACK_OVERFLOW, SMASHING, /(Stack canary watchpoint triggered.*)/);
  if (overflow) return ["stack_overflow", overflow];
  const check = capture(dump, ERROR_CHECK)?.replace(/ at 0x[0-9a-f]+$/, "");
  const expression = capture(dump, /^expression: (.*)/m);
  if (check) return ["abort", expression ? `${check}: ${expression}` : check];
  const assertion = capture(dump, ASSERT);
  if (assertion) return ["assert", assertion];
  const exception = capture(dump, GURU, OLD_GURU);
  if (exception === "Stack protection fault") return ["stack_overflow", exception];
  if (exception !== undefined) return [/wdt|watchdog/i.test(exception) ? "watchdog" : "panic", exception];
  const brownout = capture(dump, BROWNOUT);
  if (brownout) return ["brownout", brownout];
  if (ABORT.test(dump)) return ["abort", "abort() was called"];
  if (WATCHDOG_REPORT.test(dump)) return starvedTasks(dump);
  return BARE_DUMP.test(dump) ? ["panic", "Dump with no cause given"] : ["abort", dump.slice(0, dump.indexOf("\n"))];
}

/** True for an even address in 0x4xxxxxxx, where every RISC-V ESP32 has its code. Some have data there too. */
function mayBeCode(word: string): boolean {
  return /^0x4[0-9a-f]{6}[02468ace]$/.test(word);
}

function stackWords(dump: string): string[] | undefined {
  const rows = dump.match(/^[0-9a-f]{8}:(?: 0x[0-9a-f]{8}){1,8}/gm);
  return rows
    ?.flatMap((row) => row.split(" "))
    .filter(mayBeCode)
    .slice(0, MAX_STACK_WORDS);
}

function backtraceOf(dump: string): Pick<Crash, "frames" | "stack_words" | "backtrace_corrupted"> {
  const mepc = captureAddress(dump, /^MEPC *: 0x([0-9a-f]{8})/m);
  // The first backtrace is the failing core's.
  const backtrace = capture(dump, /^Backtrace:(.*)/m) ?? "";
  const frames = [...backtrace.matchAll(/(0x[0-9a-f]{8}):0x[0-9a-f]{8}/g)].map(
    // Xtensa prints the address of each call; RISC-V prints the one after it.
    ([, address], depth): Frame => ({ address, role: depth > 0 && mepc ? "return" : undefined }),
  );
  if (frames.length > 0) return { frames, backtrace_corrupted: backtrace.includes("CORRUPTED") || undefined };

  const pc = mepc ?? captureAddress(dump, /^PC *: 0x([0-9a-f]{8})/m);
  const ra = captureAddress(dump, /\bRA *: 0x([0-9a-f]{8})/);
  // ESP_ERROR_CHECK and abort() print the address of the call itself, and not a return address.
  const caller = captureAddress(dump, /ESP_ERROR_CHECK failed: .{0,100} at 0x([0-9a-f]{8})/, ABORT);
  if (pc) frames.push({ address: pc });
  if (ra) frames.push({ address: ra, role: "link" });
  const printed = printedLocation(dump);
  frames.push(...(printed.length === 0 && caller ? [{ address: caller }] : printed));
  return { frames, stack_words: stackWords(dump) };
}

/** Returns the source location that a failed check or assertion prints, which needs no ELF. */
function printedLocation(dump: string): Frame[] {
  const location = (
    /^file: "(?<file>.{1,300})" line (?<line>\d+)\nfunc: (?<name>.*)/m.exec(dump) ??
    /assert failed: (?!0x)(?<name>.{1,200}?) (?<file>[^\s<>]{1,200}):(?<line>\d+) \(/.exec(dump)
  )?.groups;
  return printedFrame(location);
}

function parse(dump: string): Crash | undefined {
  const isFatal = [...FATAL, HALT, /^ELF file SHA256: /m].some((pattern) => pattern.test(dump));
  if (!isFatal && !WATCHDOG_REPORT.test(dump)) return undefined;
  const [kind, reason] = classify(dump);
  const faultsOnAddress = /Prohibited|LoadStore|access fault|misaligned/.test(reason);
  return {
    kind,
    reason,
    survived: isFatal ? undefined : true,
    ...backtraceOf(dump),
    elf_sha256: capture(dump, ELF_HASH),
    task: capture(dump, /overflow in task (.{1,40}) has/, /watchpoint triggered \((.{1,40})\)/, /in task "(.{1,40})"/),
    core: captureNumber(dump, /Error: Core +(\d)/, / on core +(\d)/, /^Core +(\d) register/m, /Print CPU (\d)/),
    fault_address: faultsOnAddress ? captureAddress(dump, /(?:EXCVADDR|MTVAL) *: 0x([0-9a-f]{8})/) : undefined,
  };
}

/** ESP-IDF and Arduino-ESP32, on Xtensa and RISC-V. */
export const esp32: CrashFormat = {
  markers: [
    "Guru Meditation Error",
    "() was called at PC",
    "assert failed: ",
    "ESP_ERROR_CHECK failed",
    "CORRUPT HEAP: ",
    "***ERROR*** A stack",
    "Stack smashing protect",
    "k_wdt: Aborting",
    "Brownout detector",
    "watchdog got triggered",
    "Backtrace: 0x",
    "Backtrace:0x",
    " register dump:",
  ],
  opens: (line) => [...FATAL, WATCHDOG_REPORT, BARE_DUMP].some((pattern) => pattern.test(line)),
  precedes: (line, [opening = "", ...above]) =>
    BARE_DUMP.test(opening) ? above.length === 0 : WATCHDOG_ABORT.test(opening) && line.includes("task_wdt: "),
  continues: (line) => !WATCHDOG_REPORT.test(line) && BODY.some((pattern) => pattern.test(line)),
  ends: (line) => HALT.test(line) || BROWNOUT.test(line),
  closesHeader: (line) => /^(?:Backtrace:|Stack memory:|Please enable CONFIG_)/.test(line),
  maxUnrelatedLines: 4,
  parse,
};
