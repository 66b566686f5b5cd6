import { admitBuild } from "../board/admit-flash.ts";
import type { BuildResult, Work } from "../firmware/project.ts";
import { choice, flag, text, withDefault } from "./arguments.ts";
import { milliseconds } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

export function workOf({ signal, progress }: Call): Work {
  return { signal, progress: (message, fraction) => progress({ message, fraction }) };
}

/**
 * It never writes to a board, so a make goal such as `flash` is refused. If a build makes several firmware ELFs, name
 * one as `target`, or set `elf` under `[firmware]`.
 *
 * ESP-IDF is taken from an activated environment or `IDF_PATH`. Otherwise the project keeps the version that it was
 * configured with, from Espressif's Installation Manager or a usual folder such as `~/esp/esp-idf`. A change of chip
 * sets `sdkconfig` aside as `sdkconfig.CHIP.saved`, and changing back restores it. If that version is missing, only the
 * same installation or another bugfix release is used, since any other would rewrite `sdkconfig`. To change the
 * version, set `IDF_PATH`, or run the other one's `idf.py reconfigure`.
 *
 * A CMake project's targets are its presets, or else the build folders that you have configured and its toolchain
 * files. A cargo project names its chip in `.cargo/config.toml`. Editing `default_envs` in `platformio.ini`, or the
 * default in `sketch.yaml`, ends the remembered target. Build systems hand a target to a shell, so one with a space or
 * a shell character is refused.
 *
 * Beside the `PATH`, `pio` is looked for in `~/.platformio/penv`, `west` in the `.venv` of the project's workspace or
 * of `~/zephyrproject`, and `arduino-cli` in `~/bin` and `~/.local/bin`.
 */
export const buildTool = defineTool({
  name: "build",
  description:
    "Build (ESP-IDF, PlatformIO, Arduino, Zephyr, make, CMake, cargo, or [firmware] in benchwire.toml). Returns diagnostics and sizes. flash builds by itself.",
  effect: "host",
  dryRun: "always",
  step: "allowed",
  destructive: true,
  input: {
    project: text("Folder. Default: the server's project"),
    target: text("Chip, PlatformIO environment, FQBN, Zephyr board, make goal, CMake preset or executable"),
    /**
     * Clean first. `full` also drops caches and the build's configuration. With PlatformIO that includes downloaded
     * libraries, and with Zephyr the CMake options that are not in `west config build.cmake-args`.
     */
    clean: choice(["outputs", "full"]),
    compile: withDefault(true, flag("false: only clean, or set the target")),
    /** After this long, return a job. Default 45000. */
    wait_ms: milliseconds(),
  },
  async run({ project: folder, target, clean, compile }, call): Promise<Reply<BuildResult>> {
    const project = await call.workspace.firmware(folder);
    admitBuild(call.workspace.policy, project, { target, clean, compile });
    return {
      fields: await call.workspace.builds.runExclusive(project.directory, call.signal, () =>
        project.build({ target, clean, compile }, workOf(call)),
      ),
    };
  },
});
