import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import * as z from "zod";
import { invalidArgument } from "../../base/errors.ts";
import type { BuildMemory } from "../build-memory.ts";
import type { ProjectBackend, Runner, Toolchain } from "../toolchain.ts";
import { type Configuration, cachedOptions, configurationsOf, isConfiguredFor } from "./cmake-configurations.ts";
import { presetFiles, presetNames } from "./cmake-presets.ts";
import { builtFirmware, fileVersion, firmwareAmong, rememberElfs } from "./firmware-elf.ts";
import { cmakeAddr2line, firstProgram, installStatus, toolchainMissing } from "./programs.ts";
import { entriesOf, readJson, readText } from "./project-files.ts";

const INSTALL = "Install CMake 3.14 or later, and put it on the PATH that Benchwire starts with.";
const FILE_API = join(".cmake", "api", "v1");

const replyIndex = z.object({ objects: z.array(z.object({ kind: z.string(), jsonFile: z.string() })) });
const codemodel = z.object({
  configurations: z.array(z.object({ targets: z.array(z.object({ jsonFile: z.string() })) })),
});
const cmakeTarget = z.object({
  name: z.string(),
  id: z.string(),
  type: z.string(),
  artifacts: z.array(z.object({ path: z.string() })).default([]),
  dependencies: z.array(z.object({ id: z.string() })).default([]),
});
type CmakeTarget = z.infer<typeof cmakeTarget>;

/**
 * Finds the ELF through CMake's file API, which needs CMake 3.14. A full clean keeps a build folder's toolchain file,
 * build type, generator and the -D variables that the project does not declare.
 */
export const cmake: Toolchain = {
  name: "cmake",
  marker: "CMakeLists.txt",
  detect: (directory) => existsSync(join(directory, "CMakeLists.txt")),
  open,
  checkInstalled: async () => installStatus(firstProgram(["cmake"]), INSTALL),
};

