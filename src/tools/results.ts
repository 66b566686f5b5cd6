import type { Job } from "../base/jobs.ts";
import { Connection } from "../connection/connection.ts";
import type { Notice } from "../connection/notices.ts";
import type { Output } from "../connection/output.ts";
import { describeSkipped, isLineEnd, type SkippedOutput } from "../connection/skipped.ts";
import { HELD_HINT, isHeld } from "../debug/holds.ts";
import { crashedFirmware, explainCrash } from "../firmware/explain-crash.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { ResolvedCrash } from "../symbols/resolve.ts";
import type { Call, Fields, Reply, Workspace } from "./tool.ts";

/** Something that happened on a connection since the caller's last reply about it. */
export interface ReportedEvent extends Pick<Notice, "type" | "at" | "offset"> {
  /** The crash. Only the newest have a backtrace. */
  crash?: Partial<ResolvedCrash>;
  /** How many events of this kind it stands for, if more than one. */
  count?: number;
  /** Which connection, if `log` merged several. */
  connection?: string;
  /** For `disconnect`, `download_mode`, `intervention` and `problem`: what happened, in words. */
  message?: string;
  /** For `reboot`: the cause that the boot printed. */
  reason?: string;
  /** For `reboot`: it was a wake from deep sleep. */
  deep_sleep?: true;
  /** For `disconnect` and `reconnect`: the port. */
  port?: string;
  /** For `reconnect`: how long the port was gone. */
  gone_ms?: number;
  /** For `exit`: the program's exit code. */
  exit_code?: number;
  /** For `exit`: the signal that ended it. */
  signal?: string;
  /** For `exit`: what to try. */
  hint?: string;
  /** For `intervention`: where a person resumed or reset the board. */
  by?: string;
  /** The other fields depend on `type`. */
  [detail: string]: unknown;
}

/** @shared Events */
export interface NewEvents {
  /** What happened since your last reply about this connection. Repeats of one kind come as the newest. */
  events?: ReportedEvent[];
  /** How many older events were left out. `log` has them. */
  events_omitted?: number;
  /** What is wrong with the journal, such as a full disk. */
  problems: readonly string[];
}

/** What every result about one connection can have. @shared Connection fields */
export interface ConnectionFields extends Partial<NewEvents>, SkippedOutput {
  /** The connection's name. */
  connection?: string;
  /** The crash that ended the call. */
  crash?: ResolvedCrash;
  /** Unread bytes from before the write, which the cursor has passed over. */
  skipped?: number;
  /** Set while `debug` holds the board's core. A `hint` then says how to let it run. */
  halted?: true;
}

type Recipient = Pick<Call, "workspace" | "caller" | "signal">;

/** @limit Events in one reply. @past Counted in `events_omitted`. */
const EVENTS_LISTED = 12;
const BACKTRACES_LISTED = 2;

/** A call that outlasted `wait_ms`. The `job` tool gets its result. @shared Running job */
export interface RunningJob {
  /** The call goes on. */
  state: "running";
  /** The id to give `job`. */
  job: string;
  /** The newest progress message. */
  progress?: string;
  /** Time since the call began. */
  elapsed_ms: number;
}

export function runningReply(id: string, { progress, elapsedMs }: Job<Reply>): Reply<RunningJob> {
  return { fields: { state: "running", job: id, progress: progress?.message, elapsed_ms: elapsedMs } };
}

type ListNames<T> = { [Name in keyof T]-?: T[Name] extends readonly unknown[] ? Name : never }[keyof T];

/** `T` with its lists optional, since an empty one is left out. */
export type Compact<T> = string extends keyof T ? T : Omit<T, ListNames<T>> & Partial<Pick<T, ListNames<T>>>;

/** Drops undefined fields and empty lists, which would only cost tokens. */
export function compact<T extends object>(fields: T): Compact<T> {
  const kept: Partial<T> = {};
  for (const name in fields) {
    const value = fields[name];
    if (value !== undefined && !(Array.isArray(value) && value.length === 0)) kept[name] = value;
  }
  return kept as Compact<T>;
}

export async function crashReport(
  workspace: Workspace,
  output: Output,
  sighting: CrashSighting,
): Promise<ResolvedCrash> {
  const folder = workspace.boards.of(output)?.firmware?.project;
  const firmware = await crashedFirmware(output.journal, sighting, workspace.stateDir, () =>
    workspace.firmware(folder),
  );
  const explained = await explainCrash(sighting, firmware);
  if (!sighting.crash.stack_words) return explained;
  const { unwindPanic } = await import("../debug/dump/unwind-panic.ts");
  return unwindPanic(output, sighting, firmware, explained, { gdb: workspace.gdb, cwd: workspace.projectDir });
}

