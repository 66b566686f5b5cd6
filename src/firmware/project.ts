import { createHash } from "node:crypto";
import { relative, resolve } from "node:path";
import { EXAMPLE_LINES, EXAMPLE_TABLES } from "../base/config-examples.ts";
import { BenchError } from "../base/errors.ts";
import { isFolder } from "../base/find-program.ts";
import { BuildMemory, type Remembered } from "./build-memory.ts";
import { BuildReport, type BuildSummary } from "./build-report.ts";
import { checkPort, checkTarget } from "./flasher-arguments.ts";
import { FlasherOutput } from "./flasher-output.ts";
import { runLogged, type Work } from "./logged-run.ts";
import type { FirmwareSection } from "./section.ts";
import type { Artifacts, BuildRequest, ProjectBackend, UploadRequest } from "./toolchain.ts";
import { openCommands, type ResetCommand, resetCommandOf } from "./toolchains/commands.ts";
import { hasTwinProbe } from "./toolchains/probe-selection.ts";
import { TOOLCHAINS } from "./toolchains/table.ts";

export type { ResetCommand, Work };

/**
 * The default allows for 16 MB at 460800 baud, which takes about six minutes.
 * @limit A flasher's run, unless `flash_timeout_ms` is set.
 * @past It is ended, with its children.
 */
const DEFAULT_FLASH_TIMEOUT_MS = 600_000;
const READ_TAIL = "Read `tail`; the full output is in `log_path`.";
const TOO_SLOW_HINT = `The board may be half flashed: flash again. If it needs longer, set ${EXAMPLE_LINES.flashTimeout}.`;

/** What `build` returns. @shared Build result */
export interface BuildResult extends BuildSummary {
  /** The build succeeded. */
  ok: boolean;
  /** The toolchain that ran. */
  toolchain: string;
  /** What was built for. */
  target?: string;
  /** What Benchwire did unasked, such as setting a configuration aside. */
  notes?: string[];
  /** The last lines of a flasher that failed, or of a failed build with no error in your files. */
  tail?: string;
  /** After a failure, what to try. */
  hint?: string;
  /**
   * The file with the whole output: the build's, or the flasher's once that has run. It is in the project's
   * `.benchwire/logs`, unless that cannot be written or `--state-dir` is given. Only you can read it. In the model's text
   * the path starts at the project, and a `flash` that worked leaves it out.
   */
  log_path: string;
  /** How long the build took. */
  elapsed_ms: number;
}

export interface UploadResult {
  ok: boolean;
  /** Where the board is now, if the flasher says that it moved. */
  port?: string;
  /** The flasher failed as one does whose serial port is held or read by another program. */
  portRefused?: boolean;
  /** Present if the output was esptool's. */
  esptool?: { restarted: boolean };
  /** A wall-clock time at which the chip was halted for writing. */
  writingAtUs?: number;
  /** Why the flasher failed. */
  cause?: string;
  /** After a failure, what to try. */
  hint?: string;
  /** The last lines of a flasher that failed, or of a build with no error in your files. */
  tail?: string;
  /** What Benchwire did unasked. */
  notes?: string[];
  log_path: string;
}

export interface FirmwareProject {
  directory: string;
  /** The user's folder. It differs from `directory` only for a copy. */
  origin: string;
  toolchain: string;
  section: FirmwareSection;
  /** False if the project only builds. A debug probe can then flash its ELF. */
  hasFlasher: boolean;
  /** `[firmware] reset`. */
  reset: ResetCommand | undefined;
  build(request: BuildRequest, work: Work): Promise<BuildResult>;
  /** Describes the build's outputs without building, so the files may not exist yet. */
  artifacts(target?: string, suite?: string): Promise<Artifacts>;
  /** The names of the test images that the project has beside its application. */
  suites(target?: string): string[];
  /** Opens a copy of the project, such as an old commit, with the choices that this one's builds have made. */
  copyAt(folder: string, section: FirmwareSection): FirmwareProject;
  /** Flashes what `build` made. The flasher has ended by the time this settles. */
  upload(request: UploadRequest, work: Work): Promise<UploadResult>;
  /** Logs and limits a flasher that is not the project's, as `upload` does. Its `BenchError` becomes the result. */
  uploadWith(
    flasher: (log: (line: string) => void, signal: AbortSignal) => Promise<void>,
    work: Work,
  ): Promise<UploadResult>;
}

export interface ProjectOptions {
  section?: FirmwareSection;
  stateDir: string;
  /** The server's project. A folder is known by its path from there, which a rename of the whole keeps. */
  root?: string;
  /** Keep build logs in the root's `.benchwire/logs`, and not in `stateDir`. */
  logsInRoot?: boolean;
  copyOf?: { origin: string; remembered: Remembered };
}

