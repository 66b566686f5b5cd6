import { EXAMPLE_LINES } from "../base/config-examples.ts";
import { BenchError } from "../base/errors.ts";
import type { LineLevels, LineSettings } from "../transport/transport.ts";
import type { BuildMemory } from "./build-memory.ts";
import type { Flasher } from "./flasher-arguments.ts";
import type { ProbeSettings } from "./probe-settings.ts";

const ELFS_LISTED = 30;

export interface RunOptions {
  /** Variables added to the inherited environment. Undefined removes one. */
  env?: NodeJS.ProcessEnv;
  /** Where the compiler runs, if not in the project folder: relative paths in its messages start there. */
  compilesIn?: string;
  /** What to tell the user if CMake cannot find the compiler. */
  installHint?: string;
  /** For a program that can succeed without doing its work: a line that it prints when it does, and the failure if not. */
  proof?: { line: RegExp; otherwise: string };
  /** Takes stdout line by line, for a program that prints data there. It then stays out of the log. */
  readStdout?(line: string): void;
}

/** Runs programs in the project folder, with their output going to the log. */
export interface Runner {
  signal: AbortSignal;
  /** Throws if the program fails, which ends the build or upload with `ok: false`. */
  run(command: string[], options?: RunOptions): Promise<void>;
  /** Adds a sentence to the result's `notes`. */
  note(message: string): void;
}

/** A file for the board's own filesystem. */
export interface Script {
  path: string;
  data: Buffer;
}

/** A build's outputs and settings. Paths are absolute, and the files need not exist yet. */
export interface Artifacts {
  target?: string;
  elf?: string;
  /** In place of `elf`, when the build makes no firmware executable or several. Relative to the project. */
  elfCandidates?: string[];
  image?: string;
  /** In place of an image, the files of a MicroPython project. They are read once, so a guard judges what is copied. */
  scripts?(): Script[];
  baud?: number;
  parity?: LineSettings["parity"];
  /** The levels at which the project's own monitor keeps DTR and RTS. */
  lineLevels?: Partial<LineLevels>;
  /** The build makes a program for this computer, so there is nothing to flash. */
  runsOnHost?: boolean;
  /** Whether the flasher is told the serial port and opens it. Absent if that cannot be known beforehand. */
  flashUsesPort?: boolean;
  /** The program that flashes, as far as the project's files show. */
  flasher?: Flasher;
  /** The addr2line programs to try, best first. */
  addr2line?: string[];
  /** The probe that the build describes. `[probe]` in benchwire.toml overrides it. */
  probe?: ProbeSettings;
  /** The chip's register description, where the toolchain names one. */
  svd?: string;
}

/** The ELF, or an error that says why there is none and how to choose one. */
export function requireElf({ elf, elfCandidates = [] }: Artifacts): string {
  if (elf) return elf;
  if (elfCandidates.length > 1) {
    throw new BenchError(
      "ambiguous_elf",
      `The build makes several firmware ELFs: ${elfCandidates.slice(0, ELFS_LISTED).join(", ")}.`,
      `Pass one as \`target\` (its path for make, its name for CMake and cargo), or set ${EXAMPLE_LINES.elf}.`,
    );
  }
  throw new BenchError(
    "no_elf",
    "The build makes no firmware ELF that Benchwire can find. Programs for this computer do not count.",
    `Pass the \`target\` that builds the firmware, or set ${EXAMPLE_LINES.elf}.`,
  );
}

export interface BuildRequest {
  target?: string;
  /** One of `suites`, in place of the application. */
  suite?: string;
  clean?: "outputs" | "full";
  compile: boolean;
}

export interface UploadRequest {
  port: string;
  target?: string;
  suite?: string;
  /** The USB serial number of the probe to use, for a flasher that would otherwise take the first it finds. */
  probeSerial?: string;
  /** True if another attached probe could be taken for this board's. */
  hasTwinProbe?: boolean;
}

/** Builds and flashes one project with its toolchain. The caller has checked targets and ports. */
export interface ProjectBackend {
  /** Runs no program. Without `target`, it describes the target in use. */
  artifacts(target?: string, suite?: string): Promise<Artifacts>;
  /** The names of the test images that the project has beside its application. */
  suites?(target?: string): string[];
  build(request: BuildRequest, runner: Runner): Promise<void>;
  /** Absent for a build system that has no flasher. */
  upload?(request: UploadRequest, runner: Runner): Promise<void>;
}

export interface InstallStatus {
  found: boolean;
  detail: string;
  hint?: string;
}

export interface Toolchain {
  name: string;
  /** What `detect` looks for, in words. */
  marker: string;
  detect(directory: string): boolean;
  /** `origin` is the user's folder, which `directory` may be a copy of. */
  open(directory: string, memory: BuildMemory, origin: string): ProjectBackend;
  /** Looks whether the toolchain is installed, without running it. With `built`, also for that target. */
  checkInstalled(built?: Artifacts): Promise<InstallStatus>;
}
