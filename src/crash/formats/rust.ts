import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, printedFrame } from "../format.ts";

const PLACE = String.raw`(?<file>\S{1,300}\.rs):(?<line>\d+):\d+`;
/** Since Rust 1.73 the message follows the place, usually on the next line. */
const PANIC = new RegExp(`[Pp]anicked at ${PLACE}(?::(?<message> .*)?)?$`, "m");
const OLD_PANIC = new RegExp(`panicked at '(?<message>[^]{0,1000}?)', ${PLACE}`);
/** esp-backtrace's older wordings, and defmt's, whose place follows on a line of its own. */
const OTHER_PANIC = /A panic occurr?ed in '(?<file>.{1,300})', at line (?<line>\d+)|panicked at '(?<message>.*?)'?$/m;
const HEADING = /^={6,} PANIC ={6,}$/m;
const EXCEPTION = /^(?:\[\w+\] )?Exception (?:occurr?ed (?:on \w+ )?'(.{1,60})'|'(.{1,60})' mepc=)/m;

const BODY = [
  /^(?:0x[0-9a-f]{6,16}\b|Backtrace:$|stack backtrace:|No backtrace available|note: (?:run with|Some details))/,
  /^(?:Context|TrapFrame|PanicInfo)\b|^[ \t})└]|^[A-Z][A-Z\d/_]{1,12}=0x/,
];
/** A frame of std's own backtrace: its name, and on the next line its place. */
const NAMED_FRAME = /^ +\d+: (?:\s*0x[0-9a-f]+ - )?(?<name>.+)\n +at (?<file>.+?):(?<line>\d+)(?::\d+)?$/gm;

function awaitsMessage(line: string): boolean {
  return HEADING.test(line) || (line.endsWith(":") && (PANIC.test(line) || OTHER_PANIC.test(line)));
}

function messageOf(dump: string): string | undefined {
  const lines = dump.split("\n");
  const first = lines.findLastIndex(awaitsMessage) + 1;
  if (first === 0 || lines[first]?.startsWith("PanicInfo")) return capture(dump, /message: Some\(\s+(.*),/);
  // assert_eq! prints its two sides under the message.
  const sides = lines.slice(first + 1).filter((line) => /^ +(?:left|right): /.test(line));
  return [lines[first], ...sides].join(",").replace(/, +/g, ", ");
}

function backtraceOf(dump: string): Frame[] {
  const pc = captureAddress(dump, /\bmepc=0x([0-9a-f]+)/, /\bPC[=:] ?0x([0-9a-f]+)/);
  // esp-backtrace has already turned each return address into that of its call.
  const calls = dump.match(/^0x[0-9a-f]{6,16}\b/gm) ?? [];
  const named = [...dump.matchAll(NAMED_FRAME)].flatMap(({ groups }) => printedFrame(groups));
  return [
    ...[...(pc ? [pc] : []), ...calls].map((address) => ({ address })),
    ...named.filter(({ file }) => !file?.startsWith("/rustc/")),
  ];
}

function parse(dump: string): Crash {
  const groups = (PANIC.exec(dump) ?? OLD_PANIC.exec(dump) ?? OTHER_PANIC.exec(dump))?.groups;
  const exception = EXCEPTION.exec(dump)?.slice(1).join("");
  const reason = exception ?? (groups?.message?.trim().replace(/\s*\n\s*/g, " ") || messageOf(dump) || "panic!");
  const place = groups?.file ? groups : /└─ .* @ (?<file>\S+):(?<line>\d+)/.exec(dump)?.groups;
  // esp-hal reports a CPU exception by a panic in its own handler, whose place says nothing.
  const [printed] = exception ? [] : printedFrame(place);
  const calls = backtraceOf(dump);
  const isNamed = calls[0]?.file?.endsWith(printed?.file ?? "") && calls[0].line === printed?.line;
  return {
    kind: /^(?:\[\w+\] )?(?:Stack overflow detected|Detected a write to .*stack.* guard)/.test(reason)
      ? "stack_overflow"
      : "panic",
    reason,
    frames: printed && !isNamed ? [printed, ...calls] : calls,
    task: capture(dump, /thread '([^'\n]{1,60})'(?: \(\d+\))? panicked/),
    fault_address: /Prohibited|access fault|misaligned/.test(exception ?? "")
      ? captureAddress(dump, /(?:mtval=|EXCVADDR[=:] ?)0x([0-9a-f]+)/)
      : undefined,
  };
}

const isPanic = (line: string): boolean => [PANIC, OTHER_PANIC, EXCEPTION].some((pattern) => pattern.test(line));

/** Rust's std, the handlers that print a PanicInfo, and esp-backtrace. */
export const rust: CrashFormat = {
  markers: ["panicked at ", "A panic occur", "=== PANIC ===", "Exception occur", "' mepc=0x"],
  opens: (line) => HEADING.test(line) || isPanic(line),
  continues: (line, earlier) =>
    awaitsMessage(earlier.at(-1) ?? "") ||
    OLD_PANIC.test(`${earlier.slice(-4).join("\n")}\n${line}`) !== OLD_PANIC.test(earlier.slice(-4).join("\n")) ||
    BODY.some((pattern) => pattern.test(line)),
  closesHeader: (line) => !HEADING.test(line),
  maxUnrelatedLines: 4,
  abortsNext: true,
  parse,
};
