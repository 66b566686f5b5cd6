import type { Crash } from "../../journal/crash.ts";
import { type CrashFormat, type DumpContext, printedFrame } from "../format.ts";

const TRACEBACK = "Traceback (most recent call last):";
const FRAME = /^ +File "(?<file>.{1,300})"(?:, line (?<line>\d+))?(?:, in (?<name>.{1,200}))?$/;
const BACKGROUND =
  /^(?:Unhandled exception in (?:thread|IRQ)|[Uu]ncaught exception in |Task exception wasn't retrieved|future: <Task>)/;
/** The program has ended: MicroPython starts its REPL, and CircuitPython says so. */
const ENDED = /^(?:MicroPython \S{1,80} on \d{4}-|Code done running\.|Press any key to enter the REPL)/m;
const MAIN = /^(?:(?:main|code)\.py|__main__)$/;
/** A program that ends by these was asked to. */
const DELIBERATE = /^(?:KeyboardInterrupt|SystemExit|ReloadException)\b/;

function parse(dump: string, { isLastOutput }: DumpContext): Crash | undefined {
  const lines = dump.split("\n");
  const frames = lines.flatMap((line) => printedFrame(FRAME.exec(line)?.groups)).reverse();
  const reason = lines[lines.findLastIndex((line) => FRAME.test(line)) + 1];
  const outermost = frames.at(-1);
  if (!outermost || !reason || DELIBERATE.test(reason) || outermost.file === "<stdin>") return undefined;
  if (ENDED.test(dump)) return { kind: "exception", reason, frames };
  // The program goes on after boot.py, a thread or a task has died.
  if (BACKGROUND.test(dump) || outermost.file === "boot.py")
    return { kind: "exception", reason, survived: true, frames };
  // A micro:bit scrolls the error on its display before it starts the REPL, so silence counts as the end too.
  const mayHaveEnded =
    isLastOutput && MAIN.test(outermost.file ?? "") && (outermost.function ?? "<module>") === "<module>";
  const warning = "No REPL followed. If the program catches and prints this exception, it is still running.";
  return mayHaveEnded ? { kind: "exception", reason, frames, warning } : undefined;
}

/** An exception that ends a MicroPython or CircuitPython program. A mistake typed at the REPL is none. */
export const microPython: CrashFormat = {
  markers: ["most recent call last"],
  opens: (line) => line.endsWith(TRACEBACK),
  precedes: (line) => BACKGROUND.test(line),
  // The exception follows the last frame. CPython's indented line of source is neither.
  continues: (line, earlier) => FRAME.test(line) || (FRAME.test(earlier.at(-1) ?? "") && /^\S/.test(line)),
  ends: (line) => ENDED.test(line),
  // A message may have several lines, and boards print that they stop their peripherals.
  maxUnrelatedLines: 4,
  parse,
};
