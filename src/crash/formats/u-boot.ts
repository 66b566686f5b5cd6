import type { Crash, Frame } from "../../journal/crash.ts";
import { type CrashFormat, capture, captureAddress } from "../format.ts";

const ARM64_TRAP = /("(?:Synchronous Abort|Error)" handler, esr 0x[0-9a-f]+)/;
/** Too plain to prove a crash: the registers that follow do. */
const ARM_TRAP = /(data abort|prefetch abort|undefined instruction)$/m;

function parse(dump: string): Crash {
  // U-Boot moves itself in memory. These are the addresses as linked.
  const [, pc, lr] =
    /^elr: ([0-9a-f]+) lr : ([0-9a-f]+)/m.exec(dump) ??
    /^reloc pc : \[<([0-9a-f]+)>\]\s+lr : \[<([0-9a-f]+)>/m.exec(dump) ??
    [];
  const frames: Frame[] = pc ? [{ address: `0x${pc}` }, { address: `0x${lr}`, role: "link" }] : [];
  return {
    kind: "panic",
    reason: capture(dump, ARM64_TRAP, ARM_TRAP) ?? "CPU exception",
    frames,
    fault_address: captureAddress(dump, /, far 0x([0-9a-f]+)/),
  };
}

export const uBoot: CrashFormat = {
  markers: ['" handler, esr', "reloc pc : "],
  opens: (line) => ARM64_TRAP.test(line) || line.startsWith("reloc pc : [<"),
  leadsIn: (line) => ARM_TRAP.test(line) || line.startsWith("pc : [<"),
  continues: (line) => /^(?:(?:elr|sp|[xr]\d+) ?: [0-9a-f]{8}|Flags: |Code: |UEFI image )/.test(line),
  ends: (line) => line.startsWith("Resetting CPU ..."),
  closesHeader: () => true,
  strayLines: 3,
  parse,
};
