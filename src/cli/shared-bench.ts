import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { BenchError, codeOf, type ErrorReport } from "../base/errors.ts";
import { withFileLock } from "../base/file-lock.ts";
import { benchSettingsOf } from "../bench/options.ts";
import { projectFolder, projectState } from "../bench/places.ts";
import { mismatchError, mismatchOf } from "../ipc/choose.ts";
import {
  type FoundServers,
  findServers,
  notAnswering,
  type RunningServer,
  ServerRequest,
  titleOf,
} from "../ipc/client.ts";
import { runFile } from "../ipc/registry.ts";
import type { ServerFlags } from "./flags.ts";
import { printNotice } from "./output.ts";

/** What a bench tells the client that started it. */
export interface StartReport {
  error?: ErrorReport;
}

const IDLE_EXIT_SECONDS = 600;
const START_MS = 30_000;

export function stateFolderOf(flags: ServerFlags): string {
  return projectState(projectFolder(flags.project), { root: flags.stateDir }).folder;
}

export function explainCrash({ crashed }: FoundServers): void {
  for (const server of crashed.filter(({ shared }) => shared)) {
    const log = join(dirname(server.file), "bench.log");
    printNotice(
      `The ${titleOf(server)} crashed or was killed. Its connections are closed, and \`log\` still reads what they printed.` +
        (existsSync(log) ? ` Its own messages are in ${dirname(log)}.` : ""),
    );
  }
}

export async function findShared(stateDir: string): Promise<RunningServer | undefined> {
  const found = await findServers(stateDir, ({ shared }) => shared);
  explainCrash(found);
  if (found.unresponsive[0]) throw notAnswering(found.unresponsive[0]);
  return found.running[0];
}

/** Asks the bench to stop. Resolves true once it has exited, and false if it stays. */
export async function stopBench(server: RunningServer, request: { ifIdle?: boolean } = {}): Promise<boolean> {
  try {
    await new ServerRequest(server, "stop", request).result();
    return false;
  } catch (error) {
    if (codeOf(error) === "bench_ended") return true;
    throw error;
  }
}

function serveArguments(flags: ServerFlags, stateDir: string): string[] {
  const settings = {
    ...benchSettingsOf(flags),
    "--state-dir": dirname(stateDir),
    "--idle-exit": flags.idleExit ?? IDLE_EXIT_SECONDS,
    ...(flags.project !== undefined && { "--project": "." }),
  };
  return Object.entries(settings).map(([flag, value]) => `${flag}=${value}`);
}

/**
 * Starts the shared bench detached and without our pipes, so that it outlives this process and nothing waits for it.
 */
async function launch(flags: ServerFlags, stateDir: string): Promise<void> {
  const logPath = runFile(stateDir, "bench.log");
  if (existsSync(logPath)) renameSync(logPath, runFile(stateDir, "bench-before.log"));
  const log = openSync(logPath, "a", 0o600);
  const child = spawn(process.execPath, [process.argv[1] ?? "", "serve", ...serveArguments(flags, stateDir)], {
    cwd: projectFolder(flags.project),
    detached: true,
    windowsHide: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  const report = await new Promise<StartReport | undefined>((resolve, reject) => {
    child.once("message", resolve).once("error", reject);
    child.once("disconnect", () => resolve(undefined));
    setTimeout(() => resolve(undefined), START_MS).unref();
  });
  if (child.connected) child.disconnect();
  child.unref();
  if (!report)
    throw new BenchError("bench_ended", "The shared bench did not start.", `Its messages are in ${logPath}.`);
  const { error } = report;
  // `already_running` means that someone started a bench at the same moment, which will do as well.
  if (error && error.code !== "already_running") throw new BenchError(error.code, error.message, error.hint);
}

/** Finds or starts the project's shared bench. One with other flags or another version is replaced if it is idle. */
export async function joinShared(flags: ServerFlags): Promise<RunningServer> {
  const stateDir = stateFolderOf(flags);
  const running = await findShared(stateDir);
  if (running && !mismatchOf(running, flags)) return running;
  const startOnce = async (): Promise<RunningServer> => {
    const found = await findShared(stateDir);
    if (found) {
      const mismatch = mismatchOf(found, flags);
      if (!mismatch) return found;
      if (!(await stopBench(found, { ifIdle: true }))) throw mismatchError(found, mismatch);
      printNotice(`The ${titleOf(found)} ${mismatch}. Nobody was using it, so it is replaced.`);
    }
    await launch(flags, stateDir);
    const started = await findShared(stateDir);
    if (!started) throw new BenchError("bench_ended", "The shared bench ended as it started.", "Try again.");
    const mismatch = mismatchOf(started, flags);
    if (mismatch) throw mismatchError(started, mismatch);
    printNotice(`Started the ${titleOf(started)}. \`benchwire stop\` ends it.`);
    return started;
  };
  return withFileLock(runFile(stateDir, "start.lock"), startOnce, 2 * START_MS);
}
