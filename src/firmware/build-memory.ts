import { dirname } from "node:path";
import * as z from "zod";
import { makeFolder } from "../base/paths.ts";
import { replaceFile } from "../base/replace-file.ts";
import { readJson } from "./toolchains/project-files.ts";

const remembered = z
  .object({
    /** The last target named: a make goal, or a CMake or cargo executable. */
    target: z.string(),
    /** The last CMake preset, build folder or toolchain file named. */
    configuration: z.string(),
    /** Where CMake built. Like `elfs`, it is relative to the project, which may be moved. */
    build_folder: z.string(),
    /** The firmware executables that the last build made. */
    elfs: z.array(z.string()),
    idf_path: z.string(),
    idf_version: z.string(),
  })
  .partial();

export type Remembered = z.infer<typeof remembered>;

/** What a project's builds chose and made. It is kept in the state folder, where no clean removes it. */
export class BuildMemory {
  private readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  recall(): Remembered {
    return readJson(this.path, remembered) ?? {};
  }

  keep(changes: Remembered): void {
    makeFolder(dirname(this.path), 0o700);
    replaceFile(this.path, JSON.stringify({ ...this.recall(), ...changes }), 0o600);
  }
}
