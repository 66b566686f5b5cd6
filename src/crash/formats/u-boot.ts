import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress } from "../format.ts";

const ARM64_TRAP = /("(?:Synchronous Abort|Error)" handler, esr 0x[0-9a-f]+)/;
/** These words are too common to open a dump. The registers that follow them do that. */
const ARM_TRAP = /(data abort|prefetch abort|undefined instruction)$/m;
const RISCV_TRAP = /^Unhandled exception: (.*)/m;

function parse(dump: string): Crash {
  // U-Boot relocates itself. These patterns take the addresses as linked, which match the ELF.
  const [, pc, lr] =
    /^elr: ([0-9a-f]+) lr : ([0-9a-f]+)/m.exec(dump) ??
    /^reloc pc : \[<([0-9a-f]+)>\]\s+lr : \[<([0-9a-f]+)>/m.exec(dump) ??
    /^EPC: ([0-9a-f]+) RA: ([0-9a-f]+) reloc/m.exec(dump) ??
    /^EPC: ([0-9a-f]+) RA: ([0-9a-f]+)/m.exec(dump) ??
    [];
  const frames: Frame[] = pc ? [{ address: `0x${pc}` }, { address: `0x${lr}`, role: "link" }] : [];
  return {
    kind: "panic",
    reason: capture(dump, ARM64_TRAP, ARM_TRAP, RISCV_TRAP) ?? "CPU exception",
    frames,
    fault_address: captureAddress(dump, /, far 0x([0-9a-f]+)/, /(?:fault|misaligned)\n.* TVAL: ([0-9a-f]+)/),
  };
}

export const uBoot: CrashFormat = {
  markers: ['" handler, esr', "reloc pc : ", " TVAL: "],
  opens: (line) => ARM64_TRAP.test(line) || /^(?:reloc pc : \[<|EPC: [0-9a-f]+ RA: [0-9a-f]+ TVAL: )/.test(line),
  precedes: (line) => ARM_TRAP.test(line) || RISCV_TRAP.test(line) || line.startsWith("pc : [<"),
  continues: (line) =>
    /^(?:(?:elr|sp|[xr]\d+) ?: [0-9a-f]{8}|[A-Z]\w{1,2}: +[0-9a-f]{8}(?!.* TVAL)|Flags: |Code: |UEFI image )/.test(
      line,
    ),
  ends: (line) => line.startsWith("Resetting CPU ..."),
  maxUnrelatedLines: 3,
  parse,
};
