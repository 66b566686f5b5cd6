import { lstatSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { BenchError, codeOf, messageOf } from "./errors.ts";

/** The real, absolute path of `path`, which need not exist yet, provided that it lies inside `root`. */
export function resolveInside(root: string, path: string): string {
  const refuse = (reason: string): BenchError =>
    new BenchError("path_not_allowed", `${JSON.stringify(path)} ${reason}.`, `Give a path inside ${root}.`);
  let inside: string;
  let real: string;
  try {
    real = followLinks(resolve(root, path));
    inside = relative(followLinks(resolve(root)), real);
  } catch (error) {
    throw refuse(codeOf(error) === "ENOENT" ? "is a link to nothing" : `cannot be used: ${messageOf(error)}`);
  }
  if (inside === ".." || inside.startsWith(`..${sep}`) || isAbsolute(inside)) throw refuse(`leads outside ${root}`);
  if (process.platform === "win32" && inside.split(sep).some(isWindowsDevice)) throw refuse("is not a file's name");
  return real;
}

function followLinks(path: string): string {
  const missing: string[] = [];
  let existing = path;
  while (!lstatSync(existing, { throwIfNoEntry: false }) && dirname(existing) !== existing) {
    missing.unshift(basename(existing));
    existing = dirname(existing);
  }
  return join(realpathSync.native(existing), ...missing);
}

/** On Windows, CON, NUL and the like are devices in every folder, and a colon names a stream of another file. */
function isWindowsDevice(name: string): boolean {
  return name.includes(":") || /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i.test(name);
}

/** The file or folder that is named after a connection. No connection's name starts with an underscore. */
export function fileNameOf(connection: string, extension = ""): string {
  return `${process.platform === "win32" && isWindowsDevice(connection) ? "_" : ""}${connection}${extension}`;
}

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

/** Makes `.benchwire/NAME` in a project, and has git ignore all of it. Throws if a link leads out of the project. */
export function makeOwnFolder(projectDir: string, name: string, mode?: number): string {
  const folder = resolveInside(projectDir, join(".benchwire", name));
  makeFolder(dirname(folder));
  makeFolder(folder, mode);
  const ignore = join(folder, ".gitignore");
  if (!lstatSync(ignore, { throwIfNoEntry: false })) writeFileSync(ignore, "*\n");
  return folder;
}
