import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "./errors.ts";

/** Makes a folder and its parents. `mkdirSync` alone reports a read-only disk as "no such file or directory". */
export function makeFolder(path: string, mode?: number): void {
  try {
    mkdirSync(path, { recursive: true, mode });
  } catch (error) {
    if (codeOf(error) !== "ENOENT" || dirname(path) === path) throw error;
    makeFolder(dirname(path), mode);
    mkdirSync(path, { mode });
  }
}
