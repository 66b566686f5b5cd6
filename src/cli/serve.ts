import { parse, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BenchError, invalidArgument, reportOf } from "../base/errors.ts";
import { type FileLock, tryLockFile } from "../base/file-lock.ts";
import { VERSION } from "../base/package-root.ts";
import { Bench } from "../bench/bench.ts";
import { Session } from "../bench/session.ts";
import { titleOf } from "../ipc/client.ts";
import { Host } from "../ipc/host.ts";
import { listen } from "../ipc/listen.ts";
import { runFile } from "../ipc/registry.ts";
import { serveRelayed } from "../mcp/streams.ts";
import type { ServerFlags } from "./flags.ts";
import { startHttp } from "./http-flags.ts";
import { runUntil } from "./lifetime.ts";
import { printError, printNotice } from "./output.ts";
import { findShared, type StartReport } from "./shared-bench.ts";

/** Longer than an exiting bench can take to release the lock. */
const LOCK_WAIT_MS = 6000;
const LOCK_RETRY_MS = 25;
const IDLE_CHECKS = 20;

/** Takes the lock that makes this the project's only shared bench. It is held until the process ends. */
async function lockSharedBench(stateDir: string): Promise<FileLock> {
  const path = runFile(stateDir, "bench.lock");
  for (const deadline = performance.now() + LOCK_WAIT_MS; performance.now() < deadline; await sleep(LOCK_RETRY_MS)) {
    const other = await findShared(stateDir);
    if (other)
      throw new BenchError(
        "already_running",
        `This project's ${titleOf(other)} is running.`,
        "`benchwire stop` ends it.",
      );
    const lock = tryLockFile(path);
    if (lock) return lock;
  }
  throw new BenchError(
    "bench_not_answering",
    "This project's shared bench is running, but its socket is gone.",
    `End the process that has ${path} open, and try again.`,
  );
}

function whenIdle(host: Host, seconds: number, then: () => void): void {
  let busyMs = performance.now();
  const check = (): void => {
    if (host.busy) busyMs = performance.now();
    if (performance.now() - Math.max(busyMs, host.lastLeftMs) < seconds * 1000) return;
    clearInterval(timer);
    printNotice(`Ending after ${seconds} s with no connection and no client.`);
    then();
  };
  const timer = setInterval(check, Math.min(seconds / IDLE_CHECKS, 60) * 1000);
}

/** Reports the outcome of the start to the parent process, if there still is one. */
function report(outcome: StartReport): Promise<unknown> | undefined {
  return process.send && new Promise((sent) => process.send?.(outcome, undefined, {}, sent));
}

async function start(flags: ServerFlags, stop: () => void): Promise<{ host: Host; stopListening(): void }> {
  if (flags.idleExit !== undefined && flags.transport === "http")
    throw invalidArgument("--idle-exit cannot tell when HTTP clients have gone.", "Leave it out.");
  if (flags.dialect && flags.transport !== "http")
    throw invalidArgument("Each client of the shared bench chooses its dialect.", "Give --dialect beside --shared.");
  const bench = new Bench(flags);
  if (bench.workspace.configError) printError(bench.workspace.configError);
  await lockSharedBench(bench.workspace.stateDir);
  // Leave the project folder, which may be deleted and created again, as by a fresh clone.
  if (process.send) process.chdir(parse(bench.workspace.projectDir).root);
  const session = await Session.open(bench, flags);
  await startHttp(session, flags);
  // Where --tools names a dialect's tools, other clients get the native tools that do the same jobs.
  const grantedTools =
    flags.tools && session.dialect?.tools.flatMap(({ name, needs }) => (flags.tools?.includes(name) ? needs : []));
  const sharing = { serveMcp: serveRelayed, stop, endsWhenIdle: flags.idleExit !== undefined, grantedTools };
  const host = new Host(bench, sharing);
  return { host, stopListening: await listen(host) };
}

/** Makes the path flags absolute, because they are used again after the working folder has changed. */
function withAbsolutePaths(flags: ServerFlags): ServerFlags {
  const absolute = { ...flags };
  for (const name of ["config", "profilesPath", "captureDir", "tokenFile"] as const)
    absolute[name] &&= resolve(absolute[name]);
  return absolute;
}

export async function serve(given: ServerFlags): Promise<never> {
  const flags = withAbsolutePaths(given);
  const stopping = new AbortController();
  const ended = new Promise<void>((end) => stopping.signal.addEventListener("abort", () => end()));
  const { host, stopListening } = await start(flags, () => stopping.abort()).catch(async (error: unknown) => {
    await report({ error: reportOf(error) });
    throw error;
  });
  if (flags.idleExit !== undefined) whenIdle(host, flags.idleExit, () => stopping.abort());
  const running = runUntil(host.bench, ended, stopListening);
  printNotice(`Benchwire ${VERSION} is the shared bench of ${host.bench.workspace.projectDir} (pid ${process.pid}).`);
  await report({});
  return running;
}
