// Unwinds a halted Cortex-M from its fault handler to the instruction that faulted.
import { isDeepStrictEqual } from "node:util";
import { GdbError } from "../../board/gdb/session.ts";
import {
  type FaultStatus,
  frameBytes,
  isFault,
  lostFrame,
  onProcessStack,
  STACKED_REGISTERS,
  stackedOffset,
} from "../../crash/cortex-m.ts";
import { type Crash, hexAddress, MAX_STACK_WORDS } from "../../journal/crash.ts";
import { endsInThumbCall } from "../../symbols/backtrace.ts";
import type { Halted } from "../debugger.ts";
import { EXCEPTION_FRAME, type Inspector, refusal, textOf, tuples } from "../inspector.ts";
import type { Fault } from "./fault.ts";
import {
  asLockup,
  crashOf,
  haltedFrames,
  type Memory,
  readCortexM,
  readFaultStatus,
  withWarning,
} from "./system-control.ts";

type Stacked = Record<(typeof STACKED_REGISTERS)[number], number>;
/** Values by the gdb expression that holds them. */
type Values = Record<string, number>;

interface ExceptionFrame {
  /** gdb's frame number. */
  level: number;
  excReturn: number;
  /** Of the stacked r0. Undefined if the process stack pointer cannot be had. */
  address?: number;
  stacked?: Stacked;
}

const NO_CALLER = "No call leads to this address. A return address on the stack may have been overwritten.";
const EARLIER_CALL =
  "The second frame is only the last call before the jump, which was a tail call or a return to an overwritten address.";
const BLX = 0x47;
const TO_THREAD = 1 << 3;
const THUMB = 1 << 24;
/** Where the program counter of a locked-up core stands, before Armv8-M and since. */
const LOCKUP_ADDRESSES = [0xfffffffe, 0xeffffffe];
const HANDLER_FRAMES = 32;
const CALLEE_SAVED = ["$r4", "$r5", "$r6", "$r7", "$r8", "$r9", "$r10", "$r11"];
const STACK_SEARCH_WORDS = 128;
/** A stack that has run out of RAM begins again at such a boundary. */
const RAM_ALIGNMENT = 1024;

async function wordsAt(inspector: Inspector, address: number, count: number): Promise<number[] | undefined> {
  const bytes = await inspector.readBytes(address, count * 4);
  return bytes && Array.from({ length: count }, (_, index) => bytes.readUInt32LE(index * 4));
}

function memoryOf(inspector: Inspector): Memory {
  return { readWords: async (address, count) => (await wordsAt(inspector, address, count)) ?? [] };
}

async function readFrame({ inspector, access }: Halted, level: number, excReturn: number): Promise<ExceptionFrame> {
  await inspector.selectFrame(level);
  const known = await inspector.number(onProcessStack(excReturn) ? "$psp" : "$sp");
  const pointer = known ?? (await access.processStackPointer?.());
  const frame = { level, excReturn };
  if (pointer === undefined) return frame;
  const address = pointer + stackedOffset(excReturn);
  const words = await wordsAt(inspector, address, STACKED_REGISTERS.length);
  const stacked = words && (Object.fromEntries(STACKED_REGISTERS.map((name, at) => [name, words[at]])) as Stacked);
  // A real frame agrees with EXC_RETURN on whether a thread or a handler was interrupted.
  const plausible = stacked && address !== 0 && Boolean(excReturn & TO_THREAD) === ((stacked.xpsr & 0x1ff) === 0);
  return { ...frame, address, stacked: plausible ? stacked : undefined };
}

/** The frame that the fault pushed. Interrupts that outrank its handler may have pushed others since. */
async function findFrame(halted: Halted): Promise<ExceptionFrame | undefined> {
  const { inspector } = halted;
  await inspector.selectFrame(0);
  let xpsr = (await inspector.number("$xpsr")) ?? (await inspector.number("$xPSR"));
  const listed = await inspector.gdb.command(`-stack-list-frames 0 ${HANDLER_FRAMES}`).catch(refusal);
  for (const { func, level, addr } of listed instanceof GdbError ? [] : tuples(listed.values.stack)) {
    if (func !== EXCEPTION_FRAME) continue;
    const frame = await readFrame(halted, Number(level), Number(textOf(addr)));
    if (xpsr === undefined || isFault(xpsr & 0x1ff) || !frame.stacked) return frame;
    xpsr = frame.stacked.xpsr;
  }
  return undefined;
}

async function readValues(inspector: Inspector, expressions: string[]): Promise<Values> {
  const values: Values = {};
  for (const expression of expressions) {
    const value = await inspector.number(expression);
    if (value !== undefined) values[expression] = value;
  }
  return values;
}

/** Shows gdb other values for the length of `work`. The core does not run meanwhile. */
async function withValues<T>(inspector: Inspector, values: Values, work: () => Promise<T>): Promise<T> {
  const write = async (written: Values): Promise<void> => {
    for (const [expression, value] of Object.entries(written)) {
      await inspector.selectFrame(0);
      await inspector.evaluate(`${expression} = ${value}`);
    }
  };
  await inspector.selectFrame(0);
  const before = await readValues(inspector, Object.keys(values));
  try {
    await write(values);
    return await work();
  } finally {
    await write(before);
  }
}

