import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

type Environment = Record<string, string | undefined>;

export interface ProgramSearch {
  cwd: string;
  /** Variables added to this process's environment. */
  env?: Environment;
}

/** The program's absolute path. A name with a folder in it is taken from `cwd`; a bare name only from PATH. */
export function findProgram(name: string, { cwd, env }: ProgramSearch): string | undefined {
  const windows = process.platform === "win32";
  const variables = inheritEnvironment(env);
  const hasFolder = name.includes("/") || (windows && name.includes("\\"));
  const folders = hasFolder ? ["."] : (variables.PATH ?? "").split(delimiter).filter(Boolean);
  const names = windows ? withExtensions(name, variables.PATHEXT ?? ".COM;.EXE;.BAT;.CMD") : [name];
  return folders
    .flatMap((folder) => names.map((file) => resolve(cwd, windows ? folder.replaceAll('"', "") : folder, file)))
    .find(isProgram);
}

/** This process's environment with the layers merged in. Undefined removes a variable. Windows ignores case in names. */
export function inheritEnvironment(...layers: (Environment | undefined)[]): Record<string, string> {
  const merged = new Map<string, string>();
  for (const [name, value] of [process.env, ...layers].flatMap((layer) => Object.entries(layer ?? {}))) {
    const key = process.platform === "win32" ? name.toUpperCase() : name;
    if (value === undefined) merged.delete(key);
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** The file names to try on Windows. `npm` must find npm.cmd, and not the POSIX script `npm` beside it. */
function withExtensions(name: string, pathExt: string): string[] {
  const extensions = pathExt.toLowerCase().split(";").filter(Boolean);
  if (extensions.some((extension) => name.toLowerCase().endsWith(extension))) return [name];
  return extensions.map((extension) => name + extension);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
