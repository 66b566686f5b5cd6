import { appendFileSync, closeSync, openSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { isoTime, stampNow } from "../base/clock.ts";
import { maskCredentials } from "../base/credentials.ts";
import { BenchError, messageOf } from "../base/errors.ts";
import { largest } from "../base/largest.ts";
import { makeFolder } from "../base/paths.ts";
import { runProgram } from "../base/run-program.ts";
import { Secrets } from "../text/secrets.ts";
import { DATA_LINE_LENGTH, ToolLines } from "./tool-lines.ts";
import type { Runner, RunOptions } from "./toolchain.ts";

const LOGS_KEPT = 40;
const MAX_LOG_MIB = 64;
/** The time, the kind and the project's key. 0.1.0 had four random digits in place of the key. */
const LOG_NAME = /^\d{8}T\d{12}Z-(build|flash)-(?:([\da-f]{8})|[\da-f]{4})\.log$/;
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
  logDirectory: string;
  /** Eight hex digits that tell this folder's logs from those of the project's other folders. */
  key: string;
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
      if (loggedBytes > MAX_LOG_MIB * 2 ** 20) throw new Error(`it has reached ${MAX_LOG_MIB} MiB.`);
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
    const commandLine = command
      .map((word) => (/\s/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : word))
      .join(" ");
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
    closeSync(fd);
  }
}

function createLog({ kind, logDirectory, key }: RunPlan): { logPath: string; fd: number } {
  const time = isoTime(stampNow().wallUs).replace(/[-:.]/g, "");
  const logPath = join(logDirectory, `${time}-${kind}-${key}.log`);
  try {
    makeFolder(logDirectory, 0o700);
    pruneLogs(logDirectory);
    return { logPath, fd: openSync(logPath, "ax", 0o600) };
  } catch (error) {
    throw new BenchError(
      "log_not_writable",
      `Cannot write the ${kind} log: ${messageOf(error)}`,
      "Free some space, or start Benchwire with another --state-dir.",
      error,
    );
  }
}

/** Makes room for one log. The folder and kind with the most give way, so a run of builds erases no other's logs. */
function pruneLogs(logDirectory: string): void {
  const groups = new Map<string, string[]>();
  let count = 0;
  for (const name of readdirSync(logDirectory).sort()) {
    const group = LOG_NAME.exec(name)?.slice(1).join();
    if (group === undefined) continue;
    groups.set(group, [...(groups.get(group) ?? []), name]);
    count++;
  }
  for (; count >= LOGS_KEPT; count--) {
    const oldest = largest(groups.values(), (names) => names.length)?.shift();
    if (oldest) rmSync(join(logDirectory, oldest), { force: true });
  }
}

/** The progress that a line shows. Ninja counts `[12/840]`; make and the flashers give percentages. */
function fractionOf(line: string): number | undefined {
  const [, done, all] = /^\[(\d+)\/([1-9]\d*)\]/.exec(line) ?? [];
  if (done) return Math.min(1, Number(done) / Number(all));
  const percent = /^(?:\[ *|Writing .*?[ (])(\d{1,3})(?:\.\d+)? ?%/.exec(line)?.[1];
  return percent ? Math.min(1, Number(percent) / 100) : undefined;
}
