import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress, captureNumber } from "../format.ts";

const FAULT =
  /^(?:CPU \d+ )?(BUG: (?:unable to handle|kernel NULL pointer).*|Unable to handle kernel .*|kernel BUG at \S+:\d+|(?:Data|Instruction) bus error(?=, epc ==))/m;
/** What die() prints: the trap's name, its code and a count. MIPS ends the line with a colon. */
const DIE =
  /^((?:Internal error|Oops|Kernel BUG).{0,160}?|.{1,160}?: [0-9a-f]{4}|.{0,160}?\S(?=\[#\d+\]:$)) ?\[#\d+\]/m;
/** The kernel goes on after this report, unless it is set to panic. */
const LOCKUP = /^(?:(?:NMI )?watchdog: )?BUG: (soft lockup - CPU#\d+ stuck for \d+s)/m;
const PANIC = /^Kernel panic - not syncing: (.*)/m;

const SYMBOL = String.raw`([\w.$]{1,200})\+(0x[0-9a-f]+)/0x[0-9a-f]+(?: \[(\w+))?`;
const ADDRESS = String.raw`(?:\[<[0-9a-f]+>\] +)`;
const PROGRAM_COUNTER = new RegExp(
  `^(?:[RE]IP: (?:[0-9a-f]{4}:)?${ADDRESS}{0,2}|e?pc +: (?:[0-9a-f]{8,16} )?|PC is at )${SYMBOL}`,
);
/** A kernel without KALLSYMS, as on small routers, prints each address where the name would be. */
const UNNAMED = /^(?:(epc) +: [0-9a-f]+ |\[<[0-9a-f]+>\] )(0x[0-9a-f]{8,16})\b/;
const LINK_REGISTER = new RegExp(`^(?: ?(?:ra|lr) +: (?:[0-9a-f]{8,16} )?|LR is at )${SYMBOL}`, "m");
/** x86 marks leftovers on the stack with "?", and those do not match. 32-bit Arm prints "callee from caller". */
const CALLER = new RegExp(`(?:^ {0,8}${ADDRESS}?| from ${ADDRESS}?\\(?)${SYMBOL}`);

const BODY = [
  /\+0x[0-9a-f]+\/0x[0-9a-f]/,
  // Registers, page table entries and rows of stack.
  /^ {0,8}(?:[\w[\]]{1,16}|\$ ?\d+) {0,6}: {1,60}(?:0x|\[<|[0-9a-f]{4}:)?[0-9a-f]{8}/,
  /^ {1,12}(?:\w{1,8} = |<\/?[A-Z#]+>|[0-9a-f]{8}|\.\.\.$|Not tainted|Tainted:)|^\*?pgd=|^\[<[0-9a-f]+>\] /,
  /^(?:#PF:|PGD |pgd = |\w+ pgtable:|(?:Mem|Data) abort info|Modules linked in|CPU: ?\d|Hardware name|Workqueue:|Tainted:|task: )/,
  /^(?:Call [Tt]race|Backtrace:|Code:|Stack:|Exception stack|Register \w+ info|Process |Flags:|Control:|pstate:|[CFG]S: )/,
  /^(?:---\[ end trace|note: |SMP: stopping|Kernel Offset|PHYS_OFFSET|CPU features|Memory Limit|CPU\d+: stopping|RIP: |Fatal exception: panic)/,
  // An oops that the kernel does not survive is still one crash.
  PANIC,
];

function backtraceOf(lines: string[]): Frame[] {
  const frames: Frame[] = [];
  for (const line of lines) {
    if (frames.length > 0 && (line.startsWith("---[ end") || PANIC.test(line))) break;
    const [, isCounter, address] = UNNAMED.exec(line) ?? [];
    if (address && !(frames.length === 1 && frames[0]?.address === address))
      frames.push({ address, role: isCounter ? undefined : "return" });
    const counter = PROGRAM_COUNTER.exec(line);
    const [, name, offset, module] = counter ?? CALLER.exec(line) ?? [];
    // arm64, MIPS and RISC-V start their trace with the program counter again.
    const isRepeat = frames.length === 1 && frames[0]?.function === name && frames[0]?.offset === offset;
    if (name && !isRepeat) frames.push({ function: name, offset, module, role: counter ? undefined : "return" });
  }
  const [, name, offset, module] = LINK_REGISTER.exec(lines.join("\n")) ?? [];
  return frames.length <= 1 && name ? [...frames, { function: name, offset, module, role: "link" }] : frames;
}

function parse(dump: string): Crash {
  const oops = capture(dump, FAULT, DIE)?.replace(/, epc == .*/, "");
  const lockup = capture(dump, LOCKUP);
  const cause = oops ?? lockup;
  const trapValue = /unaligned|misaligned|access fault/.test(oops ?? "") ? [/(?:BadVA |badaddr): ([0-9a-f]+)/] : [];
  const panic = capture(dump, PANIC);
  return {
    kind: oops ? "oops" : lockup ? "watchdog" : "panic",
    reason: cause && panic ? `${cause}; then kernel panic: ${panic}` : (cause ?? panic ?? "Kernel panic"),
    survived: oops || panic || !lockup ? undefined : true,
    frames: backtraceOf(dump.split("\n")),
    task: capture(dump, / Comm: (\S+)/),
    core: captureNumber(dump, /^CPU: ?(\d+)/m),
    fault_address:
      captureAddress(oops ?? "", /(?:address:?| at) (?:0x)?([0-9a-f]{8,16})\b/) ?? captureAddress(dump, ...trapValue),
  };
}

/** Linux on x86, Arm, arm64, MIPS and RISC-V. A WARNING has a trace too, but does not open a dump. */
export const linux: CrashFormat = {
  markers: [
    "BUG: unable to handle",
    "BUG: kernel NULL",
    "Unable to handle kernel",
    "kernel BUG at ",
    "Internal error: ",
    "Oops: 00",
    "Oops: Oops",
    "Oops [#",
    "Oops[#1",
    "Oops - ",
    "Kernel BUG [#",
    "bus error, epc",
    "unaligned access[#",
    "bug detected[#",
    "in kernel code[#",
    "BUG: soft lockup",
    ": 0000 [#",
    "[#1] SMP",
    "[#1] PREEMPT",
    "general protection fault",
    "Kernel panic - not syncing",
  ],
  opens: (line) => [FAULT, DIE, PANIC, LOCKUP].some((pattern) => pattern.test(line)),
  precedes: (line) => /-\[ cut here \]-|8<--- cut here|Unhandled fault: |^Current .* pgtable:/.test(line),
  continues: (line) =>
    ![FAULT, DIE].some((pattern) => pattern.test(line)) && BODY.some((pattern) => pattern.test(line)),
  // "end trace" does not end the dump, since a panic may follow it.
  ends: (line) => /^(?:---\[ end Kernel panic|Rebooting in \d+ seconds)/.test(line),
  closesHeader: (line) => /^(?:Call [Tt]race|Code:|---\[ end trace)/.test(line),
  maxUnrelatedLines: 6,
  parse,
};
