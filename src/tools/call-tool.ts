import { BenchError, reportOf } from "../base/errors.ts";
import { cancelled, type Progress } from "../base/jobs.ts";
import { DEFAULTS } from "../base/limits.ts";
import type { Caller } from "../connection/caller.ts";
import { Connection } from "../connection/connection.ts";
import { HELD_HINT, heldChips, isHeld } from "../debug/holds.ts";
import { ApprovalPending } from "../guard/approvals.ts";
import { isRecorded, recordedCall } from "../steps/record/recording.ts";
import { readArguments } from "./arguments.ts";
import { runGuarded } from "./guarded-run.ts";
import { deliver, runningReply } from "./results.ts";
import type { Channel, Fields, Reply, SessionRights, Tool, Workspace } from "./tool.ts";

export interface Request {
  workspace: Workspace;
  session: SessionRights;
  caller: Caller;
  signal: AbortSignal;
  /** True if `signal` aborted because the client went away, and not because it cancelled. */
  clientLeft?(): boolean;
  channel?: Channel;
  /** Do not record the call as a step: it is a replayed step, or it has a dialect's arguments. */
  unrecorded?: boolean;
  /** Called about once a second while the call runs. */
  progress?(progress: Progress & { elapsedMs: number }): void;
}

const PROGRESS_MS = 1000;

/** Saves a call in its connection's journal when its work ends. For a job, that is after the call has returned. */
function recordCall({ connections }: Workspace, tool: Tool, args: Fields, work: Promise<Reply>): void {
  const beganMs = performance.now();
  const record = (connection: Connection, fields: Fields): void =>
    connections.recordCall(
      connection,
      recordedCall(connection, tool.name, args, fields, Math.round(performance.now() - beganMs)),
    );
  const done = ({ about, fields }: Reply): void => {
    if (about instanceof Connection && isRecorded(tool.name, args, fields as Fields)) record(about, fields as Fields);
  };
  // A failed call is recorded if it wrote anything, since it may have changed the device.
  const failed = (error: unknown): void => {
    const { code } = reportOf(error);
    const [only, second] = connections.all().filter(({ name }) => (args.connection ?? name) === name);
    if (only && !second && only.writer.lastWriteMs > beganMs && tool.effect === "device") record(only, { error: code });
  };
  // A failure to record, as for data that is not valid hex, must not replace the call's own result.
  work.then(done, failed).catch(() => {});
}

/** While benchwire.toml has a mistake, its guards are unknown, so nothing may be opened or changed. */
export function requireValidConfig({ configError }: Workspace, { effect, opens }: Tool): void {
  if (configError && (opens || effect === "host" || effect === "device")) throw configError;
}

async function heldAmong({ boards }: Workspace, connections: Connection[]): Promise<Connection[]> {
  const held = await Promise.all(connections.map((connection) => isHeld(boards.of(connection))));
  return connections.filter((_connection, index) => held[index]);
}

/** Runs a tool for any front end. An error about a board that `debug` held says whether the hold goes on. */
export async function callTool(tool: Tool, given: unknown, request: Request): Promise<Fields> {
  if (heldChips.size === 0 || !("connection" in tool.input)) return runTool(tool, given, request);
  const { workspace } = request;
  const named = (given as Fields | undefined)?.connection;
  const meant = workspace.connections.all().filter(({ name }) => (named ?? name) === name);
  const held = await heldAmong(workspace, meant);
  return runTool(tool, given, request).catch(async (error: unknown) => {
    if (held.length === 0 || !(error instanceof BenchError) || error instanceof ApprovalPending) throw error;
    const [still] = await heldAmong(workspace, held);
    const note = still ? `On ${still.name}, ${HELD_HINT}` : "debug no longer holds the core.";
    throw new BenchError(error.code, error.message, `${error.hint}\n${note}`, error);
  });
}

/** Checks a tool's arguments, and makes it a job if it takes long. */
async function runTool(tool: Tool, given: unknown, request: Request): Promise<Fields> {
  const { workspace, session, caller, signal, channel } = request;
  requireValidConfig(workspace, tool);
  const args: Fields = readArguments(tool.input, given ?? {}, tool.name);
  const waitMs = typeof args.wait_ms === "number" ? args.wait_ms : DEFAULTS.jobWaitMs;
  const job = workspace.jobs.start(tool.name, (jobSignal, progress) => {
    const call = { workspace, session, caller, signal: jobSignal, progress, channel };
    return tool.effect === "none" && !session.readOnly ? tool.run(args, call) : runGuarded(tool, args, call);
  });
  if (tool.step === "recorded" && !request.unrecorded) recordCall(workspace, tool, args, job.result);
  const report = (): void =>
    request.progress?.({ message: `${tool.name} is running`, ...job.progress, elapsedMs: job.elapsedMs });
  const reporter = request.progress && setInterval(report, PROGRESS_MS);
  await job.watch(tool.neverJob ? undefined : waitMs, signal);
  clearInterval(reporter);
  if (signal.aborted) {
    const left = request.clientLeft?.();
    // A flash that continues without its client gets a job ID, so that another client can see or cancel it.
    if (left && job.finishing) workspace.jobs.name(job);
    await (left ? job.abandon() : job.cancel());
    if (!tool.returnsWhenCancelled || left || job.state !== "done") throw cancelled(tool.name);
    // The command line and the library still listen. An MCP client does not, and finds the result as a job.
    if (tool.neverJob) return deliver(await job.result, { ...request, signal: new AbortController().signal });
    workspace.jobs.name(job);
    throw cancelled(tool.name);
  }
  return deliver(job.state === "running" ? runningReply(workspace.jobs.name(job), job) : await job.result, request);
}
