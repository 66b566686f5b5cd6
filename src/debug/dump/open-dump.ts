import { type FileHandle, mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, messageOf } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { findGdb, INSTALL_GDB_HINT } from "../../board/gdb/find-gdb.ts";
import { GdbSession } from "../../board/gdb/session.ts";
import { Elf, MACHINE, sha256Of } from "../../symbols/elf.ts";
import { INSPECTOR_SETTINGS, textOf, tuples } from "../inspector.ts";
import { DumpInspector } from "./dump-inspector.ts";
import { type EspFacts, espFacts, invalidCore } from "./esp-core.ts";
import { missingMemory } from "./missing-memory.ts";

export interface DumpRequest {
  /** An ELF core file: its path or its bytes. */
  core: string | Buffer;
  /** Chooses the firmware's ELF. `hash` is what the core file says of it, if anything. */
  elf(hash: string | undefined): Promise<string>;
  /** The start of the ELF's SHA-256, as the board printed it. */
  printedHash?: string;
  /** As in the panic that `core` was made from. */
  wildPc?: string;
  /** The gdb that the project names. */
  gdb?: string;
  cwd: string;
  signal: AbortSignal;
}

export interface OpenDump {
  inspector: DumpInspector;
  facts: EspFacts;
  /** False if the dump has nothing by which to tell its firmware. */
  elfChecked: boolean;
}

const ET_CORE = 4;
const COMPARED_BYTES = 16 * 1024 * 1024;

export async function hasHash(elf: string, hash: string): Promise<boolean> {
  return (await sha256Of(elf)).startsWith(hash.toLowerCase());
}

/** Each Xtensa chip has its own register layout, and so its own gdb. */
async function gdbFor({ cwd, gdb: configured }: DumpRequest, machine: number, chip?: string): Promise<string> {
  const found = await findGdb({ cwd, configured, machine });
  if (configured || machine !== MACHINE.xtensa) return found;
  const name = `xtensa-${chip ?? "esp32"}-elf-gdb`;
  const own = findProgram(join(dirname(found), name), { cwd }) ?? findProgram(name, { cwd });
  if (own) return own;
  throw new BenchError(
    "toolchain_missing",
    `This core dump needs ${name}, which was not found.`,
    `Install it with ESP-IDF's install script, or give its path as ${EXAMPLE_LINES.gdb}.`,
  );
}

/** Compares the code and constants that a core file holds, as gcore's does, with the ELF's. Undefined if it has none. */
async function sameCode(elf: Elf, core: Elf): Promise<boolean | undefined> {
  let same: boolean | undefined;
  const segments = await core.loadedSegments();
  for (const { address, offset, size, variable } of await elf.memorySections()) {
    const held = segments.find(({ virtualAddress: at, size }) => at <= address && address < at + BigInt(size));
    if (variable || !held) continue;
    const skipped = Number(address - held.virtualAddress);
    const length = Math.min(size, held.size - skipped, COMPARED_BYTES);
    same = (await elf.bytesAt(offset, length)).equals(await core.bytesAt(held.offset + skipped, length));
    if (!same) break;
  }
  return same;
}

/** Runs `work` with gdb on a core file. Memory that the dump does not hold cannot be read. */
export async function withDump<T>(request: DumpRequest, work: (dump: OpenDump) => Promise<T>): Promise<T> {
  const { signal, cwd } = request;
  const folder = await mkdtemp(join(tmpdir(), "benchwire-core-"));
  const files: FileHandle[] = [];
  const read = async (path: string): Promise<Elf> => {
    const file = await open(path);
    files.push(file);
    return Elf.read(file);
  };
  let gdb: GdbSession | undefined;
  const stop = (): void => void gdb?.close();
  try {
    const corePath = typeof request.core === "string" ? request.core : join(folder, "core");
    if (typeof request.core !== "string") await writeFile(corePath, request.core);
    const { core, held, facts } = await read(corePath)
      .then(readCore)
      .catch((error: unknown) => {
        throw invalidCore(messageOf(error), "Give the whole core file, and not the firmware's ELF.");
      });
    const elfPath = await request.elf(facts.hash);
    const elf = await read(elfPath).catch((error: unknown) => {
      const hint = `Build the firmware, or set ${EXAMPLE_LINES.elf}.`;
      throw new BenchError("invalid_image", `gdb cannot use ${elfPath}: ${messageOf(error)}.`, hint);
    });
    if (elf.machine !== core.machine)
      throw invalidCore(
        `it is from another processor than ${elfPath}`,
        `Name its firmware, as in ${EXAMPLE_LINES.elf}.`,
      );

    const program = await gdbFor(request, core.machine, facts.xtensaChip);
    gdb = await GdbSession.start({ program, cwd, elf: elfPath, core: corePath });
    signal.throwIfAborted();
    signal.addEventListener("abort", stop);
    for (const setting of [...INSPECTOR_SETTINGS, "mem inaccessible-by-default off"])
      await gdb.command(`-gdb-set ${setting}`);
    // gdb would take these variables' initial values from the ELF. It reads nothing from a write-only region.
    for (const [from, to] of missingMemory(await elf.memorySections(), held))
      await gdb.console(`mem 0x${from.toString(16)} 0x${to.toString(16)} wo`);
    await gdb.console("flushregs");
    await selectCrashedThread(gdb, facts);

    const inspector = new DumpInspector(gdb, elfPath, elf, request.wildPc);
    if ((await inspector.number("$pc")) === undefined) {
      throw new BenchError("gdb_failed", `${basename(program)} finds no registers in this dump.`, INSTALL_GDB_HINT);
    }
    const hash = facts.hash ?? request.printedHash;
    const matches = hash ? await hasHash(elfPath, hash) : await sameCode(elf, core);
    if (matches === false) {
      const evidence = hash ? `whose SHA-256 starts ${hash}` : "whose code differs";
      inspector.warnings.add(
        `${basename(elfPath)} is not the ELF of the dumped firmware, ${evidence}. Functions, lines and values may be wrong.`,
      );
    }
    return await work({ inspector, facts, elfChecked: matches !== undefined });
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener("abort", stop);
    await gdb?.close();
    await Promise.all(files.map((file) => file.close()));
    await rm(folder, { recursive: true, force: true });
  }
}

async function readCore(core: Elf): Promise<{ core: Elf; held: { address: bigint; size: number }[]; facts: EspFacts }> {
  if (core.type !== ET_CORE) throw new Error("it is an ELF file, but not a core file");
  const segments = await core.loadedSegments();
  // gdb would read zeros beyond the end of a file that is cut short.
  for (const { offset, size } of segments) await core.bytesAt(offset + size - 1, 1);
  const held = segments.map(({ virtualAddress, size }) => ({ address: virtualAddress, size }));
  return { core, held, facts: espFacts(await core.notes()) };
}

async function selectCrashedThread(gdb: GdbSession, { crashedTask }: EspFacts): Promise<void> {
  if (crashedTask === undefined) return;
  const threads = tuples((await gdb.command("-thread-info")).values.threads);
  const crashed = threads.find((thread) => textOf(thread["target-id"])?.endsWith(` ${crashedTask}`));
  if (crashed) await gdb.command(`-thread-select ${Number(crashed.id)}`);
}