async function unreportedEvents(
  connection: Connection,
  { workspace, caller }: Recipient,
  shown: CrashSighting | undefined,
): Promise<Omit<NewEvents, "problems">> {
  const unreported = connection.notices
    .tell(caller)
    .filter(({ sighting, count }) => !sighting || sighting !== shown || count > 1);
  if (unreported.length === 0) return {};
  const listed = unreported.slice(-EVENTS_LISTED);
  const resolved = listed.filter(({ sighting }) => sighting && sighting !== shown).slice(-BACKTRACES_LISTED);
  const events = listed.map(async (notice): Promise<ReportedEvent> => {
    const { type, at, offset, detail, sighting, count } = notice;
    const brief = sighting && {
      kind: sighting.crash.kind,
      reason: sighting.crash.reason,
      survived: sighting.crash.survived,
    };
    const crash = sighting && resolved.includes(notice) ? await crashReport(workspace, connection, sighting) : brief;
    return { type, at, offset, ...detail, crash, count: count > 1 ? count : undefined };
  });
  return { events: await Promise.all(events), events_omitted: unreported.length - listed.length || undefined };
}

/** A connection's events and journal problems that this caller has not been told of yet. */
export async function takeNewEvents(output: Output, request: Recipient, shown?: CrashSighting): Promise<NewEvents> {
  // Flush first, so that output which a reply shows survives `kill -9`.
  if (output instanceof Connection) output.journal.flush();
  const problems = request.caller.untoldProblems(output);
  return { ...(output instanceof Connection && (await unreportedEvents(output, request, shown))), problems };
}

/** For a delivered result, the counts in it that stand for one line ending. */
const lineEndFields = new WeakMap<Fields, Fields>();

/** A delivered result without its notices of a lone line ending, which would only tempt a model to read again. */
export function withoutLineEndNotices(result: Fields): Fields {
  return { ...result, ...lineEndFields.get(result) };
}

/** Turns a reply into the caller's result: resolves its crash, moves the cursor, and adds new events. */
export async function deliver(reply: Reply, request: Recipient): Promise<Fields> {
  const { about, sighting, read } = reply;
  if (reply.asIs) {
    if (about instanceof Connection) about.journal.flush();
    if (about) read?.reader.moveTo(about, read.next);
    return { ...reply.fields };
  }
  if (!about) return compact({ ...reply.fields });
  // `debug` gives its own account of a fault, with variables.
  const own = "crash" in reply.fields && reply.fields.crash;
  const crash = sighting && !own && (await crashReport(request.workspace, about, sighting));
  const unread =
    read?.wroteAt === undefined
      ? undefined
      : { from: read.reader.cursor(about), to: read.wroteAt, shown: read.reader.shownAhead(about) };
  const skipped = unread ? Math.max(0, unread.to - unread.from) : 0;
  const skipsLineEnd = unread && isLineEnd(about, unread.from, unread.to);
  // Only a wait shows what it skipped. A flush was asked to pass over it.
  const shown =
    unread &&
    skipped &&
    !skipsLineEnd &&
    "stop" in reply.fields &&
    (await describeSkipped(about, unread.from, unread.to, unread.shown));
  request.signal.throwIfAborted();
  const fields: Fields = { ...reply.fields };
  const rest = typeof fields.rest_of_line === "string" ? fields.rest_of_line : undefined;
  // Move the cursor only forward: other calls may have read further while this one waited, or before its job was
  // fetched.
  if (read && (read.rewinds || read.next > read.reader.cursor(about))) read.reader.moveTo(about, read.next, rest);
  // Asking for a job's result again must not move the cursor back.
  reply.read = undefined;
  const news = await takeNewEvents(about, request, sighting);
  // A wait's own hint would blame the line ending or the baud rate for the silence.
  const ownHint = "stop" in fields && !fields.held ? undefined : fields.hint;
  const held = (await isHeld(request.workspace.boards.of(about))) && { halted: true, hint: ownHint ?? HELD_HINT };
  const result = compact({
    connection: about.name,
    ...fields,
    ...(crash && { crash }),
    skipped: skipped || undefined,
    ...shown,
    ...held,
    ...news,
  });
  const { next, remaining } = fields;
  const leavesLineEnd =
    typeof next === "number" && typeof remaining === "number" && isLineEnd(about, next, next + remaining);
  if (skipsLineEnd || leavesLineEnd) {
    lineEndFields.set(result, {
      ...(skipsLineEnd && { skipped: undefined }),
      ...(leavesLineEnd && { remaining: undefined }),
    });
  }
  return result;
}
