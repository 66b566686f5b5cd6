import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { BenchError, messageOf } from "../base/errors.ts";
import { sha256Of } from "./elf.ts";

const KEPT_ELFS = 8;
const KEPT_NAME = /^[0-9a-f]{64}\.elf$/;

/** Copies an ELF to `directory/SHA256.elf`, where the next build cannot change it, and returns that path. */
export async function keepElf(elfPath: string, directory: string): Promise<string> {
  const partial = join(directory, `${randomUUID()}.partial`);
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await pipeline(createReadStream(elfPath), createWriteStream(partial, { mode: 0o600 }));
    // The copy is hashed, not the original, which a build may be rewriting.
    const kept = join(directory, `${await sha256Of(partial)}.elf`);
    await rename(partial, kept);
    await prune(directory, kept);
    return kept;
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    const hint = "Check that the build makes this file, and that the state folder is writable and has room.";
    throw new BenchError("elf_not_kept", `Could not keep a copy of ${elfPath}: ${messageOf(error)}`, hint, error);
  }
}

async function prune(directory: string, newest: string): Promise<void> {
  const others: { path: string; keptAt: number }[] = [];
  for (const name of await readdir(directory)) {
    const path = join(directory, name);
    // Another flash may be pruning too.
    const stats = KEPT_NAME.test(name) && path !== newest && (await stat(path).catch(() => undefined));
    if (stats) others.push({ path, keptAt: stats.mtimeMs });
  }
  others.sort((a, b) => b.keptAt - a.keptAt);
  for (const { path } of others.slice(KEPT_ELFS - 1)) await rm(path, { force: true });
}
