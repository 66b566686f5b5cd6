import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { BuildMemory } from "../build-memory.ts";
import type { ProjectBackend, Toolchain } from "../toolchain.ts";
import { builtFirmware, firmwareAmong, rememberElfs } from "./firmware-elf.ts";
import { firstProgram, installStatus, query, toolchainMissing } from "./programs.ts";
import { parseJson } from "./project-files.ts";

const INSTALL =
  "Install Rust with rustup, and add the chip's target, such as `rustup target add thumbv7em-none-eabihf`.";

const artifactMessage = z.object({ executable: z.string() });
const metadata = z.object({
  packages: z.array(z.object({ targets: z.array(z.object({ name: z.string(), kind: z.array(z.string()) })) })),
});

/** Passes no `--target`: the chip's target triple belongs in the project's .cargo/config.toml. */
export const cargo: Toolchain = {
  name: "cargo",
  marker: "Cargo.toml",
  detect: (directory) => existsSync(join(directory, "Cargo.toml")),
  open,
  checkInstalled: async () => installStatus(findCargo(), INSTALL),
};

function open(directory: string, memory: BuildMemory): ProjectBackend {
  /** Cargo's options for one binary or example. For any other name, its error lists the binaries. */
  const select = async (program: string, name: string, signal: AbortSignal): Promise<string[]> => {
    const lines: string[] = [];
    const command = [program, "metadata", "--no-deps", "--format-version=1"];
    await query(command, { cwd: directory, signal }, (line) => lines.push(line));
    const targets = parseJson(lines.join(""), metadata)?.packages.flatMap(({ targets }) => targets) ?? [];
    const kinds = targets.filter((target) => target.name === name).flatMap(({ kind }) => kind);
    return [kinds.includes("example") && !kinds.includes("bin") ? "--example" : "--bin", name];
  };

  return {
    artifacts: async (target) => ({
      ...(await builtFirmware(directory, memory)),
      target: target ?? memory.recall().target,
    }),

    async build({ target, clean, compile }, runner) {
      const program = findCargo();
      if (!program) throw toolchainMissing("cargo", INSTALL);
      if (clean) await runner.run([program, "clean"]);
      const name = target ?? memory.recall().target;
      if (compile) {
        const selection = name ? await select(program, name, runner.signal) : [];
        const executables: string[] = [];
        // Cargo reports each executable on stdout, also one that was up to date. Its messages stay on stderr.
        await runner.run([program, "build", ...selection, "--message-format=json-render-diagnostics"], {
          readStdout(line) {
            const executable = parseJson(line, artifactMessage)?.executable;
            if (executable) executables.push(executable);
          },
        });
        rememberElfs(directory, memory, await firmwareAmong(executables));
      }
      if (target) memory.keep({ target });
    },
  };
}

/** rustup adds its folder to the PATH of shells only. */
function findCargo(): string | undefined {
  return firstProgram(["cargo", join(process.env.CARGO_HOME || join(homedir(), ".cargo"), "bin", "cargo")]);
}
