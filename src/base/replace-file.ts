import { randomUUID } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";

/** Writes a file under another name and then renames it, so that a reader never sees half of it. */
export function replaceFile(path: string, text: string, mode?: number): void {
  const temporary = `${path}.${randomUUID().slice(0, 8)}`;
  try {
    writeFileSync(temporary, text, { mode, flag: "wx" });
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}
