// What a Cortex-M's System Control Space says of faults. All of it can be read while the core runs.
import type { RunningChip } from "../../board/debug-access.ts";
import { describeFaultStatus, EXCEPTION, type FaultStatus, isFault } from "../../crash/cortex-m.ts";
import { type Crash, type Frame, hexAddress } from "../../journal/crash.ts";

export type Memory = Pick<RunningChip, "readWords">;

export interface CortexM {
  cpuid: number;
  /** The fault whose handler is running, or has only been interrupted. */
  fault: number | undefined;
}

/** CPUID, then ICSR, and SHCSR as the tenth word. */
const CPUID = 0xe000ed00;
/** CFSR, HFSR, DFSR, MMFAR and BFAR. */
const CFSR = 0xe000ed28;
/** SFSR and SFAR. */
const SFSR = 0xe000ede4;
const DHCSR = 0xe000edf0;

/** Code lies below the System region, and a locked-up core's program counter within it. */
const SYSTEM_REGION = 0xe0000000;

const BKPT = 0xbe;
const S_HALT = 1 << 17;
const S_LOCKUP = 1 << 19;
const ACTIVE_IN_SHCSR = [
  [1 << 0, EXCEPTION.memManage],
  [1 << 1, EXCEPTION.busFault],
  [1 << 3, EXCEPTION.usageFault],
  [1 << 4, EXCEPTION.secureFault],
] as const;

/** CPUID's architecture field is 0xC on Armv6-M and Armv8-M Baseline, and 0xF on the cores with fault status. */
const architectureOf = (cpuid: number): number => (cpuid >>> 16) & 0xf;
const hasStatus = (cpuid: number): boolean => architectureOf(cpuid) === 0xf;
/** The part numbers of the Cortex-M3, M4 and M7 are 0xC2x. */
const isArmv7 = (cpuid: number): boolean => ((cpuid >>> 8) & 0xff) === 0xc2;

/** Undefined for any other processor. */
export async function readCortexM(memory: Memory): Promise<CortexM | undefined> {
  const words = await memory.readWords(CPUID, 10);
  const [cpuid = 0, icsr = 0] = words;
  if (!hasStatus(cpuid) && architectureOf(cpuid) !== 0xc) return undefined;
  const active = icsr & 0x1ff;
  const shcsr = hasStatus(cpuid) ? (words[9] ?? 0) : 0;
  return { cpuid, fault: isFault(active) ? active : ACTIVE_IN_SHCSR.find(([bit]) => shcsr & bit)?.[1] };
}

export async function readFaultStatus(memory: Memory, { cpuid, fault: exception }: CortexM): Promise<FaultStatus> {
  if (!hasStatus(cpuid)) return { exception };
  const [cfsr, hfsr, , mmfar, bfar] = await memory.readWords(CFSR, 5);
  const [sfsr, sfar] = isArmv7(cpuid) ? [] : await memory.readWords(SFSR, 2);
  return { exception, cfsr, hfsr, mmfar, bfar, sfsr, sfar };
}

/** A crash of which only the status is known so far. */
export function crashOf(status: FaultStatus): Crash {
  const crash = describeFaultStatus(status);
  const note = status.cfsr === undefined ? ". This core records neither a cause nor an address" : "";
  return { ...crash, reason: crash.reason + note, frames: [] };
}

/** The little that two registers tell of where a core has stopped. */
export function haltedFrames({ pc, lr }: { pc?: number; lr?: number }): Frame[] {
  const frames: Frame[] = pc === undefined || pc >= SYSTEM_REGION ? [] : [{ address: hexAddress(pc) }];
  return lr && lr < SYSTEM_REGION ? [...frames, { address: hexAddress(lr), role: "link" }] : frames;
}

export function asLockup(crash: Crash, frames: Frame[]): Crash {
  const reason = `The core locked up, on a fault that no handler could take. ${crash.reason}`;
  return { ...crash, kind: "lockup", reason, frames };
}

/** Only a chip behind a probe has a debug unit. */
export async function readDebugState(memory: RunningChip): Promise<"running" | "lockup" | "bkpt" | "halted"> {
  const [dhcsr = 0] = await memory.readWords(DHCSR, 1);
  if (dhcsr & S_LOCKUP) return "lockup";
  if (!(dhcsr & S_HALT)) return "running";
  const { pc, lockedUp } = (await memory.haltedAt?.()) ?? {};
  if (lockedUp) return "lockup";
  if (pc === undefined || pc >= SYSTEM_REGION) return "halted";
  // The server has cleared DFSR by now, so the instruction itself must tell.
  const [word = 0] = await memory.readWords(pc - (pc & 2), 1);
  return ((word >>> (pc & 2 ? 24 : 8)) & 0xff) === BKPT ? "bkpt" : "halted";
}

export function withWarning(crash: Crash, ...warnings: string[]): Crash {
  const warning = [crash.warning, ...warnings].filter(Boolean).join(" ");
  return { ...crash, ...(warning && { warning }) };
}
