import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { BenchError, codeOf, type ErrorReport } from "../base/errors.ts";
import { withFileLock } from "../base/file-lock.ts";
import { settingsOf } from "../bench/options.ts";
import { projectFolder, projectState } from "../bench/places.ts";
import { cannotUse, mismatchOf } from "../ipc/choose.ts";
import { Exchange, notAnswering, type Running, type Survey, survey, titleOf } from "../ipc/client.ts";
import { runFile } from "../ipc/registry.ts";
import type { ServerFlags } from "./flags.ts";
import { tell } from "./output.ts";

/** What a bench tells the client that started it. */
export interface StartReport {
  error?: ErrorReport;
}

const IDLE_EXIT_SECONDS = 600;
const START_MS = 30_000;

export function stateOf(flags: ServerFlags): string {
  return projectState(projectFolder(flags.project), { root: flags.stateDir }).folder;
}

export function explainCrash({ crashed }: Survey): void {
  for (const server of crashed.filter(({ shared }) => shared)) {
    const log = join(dirname(server.file), "bench.log");
    tell(
      `The ${titleOf(server)} crashed or was killed. Its connections are closed, and \`log\` still reads what they printed.` +
        (existsSync(log) ? ` Its own messages are in ${dirname(log)}.` : ""),
    );
  }
}

export async function findShared(stateDir: string): Promise<Running | undefined> {
  const found = await survey(stateDir, ({ shared }) => shared);
  explainCrash(found);
  if (found.silent[0]) throw notAnswering(found.silent[0]);
  return found.running[0];
}

/** Resolves true once it has gone, and false if it stays. */
export async function stopBench(server: Running, request: { ifIdle?: boolean } = {}): Promise<boolean> {
  try {
    await new Exchange(server, "stop", request).result();
    return false;
  } catch (error) {
    if (codeOf(error) === "bench_ended") return true;
    throw error;
  }
}

function serveArguments(flags: ServerFlags, stateDir: string): string[] {
  const settings = {
    ...settingsOf(flags),
    "--state-dir": dirname(stateDir),
    "--idle-exit": flags.idleExit ?? IDLE_EXIT_SECONDS,
    ...(flags.project !== undefined && { "--project": "." }),
  };
  return Object.entries(settings).map(([flag, value]) => `${flag}=${value}`);
}

/** In a session of its own and with none of our pipes, so that nothing that ends or waits for us reaches it. */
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
  // Someone ran `serve` at the same moment, and theirs will do.
  if (error && error.code !== "already_running") throw new BenchError(error.code, error.message, error.hint);
}

/** The project's shared bench. One that does not suit is replaced if that costs nobody anything. */
export async function joinShared(flags: ServerFlags): Promise<Running> {
  const stateDir = stateOf(flags);
  const running = await findShared(stateDir);
  if (running && !mismatchOf(running, flags)) return running;
  const startOnce = async (): Promise<Running> => {
    const found = await findShared(stateDir);
    if (found) {
      const mismatch = mismatchOf(found, flags);
      if (!mismatch) return found;
      if (!(await stopBench(found, { ifIdle: true }))) throw cannotUse(found, mismatch);
      tell(`The ${titleOf(found)} ${mismatch}. Nobody was using it, so it is replaced.`);
    }
    await launch(flags, stateDir);
    const started = await findShared(stateDir);
    if (!started) throw new BenchError("bench_ended", "The shared bench ended as it started.", "Try again.");
    const mismatch = mismatchOf(started, flags);
    if (mismatch) throw cannotUse(started, mismatch);
    tell(`Started the ${titleOf(started)}. \`benchwire stop\` ends it.`);
    return started;
  };
  return withFileLock(runFile(stateDir, "start.lock"), startOnce, 2 * START_MS);
}
