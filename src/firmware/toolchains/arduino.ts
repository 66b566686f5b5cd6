import { existsSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import * as z from "zod";
import { invalidArgument } from "../../base/errors.ts";
import { type Flasher, portFor } from "../flasher-arguments.ts";
import type { ProjectBackend, Toolchain } from "../toolchain.ts";
import { addr2lineBeside, firstProgram, installStatus, notBuiltFor, toolchainMissing } from "./programs.ts";
import { baudOf, entriesOf, readJson, readText, readYaml, type TargetMemory, targetMemory } from "./project-files.ts";

const INSTALL =
  "Install arduino-cli, put it on the PATH that Benchwire starts with, and add the board's core, such as `arduino-cli core install arduino:avr`.";
/** arduino-cli translates its messages, and the parsers for sizes and errors know only English. */
const ENGLISH = { env: { ARDUINO_LOCALE: "en" } };
const compileCommands = z.array(z.object({ arguments: z.array(z.string()) }));

/**
 * The board is `target`, else the last one named, else the default in sketch.yaml. The console's baud rate comes from
 * sketch.yaml, else from `Serial.begin` in the main file.
 */
export const arduino: Toolchain = {
  name: "arduino-cli",
  marker: "an Arduino sketch (.ino)",
  detect: (directory) => entriesOf(directory, /\.ino$/).length > 0,
  open,
  checkInstalled: async () => installStatus(findCli(), INSTALL),
};

interface Board {
  /** An FQBN, or the name of a profile in sketch.yaml. */
  target: string | undefined;
  fqbn: string | undefined;
  baud: number | undefined;
}

function open(directory: string): ProjectBackend {
  // arduino-cli wipes its build path at will, so it gets a folder of its own beside the IDE's exported binaries.
  const buildFolder = join(directory, "build", "benchwire");
  const sketch = `${basename(realpathSync(directory))}.ino`;

  const readProject = (): { yaml: Map<string, string>; preset?: string; memory: TargetMemory } => {
    const yaml = readYaml(entriesOf(directory, /^sketch\.ya?ml$/).at(-1) ?? "").values;
    const preset = yaml.get("default_profile") ?? yaml.get("default_fqbn");
    return { yaml, preset, memory: targetMemory(join(directory, "build"), preset) };
  };

  const boardOf = (requested: string | undefined): Board => {
    const { yaml, preset, memory } = readProject();
    const target = requested ?? memory.recall() ?? preset;
    return {
      target,
      fqbn: target?.includes(":") ? target : yaml.get(`profiles/${target}/fqbn`),
      baud: baudOf(
        yaml.get(`profiles/${target}/port_config/baudrate`) ??
          yaml.get("default_port_config/baudrate") ??
          baudInSource(readText(join(directory, sketch))),
      ),
    };
  };

  const command = (action: string, { target, fqbn }: Board): string[] => {
    const cli = findCli();
    if (!cli) throw toolchainMissing("arduino-cli", INSTALL);
    if (!target || !fqbn) {
      throw invalidArgument(
        target
          ? `${target} is neither an FQBN nor a profile in sketch.yaml.`
          : "The sketch does not say which board it is for.",
        "Pass an FQBN such as arduino:avr:uno as `target` (`arduino-cli board listall` lists them), or set default_fqbn in sketch.yaml.",
      );
    }
    return [cli, action, target === fqbn ? `--fqbn=${fqbn}` : `--profile=${target}`];
  };

  return {
    async artifacts(requested) {
      const { target, fqbn, baud } = boardOf(requested);
      const output = join(buildFolder, sketch);
      const images = flasherOf(fqbn) === "avrdude" ? ["hex", "bin"] : ["bin", "hex"];
      const compiler = readJson(join(buildFolder, "compile_commands.json"), compileCommands)?.[0]?.arguments[0];
      return {
        target,
        elf: `${output}.elf`,
        image: `${output}.${images.find((type) => existsSync(`${output}.${type}`)) ?? images[0]}`,
        baud,
        flashUsesPort: true,
        flasher: flasherOf(fqbn),
        addr2line: addr2lineBeside(compiler),
      };
    },

    async build({ target, clean, compile }, runner) {
      const compiler = compile || target ? command("compile", boardOf(target)) : [];
      if (target) readProject().memory.keep(target);
      // arduino-cli has no command that only cleans.
      if (clean) rmSync(buildFolder, { recursive: true, force: true });
      if (!compile) return;
      const withoutCache = clean === "full" ? ["--clean"] : [];
      await runner.run(
        [...compiler, "--build-path", buildFolder, "--warnings", "default", ...withoutCache, directory],
        ENGLISH,
      );
    },

    async upload({ port, target }, runner) {
      const board = boardOf(target);
      if (target && board.target !== boardOf(undefined).target) throw notBuiltFor(target);
      const uploadPort = portFor(flasherOf(board.fqbn), port);
      await runner.run(
        [...command("upload", board), "--port", uploadPort, "--input-dir", buildFolder, directory],
        ENGLISH,
      );
    },
  };
}

/** The rate given to `Serial.begin`, as a number or as a constant defined in the same file. */
function baudInSource(source: string): string | undefined {
  const code = source.replace(/\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, "");
  const rate = /\bSerial\.begin\s*\(\s*(\w+)/.exec(code)?.[1];
  if (!rate) return undefined;
  return /^\d+/.exec(rate)?.[0] ?? RegExp(`\\b${rate}(?:[ \\t]*=[ \\t]*|[ \\t]+)(\\d+)`).exec(code)?.[1];
}

function flasherOf(fqbn: string | undefined): Flasher {
  const architecture = fqbn?.split(":")[1] ?? "";
  if (architecture.startsWith("esp")) return "esptool";
  return architecture.endsWith("avr") ? "avrdude" : "other";
}

/** Also looks in ~/bin: the install script puts arduino-cli in ./bin, and is usually run in the home folder. */
function findCli(): string | undefined {
  return firstProgram([
    "arduino-cli",
    join(homedir(), "bin", "arduino-cli"),
    join(homedir(), ".local", "bin", "arduino-cli"),
  ]);
}
