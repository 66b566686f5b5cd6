import { BenchError } from "../base/errors.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import { targetOf, whyNotReadOnly } from "./caller-input.ts";
import type { Halted } from "./debugger.ts";
import type { Inspector } from "./inspector.ts";
import { explainRefusal } from "./refusals.ts";
import type { ChipRegisters, DeviceWrite } from "./svd/chip-registers.ts";

/** A macro in the ELF can hide an assignment from any check of the text, so gdb refuses to write too. */
export async function withoutWrites<T>(gdb: GdbSession, work: () => Promise<T>): Promise<T> {
  await gdb.command("-gdb-set may-write-memory off");
  try {
    return await work();
  } finally {
    await gdb.command("-gdb-set may-write-memory on").catch(() => {});
  }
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
      const reason = whyNotReadOnly(expression);
      const value = reason ? `error: ${reason}` : await registers?.print(inspector, expression);
      entries.push([expression, value ?? (await inspector.print(expression))]);
    }
  });
  return Object.fromEntries(entries);
}

/**
 * QEMU's stub drops a write to a device without a word, unless it is told to use physical addresses. False if nothing
 * is at that physical address, as for the core's own registers.
 */
async function writeOnQemu(gdb: GdbSession, address: number | bigint, write: () => Promise<unknown>): Promise<boolean> {
  const place = await gdb.console(`monitor gpa2hva ${address}`);
  const toDevice = place.includes("is not RAM");
  if (toDevice) await gdb.console("maintenance packet Qqemu.PhyMemMode:1");
  await write().finally(() => toDevice && gdb.console("maintenance packet Qqemu.PhyMemMode:0"));
  return !place.includes("No memory is mapped");
}

async function assignOne({ inspector, access }: Halted, assignment: string, registers?: ChipRegisters): Promise<void> {
  const target = targetOf(assignment);
  const ignored = `${target} did not change: QEMU ignores a debugger's writes to the core's own registers.`;
  const deviceWrite: DeviceWrite = async (address, write) => {
    if (!access.emulated) await write();
    else if (!(await writeOnQemu(inspector.gdb, address, write))) inspector.warnings.add(ignored);
  };
  if (await registers?.set(inspector, target, assignment.trim().slice(target.length), deviceWrite)) return;

  const address = access.emulated && !whyNotReadOnly(target) ? await inspector.number(`&(${target})`) : undefined;
  let written = "";
  const write = async (): Promise<void> => {
    written = await inspector.evaluate(assignment);
  };
  if (address === undefined) await write();
  else if (!(await writeOnQemu(inspector.gdb, address, write)) && (await inspector.evaluate(target)) !== written)
    inspector.warnings.add(ignored);
}

/** Makes the assignments in order, and journals each. The first that fails ends the call. */
export async function assign(halted: Halted, assignments: string[], registers?: ChipRegisters): Promise<void> {
  for (const [index, assignment] of assignments.entries()) {
    await assignOne(halted, assignment, registers).catch((error: unknown) => {
      const failed = `set ${JSON.stringify(assignment)} failed.${index > 0 ? ` The ${index} before it took effect.` : ""}`;
      if (error instanceof GdbError) throw explainRefusal(failed, error);
      throw error instanceof BenchError ? new BenchError(error.code, `${failed} ${error.message}`, error.hint) : error;
    });
    halted.attachment.record("debug_write", { set: assignment });
  }
}
