import { type ChildProcess, type ChildProcessByStdio, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { markDescendants } from "./descendants.ts";
import { BenchError, invalidArgument, messageOf } from "./errors.ts";
import { findProgram, inheritEnvironment, isFolder } from "./find-program.ts";
import { PacedReader } from "./paced-reader.ts";
import { ProcessTree } from "./process-tree.ts";
import { batchInvocation } from "./shell-words.ts";

export interface ProgramRun {
  command: string[];
  cwd: string;
  /** Laid over this process's environment. */
  env?: Record<string, string | undefined>;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Spares what the program leaves running when it ends by itself, such as a compiler cache. */
  keepDaemons?: boolean;
  onOutput(bytes: Buffer, stream: "stdout" | "stderr"): void;
}

export interface ProgramResult {
  /** Null when a signal ended it. */
  code: number | null;
  signal?: string;
  timedOut: boolean;
}

type Child = ChildProcessByStdio<null, Readable, Readable> & { pid: number };

const TERM_GRACE_MS = 1000;
/** How long pipes are still read when something that outlives the program holds them open. */
const HELD_PIPE_MS = 50;

/** Runs a program without a shell or input. Settles when it and its children are gone and all output is delivered. */
export async function runProgram(run: ProgramRun): Promise<ProgramResult> {
  run.signal?.throwIfAborted();
  const tree = new ProcessTree();
  const child = (await spawnProgram(
    { ...run, env: { ...run.env, ...tree.mark } },
    { stdio: ["ignore", "pipe", "pipe"], detached: process.platform !== "win32" },
  )) as Child;
  tree.started(child.pid);

  let ending: Promise<void> | undefined;
  const end = (): Promise<void> => {
    ending ??= tree.end(["SIGTERM"], TERM_GRACE_MS);
    return ending;
  };
  let timedOut = false;
  const onTimeout = (): void => {
    timedOut = true;
    void end();
  };
  const timer = run.timeoutMs === undefined ? undefined : setTimeout(onTimeout, run.timeoutMs);
  run.signal?.addEventListener("abort", end);
  if (run.signal?.aborted) void end();

  let failure: { error: unknown } | undefined;
  for (const stream of ["stdout", "stderr"] as const) {
    const deliver = (bytes: Buffer): void => {
      try {
        run.onOutput(bytes, stream);
      } catch (error) {
        failure ??= { error };
        void end();
      }
    };
    new PacedReader(child[stream], deliver);
    // No more turns then: what the pipe still holds must be read before it is given up.
    child.once("exit", () => child[stream].removeAllListeners("data").on("data", deliver).resume());
  }
  const closed = new Promise<void>((resolve) => child.once("close", () => resolve()));

  await once(child, "exit");
  clearTimeout(timer);
  run.signal?.removeEventListener("abort", end);
  if (run.keepDaemons && !ending) tree.release();
  else {
    tree.leaderExited();
    await end();
  }
  await finishOutput(child, closed);

  run.signal?.throwIfAborted();
  if (failure) throw failure.error;
  return { code: child.exitCode, ...(child.signalCode && { signal: child.signalCode }), timedOut };
}

/** Finds the program and starts it without a shell. Throws `toolchain_missing` if it cannot be started. */
export async function spawnProgram(
  { command, cwd, env }: Pick<ProgramRun, "command" | "cwd" | "env">,
  options: Pick<SpawnOptions, "stdio" | "detached">,
): Promise<ChildProcess & { pid: number }> {
  const [name, ...args] = command;
  if (!name) throw invalidArgument("The command is empty.", "Give a program and its arguments.");
  if (!isFolder(cwd)) throw invalidArgument(`There is no folder ${cwd} to run ${name} in.`, "Check the path.");
  const program = findProgram(name, { cwd, env });
  if (!program) {
    throw new BenchError(
      "toolchain_missing",
      `${name} was not found, or is not executable.`,
      "Install it and put it on the PATH that Benchwire starts with, or give its full path.",
    );
  }
  const batch = batchInvocation(program, args);
  markDescendants();
  try {
    const child = spawn(batch?.program ?? program, batch ? [batch.commandLine] : args, {
      cwd,
      env: inheritEnvironment({ PWD: cwd }, env),
      ...options,
      windowsHide: true,
      windowsVerbatimArguments: batch !== undefined,
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    return child as ChildProcess & { pid: number };
  } catch (error) {
    throw new BenchError(
      "toolchain_missing",
      `${program} could not be started: ${messageOf(error)}.`,
      "If it is a script, check that the interpreter on its first line exists and that the line does not end in CRLF.",
      error,
    );
  }
}

async function finishOutput(child: Child, closed: Promise<void>): Promise<void> {
  await new Promise<void>((resolve) => {
    // The immediate lets the event loop read once more, however late the timer ran.
    const timer = setTimeout(() => setImmediate(resolve), HELD_PIPE_MS);
    void closed.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
  // Closing a pipe would end a daemon at its next write, so its output is discarded instead.
  for (const pipe of [child.stdout, child.stderr] as Socket[]) {
    if (!pipe.destroyed) pipe.removeAllListeners("data").resume().unref();
  }
}
