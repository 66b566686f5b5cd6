import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { findCrossTools } from "../../symbols/cross-tools.ts";
import { MACHINE } from "../../symbols/elf.ts";

export const INSTALL_GDB_HINT = `Install gdb-multiarch or your toolchain's gdb, or give its path as ${EXAMPLE_LINES.gdb}.`;

export interface GdbSearch {
  cwd: string;
  /** `gdb` under [probe], or the one that the toolchain's build names. */
  configured?: string;
  /** The firmware's e_machine, if it is known. */
  machine?: number;
}

async function* candidates({ configured, machine }: GdbSearch): AsyncGenerator<string> {
  if (configured) return yield configured;
  if (machine !== undefined) yield* findCrossTools(machine, "gdb");
  yield "gdb-multiarch";
  if (machine === undefined) for (const each of [MACHINE.arm, MACHINE.riscv]) yield* findCrossTools(each, "gdb");
  // Outside Debian, the plain gdb is often built for every architecture.
  yield "gdb";
}

/** The path of the gdb to use. Throws `toolchain_missing`. */
export async function findGdb(search: GdbSearch): Promise<string> {
  for await (const name of candidates(search)) {
    const path = findProgram(name, search);
    if (path) return path;
  }
  throw new BenchError(
    "toolchain_missing",
    `${search.configured ?? "gdb"} was not found, or is not executable.`,
    INSTALL_GDB_HINT,
  );
}
