// A Cortex-M's fault status in words. Names and bits are those of the Armv6-M, Armv7-M and Armv8-M architectures.
import { type Crash, hexAddress } from "../journal/crash.ts";

/** Whichever of the registers are known. Armv6-M and Armv8-M Baseline have none of them. */
export interface FaultStatus {
  /** The exception's number, as in IPSR. */
  exception?: number;
  cfsr?: number;
  hfsr?: number;
  mmfar?: number;
  bfar?: number;
  sfsr?: number;
  sfar?: number;
}

export const EXCEPTION = { hardFault: 3, memManage: 4, busFault: 5, usageFault: 6, secureFault: 7 } as const;

const FAULT_NAMES: Record<number, string> = {
  3: "HardFault",
  4: "MemManage",
  5: "BusFault",
  6: "UsageFault",
  7: "SecureFault",
};

type Causes = [bit: number, name: string, words: string][];

const CFSR_CAUSES: Causes = [
  [0, "IACCVIOL", "jump to memory that may not be executed"],
  [1, "DACCVIOL", "data access that the MPU forbids"],
  [3, "MUNSTKERR", "the MPU forbade reading the stack on return from an exception"],
  [4, "MSTKERR", "the MPU forbade writing the stack on entry to an exception"],
  [5, "MLSPERR", "the MPU forbade saving the FPU's registers"],
  [8, "IBUSERR", "bus error on an instruction fetch"],
  [9, "PRECISERR", "bus error on a data access"],
  [10, "IMPRECISERR", "bus error on an earlier, buffered write"],
  [11, "UNSTKERR", "bus error reading the stack on return from an exception"],
  [12, "STKERR", "bus error writing the stack on entry to an exception"],
  [13, "LSPERR", "bus error saving the FPU's registers"],
  [16, "UNDEFINSTR", "undefined instruction"],
  [17, "INVSTATE", "jump to an address without the Thumb bit, as through a null or corrupt pointer"],
  [18, "INVPC", "invalid return from an exception"],
  [19, "NOCP", "the FPU or coprocessor is disabled or absent"],
  [20, "STKOF", "the stack pointer passed its limit"],
  [24, "UNALIGNED", "unaligned access"],
  [25, "DIVBYZERO", "division by zero"],
];

const HFSR_CAUSES: Causes = [
  [1, "VECTTBL", "bus error reading the vector table"],
  [31, "DEBUGEVT", "breakpoint with no debugger attached"],
];

const SFSR_CAUSES: Causes = [
  [0, "INVEP", "call into Secure code that is no entry point"],
  [1, "INVIS", "invalid integrity signature in an exception frame"],
  [2, "INVER", "invalid return from an exception to Secure state"],
  [3, "AUVIOL", "Non-secure access to Secure memory"],
  [4, "INVTRAN", "jump to Non-secure code without BXNS or BLXNS"],
  [5, "LSPERR", "security violation saving the FPU's registers"],
  [7, "LSERR", "error in the lazy saving of the FPU's registers"],
];

const FORCED = 1 << 30;
const MMARVALID = 1 << 7;
const BFARVALID = 1 << 15;
const SFARVALID = 1 << 6;
const IMPRECISERR = 1 << 10;
/** MSTKERR, STKERR and STKOF. */
const STACKING_FAILED = (1 << 4) | (1 << 12) | (1 << 20);
/** The part of CFSR that belongs to each configurable fault. */
const CFSR_PARTS: Record<number, number> = { 4: 0xff, 5: 0xff00, 6: 0xffff0000, 7: 0 };

export const isFault = (exception: number): boolean => exception in FAULT_NAMES;

/** Status bits stay set until firmware clears them, so those of another kind of fault are left over from earlier. */
function withoutStaleBits({ exception = EXCEPTION.hardFault, cfsr = 0, hfsr = 0, sfsr = 0 }: FaultStatus) {
  if (exception in CFSR_PARTS)
    return { cfsr: cfsr & (CFSR_PARTS[exception] ?? 0), hfsr: 0, sfsr: exception === EXCEPTION.secureFault ? sfsr : 0 };
  return hfsr !== 0 && !(hfsr & FORCED) ? { cfsr: 0, hfsr, sfsr: 0 } : { cfsr, hfsr, sfsr };
}

/** True if the core could not push its exception frame, so that what lies there means nothing. */
export const lostFrame = (status: FaultStatus): boolean => Boolean(withoutStaleBits(status).cfsr & STACKING_FAILED);

/** `fault_address` is there only if the status says that its register is valid. */
export function describeFaultStatus(status: FaultStatus): Pick<Crash, "kind" | "reason" | "fault_address" | "warning"> {
  const { cfsr, hfsr, sfsr } = withoutStaleBits(status);
  const listed = (value: number, causes: Causes): string[] =>
    causes.filter(([bit]) => (value >>> bit) & 1).map(([, name, words]) => `${words} (${name})`);
  const causes = [...listed(cfsr, CFSR_CAUSES), ...listed(sfsr, SFSR_CAUSES), ...listed(hfsr, HFSR_CAUSES)];
  if (causes.length === 0 && hfsr & FORCED)
    causes.push("no cause is recorded, as after a BKPT, an SVC that cannot be taken, or a handler that clears CFSR");
  const name = FAULT_NAMES[status.exception ?? EXCEPTION.hardFault] ?? "Fault";
  const [address, ...others] = new Set(
    [
      cfsr & MMARVALID ? status.mmfar : undefined,
      cfsr & BFARVALID ? status.bfar : undefined,
      sfsr & SFARVALID ? status.sfar : undefined,
    ].filter((valid) => valid !== undefined),
  );
  const warning = [
    cfsr & IMPRECISERR && "The core ran on after the write that failed, so that write lies before the first frame.",
    causes.length > 1 && !(cfsr & STACKING_FAILED) && "Status bits stay set, so some may be from an earlier fault.",
  ]
    .filter(Boolean)
    .join(" ");
  return {
    kind: cfsr & STACKING_FAILED ? "stack_overflow" : "fault",
    reason: causes.length > 0 ? `${name}: ${causes.join("; ")}` : name,
    ...(address !== undefined && others.length === 0 && { fault_address: hexAddress(address) }),
    ...(warning && { warning }),
  };
}

export const onProcessStack = (excReturn: number): boolean => Boolean(excReturn & 4);

/** The registers that the core pushes on entry to an exception, lowest address first. */
export const STACKED_REGISTERS = ["r0", "r1", "r2", "r3", "r12", "lr", "pc", "xpsr"] as const;

/** Where those lie above the stack pointer. Secure code that a Non-secure exception interrupts pushes ten words more. */
export const stackedOffset = (excReturn: number): number => (excReturn & 0x20 ? 0 : 40);

/** The bytes from the stacked r0 to the interrupted code's stack pointer: FPU state and alignment add to them. */
export function frameBytes(excReturn: number, stackedXpsr: number): number {
  return (excReturn & 0x10 ? 32 : 104) + (stackedXpsr & 0x200 ? 4 : 0);
}
