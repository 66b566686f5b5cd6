import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import type { BuildMemory } from "../build-memory.ts";
import type { ProjectBackend, Runner, Toolchain } from "../toolchain.ts";
import { cmakeAddr2line, firstProgram, installStatus, toolchainMissing, venvPrograms } from "./programs.ts";
import { baudOf, cmakeCacheEntry, readText, readYaml } from "./project-files.ts";
import { WestRunners } from "./west-runners.ts";

const INSTALL =
  "Follow Zephyr's Getting Started Guide, which installs west in ~/zephyrproject/.venv, or put `west` on the PATH that Benchwire starts with.";

/**
 * Builds in `build`. A change of board or a full clean forgets the CMake options that were given by hand, unless they
 * are in `west config build.cmake-args`.
 */
export const west: Toolchain = {
  name: "west",
  marker: "a CMakeLists.txt with find_package(Zephyr)",
  detect: (directory) => /^[ \t]*find_package\s*\(\s*Zephyr\b/im.test(readText(join(directory, "CMakeLists.txt"))),
  open,
  checkInstalled: async () => installStatus(findWest(process.cwd()), INSTALL),
};

function open(directory: string, _memory: BuildMemory, origin: string): ProjectBackend {
  const buildFolder = join(directory, "build");
  const cachedBoard = (): string | undefined => cmakeCacheEntry(buildFolder, "CACHED_BOARD");
  /** Under sysbuild, each image has a build folder of its own. */
  const sysbuildImage = (): string | undefined => readYaml(join(buildFolder, "domains.yaml")).values.get("default");
  const imageFolder = (): string => join(buildFolder, sysbuildImage() ?? "");

  const run = (runner: Runner, action: string, ...args: string[]): Promise<void> => {
    const program = findWest(origin);
    if (!program) throw toolchainMissing("Zephyr's west", INSTALL);
    return runner.run([program, action, "--build-dir", buildFolder, ...args], {
      env: environmentFor(program, directory, origin),
      compilesIn: imageFolder(),
    });
  };

  return {
    async artifacts(target) {
      const runners = new WestRunners(imageFolder());
      const output = join(imageFolder(), "zephyr", "zephyr");
      return {
        target: target ?? cachedBoard(),
        runsOnHost: /^native_(?:sim|posix)/.test(target ?? cachedBoard() ?? ""),
        elf: `${output}.elf`,
        image: existsSync(`${output}.hex`) ? `${output}.hex` : `${output}.bin`,
        flashUsesPort: runners.flashUsesPort,
        flasher: runners.flashProgram,
        probe: runners.probe(),
        baud: consoleBaud(readText(`${output}.dts`)),
        addr2line: cmakeAddr2line(imageFolder()),
      };
    },

    async build({ target, clean, compile }, runner) {
      const configured = cachedBoard();
      const board = target ?? configured;
      if (clean === "outputs" && configured && board === configured) await run(runner, "build", "--target", "clean");
      if (!compile && board === configured && (clean !== "full" || !board)) return;
      // A pristine folder forgets its board and sysbuild, so it is configured again even when nothing is compiled.
      await run(
        runner,
        "build",
        `--pristine=${clean === "full" ? "always" : "auto"}`,
        ...(board ? [`--board=${board}`] : []),
        ...(sysbuildImage() ? ["--sysbuild"] : []),
        ...(compile ? [] : ["--cmake-only"]),
        directory,
      );
    },

    async upload(request, runner) {
      await run(runner, "flash", ...new WestRunners(imageFolder()).flashOptions(request, runner));
    },
  };
}

/** The `current-speed` of the node that the built devicetree chooses as console. */
function consoleBaud(devicetree: string): number | undefined {
  const label = /zephyr,console = &(\w+);/.exec(devicetree)?.[1];
  const properties = label && RegExp(`\\b${label}: [^{]*\\{([^{}]*)`).exec(devicetree)?.[1];
  return baudOf(/current-speed = < ?(\w+)/.exec(properties ?? "")?.[1]);
}

function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

function workspaceAround(directory: string): string | undefined {
  return foldersUpFrom(directory).find((folder) => existsSync(join(folder, ".west")));
}

function usualWorkspace(): string {
  return join(homedir(), "zephyrproject");
}

function findWest(directory: string): string | undefined {
  const workspace = workspaceAround(directory) ?? usualWorkspace();
  return firstProgram(["west", join(venvPrograms(join(workspace, ".venv")), "west")]);
}

/** The variables that activating the virtual environment and sourcing zephyr-env.sh would set. */
function environmentFor(program: string, directory: string, origin: string): NodeJS.ProcessEnv {
  const zephyr = join(workspaceAround(origin) ?? usualWorkspace(), "zephyr");
  const freestanding = !process.env.ZEPHYR_BASE && !workspaceAround(directory) && existsSync(zephyr);
  return {
    ...(!firstProgram(["west"]) && { PATH: [dirname(program), process.env.PATH].join(delimiter) }),
    ...(freestanding && { ZEPHYR_BASE: zephyr }),
  };
}
