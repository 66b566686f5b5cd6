import { maskCredentials } from "../base/credentials.ts";
import { BenchError } from "../base/errors.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import { MACHINE } from "../symbols/elf.ts";
import { targetOf, whyNotReadOnly } from "./caller-input.ts";
import type { Halted } from "./debugger.ts";
import { type Inspector, refusal } from "./inspector.ts";
import { explainRefusal } from "./refusals.ts";
import type { ChipRegisters, DeviceWrite } from "./svd/chip-registers.ts";

/** The megabyte in which a Cortex-M has its NVIC, SysTick and the like. */
const PRIVATE_PERIPHERAL_BUS = 0xe0000000;

/** A macro in the ELF can hide an assignment from any check of the text, so gdb refuses to write too. */
export async function withoutWrites<T>(gdb: GdbSession, work: () => Promise<T>): Promise<T> {
  await gdb.command("-gdb-set may-write-memory off");
  try {
    return await work();
  } finally {
    await gdb.command("-gdb-set may-write-memory on").catch(() => {});
  }
}

/** gdb cannot be told to refuse writes to registers, in which most locals lie. So the macros are checked too. */
async function whyNotPrinted(gdb: GdbSession, expression: string): Promise<string | undefined> {
  const reason = whyNotReadOnly(expression);
  if (reason) return reason;
  const expanded = await gdb.console(`macro expand ${expression.replace(/\s/g, " ")}`).catch(refusal);
  return expanded instanceof GdbError ? undefined : whyNotReadOnly(expanded);
}

/** Each expression's value as text. One that fails has its error, and spoils no other. */
export async function printValues(
  inspector: Inspector,
  expressions: string[],
  registers?: ChipRegisters,
): Promise<Record<string, string>> {
  const entries: [string, string][] = [];
  await withoutWrites(inspector.gdb, async () => {
    for (const expression of expressions) {
      const reason = await whyNotPrinted(inspector.gdb, expression);
      const value = reason ? `error: ${reason}` : await registers?.print(inspector, expression);
      entries.push([expression, value ?? (await inspector.print(expression))]);
    }
  });
  return Object.fromEntries(entries);
}

/** QEMU's stub drops a write to a device without a word, unless it is told to use physical addresses. */
async function writeOnQemu(gdb: GdbSession, address: bigint, write: () => Promise<unknown>): Promise<void> {
  const toDevice = (await gdb.console(`monitor gpa2hva ${address}`)).includes("is not RAM");
  if (toDevice) await gdb.console("maintenance packet Qqemu.PhyMemMode:1");
  await write().finally(() => toDevice && gdb.console("maintenance packet Qqemu.PhyMemMode:0"));
}

async function assignOne(halted: Halted, assignment: string, registers?: ChipRegisters): Promise<void> {
  const { inspector, access, firmware } = halted;
  const target = targetOf(assignment);
  const deviceWrite: DeviceWrite = async (address, write) => {
    if (!access.emulated) return void (await write());
    if (firmware?.machine === MACHINE.arm && Number(address) >>> 20 === PRIVATE_PERIPHERAL_BUS >>> 20)
      inspector.warnings.add(`${target} did not change: QEMU ignores a debugger's writes to the core's own registers.`);
    await writeOnQemu(inspector.gdb, address, write);
  };
  if (await registers?.set(inspector, target, assignment.trim().slice(target.length), deviceWrite)) return;

  const address = access.emulated && !whyNotReadOnly(target) ? await inspector.number(`&(${target})`) : undefined;
  const write = async (): Promise<void> => void (await inspector.evaluate(assignment));
  await (address === undefined ? write() : deviceWrite(BigInt(address), write));
}

/** Makes the assignments in order, and journals each. The first that fails ends the call. */
export async function assign(halted: Halted, assignments: string[], registers?: ChipRegisters): Promise<void> {
  for (const [index, assignment] of assignments.entries()) {
    await assignOne(halted, assignment, registers).catch((error: unknown) => {
      const failed = `set ${JSON.stringify(assignment)} failed.${index > 0 ? ` The ${index} before it took effect.` : ""}`;
      if (error instanceof GdbError) throw explainRefusal(failed, error);
      throw error instanceof BenchError ? new BenchError(error.code, `${failed} ${error.message}`, error.hint) : error;
    });
    halted.attachment.record("debug_write", { set: maskCredentials(assignment) });
  }
}
