// What a build needs that no commit has: local configuration, secrets, and dependencies that git ignores.
import { accessSync, constants, existsSync, lstatSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { entriesIn, git } from "./git.ts";

const CONFIGURATION =
  /^(?:sdkconfig.*|\.config|\.env.*|.*\.(?:h|hpp|inc|toml|ini|conf|cfg|json|ya?ml|mk|cmake|overlay|pem|key|crt|csv|ld|local|lock))$/i;
const BUILD_FOLDER =
  /^(?:\.(?!cargo$).*|(?:.*[-_])?build(?:[-_.].*)?|out|target|dist|bin|obj|debug|release|node_modules)$/i;
const BUILD_PRODUCT = /\.(?:o|obj|d|elf|axf|hex|bin|uf2|map|lst|log(?:\.\d+)?)$/i;
/** Benchwire's build logs and captures. Git lists the folders inside it too, so `BUILD_FOLDER` does not catch them. */
const OWN_FOLDER = /(?:^|[\\/])\.benchwire[\\/]/;
/**
 * A larger folder is taken for data or an installed tool.
 * @limit Files in an ignored folder that a bisect copies.
 * @past The folder is left out.
 */
const MAX_FILES_IN_FOLDER = 20_000;
/** @limit An untracked file that a bisect copies. @past Left out. */
const MAX_FILE_BYTES = 64 * 1024 * 1024;

function isReadable(folder: string): boolean {
  try {
    accessSync(folder, constants.R_OK | constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The files below a folder, without those of builds. */
function filesBelow(root: string, top: string): string[] {
  const [files, folders] = [[] as string[], [top]];
  for (const folder of folders) {
    const path = join(root, folder);
    const isOutput = ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg"].some((name) => existsSync(join(path, name)));
    if (isOutput || !isReadable(path) || BUILD_FOLDER.test(basename(folder))) continue;
    for (const entry of readdirSync(path, { withFileTypes: true }))
      (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    if (files.length > MAX_FILES_IN_FOLDER) return [];
  }
  return files.filter((file) => !BUILD_PRODUCT.test(file) && basename(file) !== ".git");
}

/** Paths from `root`. New source files are left out: they are work in progress, which old commits never had. */
export async function untrackedInputs(root: string, signal: AbortSignal): Promise<string[]> {
  const list = async (...flags: string[]): Promise<string[]> =>
    entriesIn(await git(root, ["ls-files", "-z", "--others", "--directory", "--exclude-standard", ...flags], signal));
  const isConfiguration = (file: string): boolean => CONFIGURATION.test(basename(file));
  const isClone = (entry: string): boolean => existsSync(join(root, entry, ".git"));
  const expand = (entry: string): string[] => (entry.endsWith("/") ? filesBelow(root, entry) : [entry]);
  const files = [
    ...(await list()).flatMap((entry) => (isClone(entry) ? expand(entry) : expand(entry).filter(isConfiguration))),
    ...(await list("--ignored")).flatMap((entry) =>
      entry.endsWith("/") || isConfiguration(entry) ? expand(entry) : [],
    ),
  ];
  const isSmall = (file: string): boolean =>
    (lstatSync(join(root, file), { throwIfNoEntry: false })?.size ?? Infinity) <= MAX_FILE_BYTES;
  return [...new Set(files)].filter((file) => !OWN_FOLDER.test(file) && isSmall(file)).sort();
}
