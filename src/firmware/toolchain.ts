import type { ProbeSettings } from "./probe-settings.ts";

export interface RunOptions {
  /** Laid over the inherited environment; undefined removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** Where the compiler runs, if not in the project folder: relative paths in its messages start there. */
  compilesIn?: string;
}

/** Runs programs in the project folder, with their output going to the log. */
export interface Runner {
  signal: AbortSignal;
  /** Throws if the program fails, which ends the build or upload with `ok: false`. */
  run(command: string[], options?: RunOptions): Promise<void>;
  /** Tells the caller of something done on their behalf. */
  note(message: string): void;
}

/** Paths are absolute, and the files need not exist yet. */
export interface Artifacts {
  target?: string;
  elf?: string;
  image?: string;
  baud?: number;
  /** Whether the flasher is told the serial port and opens it. Absent if that cannot be known beforehand. */
  flashUsesPort?: boolean;
  /** Programs to try, best first. */
  addr2line?: string[];
  /** The probe that the build describes. `[probe]` in benchwire.toml goes over it. */
  probe?: ProbeSettings;
}

export interface BuildRequest {
  target?: string;
  clean?: "outputs" | "full";
  compile: boolean;
}

export interface UploadRequest {
  port: string;
  target?: string;
  /** The USB serial number of the probe to use, for a flasher that would otherwise take the first it finds. */
  probeSerial?: string;
}

/** One project's toolchain. Targets and ports arrive already checked. */
export interface Driver {
  /** Reads files only. Without `target`, describes the one in use. */
  artifacts(target?: string): Promise<Artifacts>;
  build(request: BuildRequest, runner: Runner): Promise<void>;
  upload(request: UploadRequest, runner: Runner): Promise<void>;
}

export interface Finding {
  found: boolean;
  detail: string;
  hint?: string;
}

export interface Toolchain {
  name: string;
  /** What `detect` looks for, in words. */
  marker: string;
  detect(directory: string): boolean;
  open(directory: string): Driver;
  /** Whether it is installed. Runs nothing. */
  survey(): Promise<Finding>;
}
