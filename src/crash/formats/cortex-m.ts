// A firmware's own fault handler. Its wording is free, so a dump must prove itself: by its registers, or by a heading
// that says nothing else.
import { type Crash, hexAddress } from "../../journal/crash.ts";
import { faultIn, hasRegisters, registersIn } from "../fault-registers.ts";
import { type CrashFormat, capture, TAGS } from "../format.ts";

const NAME = "(?:(?:hard|bus|usage|secure|mpu)[ _-]?fault|mem(?:ory)?[ _-]?manage(?:ment)?(?:[ _-]?fault)?)";
/** A debugger's "halted ..., current mode: Handler HardFault" has the name further on. */
const HEADING = new RegExp(`^.{0,48}?(?<![a-z])${NAME}|^Fault on (?:thread |interrupt or bare metal)`, "i");
/** A bus fault may be one of I2C or CAN, so only the core's own spellings count by themselves. */
const BARE_HEADING = new RegExp(
  String.raw`^${TAGS}(?:(?:in|entering|entered|fatal|error|panic)\W{1,3})?(?:hard[ _-]?fault|busfault|usage[ _-]?fault|memmanage(?:[ _]?fault)?)(?:[ _](?:handler|exception|error))?(?:\(\))?(?: (?:occurr?ed|detected|triggered|entered|called))?(?:\W*$|\W+(?:system )?(?:halt|reset|reboot)\w*\W*$)`,
  "i",
);
const AT_ADDRESS = new RegExp(String.raw`${NAME}\w{0,8} (?:at|@) ?(0x[\da-f]{1,8})\b`, "i");
const STATUS = /(?<![a-z])cfsr {0,2}[=: ] ?(?:0x)?0*[1-9a-f][\da-f]*\b/i;
const TITLE = /fault|exception|crash|stack frame|register|fsr\/far|^\W*misc\W*$|addr2line|^\W+$/i;
/** A report of an earlier fault, which firmware prints at its next boot or on request. */
const EARLIER =
  /\b(?:last|previous|prior|saved|stored|recovered)\b.{0,24}(?:crash|fault|reset|boot|exception)|reset (?:reason|cause)/i;

function parse(dump: string): Crash | undefined {
  const crash = faultIn(dump);
  const at = capture(dump, AT_ADDRESS);
  if (at && crash.frames.every(({ role }) => role)) crash.frames.unshift({ address: hexAddress(Number(at)) });
  const isNamed = dump.split("\n").some((line) => HEADING.test(line));
  const isProven =
    registersIn(dump).has("pc") ||
    (isNamed && (STATUS.test(dump) || (at && /hard/i.test(dump)))) ||
    dump.split("\n").some((line) => BARE_HEADING.test(line));
  if (!isProven || EARLIER.test(dump)) return undefined;
  // CmBacktrace, as in Arduino's Renesas core, prints the status in words and its backtrace as a command.
  const calls = capture(dump, /addr2line -e .*? -a?f\w* ((?:[\da-f]{8} ?)+)/)?.split(" ");
  return {
    ...crash,
    reason: capture(dump, /^(\w.{0,20} fault is caused by .*)/m) ?? crash.reason,
    frames: calls?.map((digits) => ({ address: `0x${digits}` })) ?? crash.frames,
    task: capture(dump, /^Fault on thread (.*)/m),
  };
}

export const cortexM: CrashFormat = {
  markers: [
    ...["hard", "bus", "usage", "secure", "mpu"].flatMap((kind) =>
      ["", " ", "_", "-"].map((gap) => `${kind}${gap}fault`),
    ),
    ...["mem", "memory"].flatMap((word) => ["", " ", "_", "-"].map((gap) => `${word}${gap}manage`)),
    ...["cfsr=0x", "cfsr=00", "cfsr = ", "cfsr: 0", "cfsr:0x", "cfsr:00", "cfsr 0x", "cfsr 00", "cfsr : ", "cfsr  ="],
    "Fault on ",
  ],
  opens: (line) => HEADING.test(line) || STATUS.test(line),
  precedes: (line, [opening = ""]) =>
    EARLIER.test(line) ||
    (!BARE_HEADING.test(opening) && (hasRegisters(line) || (!HEADING.test(opening) && TITLE.test(line)))),
  continues: (line, earlier) =>
    hasRegisters(line) ||
    /^\s+addr: /.test(line) ||
    (TITLE.test(line) &&
      !BARE_HEADING.test(line) &&
      earlier.slice(-6).some((text) => HEADING.test(text) || hasRegisters(text))),
  closesHeader: hasRegisters,
  maxUnrelatedLines: 5,
  givesWay: true,
  parse,
};