/** What gdb must be shown to unwind from `pc`, and the number that the frame there then has. */
async function viewFrom(
  inspector: Inspector,
  { level, excReturn, address, stacked }: Required<ExceptionFrame>,
  pc: number,
): Promise<{ values: Values; level: number }> {
  // gdb looks on the wrong stack when its server has no PSP.
  const $sp = address + frameBytes(excReturn, stacked.xpsr);
  const beyond = await inspector.selectFrame(level + 1).then(() => readValues(inspector, ["$pc", "$sp"]), refusal);
  if (isDeepStrictEqual(beyond, { $pc: stacked.pc, $sp })) {
    const stackedPc = `*(unsigned int *) ${address + 4 * STACKED_REGISTERS.indexOf("pc")}`;
    return { values: pc === stacked.pc ? {} : { [stackedPc]: pc }, level: level + 1 };
  }
  await inspector.selectFrame(level);
  const { r0, r1, r2, r3, r12, lr } = stacked;
  const saved = await readValues(inspector, CALLEE_SAVED);
  return { values: { ...saved, $r0: r0, $r1: r1, $r2: r2, $r3: r3, $r12: r12, $lr: lr, $sp, $pc: pc }, level: 0 };
}

/** A jump through a bad pointer faults where it lands: outside the ELF, or anywhere without the Thumb bit. */
async function jumpedAstray({ inspector, firmware }: Halted, { pc, xpsr }: Stacked): Promise<boolean> {
  if (!(xpsr & THUMB)) return true;
  return firmware !== undefined && !(await inspector.gdb.console(`info symbol ${pc}`)).includes(" in section ");
}

/** Whether the call that the link register follows made that jump. After a corrupt return or a tail call, it did not. */
async function lastCall(inspector: Inspector, level: number, stacked: Stacked): Promise<"jumped" | "earlier" | "none"> {
  const code = stacked.lr & 1 ? await inspector.readBytes(stacked.lr - 5, 4) : undefined;
  if (!code || !endsInThumbCall(code)) return "none";
  const instruction = code.readUInt16LE(2);
  if (instruction >>> 8 !== BLX) return "earlier";
  const register = `r${(instruction >>> 3) & 0xf}`;
  await inspector.selectFrame(level);
  const target = register in stacked ? stacked[register as keyof Stacked] : await inspector.number(`$${register}`);
  return target !== undefined && target >>> 1 === stacked.pc >>> 1 ? "jumped" : "earlier";
}

/** With no frame the faulting instruction is lost, but the return addresses above it tell what filled the stack. */
async function withoutFrame(inspector: Inspector, crash: Crash, pointer: number | undefined): Promise<Crash> {
  if (pointer === undefined) return withWarning(crash, "The stack pointer of the faulting code could not be read.");
  const words =
    (await wordsAt(inspector, pointer, STACK_SEARCH_WORDS)) ??
    (await wordsAt(inspector, Math.ceil(pointer / RAM_ALIGNMENT) * RAM_ALIGNMENT, STACK_SEARCH_WORDS)) ??
    [];
  const stack_words = [...new Set(words.filter((word) => word & 1))].slice(0, MAX_STACK_WORDS).map(hexAddress);
  const lost = `The stack pointer is ${hexAddress(pointer)}, and the core has saved no registers there, so the faulting instruction is lost.`;
  return withWarning({ ...crash, stack_words }, lost);
}

async function unwind(halted: Halted, status: FaultStatus): Promise<Fault> {
  const { inspector } = halted;
  const crash = crashOf(status);
  const frame = await findFrame(halted);
  const { address, stacked } = frame ?? {};
  if (!frame) {
    await inspector.selectFrame(0);
    if (lostFrame(status)) return { crash: await withoutFrame(inspector, crash, await inspector.number("$sp")) };
    const unknown = "The handler has not kept its way back to the fault, so this is the handler's own backtrace.";
    return { crash: withWarning(crash, unknown), backtrace: (detailed) => inspector.backtrace({ detailed }) };
  }
  if (address === undefined || !stacked || lostFrame(status))
    return { crash: await withoutFrame(inspector, crash, address) };

  const landing = (await jumpedAstray(halted, stacked)) ? [{ address: hexAddress(stacked.pc) }] : [];
  const call = landing.length > 0 ? await lastCall(inspector, frame.level, stacked) : undefined;
  if (call === "none") return { crash: withWarning(crash, NO_CALLER), backtrace: async () => landing };
  // The last halfword of the call lies on the caller's line.
  const view = await viewFrom(inspector, { ...frame, address, stacked }, call ? stacked.lr - 3 : stacked.pc);
  const inFrame = <T>(work: () => Promise<T>): Promise<T> =>
    withValues(inspector, view.values, async () => {
      await inspector.selectFrame(view.level);
      return work();
    });
  return {
    crash: call === "earlier" ? withWarning(crash, EARLIER_CALL) : crash,
    backtrace: (detailed) =>
      inFrame(async () => [...landing, ...(await inspector.backtrace({ from: view.level, detailed }))]),
    inFrame,
  };
}

export async function inCortexMFault({ inspector }: Halted): Promise<boolean> {
  return (await readCortexM(memoryOf(inspector)))?.fault !== undefined;
}

/** Undefined unless this is a Cortex-M with a fault handler active. */
export async function findCortexMFault(halted: Halted): Promise<Fault | undefined> {
  const { inspector, access } = halted;
  const memory = memoryOf(inspector);
  const core = await readCortexM(memory);
  if (core?.fault === undefined) return undefined;
  const status = await readFaultStatus(memory, core);
  await inspector.selectFrame(0);
  const pc = access.emulated ? undefined : await inspector.number("$pc");
  if (pc === undefined || !LOCKUP_ADDRESSES.includes(pc)) return unwind(halted, status);
  return { crash: asLockup(crashOf(status), haltedFrames({ pc, lr: await inspector.number("$lr") })) };
}
