import { cancelled, type Job, type Progress } from "../base/jobs.ts";
import { DEFAULTS } from "../base/limits.ts";
import type { Caller } from "../connection/caller.ts";
import { Connection } from "../connection/connection.ts";
import type { CrashSighting, Output } from "../connection/output.ts";
import { readArguments } from "./arguments.ts";
import { crashReport } from "./crash-report.ts";
import { runGuarded } from "./guarded-run.ts";
import { recordCall } from "./record-call.ts";
import type { Channel, Fields, Reply, SessionRights, Tool, Workspace } from "./tool.ts";

export interface Request {
  workspace: Workspace;
  session: SessionRights;
  caller: Caller;
  signal: AbortSignal;
  /** True if `signal` aborted because the client went away, and not because it cancelled. */
  clientLeft?(): boolean;
  channel?: Channel;
  /** The call is not to become a step: it is one already, or its arguments are a dialect's. */
  unrecorded?: boolean;
  /** Called about once a second while the call runs. */
  progress?(progress: Progress & { elapsedMs: number }): void;
}

interface News {
  events?: Fields[];
  events_omitted?: number;
  problems: string[];
}

const PROGRESS_MS = 1000;
const EVENTS_LISTED = 12;
const BACKTRACES_LISTED = 2;

export function runningReply(id: string, { progress, elapsedMs }: Job<Reply>): Reply {
  return { fields: { state: "running", job: id, progress: progress?.message, elapsed_ms: elapsedMs } };
}

async function untoldEvents(
  connection: Connection,
  { workspace, caller }: Request,
  shown: CrashSighting | undefined,
): Promise<Omit<News, "problems">> {
  const untold = connection.notices
    .tell(caller)
    .filter(({ sighting, count }) => !sighting || sighting !== shown || count > 1);
  if (untold.length === 0) return {};
  const listed = untold.slice(-EVENTS_LISTED);
  const resolved = listed.filter(({ sighting }) => sighting && sighting !== shown).slice(-BACKTRACES_LISTED);
  const events = listed.map(async (notice) => {
    const { type, at, offset, detail, sighting, count } = notice;
    const brief = sighting && { kind: sighting.crash.kind, reason: sighting.crash.reason };
    const crash = sighting && resolved.includes(notice) ? await crashReport(workspace, connection, sighting) : brief;
    return { type, at, offset, ...detail, crash, count: count > 1 ? count : undefined };
  });
  return { events: await Promise.all(events), events_omitted: untold.length - listed.length || undefined };
}

/** The events of a connection that this caller has not heard of, and what is wrong with its journal. */
export async function newsOf(output: Output, request: Request, shown?: CrashSighting): Promise<News> {
  // Whatever a reply shows must survive a kill.
  if (output instanceof Connection) output.journal.flush();
  const problems = request.caller.untoldProblems(output);
  return { ...(output instanceof Connection && (await untoldEvents(output, request, shown))), problems };
}

/** Without what is undefined and without empty lists. */
export function tidy(fields: Fields): Fields {
  const kept: Fields = {};
  for (const name in fields) {
    const value = fields[name];
    if (value !== undefined && !(Array.isArray(value) && value.length === 0)) kept[name] = value;
  }
  return kept;
}

async function deliver(reply: Reply, request: Request): Promise<Fields> {
  const { about, sighting, read } = reply;
  if (reply.asIs) {
    if (about instanceof Connection) about.journal.flush();
    if (about) read?.reader.moveTo(about, read.next);
    return { ...reply.fields };
  }
  if (!about) return tidy({ ...reply.fields });
  const crash = sighting && (await crashReport(request.workspace, about, sighting));
  request.signal.throwIfAborted();
  const skipped = read?.wroteAt === undefined ? 0 : Math.max(0, read.wroteAt - read.reader.cursor(about));
  // Other calls may have read further while this one waited, or while its job's result lay unclaimed.
  if (read && (read.rewinds || read.next > read.reader.cursor(about))) read.reader.moveTo(about, read.next);
  // Asking for a job's result again must not move the cursor back.
  reply.read = undefined;
  const news = await newsOf(about, request, sighting);
  return tidy({ connection: about.name, ...reply.fields, crash, skipped: skipped || undefined, ...news });
}

/** While benchwire.toml has a mistake, its guards are unknown, so nothing may be opened or changed. */
export function requireValidConfig({ configError }: Workspace, { name, effect, opens }: Tool): void {
  if (configError && (opens || name === "open" || effect === "host" || effect === "device")) throw configError;
}

/** Runs a tool for any front end: checks its arguments, and makes it a job if it takes long. */
export async function callTool(tool: Tool, given: unknown, request: Request): Promise<Fields> {
  const { workspace, session, caller, signal, channel } = request;
  requireValidConfig(workspace, tool);
  const args: Fields = readArguments(tool.input, given ?? {}, tool.name);
  const waitMs = typeof args.wait_ms === "number" ? args.wait_ms : DEFAULTS.jobWaitMs;
  const job = workspace.jobs.start(tool.name, (jobSignal, progress) => {
    const call = { workspace, session, caller, signal: jobSignal, progress, channel };
    return tool.effect === "none" && !session.readOnly ? tool.run(args, call) : runGuarded(tool, args, call);
  });
  if (!request.unrecorded) recordCall(workspace, tool, args, job.result);
  const report = (): void =>
    request.progress?.({ message: `${tool.name} is running`, ...job.progress, elapsedMs: job.elapsedMs });
  const reporter = request.progress && setInterval(report, PROGRESS_MS);
  await job.watch(tool.neverJob ? undefined : waitMs, signal);
  clearInterval(reporter);
  if (signal.aborted) {
    const left = request.clientLeft?.();
    // A flash that goes on without its client gets a name, so that another can see or cancel it.
    if (left && job.finishing) workspace.jobs.name(job);
    await (left ? job.abandon() : job.cancel());
    throw cancelled(tool.name);
  }
  return deliver(job.state === "running" ? runningReply(workspace.jobs.name(job), job) : await job.result, request);
}
