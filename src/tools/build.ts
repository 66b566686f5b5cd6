import { admitBuild } from "../board/admit-flash.ts";
import type { BuildResult, Work } from "../firmware/project.ts";
import { choice, flag, text, withDefault } from "./arguments.ts";
import { milliseconds } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

export function workOf({ signal, progress }: Call): Work {
  return { signal, progress: (message, fraction) => progress({ message, fraction }) };
}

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
    /** Clean first. `full` also drops caches and the build's configuration. */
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
