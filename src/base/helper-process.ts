import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { JobObject } from "./job-object.ts";
import { spawnProgram } from "./run-program.ts";

export interface HelperLaunch {
  command: string[];
  cwd: string;
  /** Variables added to this process's environment. */
  env?: Record<string, string | undefined>;
  /** Two-way pipes for the program's descriptors 3, 4 and so on. */
  extraPipes?: number;
  /** How long the program has between SIGTERM and SIGKILL. */
  graceMs?: number;
  /** The program ends by itself when its stdin does. On Windows, which has no SIGTERM, only that is gentle. */
  endsWithInput?: boolean;
}

export interface HelperExit {
  /** Null if a signal ended the program. */
  code: number | null;
  signal?: string;
}

export interface Helper {
  readonly pid: number;
  readonly stdin: Socket;
  /** Must be read, or the program blocks once the pipe is full. */
  readonly stdout: Socket;
  /** Always read, for `stderrTail`. Add a "data" listener to see all of it. */
  readonly stderr: Socket;
  /** The pipes at descriptors 3 and up. */
  readonly pipes: Socket[];
  /** Resolves once the program is gone and its output has been delivered. Never rejects. */
  readonly exited: Promise<HelperExit>;
  /** The end of what the program wrote to stderr. */
  stderrTail(): string;
  /** Asks the program to end, and kills it after `graceMs`. Safe to call twice. */
  stop(graceMs?: number): Promise<HelperExit>;
}

const DEFAULT_GRACE_MS = 3000;
const TAIL_CHARACTERS = 4000;
/** How long pipes are still read when something that outlives the program holds them open. */
const HELD_PIPE_MS = 200;

/** `read` returns when this process is gone, however it ended. $1 is the process group, $2 the grace in tenths of a second. */
const WATCHDOG = `read _
kill -s TERM -- "-$1"; kill -s CONT -- "-$1"
left=$2
while kill -s 0 -- "-$1"; do
  [ "$left" -gt 0 ] || { kill -s KILL -- "-$1"; exit; }
  left=$((left - 1)); sleep 0.1
done`;

/**
 * Starts a long-lived program such as OpenOCD, QEMU or gdb. It ends with this process, also after `kill -9`, and is
 * asked before it is killed: a hard kill can wedge a debug probe. Throws `toolchain_missing` if it cannot be started.
 */
export async function startHelper(launch: HelperLaunch): Promise<Helper> {
  const { extraPipes = 0, endsWithInput } = launch;
  const child = await spawnProgram(launch, {
    stdio: Array<"pipe">(3 + extraPipes).fill("pipe"),
    detached: process.platform !== "win32" || endsWithInput,
  });
  const { pid } = child;
  const [stdin, stdout, stderr, ...pipes] = child.stdio as unknown as [Socket, Socket, Socket, ...Socket[]];
  const { graceMs = DEFAULT_GRACE_MS } = launch;
  const ending = process.platform === "win32" ? windowsEnding(pid, stdin, launch) : posixEnding(pid, stdin, graceMs);

  // A write to a program that has ended fails with EPIPE. `exited` reports the end.
  for (const pipe of [stdin, stdout, stderr, ...pipes]) pipe.on("error", () => {});
  let tail = "";
  stderr.on("data", (bytes: Buffer) => {
    tail = (tail + bytes.toString()).slice(-TAIL_CHARACTERS);
  });

  let running = true;
  const exited = new Promise<HelperExit>((resolve) => {
    const report = (): void => resolve({ code: child.exitCode, ...(child.signalCode && { signal: child.signalCode }) });
    child.once("close", report).once("exit", () => {
      running = false;
      ending.exited();
      const timer = setTimeout(() => setImmediate(report), HELD_PIPE_MS);
      child.once("close", () => clearTimeout(timer));
    });
  });

  return {
    pid,
    stdin,
    stdout,
    stderr,
    pipes,
    exited,
    stderrTail: () => tail,
    stop(waitMs = graceMs) {
      if (!running) return exited;
      ending.ask();
      const timer = setTimeout(ending.kill, waitMs);
      child.once("exit", () => clearTimeout(timer));
      return exited;
    },
  };
}

interface Ending {
  ask(): void;
  kill(): void;
  /** Call once the program has been reaped. */
  exited(): void;
}

function posixEnding(pid: number, stdin: Socket, graceMs: number): Ending {
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      process.kill(-pid, signal);
    } catch {
      // The group is gone already.
    }
  };
  // The watchdog holds the program's stdin open: OpenOCD runs its shutdown hook on SIGTERM, but not at end of input.
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "benchwire-watchdog", `${pid}`, `${Math.ceil(graceMs / 100)}`], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ["pipe", "ignore", "ignore", stdin],
    detached: true,
  });
  // A program that has no watchdog could outlive this process.
  watchdog.on("error", () => signalGroup("SIGTERM"));
  return {
    ask() {
      signalGroup("SIGTERM");
      signalGroup("SIGCONT");
    },
    kill: () => signalGroup("SIGKILL"),
    exited() {
      signalGroup("SIGKILL");
      watchdog.kill("SIGKILL");
    },
  };
}

/** Node puts every child that is not detached in a job object, which Windows ends with this process. */
function windowsEnding(pid: number, stdin: Socket, { endsWithInput }: HelperLaunch): Ending {
  const job = new JobObject(pid);
  const kill = (): void => job.kill();
  const exited = (): void => {
    job.kill();
    job.close();
  };
  return { ask: endsWithInput ? () => stdin.end() : kill, kill, exited };
}
