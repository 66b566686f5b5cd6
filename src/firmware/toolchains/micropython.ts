import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { limitExceeded, unsupported } from "../../base/errors.ts";
import type { Script, Toolchain } from "../toolchain.ts";

const MAIN = "main.py";
/**
 * More than the filesystem of nearly every board, so a larger folder is not a board's project.
 * @limit A MicroPython project.
 * @past `limit_exceeded`, naming the file.
 */
const MAX_BYTES = 16 * 1024 * 1024;
/** @limit Files in a MicroPython project. @past `limit_exceeded`, naming the file. */
const MAX_FILES = 1000;
const SKIPPED_FOLDER = /^(?:\..*|__pycache__|node_modules|logs|venv|typings)$/i;
const SKIPPED_FILE =
  /^(?:\..*|benchwire\.toml|pyproject\.toml|requirements.*\.txt|licen[sc]e(?:\.txt)?|.*\.(?:log(?:\.\d+)?|md|pyc|pyi|uf2|hex|lock)|.*~)$/i;
/** A virtual environment, a conda environment or a cache has one of these, whatever it is called. */
const HOST_FOLDER_MARKS = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

/** Benchwire's logs may have any name, and it lists them in a `.gitignore` beside them. */
function isLogIn(folder: string): (name: string) => boolean {
  const file = join(folder, ".gitignore");
  const lines = existsSync(file) ? readFileSync(file, "utf8").split(/\r?\n/) : [];
  return (name) => lines.includes("*") || (Boolean(lines[0]?.startsWith("# Benchwire")) && lines.includes(`/${name}`));
}

/** Links are followed, since projects link in shared libraries. `parents` stops a link that leads back. */
function* filesIn(folder: string, prefix: string, parents: string[]): Generator<{ path: string; size: number }> {
  const real = realpathSync(folder);
  if (parents.includes(real)) return;
  const isLog = isLogIn(folder);
  for (const name of readdirSync(folder).sort()) {
    const file = join(folder, name);
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats || (isLog(name) && prefix + name !== MAIN)) continue;
    if (stats.isFile() && !SKIPPED_FILE.test(name)) yield { path: prefix + name, size: stats.size };
    if (
      stats.isDirectory() &&
      !SKIPPED_FOLDER.test(name) &&
      !HOST_FOLDER_MARKS.some((mark) => existsSync(join(file, mark)))
    )
      yield* filesIn(file, `${prefix}${name}/`, [...parents, real]);
  }
}

/** `main.py` comes last, so that a copy that is cut short does not start it without its modules. */
function readScripts(directory: string): Script[] {
  const paths: string[] = [];
  let bytes = 0;
  for (const { path, size } of filesIn(directory, "", [])) {
    bytes += size;
    if (paths.push(path) <= MAX_FILES && bytes <= MAX_BYTES) continue;
    throw limitExceeded(
      `At ${path}, this MicroPython project passes the limit of ${MAX_FILES} files or ${MAX_BYTES / 1024 / 1024} MiB.`,
      "Keep the board's files in a folder of their own, and pass that as `project`.",
    );
  }
  return paths
    .toSorted((a, b) => Number(a === MAIN) - Number(b === MAIN))
    .map((path) => ({ path, data: readFileSync(join(directory, path)) }));
}

/** Nothing is compiled. The board copies the files over its own console. */
export const microPython: Toolchain = {
  name: "micropython",
  marker: MAIN,
  detect: (directory) => existsSync(join(directory, MAIN)),
  checkInstalled: async () => ({ found: true, detail: "needs no program" }),
  open: (directory) => ({
    async artifacts() {
      let scripts: Script[] | undefined;
      return { flashUsesPort: true, scripts: () => (scripts ??= readScripts(directory)) };
    },
    build: async () => {},
    async upload() {
      throw unsupported("A MicroPython project is copied over its board's console.", "Give flash that `port`.");
    },
  }),
};
