import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, captureNumber } from "../format.ts";

/** printk's time and caller, perhaps after the prompt that it interrupted. */
const PREFIX = /^.{0,80}?\[ *\d{1,10}\.\d{6}\](?:\[ *[CT]\d+\])? ?/;

const FAULT = /^(BUG: (?:unable to handle|kernel NULL pointer).*|Unable to handle kernel .*|kernel BUG at \S+:\d+)/m;
/** What die() prints: the trap's name, its code and a count. */
const DIE = /^((?:Internal error|Oops).{0,160}?|.{1,160}?: [0-9a-f]{4}) ?\[#\d+\]/m;
const PANIC = /^Kernel panic - not syncing: (.*)/m;

const SYMBOL = String.raw`([\w.$]{1,200})\+(0x[0-9a-f]+)/0x[0-9a-f]+(?: \[(\w+))?`;
const ADDRESS = String.raw`(?:\[<[0-9a-f]+>\] +)`;
const PROGRAM_COUNTER = new RegExp(`^(?:[RE]IP: (?:[0-9a-f]{4}:)?${ADDRESS}{0,2}|e?pc : |PC is at )${SYMBOL}`);
/** x86 marks leftovers on the stack with "?", and those do not match. 32-bit Arm prints "callee from caller". */
const CALLER = new RegExp(`(?:^ {0,8}${ADDRESS}?| from ${ADDRESS}?\\(?)${SYMBOL}`);

const BODY = [
  /\+0x[0-9a-f]+\/0x[0-9a-f]/,
  // Registers, page table entries and rows of stack.
  /^ {0,8}[\w[\]]{1,16} {0,2}: {1,60}(?:0x|\[<|[0-9a-f]{4}:)?[0-9a-f]{8}/,
  /^ {1,2}(?:\w{1,8} = |<\/?[A-Z#]+>|[0-9a-f]{8})|^\[[0-9a-f]{8,16}\] /,
  /^(?:#PF:|PGD |pgd = |\w+ pgtable:|(?:Mem|Data) abort info|Modules linked in|CPU: ?\d|Hardware name|Workqueue:|Tainted:)/,
  /^(?:Call [Tt]race|Backtrace:|Code:|Stack:|Exception stack|Register \w+ info|Process |Flags:|Control:|pstate:|[CFG]S: )/,
  /^(?:---\[ end trace|note: |SMP: stopping|Kernel Offset|PHYS_OFFSET|CPU features|Memory Limit|CPU\d+: stopping|RIP: )/,
  // An oops that the kernel does not survive is still one crash.
  PANIC,
];

function withoutPrefix(line: string): string {
  return line.replace(PREFIX, "");
}

function backtraceOf(lines: string[]): Frame[] {
  const frames: Frame[] = [];
  for (const line of lines) {
    if (frames.length > 0 && (line.startsWith("---[ end") || PANIC.test(line))) break;
    const counter = PROGRAM_COUNTER.exec(line);
    const [, name, offset, module] = counter ?? CALLER.exec(line) ?? [];
    // arm64 starts its trace with the program counter again.
    const isRepeat = frames.length === 1 && frames[0]?.function === name && frames[0]?.offset === offset;
    if (name && !isRepeat) frames.push({ function: name, offset, module, role: counter ? undefined : "return" });
  }
  return frames;
}

function parse(logged: string): Crash {
  const lines = logged.split("\n").map(withoutPrefix);
  const dump = lines.join("\n");
  const oops = capture(dump, FAULT, DIE);
  const panic = capture(dump, PANIC);
  return {
    kind: oops ? "oops" : "panic",
    reason: oops && panic ? `${oops}; then kernel panic: ${panic}` : (oops ?? panic ?? "Kernel panic"),
    frames: backtraceOf(lines),
    task: capture(dump, / Comm: (\S+)/),
    core: captureNumber(dump, /^CPU: ?(\d+)/m),
    fault_address: captureAddress(oops ?? "", /(?:address:?| at) (?:0x)?([0-9a-f]{8,16})\b/),
  };
}

/**
 * Linux on x86, Arm and arm64. Other ports print much the same. A WARNING has a trace too, but does not open a dump.
 */
export const linux: CrashFormat = {
  markers: [
    "BUG: unable to handle",
    "BUG: kernel NULL",
    "Unable to handle kernel",
    "kernel BUG at ",
    "Internal error: ",
    "Oops: 00",
    "Oops: Oops",
    "Oops [#1]",
    "Oops[#1]",
    ": 0000 [#",
    "[#1] SMP",
    "[#1] PREEMPT",
    "general protection fault",
    "Kernel panic - not syncing",
  ],
  opens: (line) => [FAULT, DIE, PANIC].some((pattern) => pattern.test(withoutPrefix(line))),
  precedes: (line) => /-\[ cut here \]-|8<--- cut here|Unhandled fault: /.test(line),
  continues: (line) => !DIE.test(withoutPrefix(line)) && BODY.some((pattern) => pattern.test(withoutPrefix(line))),
  // "end trace" does not end the dump, since a panic may follow it.
  ends: (line) => /^(?:---\[ end Kernel panic|Rebooting in \d+ seconds)/.test(withoutPrefix(line)),
  closesHeader: (line) => /^(?:Call [Tt]race|Code:|---\[ end trace)/.test(withoutPrefix(line)),
  maxUnrelatedLines: 6,
  parse,
};
