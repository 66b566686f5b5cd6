import { GdbError } from "../../board/gdb/session.ts";
import { describeTrap } from "../../crash/risc-v.ts";
import { type Frame, hexAddress } from "../../journal/crash.ts";
import { type Inspector, refusal } from "../inspector.ts";
import type { Fault } from "./fault.ts";
import { withWarning } from "./system-control.ts";

const MIE = 1n << 3n;
const MPIE = 1n << 7n;
const MPP = 3n << 11n;
const USER_MODE = 1n << 20n;
/** A handler that only spins lies this close to mtvec. */
const SPIN_BYTES = 8n;

/** Undefined unless the core is in the handler of a fault. Where that cannot be told, the trap becomes a warning. */
export async function findRiscVFault(inspector: Inspector): Promise<Fault | undefined> {
  const read = async (name: string): Promise<bigint | undefined> => {
    const value = await inspector.evaluate(`(unsigned long) $${name}`).catch(refusal);
    return value instanceof GdbError ? undefined : BigInt(value);
  };
  await inspector.selectFrame(0);
  const [mcause, mepc, mstatus] = [await read("mcause"), await read("mepc"), await read("mstatus")];
  // Both are 0 after a reset, and a handler runs with interrupts off.
  if (mcause === undefined || mepc === undefined || mstatus === undefined) return undefined;
  if ((mcause === 0n && mepc === 0n) || mstatus & MIE) return undefined;
  const trap = describeTrap(mcause, await read("mtval"), (await inspector.number("sizeof $pc")) === 8 ? 64 : 32);
  if (!trap) return undefined;

  const intoHandler = ((await read("pc")) ?? 0n) - (((await read("mtvec")) ?? 0n) & ~3n);
  const atEntry = intoHandler >= 0n && intoHandler < SPIN_BYTES;
  // mcause outlasts its handler. `mret` sets MPIE, and on a core with user mode it clears MPP.
  const hasUserMode = Boolean(((await read("misa")) ?? 0n) & USER_MODE);
  if (!atEntry && mstatus & MPIE && !(hasUserMode && mstatus & MPP)) {
    inspector.warnings.add(`The last trap, which may be over, was at ${hexAddress(mepc)}: ${trap.reason}.`);
    return undefined;
  }
  // The core saves no registers, so `ra` is the faulting code's only until the handler makes a call.
  const ra = atEntry ? await read("ra") : undefined;
  const caller: Frame[] = ra ? [{ address: hexAddress(ra), role: "link" }] : [];
  const crash = { ...trap, frames: [{ address: hexAddress(mepc) }, ...caller] };
  return { crash: withWarning(crash, "A trap saves no registers, so further callers are not known.") };
}
