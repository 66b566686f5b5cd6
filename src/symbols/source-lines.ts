import { readFile, stat } from "node:fs/promises";

const SOURCE_FILE_BYTES = 4 * 1024 * 1024;

/** A source file's lines, or a warning if it is newer than the ELF. Neither if it cannot be read. */
export async function readSourceLines(file: string, elf: string): Promise<{ lines?: string[]; warning?: string }> {
  const [source, built] = await Promise.all([file, elf].map((path) => stat(path).catch(() => undefined)));
  if (!source?.isFile() || !built || source.size > SOURCE_FILE_BYTES) return {};
  if (source.mtimeMs > built.mtimeMs)
    return { warning: `${file} has changed since this firmware was built, so its lines may have moved.` };
  return { lines: (await readFile(file, "utf8").catch(() => undefined))?.split(/\r?\n/) };
}
