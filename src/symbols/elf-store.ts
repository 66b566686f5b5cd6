import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { BenchError, messageOf } from "../base/errors.ts";
import { sha256Of } from "./elf.ts";

/** @limit ELF files kept for a connection, and as many more that crashed. @past The oldest go. */
const KEPT_ELFS = 8;
const CRASH_MARK = ".crashed";
const KEPT_NAME = /^[0-9a-f]{64}\.elf$/;

/**
 * Copies an ELF to `directory/SHA256.elf`, where the next build cannot change it, and returns that path. `running` is
 * the kept ELF that the board has now, which stays however many flashes fail.
 */
export async function keepElf(elfPath: string, directory: string, running?: string): Promise<string> {
  const partial = join(directory, `${randomUUID()}.partial`);
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await pipeline(createReadStream(elfPath), createWriteStream(partial, { mode: 0o600 }));
    // The copy is hashed, not the original, which a build may be rewriting.
    const kept = join(directory, `${await sha256Of(partial)}.elf`);
    await rename(partial, kept);
    await prune(directory, [kept, running]);
    return kept;
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    const hint = "Check that the build makes this file, and that the state folder is writable and has room.";
    throw new BenchError("elf_not_kept", `Could not keep a copy of ${elfPath}: ${messageOf(error)}`, hint, error);
  }
}

/** Marks a kept ELF as one that crashed. Those are counted apart, so a run of flashes cannot push them out. */
export async function markCrashed(kept: string): Promise<void> {
  // Without the mark, the ELF is still kept for as long as any other.
  await writeFile(`${kept}${CRASH_MARK}`, "", { mode: 0o600 }).catch(() => {});
}

async function prune(directory: string, spared: (string | undefined)[]): Promise<void> {
  const elfs: { path: string; keptAt: number }[] = [];
  for (const name of await readdir(directory)) {
    const path = join(directory, name);
    // Another flash may be pruning too.
    const stats = KEPT_NAME.test(name) && (await stat(path).catch(() => undefined));
    if (stats) elfs.push({ path, keptAt: spared.includes(path) ? Number.MAX_VALUE : stats.mtimeMs });
  }
  const newestFirst = elfs.sort((a, b) => b.keptAt - a.keptAt).map(({ path }) => path);
  const crashed = newestFirst.filter((path) => existsSync(`${path}${CRASH_MARK}`)).slice(0, KEPT_ELFS);
  for (const path of newestFirst.slice(KEPT_ELFS).filter((path) => !crashed.includes(path))) {
    await rm(`${path}${CRASH_MARK}`, { force: true });
    await rm(path, { force: true });
  }
}
