// A RISC-V trap in words, with the codes of the privileged specification.
import { type Crash, hexAddress } from "../journal/crash.ts";

/** Interrupts and environment calls are no faults. `true` marks the causes whose mtval is an address. */
const CAUSES: Record<number, [words: string, hasAddress: boolean]> = {
  0: ["Instruction address misaligned", true],
  1: ["Instruction access fault", true],
  2: ["Illegal instruction", false],
  3: ["Breakpoint", false],
  4: ["Load address misaligned", true],
  5: ["Load access fault", true],
  6: ["Store address misaligned", true],
  7: ["Store access fault", true],
  12: ["Instruction page fault", true],
  13: ["Load page fault", true],
  15: ["Store page fault", true],
};

/** Undefined unless `mcause` is a fault's. */
export function describeTrap(
  mcause: bigint,
  mtval: bigint | undefined,
  bits: 32 | 64 = 32,
): Pick<Crash, "kind" | "reason" | "fault_address" | "warning"> | undefined {
  // A core with a CLIC keeps other state between the interrupt bit and the code.
  const code = Number(mcause & 0xfffn);
  const cause = mcause >> BigInt(bits - 1) ? undefined : CAUSES[code];
  if (!cause) return undefined;
  const [words, hasAddress] = cause;
  const instruction = code === 2 && mtval ? ` ${hexAddress(mtval)}` : "";
  return {
    kind: "fault",
    reason: `${words}${instruction} (mcause ${code})`,
    ...(hasAddress && mtval !== undefined && { fault_address: hexAddress(mtval) }),
    ...(hasAddress && mtval === 0n && { warning: "Some cores leave mtval at 0, so the address may be another." }),
  };
}
