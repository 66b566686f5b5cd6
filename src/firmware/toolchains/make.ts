import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { invalidArgument } from "../../base/errors.ts";
import type { BuildMemory } from "../build-memory.ts";
import type { ProjectBackend, Runner, Toolchain } from "../toolchain.ts";
import {
  builtFirmware,
  fileVersion,
  firmwareAmong,
  firmwareBelow,
  rememberElfs,
  withoutExtension,
} from "./firmware-elf.ts";
import { firstProgram, installStatus, query, toolchainMissing } from "./programs.ts";
import { readText } from "./project-files.ts";

const INSTALL = "Install GNU make, and put it on the PATH that Benchwire starts with.";
/** In the order in which make tries them. */
const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];
const WRITES_BOARD = /^(?:[^=/.]*[-_])?(?:flash|upload|program|erase|burn|fuses?)(?:[-_][^=/.]*)?$/i;
/** A recipe that hands the work to another build system, whose outputs make does not know. */
const OTHER_BUILD_SYSTEM = /(?:^|&& |; )(?:\S*\/)?(?:cmake --build|ninja|cargo build|meson compile|scons)(?: |$)/;

export const make: Toolchain = {
  name: "make",
  marker: "a Makefile",
  detect(directory) {
    const makefile = MAKEFILES.map((name) => join(directory, name)).find((path) => existsSync(path));
    return makefile !== undefined && !readText(makefile).startsWith("# CMAKE generated file");
  },
  open,
  checkInstalled: async () => installStatus(findMake(), INSTALL),
};

function open(directory: string, memory: BuildMemory): ProjectBackend {
  return {
    artifacts: async (target) => ({
      ...(await builtFirmware(directory, memory)),
      target: target ?? memory.recall().target,
    }),

    async build({ target, clean, compile }, runner) {
      const program = findMake();
      if (!program) throw toolchainMissing("make", INSTALL);
      const goal = target ?? memory.recall().target;
      if (goal && WRITES_BOARD.test(goal)) {
        throw invalidArgument(
          `The goal ${goal} would write to a board while building.`,
          `Name a goal that only builds. To flash with this one, set flash = "make ${goal}" under [firmware].`,
        );
      }
      if (clean) await runner.run([program, ...(goal?.includes("=") ? [goal] : []), "clean"]);
      if (compile) await buildAndFindElf([program, ...(goal ? [goal] : [])], directory, memory, runner);
      if (target) memory.keep({ target });
    },
  };
}

/** Runs a build command that does not say what it makes, and remembers its firmware ELFs. */
export async function buildAndFindElf(
  command: string[],
  directory: string,
  memory: BuildMemory,
  runner: Runner,
): Promise<void> {
  const before = new Map((await firmwareBelow(directory)).map((elf) => [elf, fileVersion(elf)]));
  await runner.run(command);
  const isMake = /^(?:g|mingw32-)?make(?:\.exe)?$/i.test(basename(command[0] ?? ""));
  const plan = isMake ? await readPlan(command, directory, runner.signal) : undefined;
  const targets = await firmwareAmong(plan?.targets ?? []);
  if (targets.length > 0) return rememberElfs(directory, memory, targets);

  const present = await firmwareBelow(directory);
  if (plan?.delegates) return rememberElfs(directory, memory, present);
  // The recipe for app.hex may link app.elf on its way.
  const stems = new Set(plan?.targets.map(withoutExtension));
  const made = present.filter((elf) => before.get(elf) !== fileVersion(elf) || stems.has(withoutExtension(elf)));
  // Any other command may have found its ELF up to date, so the one that it made last still counts.
  if (made.length > 0 || plan) rememberElfs(directory, memory, made);
  else if (!memory.recall().elfs) rememberElfs(directory, memory, []);
}

interface Plan {
  /** The files that the goal needs and that have a recipe, also in recursive makes. */
  targets: string[];
  delegates: boolean;
}

/** Reads the database that each make prints as it ends. Undefined for a make other than GNU's, which prints none. */
async function readPlan(command: string[], directory: string, signal: AbortSignal): Promise<Plan | undefined> {
  const plan: Plan = { targets: [], delegates: false };
  let [folder, inDatabase, sawDatabase] = [directory, false, false];
  let file: { name: string; needed: boolean } | undefined;
  // With -j, the databases of recursive makes would interleave.
  await query([...command, "-j1", "--dry-run", "--print-data-base"], { cwd: directory, signal }, (line) => {
    if (line.startsWith("# Make data base")) inDatabase = sawDatabase = true;
    else if (line.startsWith("# Finished Make data base")) inDatabase = false;
    else if (!inDatabase) plan.delegates ||= OTHER_BUILD_SYSTEM.test(line);
    else if (line.startsWith("CURDIR := ")) folder = line.slice("CURDIR := ".length);
    else if (line === "#  File has been updated." && file) file.needed = true;
    else if (/^# {2}(?:recipe|commands) to execute/.test(line)) {
      if (file?.needed && !/\.(?:o|obj|d)$/.test(file.name)) plan.targets.push(resolve(folder, file.name));
    } else if (!/^[#\t]/.test(line)) {
      const name = /^(.+?)::?(?: |$)/.exec(line)?.[1];
      file = name === undefined ? undefined : { name, needed: false };
    }
  });
  return sawDatabase ? plan : undefined;
}

function findMake(): string | undefined {
  return firstProgram(["gmake", "make", "mingw32-make"]);
}
