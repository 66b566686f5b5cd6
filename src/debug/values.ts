import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import { targetOf, whyNotReadOnly } from "./caller-input.ts";
import type { Halted } from "./debugger.ts";
import { type Inspector, refusal } from "./inspector.ts";
import { explainRefusal } from "./refusals.ts";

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
export async function printValues(inspector: Inspector, expressions: string[]): Promise<Record<string, string>> {
  const entries: [string, string][] = [];
  await withoutWrites(inspector.gdb, async () => {
    for (const expression of expressions) {
      const reason = whyNotReadOnly(expression);
      entries.push([expression, reason ? `error: ${reason}` : await inspector.print(expression)]);
    }
  });
  return Object.fromEntries(entries);
}

/** QEMU's stub drops a write to a device without a word, unless it is told to use physical addresses. */
async function assignOnQemu(inspector: Inspector, assignment: string): Promise<void> {
  const { gdb } = inspector;
  const target = targetOf(assignment);
  const address = whyNotReadOnly(target) ? undefined : await inspector.number(`&(${target})`);
  const place = address === undefined ? "" : await gdb.console(`monitor gpa2hva ${address}`);
  if (place.includes("is not RAM")) {
    await gdb.console("maintenance packet Qqemu.PhyMemMode:1");
    await inspector.evaluate(assignment).finally(() => gdb.console("maintenance packet Qqemu.PhyMemMode:0"));
    return;
  }
  const written = await inspector.evaluate(assignment);
  if (place.includes("No memory is mapped") && (await inspector.evaluate(target)) !== written)
    inspector.warnings.add(`${target} did not change: QEMU ignores a debugger's writes to the core's own registers.`);
}

/** Makes the assignments in order, and journals each. The first that fails ends the call. */
export async function assign({ inspector, attachment, access }: Halted, assignments: string[]): Promise<void> {
  for (const [index, assignment] of assignments.entries()) {
    const work = access.emulated ? assignOnQemu(inspector, assignment) : inspector.evaluate(assignment);
    const outcome = await work.catch(refusal);
    if (outcome instanceof GdbError) {
      const made = index > 0 ? ` The ${index} before it took effect.` : "";
      throw explainRefusal(`set ${JSON.stringify(assignment)} failed.${made}`, outcome);
    }
    attachment.record("debug_write", { set: assignment });
  }
}
