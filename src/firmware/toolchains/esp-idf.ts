import { existsSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { invalidArgument } from "../../base/errors.ts";
import { splitCommand } from "../../base/shell-words.ts";
import type { BuildMemory } from "../build-memory.ts";
import { portFor } from "../flasher-arguments.ts";
import type { ProbeSettings } from "../probe-settings.ts";
import type { Artifacts, InstallStatus, ProjectBackend, Runner, Toolchain } from "../toolchain.ts";
import {
  chooseIdf,
  INSTALL_IDF,
  type Installation,
  idfCompiler,
  idfLocation,
  idfTool,
  installChipHint,
} from "./idf-installation.ts";
import { addr2lineBeside, installStatus, notBuiltFor } from "./programs.ts";
import { baudOf, cmakeCacheEntry, entriesOf, readJson, readText } from "./project-files.ts";
import { changeTargetKeepingConfig, configValue, configVersion } from "./sdkconfig.ts";

const DEFAULT_BAUD = 115_200;
const DEFAULT_CHIP = "esp32";

const projectDescription = z
  .object({
    project_path: z.string(),
    idf_path: z.string(),
    config_file: z.string(),
    app_elf: z.string(),
    app_bin: z.string(),
    monitor_toolprefix: z.string(),
    c_compiler: z.string(),
    debug_arguments_openocd: z.string(),
  })
  .partial();

type Idf = (...args: string[]) => Promise<void>;

/**
 * Builds in `build`. The console's baud rate comes from sdkconfig. Variables such as ESPBAUD reach idf.py. Naming the
 * target that the project already has does nothing, and a change that fails leaves sdkconfig as it was.
 */
export const espIdf: Toolchain = {
  name: "esp-idf",
  marker: "a CMakeLists.txt that includes ESP-IDF's project.cmake",
  detect: (directory) => /^[^#\n]*tools\/cmake(?:v2)?\/(?:project|idf)\.cmake/m.test(cmakeLists(directory)),
  open,
  checkInstalled,
};

async function checkInstalled(built?: Artifacts): Promise<InstallStatus> {
  const path = idfLocation();
  const chip = built && (built.target ?? DEFAULT_CHIP);
  const compiler = chip && compilerFor(chip);
  if (!path || !compiler || idfCompiler(compiler)) return installStatus(path, INSTALL_IDF);
  return { found: false, detail: `${path} has no ${compiler}`, hint: installChipHint(path, chip) };
}

/** As ESP-IDF's toolchain files name it. Undefined where the build uses this computer's compiler, or clang. */
function compilerFor(chip: string): string | undefined {
  if (chip === "linux" || process.env.IDF_TOOLCHAIN === "clang") return undefined;
  return /^esp32(?:s[23])?$/.test(chip) ? `xtensa-${chip}-elf-gcc` : "riscv32-esp-elf-gcc";
}

function open(directory: string, memory: BuildMemory): ProjectBackend {
  const buildFolder = join(directory, "build");

  const description = (): z.infer<typeof projectDescription> => {
    const described = readJson(join(buildFolder, "project_description.json"), projectDescription);
    // In a copied project, the build folder still describes the original.
    const path = described?.project_path;
    return path && existsSync(path) && realpathSync(path) === realpathSync(directory) ? described : {};
  };
  const sdkconfig = (): string => resolve(directory, description().config_file ?? "sdkconfig");
  const setting = (name: string): string | undefined =>
    configValue(sdkconfig(), name) ?? configValue(join(directory, "sdkconfig.defaults"), name);
  const configuredTarget = (): string | undefined =>
    existsSync(sdkconfig())
      ? (configValue(sdkconfig(), "IDF_TARGET") ?? cmakeCacheEntry(buildFolder, "IDF_TARGET"))
      : undefined;

  const targetInUse = (target: string | undefined): string | undefined =>
    chipOf(target) ?? configuredTarget() ?? process.env.IDF_TARGET ?? setting("IDF_TARGET");

  /** A clean removes the build folder's record, and a change of target sdkconfig's, so the choice is remembered. */
  const installation = (runner: Runner): Installation => {
    const { idf_path: rememberedPath, idf_version: rememberedVersion } = memory.recall();
    const described = readJson(join(buildFolder, "project_description.json"), projectDescription)?.idf_path;
    const path = described ?? rememberedPath;
    const version = configVersion(sdkconfig()) ?? (path === rememberedPath ? rememberedVersion : undefined);
    const chosen = chooseIdf({ path, version });
    if (version && chosen.version && chosen.version !== version)
      runner.note(`ESP-IDF ${chosen.version} in ${chosen.path} is used. The project was configured with ${version}.`);
    memory.keep({ idf_path: chosen.path, idf_version: chosen.version });
    return chosen;
  };

  const launch = async (target: string | undefined, runner: Runner): Promise<Idf> => {
    const chip = targetInUse(target) ?? DEFAULT_CHIP;
    const chosen = installation(runner);
    const { python, idfPy, env } = await chosen.launcher(compilerFor(chip), runner.signal);
    // idf.py refuses a build folder that was configured through another name of the same Python.
    const used = cmakeCacheEntry(buildFolder, "PYTHON");
    const interpreter = python && used && dirname(used) === dirname(python) && existsSync(used) ? used : python;
    return async (...args) => {
      if (args.includes("fullclean") || args.includes("set-target")) restoreCmakeCache(buildFolder);
      try {
        await runner.run([...(interpreter ? [interpreter] : []), idfPy, ...args], {
          env: { ...env, ...(target && process.env.IDF_TARGET && { IDF_TARGET: target }) },
          compilesIn: buildFolder,
          installHint: compilerFor(chip) && installChipHint(chosen.path, chip),
        });
      } catch (error) {
        // idf.py deletes the cache when CMake fails, which it does for want of a tool that the user may now install.
        if (!existsSync(join(buildFolder, "CMakeCache.txt"))) chosen.deactivate();
        throw error;
      }
    };
  };

  const changeTarget = async (to: string, idf: Idf): Promise<string[]> => {
    const from = configuredTarget();
    try {
      return await changeTargetKeepingConfig({ directory, sdkconfig: sdkconfig(), from, to, idf });
    } catch (error) {
      // A cancelled change leaves a cache for the new chip, which the old sdkconfig contradicts.
      if (cmakeCacheEntry(buildFolder, "IDF_TARGET") === to) rmSync(join(buildFolder, "CMakeCache.txt"));
      throw error;
    }
  };

  return {
    async artifacts(target) {
      const described = description();
      const { app_elf, app_bin, c_compiler, monitor_toolprefix } = described;
      const name = /^[ \t]*project\s*\(\s*"?([\w.-]+)/im.exec(cmakeLists(directory))?.[1];
      const output = (file: string | undefined): string | undefined => file && resolve(buildFolder, file);
      return {
        target: targetInUse(target),
        runsOnHost: targetInUse(target) === "linux",
        elf: output(app_elf || (name && `${name}.elf`)),
        image: output(app_bin || (name && `${name}.bin`)),
        flashUsesPort: true,
        flasher: "esptool",
        probe: probeOf(described),
        baud: baudOf(setting("ESPTOOLPY_MONITOR_BAUD") ?? setting("ESP_CONSOLE_UART_BAUDRATE")) ?? DEFAULT_BAUD,
        addr2line: [...addr2lineBeside(c_compiler), ...(monitor_toolprefix ? [`${monitor_toolprefix}addr2line`] : [])],
      };
    },

    async build({ target, clean, compile }, runner) {
      const chip = chipOf(target);
      const idf = await launch(chip, runner);
      // Change the target before any clean, while the build folder still says where sdkconfig is. It also cleans.
      const changing = chip !== undefined && chip !== configuredTarget();
      if (changing) for (const note of await changeTarget(chip, idf)) runner.note(note);
      else if (clean) await idf(clean === "full" ? "fullclean" : "clean");
      if (compile) await idf("build");
    },

    async upload({ port, target }, runner) {
      const chip = chipOf(target);
      if (chip && chip !== configuredTarget()) throw notBuiltFor(chip);
      const idf = await launch(chip, runner);
      // Without a port, idf.py tries every board on the computer, and resets each.
      await idf("-p", portFor("esptool", port), "flash");
    },
  };
}

/** As `idf.py openocd` and `idf.py gdb` choose: OPENOCD_COMMANDS goes before what the build describes. */
function probeOf(described: z.infer<typeof projectDescription>): ProbeSettings | undefined {
  const { OPENOCD_COMMANDS } = process.env;
  const words = OPENOCD_COMMANDS || described.debug_arguments_openocd;
  if (!words) return undefined;
  const prefix = described.monitor_toolprefix;
  return {
    server: "openocd",
    args: splitCommand(words),
    program: idfTool("openocd", /^openocd-esp32$/),
    gdb: prefix ? idfTool(`${prefix}gdb`, /-elf(?:-gdb)?$/) : undefined,
  };
}

function cmakeLists(directory: string): string {
  return readText(join(directory, "CMakeLists.txt"));
}

/** Normalises a chip's name as idf.py does: ESP32-S3 is esp32s3. */
function chipOf(target: string | undefined): string | undefined {
  const chip = target?.toLowerCase().replaceAll("-", "");
  if (chip === undefined || /^[a-z\d]+$/.test(chip)) return chip;
  throw invalidArgument(`${target} is not an ESP-IDF target.`, "Name a chip, such as esp32, esp32s3 or esp32c3.");
}

/** Puts back an empty CMakeCache.txt. idf.py deletes it when CMake fails, and then refuses to clean the folder. */
function restoreCmakeCache(buildFolder: string): void {
  const cache = join(buildFolder, "CMakeCache.txt");
  const ours =
    existsSync(join(buildFolder, "CMakeFiles")) || entriesOf(join(buildFolder, "log"), /^idf_py_/).length > 0;
  if (ours && !existsSync(cache)) writeFileSync(cache, "");
}