export function openProject(
  folder: string,
  { section = {}, stateDir, root = folder, logsInRoot, copyOf }: ProjectOptions,
): FirmwareProject {
  const directory = resolve(folder);
  const key = createHash("sha256").update(relative(root, directory)).digest("hex").slice(0, 8);
  const memory = new BuildMemory(resolve(stateDir, "builds", `${key}.json`));
  const origin = copyOf?.origin ?? directory;
  if (copyOf) memory.keep(copyOf.remembered);
  const found = detectToolchain(directory, section, memory, origin);
  const toolchain = found?.name ?? "custom";
  const backend = openCommands(directory, section, memory, found?.backend);
  const places = {
    directory,
    key: relative(root, directory) ? key : undefined,
    logsIn: logsInRoot ? root : undefined,
    logDirectory: resolve(stateDir, "logs"),
  };
  const timeoutMs = section.flash_timeout_ms ?? DEFAULT_FLASH_TIMEOUT_MS;
  const tooSlow = `The flasher was still running after ${timeoutMs / 1000} s and was ended.`;

  const checked = (target = section.target): string | undefined => {
    checkTarget(target);
    return target;
  };

  return {
    directory,
    origin,
    toolchain,
    section,
    hasFlasher: found?.backend.upload !== undefined || section.flash !== undefined,
    reset: resetCommandOf(directory, section),

    artifacts: async (target, suite) => backend.artifacts(checked(target), suite),

    suites: (target) => backend.suites(checked(target)),

    copyAt(copy, copySection) {
      const { target, configuration, idf_path, idf_version } = memory.recall();
      const remembered = { target, configuration, idf_path, idf_version };
      return openProject(copy, { section: copySection, stateDir, root, logsInRoot, copyOf: { origin, remembered } });
    },

    async build(request, work) {
      const startedAt = performance.now();
      const target = checked(request.target);
      const report = new BuildReport(directory);
      const { logPath, notes, tail, failure } = await runLogged(
        {
          ...places,
          kind: "build",
          newReader: ({ compilesIn, installHint }) => report.newReader(compilesIn, installHint),
        },
        work,
        (runner) => backend.build({ ...request, target }, runner),
      );
      const summary = report.finish();
      const built = (await backend.artifacts(target)).target;
      return {
        ok: !failure,
        toolchain,
        ...(built && { target: built }),
        ...summary,
        ...(notes.length > 0 && { notes }),
        ...(failure && explainBuild(report, failure.summary, tail)),
        log_path: logPath,
        elapsed_ms: Math.round(performance.now() - startedAt),
      };
    },

    async uploadWith(flasher, work) {
      const timeout = AbortSignal.timeout(timeoutMs);
      let failure: { cause: string; hint: string } | undefined;
      const { logPath } = await runLogged({ ...places, kind: "flash", newReader: () => () => {} }, work, (_, log) =>
        flasher(log, AbortSignal.any([work.signal, timeout])).catch((error: unknown) => {
          work.signal.throwIfAborted();
          if (timeout.aborted) failure = { cause: tooSlow, hint: TOO_SLOW_HINT };
          else if (error instanceof BenchError) failure = { cause: error.message, hint: error.hint };
          else throw error;
          log(failure.cause);
        }),
      );
      return { ok: !failure, ...failure, log_path: logPath };
    },

    async upload({ port, target: requested, suite, probeSerial }, work) {
      checkPort(port, section.flash);
      const target = checked(requested);
      const output = new FlasherOutput();
      const { logPath, notes, tail, failure } = await runLogged(
        { ...places, kind: "flash", timeoutMs, newReader: () => (line) => output.read(line) },
        work,
        async (runner) =>
          backend.upload({ port, target, suite, probeSerial, hasTwinProbe: await hasTwinProbe(probeSerial) }, runner),
      );
      const { movedTo = port, portRefused, writingAtUs, esptool } = output;
      const result = { ...(notes.length > 0 && { notes }), ...(esptool && { esptool }), log_path: logPath };
      if (!failure && !output.failures.gaveUp) {
        const moved = movedTo !== port && !port.includes("://");
        return { ok: true, ...(moved && { port: movedTo }), ...(writingAtUs && { writingAtUs }), ...result };
      }
      const known = output.failures.failure();
      const explanation = failure?.timedOut
        ? {
            cause: `${tooSlow} ${known?.cause ?? ""}`.trim(),
            hint: known?.hint ?? TOO_SLOW_HINT,
          }
        : { cause: known?.cause ?? failure?.summary, hint: known?.hint ?? READ_TAIL };
      return { ok: false, ...explanation, ...(portRefused && { portRefused }), tail, ...result };
    },
  };
}

/** Undefined if the `[firmware]` section stands alone. */
function detectToolchain(
  directory: string,
  section: FirmwareSection,
  memory: BuildMemory,
  origin: string,
): { name: string; backend: ProjectBackend } | undefined {
  if (!isFolder(directory)) {
    throw new BenchError(
      "project_not_found",
      `${directory} is not a folder.`,
      "Pass the firmware's folder as `project`.",
    );
  }
  const { build, flash, clean, reset, elf, image, addr2line, svd } = section;
  if (build) return undefined;
  const found = TOOLCHAINS.find(({ detect }) => detect(directory));
  if (found) {
    const backend = found.open(directory, memory, origin);
    // An SDK whose flasher is replaced may not be installed at all. To make, a section's own {target} would be a goal.
    const replaced = backend.upload ? flash || image : JSON.stringify(section).includes("{target}");
    return replaced ? undefined : { name: found.name, backend };
  }
  if (flash || clean || reset || elf || image || addr2line || svd) return undefined;
  throw new BenchError(
    "project_not_found",
    `No firmware project in ${directory}. Looked for ${TOOLCHAINS.map(({ marker }) => marker).join("; ")}.`,
    `Pass the firmware's folder as \`project\`, or give its commands in benchwire.toml (see benchwire://docs/guides/flash.md):\n${EXAMPLE_TABLES.firmware}`,
  );
}

function explainBuild(report: BuildReport, summary: string, tail: string): Pick<BuildResult, "tail" | "hint"> {
  const advice = [...report.advice].join(" ");
  if (report.explained) return advice ? { hint: advice } : {};
  const stale =
    /idf\.py fullclean|pristine|does not match the (?:source|generator)|CMakeCache\.txt directory .* is different/.test(
      tail,
    );
  if (stale) return { tail, hint: `${summary} The build folder is stale: build again with clean: "full".` };
  return { tail, hint: advice || `${summary} ${READ_TAIL}` };
}
