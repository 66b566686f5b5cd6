import { readdirSync } from "node:fs";
import { join } from "node:path";
import { unsupported } from "../../base/errors.ts";
import { isFolder } from "../../base/find-program.ts";
import { globToRegex } from "../../base/glob.ts";
import type { PlatformioIni } from "./platformio-ini.ts";

/** A link in the test folder may form a loop. */
const MAX_DEPTH = 6;

function foldersBelow(folder: string, depth = 0): string[] {
  if (depth === MAX_DEPTH) return [];
  return readdirSync(folder)
    .filter((name) => isFolder(join(folder, name)))
    .flatMap((name) => [name, ...foldersBelow(join(folder, name), depth + 1).map((below) => `${name}/${below}`)]);
}

/** As `pio test` finds them: each folder named test_*, or else the whole test folder, which it calls "*". */
export function suitesOf(folder: string, ini: PlatformioIni, environment: string): string[] {
  if (/\bnative\b/.test(ini.get(`env:${environment}`, "platform") ?? "")) {
    throw unsupported(
      `The environment ${environment} builds for this computer, and not for a board.`,
      "Pass a board's environment as `target`, or run `pio test` for this one.",
    );
  }
  const names = foldersBelow(folder).filter((path) => /(?:^|\/)test_[^/]*$/.test(path));
  // A new project's test folder has only a README.
  if (names.length === 0) return readdirSync(folder).some((name) => /\.(?:c|cc|cpp|cxx)$/i.test(name)) ? ["*"] : [];
  const [wanted = [], ignored = []] = ["test_filter", "test_ignore"].map((option) =>
    ini.list(`env:${environment}`, option).map((glob) => new RegExp(globToRegex(glob))),
  );
  const isIn = (patterns: RegExp[], name: string): boolean => patterns.some((pattern) => pattern.test(name));
  return names.filter((name) => (wanted.length === 0 || isIn(wanted, name)) && !isIn(ignored, name)).sort();
}
