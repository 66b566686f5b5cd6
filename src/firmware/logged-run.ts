import { appendFileSync, closeSync, fstatSync, openSync, readdirSync, readSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { maskCredentials } from "../base/credentials.ts";
import { BenchError, codeOf, messageOf } from "../base/errors.ts";
import { largest } from "../base/largest.ts";
import { makeFolder, makeOwnFolder } from "../base/paths.ts";
import { runProgram } from "../base/run-program.ts";
import { joinCommand } from "../base/shell-words.ts";
import { Secrets } from "../text/secrets.ts";
import { DATA_LINE_LENGTH, ToolLines } from "./tool-lines.ts";
import type { Runner, RunOptions } from "./toolchain.ts";

/** @limit Build and flash logs. @past The project folder with the most loses its oldest. */
const LOGS_KEPT = 40;
/** @limit A build or flash log. @past The rest is left out, and a note says so. */
const MAX_LOG_BYTES = 64 * 2 ** 20;
/** The kind, a serial number, and the key of any folder but the server's own. */
const LOG_NAME = /^(build|flash)-(\d{1,15})(-[\da-f]{8})?\.log$/;
const TAIL_LINES = 15;
const TAIL_LINE_LENGTH = 300;
const PROGRESS_INTERVAL_MS = 250;

export interface Work {
  signal: AbortSignal;
  progress(message: string, fraction?: number): void;
}

export interface RunPlan {
  kind: "build" | "flash";
  directory: string;
  /** The project in whose `.benchwire/logs` the log is kept, so that its path is short. */
  logsIn: string | undefined;
  /** Where the log is kept otherwise, or if that project cannot be written to. */
  logDirectory: string;
  /** Eight hex digits that tell this folder's logs from those of the server's own folder, which has no key. */
  key: string | undefined;
  timeoutMs?: number;
  /** Called once for each output stream of each program, since a message may span lines, up to a blank one. */
  newReader(options: RunOptions): (line: string) => void;
}

export interface RunOutcome {
  logPath: string;
  notes: string[];
  /** The last lines of the last program. */
  tail: string;
  failure?: { summary: string; timedOut: boolean };
}

class ProgramFailed extends Error {
  timedOut = false;
}

/** Runs a toolchain's steps until one fails. All output goes to one new log file, and little stays in memory. */
export async function runLogged(
  plan: RunPlan,
  work: Work,
  steps: (runner: Runner, logLine: (line: string) => void) => Promise<void>,
): Promise<RunOutcome> {
  work.signal.throwIfAborted();
  const { logPath, fd } = createLog(plan);
  const notes: string[] = [];
  let tail: string[] = [];
  let reportedAt = Number.NEGATIVE_INFINITY;
  let logError: unknown;
  let loggedBytes = 0;
  let awaitedProof: RunOptions["proof"];

  const log = (bytes: Uint8Array | string): void => {
    if (logError) return;
    try {
      loggedBytes += bytes.length;
      if (loggedBytes > MAX_LOG_BYTES) throw new Error(`it has reached ${MAX_LOG_BYTES / 2 ** 20} MiB.`);
      appendFileSync(fd, bytes);
    } catch (error) {
      // The program runs on without its log, so that a full disk cannot leave a board half flashed.
      logError = error;
      notes.push(`The log is incomplete: ${messageOf(error)}`);
    }
  };

  const newStream = (options: RunOptions): ToolLines => {
    const read = plan.newReader(options);
    const onLine = (line: string): void => {
      read(line);
      if (!line) return;
      if (awaitedProof?.line.test(line)) awaitedProof = undefined;
      const short = line.slice(0, TAIL_LINE_LENGTH);
      if (tail.push(short) > TAIL_LINES) tail.shift();
      if (performance.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
      reportedAt = performance.now();
      work.progress(short, fractionOf(short));
    };
    return new ToolLines(onLine, { keepBlank: true });
  };

  /** A program may repeat the credentials of its command line, as make and `set -x` do. */
  const maskedStream = (commandLine: string, options: RunOptions): Pick<ToolLines, "push" | "end"> => {
    const lines = newStream(options);
    const secrets = new Secrets((bytes) => {
      log(bytes);
      lines.push(bytes);
    });
    secrets.addCredentialsOf(commandLine);
    return {
      push: (bytes) => secrets.receive(Buffer.from(bytes)),
      end() {
        secrets.flush();
        lines.end();
      },
    };
  };

  const run = async (command: string[], options: RunOptions = {}): Promise<void> => {
    work.signal.throwIfAborted();
    const commandLine = joinCommand(command);
    log(`$ ${maskCredentials(commandLine)}\n`);
    tail = [];
    awaitedProof = options.proof;
    const data = options.readStdout && new ToolLines(options.readStdout, { maxLength: DATA_LINE_LENGTH });
    const streams = { stdout: data ?? maskedStream(commandLine, options), stderr: maskedStream(commandLine, options) };
    const ended = await runProgram({
      command,
      cwd: plan.directory,
      // Python holds back piped output, which hides a hung flasher's last words; gcc translates "error".
      env: { ...options.env, PYTHONUNBUFFERED: "1", NO_COLOR: "1", LANGUAGE: "en" },
      signal: work.signal,
      timeoutMs: plan.timeoutMs,
      // A compiler cache's daemon may stay. A flasher's children are ended, since they could hold the port.
      keepDaemons: plan.kind === "build",
      outlivesServer: plan.kind === "flash",
      onOutput: (bytes, stream) => streams[stream].push(bytes),
    });
    streams.stdout.end();
    streams.stderr.end();
    work.signal.throwIfAborted();
    if (ended.code === 0 && !ended.timedOut) {
      if (awaitedProof) throw new ProgramFailed(awaitedProof.otherwise);
      return;
    }
    const how = ended.signal ? `was ended by ${ended.signal}` : `exited with code ${ended.code}`;
    throw Object.assign(new ProgramFailed(`${basename(command[0] ?? "")} ${how}.`), { timedOut: ended.timedOut });
  };

  const ownLines = newStream({});
  const logLine = (line: string): void => {
    log(`${line}\n`);
    ownLines.push(Buffer.from(`${line}\n`));
  };

  try {
    await steps({ signal: work.signal, run, note: (message) => notes.push(message) }, logLine);
    return { logPath, notes, tail: tail.join("\n") };
  } catch (error) {
    if (!(error instanceof ProgramFailed)) throw error;
    return { logPath, notes, tail: tail.join("\n"), failure: { summary: error.message, timedOut: error.timedOut } };
  } finally {
    restoreIfDeleted({ logPath, fd }, plan);
    closeSync(fd);
  }
}

interface OpenLog {
  logPath: string;
  fd: number;
}

function createLog(plan: RunPlan): OpenLog {
  try {
    if (plan.logsIn) return openNextLog(makeOwnFolder(plan.logsIn, "logs", 0o700), plan);
  } catch {
    // A project may be read-only and build elsewhere.
  }
  try {
    makeFolder(plan.logDirectory, 0o700);
    return openNextLog(plan.logDirectory, plan);
  } catch (error) {
    throw new BenchError(
      "log_not_writable",
      `Cannot write the ${plan.kind} log: ${messageOf(error)}`,
      "Free some space, or start Benchwire with another --state-dir.",
      error,
    );
  }
}

/** Writes a log again if a command of its own run has deleted it from the project, as `git clean -x` does. */
function restoreIfDeleted({ logPath, fd }: OpenLog, { logsIn }: RunPlan): void {
  try {
    const { nlink, size } = fstatSync(fd);
    if (nlink > 0 || !logsIn) return;
    const bytes = Buffer.alloc(size);
    readSync(fd, bytes, 0, size, 0);
    makeOwnFolder(logsIn, "logs", 0o700);
    writeFileSync(logPath, bytes, { mode: 0o600, flag: "wx" });
  } catch {
    // The build's result matters more than its log.
  }
}

function openNextLog(folder: string, { kind, key }: RunPlan): OpenLog {
  for (let number = pruneLogs(folder) + 1; ; number++) {
    const logPath = join(folder, `${kind}-${number}${key ? `-${key}` : ""}.log`);
    try {
      return { logPath, fd: openSync(logPath, "ax+", 0o600) };
    } catch (error) {
      // Another server of this project may have taken the number.
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}

/**
 * Makes room for one log, and returns the highest number in use. The folder and kind with the most logs give way, so a
 * run of builds erases no other's.
 */
function pruneLogs(folder: string): number {
  const logs = readdirSync(folder)
    .flatMap((name) => {
      const [, kind, number, key = ""] = LOG_NAME.exec(name) ?? [];
      return kind ? [{ name, number: Number(number), group: kind + key }] : [];
    })
    .sort((a, b) => a.number - b.number);
  const groups = new Map<string, string[]>();
  for (const { name, group } of logs) groups.set(group, [...(groups.get(group) ?? []), name]);
  for (let count = logs.length; count >= LOGS_KEPT; count--) {
    const oldest = largest(groups.values(), (names) => names.length)?.shift();
    if (oldest) rmSync(join(folder, oldest), { force: true });
  }
  return logs.at(-1)?.number ?? 0;
}

/** The progress that a line shows. Ninja counts `[12/840]`; make and the flashers give percentages. */
function fractionOf(line: string): number | undefined {
  const [, done, all] = /^\[(\d+)\/([1-9]\d*)\]/.exec(line) ?? [];
  if (done) return Math.min(1, Number(done) / Number(all));
  const percent = /^(?:\[ *|Writing .*?[ (])(\d{1,3})(?:\.\d+)? ?%/.exec(line)?.[1];
  return percent ? Math.min(1, Number(percent) / 100) : undefined;
}