function open(directory: string, memory: BuildMemory): ProjectBackend {
  /** Configures the build folder, unless it is ready and describes its targets. */
  const configure = async (program: string, chosen: Configuration, fresh: boolean, runner: Runner): Promise<void> => {
    const { folder, isPreset } = chosen;
    const cache = join(folder, "CMakeCache.txt");
    const moved = existsSync(cache) && !isConfiguredFor(directory, folder);
    if (moved) runner.note(`${relative(directory, folder)} was configured in another place, so it is configured anew.`);
    let { options } = chosen;
    if (moved || fresh) {
      if (!isPreset) options = [...options, ...cachedOptions(directory, folder)];
      for (const path of [cache, join(folder, "CMakeFiles")]) rmSync(path, { recursive: true, force: true });
    }
    // The generated build runs CMake again when a CMakeLists.txt changes, but not when a preset does.
    const generated = entriesOf(folder, /^(?:build\.ninja|Makefile)$/).length > 0;
    const presets = isPreset ? [chosen.name, ...presetFiles(directory).map(fileVersion)].join() : "";
    const stamp = join(folder, "benchwire.presets");
    if (generated && existsSync(cache) && readText(stamp) === presets && targetsIn(folder).length > 0) return;
    const request = join(folder, FILE_API, "query", "client-benchwire");
    mkdirSync(request, { recursive: true });
    writeFileSync(join(request, "codemodel-v2"), "");
    await runner.run([program, "-S", directory, "-B", folder, ...options]);
    if (presets) writeFileSync(stamp, presets);
  };

  return {
    async artifacts(requested) {
      const { target, configuration, build_folder } = memory.recall();
      return {
        ...(await builtFirmware(directory, memory)),
        target: requested ?? target ?? configuration,
        addr2line: build_folder === undefined ? [] : cmakeAddr2line(resolve(directory, build_folder)),
      };
    },

    async build({ target, clean, compile }, runner) {
      const program = firstProgram(["cmake"]);
      if (!program) throw toolchainMissing("CMake", INSTALL);
      const configurations = await configurationsOf(program, directory, runner.signal);
      const named = configurations.find(({ name }) => name === target);
      const chosen = named ?? defaultAmong(configurations, memory.recall().configuration);
      const { folder } = chosen;
      await configure(program, chosen, clean === "full", runner);
      memory.keep({ build_folder: relative(directory, folder), ...(named && { configuration: named.name }) });

      const executables = (): CmakeTarget[] => targetsIn(folder).filter(({ type }) => type === "EXECUTABLE");
      // A build preset brings the environment of its configure preset, such as the PATH to the compiler's tools.
      const presets = chosen.isPreset ? await presetNames(program, "build", directory, runner.signal) : [];
      const where = presets.includes(chosen.name) ? ["--preset", chosen.name] : [folder];
      const build = (name?: string): Promise<void> =>
        runner.run([program, "--build", ...where, ...(name ? ["--target", name] : [])], { compilesIn: folder });

      const wanted = (named ? undefined : target) ?? memory.recall().target;
      const executable = executables().find(({ name }) => name === wanted || name === `${wanted}.elf`);
      if (target && !named && !executable) {
        const names = [...configurations, ...executables()].map(({ name }) => name);
        throw invalidArgument(
          `The project has nothing named ${target}.`,
          `Pass one as \`target\`: ${names.join(", ")}.`,
        );
      }
      memory.keep({ target: executable?.name });
      if (clean) await build("clean");
      if (!compile) return;

      const fileOf = ({ artifacts }: CmakeTarget): string => resolve(folder, artifacts[0]?.path ?? "");
      const before = new Map(executables().map((each) => [each.id, fileVersion(fileOf(each))]));
      await build(executable?.name);
      const elfs = await firmwareAmong((executable ? [executable] : executables()).map(fileOf));
      const firmware = withoutParts(
        executables().filter((each) => elfs.includes(fileOf(each))),
        targetsIn(folder),
      );
      // The file API does not tell a target that is up to date from one that EXCLUDE_FROM_ALL left stale.
      const [only] = firmware;
      if (!executable && only && firmware.length === 1 && before.get(only.id) === fileVersion(fileOf(only)))
        await build(only.name);
      rememberElfs(directory, memory, firmware.map(fileOf));
    },
  };
}

function defaultAmong(configurations: Configuration[], remembered: string | undefined): Configuration {
  const called = (wanted: string | undefined): Configuration | undefined =>
    configurations.find(({ name }) => name.toLowerCase() === wanted?.toLowerCase());
  const only = configurations.length === 1 ? configurations[0] : undefined;
  const chosen = only ?? called(remembered) ?? called("default") ?? called("debug") ?? called("build");
  if (chosen) return chosen;
  throw invalidArgument(
    "This CMake project can be configured in several ways.",
    `Pass one as \`target\`: ${configurations.map(({ name }) => name).join(", ")}.`,
  );
}

/** The targets that CMake's file API described when it last configured. The newest index has the highest name. */
function targetsIn(folder: string): CmakeTarget[] {
  const replies = join(folder, FILE_API, "reply");
  const index = readJson(entriesOf(replies, /^index-/)[0] ?? "", replyIndex);
  const model = index?.objects.find(({ kind }) => kind === "codemodel");
  const configurations = model && readJson(join(replies, model.jsonFile), codemodel)?.configurations;
  // A generator with several configurations builds the first unless it is told otherwise.
  return (
    configurations?.[0]?.targets.flatMap(({ jsonFile }) => readJson(join(replies, jsonFile), cmakeTarget) ?? []) ?? []
  );
}

/** Leaves out executables that go into another, such as the second boot stage of the Pico SDK. */
function withoutParts(firmware: CmakeTarget[], all: CmakeTarget[]): CmakeTarget[] {
  const dependencies = new Map(all.map((target) => [target.id, target.dependencies.map(({ id }) => id)]));
  const parts = new Set(firmware.flatMap(({ id }) => dependencies.get(id) ?? []));
  for (const part of parts) for (const id of dependencies.get(part) ?? []) parts.add(id);
  return firmware.filter(({ id }) => !parts.has(id));
}
