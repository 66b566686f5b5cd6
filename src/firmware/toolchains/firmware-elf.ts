// Make, CMake and cargo have no notion of firmware, so the ELF is picked out of what they build.
import { type Dirent, existsSync, readdirSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { extname, join, relative, resolve } from "node:path";
import { TimeSlicer } from "../../base/time-slices.ts";
import type { BuildMemory } from "../build-memory.ts";
import type { Artifacts } from "../toolchain.ts";

const ET_EXEC = 2;
const PT_INTERP = 3;
const OSABI_GNU = 3;
const [EM_386, EM_X86_64, EM_AARCH64] = [3, 62, 183];
/** Linkers put the program headers right after the ELF header. */
const HEAD_BYTES = 1024;
const ELF_EXTENSIONS = new Set(["", ".elf", ".axf", ".out"]);
/** These hold CMake's compiler probes, and cargo's second names for its executables. */
const SKIPPED_FOLDER = /^(?:\.|(?:CMakeFiles|deps|incremental|node_modules)$)/;
const MAX_FOLDERS = 2000;
/** Before the first build, every `reset` searches, so that search is kept short. */
const QUICK_SEARCH_FOLDERS = 200;

/** True for a linked program that needs no operating system. Objects, libraries and host tools are not. */
export function isFirmwareHeader(head: Buffer): boolean {
  if (head.length < 52 || head.toString("latin1", 0, 4) !== "\x7fELF") return false;
  const uint = (at: number, bytes: number): number => {
    if (at + bytes > head.length) return 0;
    return head[5] === 1 ? head.readUIntLE(at, bytes) : head.readUIntBE(at, bytes);
  };
  const machine = uint(18, 2);
  if (uint(16, 2) !== ET_EXEC || machine === EM_386 || machine === EM_X86_64) return false;
  // On a 64-bit Arm computer, only glibc's mark tells a static host tool from firmware.
  if (machine === EM_AARCH64 && head[7] === OSABI_GNU) return false;
  const is64 = head[4] === 2;
  const table = is64 ? uint(head[5] === 1 ? 32 : 36, 4) : uint(28, 4);
  const [entryBytes, count] = [uint(is64 ? 54 : 42, 2), uint(is64 ? 56 : 44, 2)];
  for (let index = 0; index < count; index++) if (uint(table + index * entryBytes, 4) === PT_INTERP) return false;
  return true;
}

async function isFirmware(path: string): Promise<boolean> {
  // Opening a FIFO or a device could block, or reset a board.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  const file = await open(path).catch(() => undefined);
  if (!file) return false;
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0);
    return isFirmwareHeader(buffer.subarray(0, bytesRead));
  } finally {
    await file.close();
  }
}

export async function firmwareAmong(paths: Iterable<string>): Promise<string[]> {
  const found: string[] = [];
  for (const path of new Set(paths)) if (await isFirmware(path)) found.push(path);
  return found.sort();
}

/** A folder that cannot be read has no firmware. */
function listFolder(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Every firmware ELF in a folder, stale or not. The search is breadth first, so a vendored SDK cannot hide `build`. */
export async function firmwareBelow(directory: string, maxFolders = MAX_FOLDERS): Promise<string[]> {
  const [folders, files] = [[directory], [] as string[]];
  const slicer = new TimeSlicer();
  for (const folder of folders) {
    if (slicer.due) await slicer.pause();
    for (const entry of listFolder(folder)) {
      const path = join(folder, entry.name);
      if (entry.isFile() && ELF_EXTENSIONS.has(extname(entry.name).toLowerCase())) files.push(path);
      else if (entry.isDirectory() && !SKIPPED_FOLDER.test(entry.name) && folders.length < maxFolders)
        folders.push(path);
    }
  }
  return firmwareAmong(files);
}

/** Changes whenever the file is written. Unlike a comparison with the clock, this holds on a network drive. */
export function fileVersion(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
}

export function rememberElfs(directory: string, memory: BuildMemory, elfs: string[]): void {
  memory.keep({ elfs: elfs.map((elf) => relative(directory, elf)) });
}

/** The ELF of the last build, with its Intel HEX. Before Benchwire's first build, the one that lies in the project. */
export async function builtFirmware(directory: string, memory: BuildMemory): Promise<Artifacts> {
  const elfs =
    memory.recall().elfs?.map((elf) => resolve(directory, elf)) ??
    (await firmwareBelow(directory, QUICK_SEARCH_FOLDERS));
  const [elf] = elfs;
  if (!elf || elfs.length > 1) return { elfCandidates: elfs.map((path) => relative(directory, path)) };
  return { elf, image: hexBeside(elf) };
}

/** A HEX file that is older than its ELF was left by another build. */
export function hexBeside(elf: string): string | undefined {
  const hex = `${withoutExtension(elf)}.hex`;
  return existsSync(hex) && existsSync(elf) && statSync(hex).mtimeMs >= statSync(elf).mtimeMs ? hex : undefined;
}

export function withoutExtension(path: string): string {
  return path.slice(0, path.length - extname(path).length);
}
