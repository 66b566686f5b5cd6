import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { markDescendants } from "./descendants.ts";
import { BenchError, invalidArgument, messageOf } from "./errors.ts";
import { findProgram, inheritEnvironment, isFolder } from "./find-program.ts";
import { PacedReader } from "./paced-reader.ts";
import { ProcessTree } from "./process-tree.ts";
import { batchInvocation } from "./shell-words.ts";

export interface ProgramRun {
  command: string[];
  cwd: string;
  /** Variables added to this process's environment. */
  env?: Record<string, string | undefined>;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Lets children such as a compiler cache run on after the program ends by itself. */
  keepDaemons?: boolean;
  /** Lets the program finish even if this process is killed. Not on Windows, which ends it with its parent. */
  outlivesServer?: boolean;
  onOutput(bytes: Buffer, stream: "stdout" | "stderr"): void;
}

export interface ProgramResult {
  /** Null if a signal ended the program. */
  code: number | null;
  signal?: string;
  timedOut: boolean;
}

type Pipes = Record<"stdout" | "stderr", Socket>;

const TERM_GRACE_MS = 1000;
/** How long pipes are still read when something that outlives the program holds them open. */
const HELD_PIPE_MS = 50;
/** The drain starts this long after its program, which is then still loading. A fork before it would delay the program. */
const DRAIN_DELAY_MS = 5;
/** The pipes are non-blocking, which `cat` cannot read. */
const DRAIN = "for (const fd of process.argv.slice(1)) new net.Socket({ fd: +fd, writable: false }).resume()";

/**
 * Starts a process that holds the pipes, and empties them once this process is gone: a program dies when it prints into
 * a closed pipe. Returns a function that ends it.
 */
function drainAfterOurExit({ stdout, stderr }: Pipes): () => void {
  let drain: ChildProcess | undefined;
  const timer = setTimeout(() => {
    const open = [stdout, stderr].filter((pipe) => !pipe.destroyed);
    const command = [process.execPath, "--eval", DRAIN, ...open.map((_, index) => `${3 + index}`)];
    drain = spawn("/bin/sh", ["-c", 'read _; exec "$@"', "benchwire-drain", ...command], {
      cwd: "/",
      stdio: ["pipe", "ignore", "ignore", ...open],
      detached: true,
    }).on("error", () => {});
    for (const pipe of open) {
      // Node pauses a stream that it hands to a child. On macOS, libuv also makes it blocking, for this process too.
      (pipe as Socket & { _handle: { setBlocking(blocking: boolean): void } })._handle.setBlocking(false);
      pipe.resume();
    }
  }, DRAIN_DELAY_MS);
  return () => {
    clearTimeout(timer);
    drain?.kill("SIGKILL");
  };
}

/** Runs a program without a shell or input. Settles when it and its children are gone and all output is delivered. */
export async function runProgram(run: ProgramRun): Promise<ProgramResult> {
  run.signal?.throwIfAborted();
  const tree = new ProcessTree();
  const posix = process.platform !== "win32";
  const child = await spawnProgram(
    { ...run, env: { ...run.env, ...tree.mark } },
    { stdio: ["ignore", "pipe", "pipe"], detached: posix },
  );
  tree.started(child.pid);
  const pipes = { stdout: child.stdout, stderr: child.stderr } as Pipes;
  if (run.outlivesServer && posix) child.once("exit", drainAfterOurExit(pipes));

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
    new PacedReader(pipes[stream], deliver);
    // After the exit, read without pacing: the pipe must be empty before `finishOutput` stops waiting for it.
    child.once("exit", () => pipes[stream].removeAllListeners("data").on("data", deliver).resume());
  }
  const closed = Promise.all(Object.values(pipes).map((pipe) => new Promise((done) => pipe.once("close", done))));

  await once(child, "exit");
  clearTimeout(timer);
  run.signal?.removeEventListener("abort", end);
  if (run.keepDaemons && !ending) tree.release();
  else {
    tree.leaderExited();
    await end();
  }
  await finishOutput(pipes, closed);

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

async function finishOutput(pipes: Pipes, closed: Promise<unknown>): Promise<void> {
  await new Promise<void>((resolve) => {
    // setImmediate lets the event loop read once more, however late the timer ran.
    const timer = setTimeout(() => setImmediate(resolve), HELD_PIPE_MS);
    void closed.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
  // Closing a pipe would end a daemon at its next write, so its output is discarded instead.
  for (const pipe of Object.values(pipes)) {
    if (!pipe.destroyed) pipe.removeAllListeners("data").resume().unref();
  }
}
