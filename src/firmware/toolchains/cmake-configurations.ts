import { existsSync, realpathSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { presetFolder, presetNames } from "./cmake-presets.ts";
import { firstProgram } from "./programs.ts";
import { cmakeCacheEntry, entriesOf, readText } from "./project-files.ts";

/** One way to configure a CMake project. */
export interface Configuration {
  name: string;
  /** For the `cmake` that configures. */
  options: string[];
  folder: string;
  isPreset?: boolean;
}

const SETS_SYSTEM = /^[ \t]*set\s*\(\s*CMAKE_SYSTEM_NAME\b/im;
const SETS_TOOLCHAIN = /^[ \t]*set\s*\(\s*CMAKE_(?:SYSTEM_NAME|TOOLCHAIN_FILE|C_COMPILER)\b/im;

/** The project's presets, or else the folders that someone has configured, or else its toolchain files. */
export async function configurationsOf(
  cmake: string,
  directory: string,
  signal: AbortSignal,
): Promise<Configuration[]> {
  const presets = await presetNames(cmake, "configure", directory, signal);
  const build = join(directory, "build");
  if (presets.length > 0) {
    return presets.map((name) => {
      const folder = presetFolder(directory, name) ?? join(build, name);
      return { name, folder, options: ["--preset", name], isPreset: true };
    });
  }

  const configured = [directory, ...entriesOf(directory, /build|^out$/i), ...entriesOf(build, /^[^.]/)].filter(
    (folder) => {
      // A subproject's folder names other sources. One that came with a copied project names another place for itself.
      const place = cmakeCacheEntry(folder, "CMAKE_CACHEFILE_DIR");
      const source = cmakeCacheEntry(folder, "CMAKE_HOME_DIRECTORY");
      const moved = place && source && relative(source, place) === relative(directory, folder);
      return moved || isConfiguredFor(directory, folder);
    },
  );
  // A folder without a toolchain file, beside one that has it or in a project that needs it, is for host tests.
  const files = toolchainFiles(directory);
  const cross = configured.filter((folder) => cmakeCacheEntry(folder, "CMAKE_TOOLCHAIN_FILE"));
  const folders = cross.length > 0 || files.length > 0 ? cross : configured;
  const existing = folders.map((folder) => ({ name: basename(folder), folder, options: [] }));

  const used = new Set(folders.map((folder) => basename(cmakeCacheEntry(folder, "CMAKE_TOOLCHAIN_FILE") ?? "")));
  const unused = folders.length > 0 && files.length === 1 ? [] : files.filter((file) => !used.has(basename(file)));
  const fresh = unused.map((file) => {
    const name = basename(file, ".cmake");
    const folder = files.length === 1 && !configured.includes(build) ? build : `${build}-${name}`;
    return { name, folder, options: [`-DCMAKE_TOOLCHAIN_FILE=${file}`, ...generator()] };
  });
  const all = [...existing.map((each) => ({ ...each, name: each.name.replace(/^build-/, "") })), ...fresh];
  return all.length > 0 ? all : [{ name: "build", folder: build, options: generator() }];
}

/** False for a build folder that was copied or moved with its project: it would still build the old sources. */
export function isConfiguredFor(directory: string, folder: string): boolean {
  const source = cmakeCacheEntry(folder, "CMAKE_HOME_DIRECTORY");
  return source !== undefined && existsSync(source) && realpathSync(source) === realpathSync(directory);
}

/** The options that configure a folder again as it is now. Paths in the project follow it if it has moved. */
export function cachedOptions(directory: string, folder: string): string[] {
  const source = cmakeCacheEntry(folder, "CMAKE_HOME_DIRECTORY") ?? directory;
  // CMake gives this help text to a variable from the command line, unless the project declares it.
  const given = readText(join(folder, "CMakeCache.txt")).matchAll(/^\/\/No help, variable specified.*\r?\n([^:]+):/gm);
  const names = new Set(["CMAKE_TOOLCHAIN_FILE", "CMAKE_BUILD_TYPE", ...[...given].map(([, name = ""]) => name)]);
  const options = [...names].flatMap((name) => {
    const value = cmakeCacheEntry(folder, name);
    if (!value) return [];
    return [`-D${name}=${value.startsWith(`${source}/`) ? resolve(directory, relative(source, value)) : value}`];
  });
  const used = cmakeCacheEntry(folder, "CMAKE_GENERATOR");
  return used ? [...options, "-G", used] : options;
}

/** Empty if the project or the environment chooses the compiler by itself. */
function toolchainFiles(directory: string): string[] {
  const lists = readText(join(directory, "CMakeLists.txt")).replace(/#.*/g, "");
  if (process.env.CMAKE_TOOLCHAIN_FILE || SETS_TOOLCHAIN.test(lists)) return [];
  const near = [directory, ...entriesOf(directory, /^(?:cmake|toolchains?)$/i)];
  const folders = [...near, ...near.slice(1).flatMap((folder) => entriesOf(folder, /^toolchains?$/i))];
  const files = folders
    .flatMap((folder) => entriesOf(folder, /\.cmake$/))
    .filter((file) => SETS_SYSTEM.test(readText(file)));
  return files.some((file) => lists.includes(basename(file))) ? [] : files.sort();
}

/** CMake's default on Windows is Visual Studio, which cannot use a cross compiler. */
function generator(): string[] {
  return !process.env.CMAKE_GENERATOR && firstProgram(["ninja"]) ? ["-G", "Ninja"] : [];
}
