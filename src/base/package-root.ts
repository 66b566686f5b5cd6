import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;

/** A path inside Benchwire's own package. This code sits one folder deep when bundled, and two as source. */
export function packagePath(...parts: string[]): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return join(folder, ...parts);
}

/** This installation's executable. Every part of the build sits beside it. */
export const EXECUTABLE = fileURLToPath(new URL("benchwire.js", import.meta.url));
