import { isoTime } from "../base/clock.ts";
import { invalidArgument } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { TimeSlicer } from "../base/time-slices.ts";
import type { LogResult } from "../connection/log/log.ts";
import { spanOf, within } from "../connection/moments.ts";
import type { Output } from "../connection/output.ts";
import type { ResolvedCrash } from "../symbols/resolve.ts";
import { LOG_LEVELS } from "../text/log-level.ts";
import { choice, described, flag, integer, list, text, withDefault } from "./arguments.ts";
import { crashReport, type NewEvents, takeNewEvents } from "./results.ts";
import { connection, maxBytes, moment } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

/** Only the newest crashes have a backtrace. */
export interface PastCrash extends Partial<ResolvedCrash> {
  /** Where it happened. */
  connection: string;
  /** When, as an ISO time. */
  at: string;
  /** The offset at which its dump begins. */
  from: number;
  /** The offset after the dump. A silent fault has the same as `from`. */
  to: number;
}

export interface LogToolResult extends LogResult, Partial<NewEvents> {
  /** The connections, if several were merged. */
  connections?: string[];
  /** The newest crashes, oldest first. Only the last few have a backtrace. */
  crashes?: PastCrash[];
  /** How many crashes the range has in all. */
  crash_count?: number;
}

/** @limit `context` of `log`. @past Refused. */
const MAX_CONTEXT = 1000;
/** @limit Past crashes that `log` lists. @past Counted in `crash_count`. */
const CRASHES_LISTED = 20;
/** @limit Past crashes with a backtrace in `log`. @past `before` reaches older ones. */
const BACKTRACES_LISTED = 3;

/** Lists past crashes, oldest first. Only the newest have backtraces: the caller reaches older ones with `before`. */
async function pastCrashes(
  output: Output,
  moments: { since?: string; before?: string },
  { workspace, signal }: Call,
): Promise<{ listed: PastCrash[]; count: number }> {
  const listed: PastCrash[] = [];
  const slicer = new TimeSlicer(signal);
  const span = spanOf(output.journal, moments);
  // A silent fault has no bytes: it lies at the journal's end, or at the offset at which the next boot begins.
  const end = moments.before === undefined ? Number.POSITIVE_INFINITY : span.before.offset;
  let count = 0;
  for (const record of output.journal.eventsNewestFirst()) {
    if (slicer.due) await slicer.pause();
    if (record.offset < span.since.offset) break;
    if (record.event === "boot" && /^boot$/i.test(moments.since ?? "") && record.offset === span.since.offset) break;
    if (record.event !== "crash") continue;
    const sighting = record.detail;
    const { from, to, crash } = sighting;
    if (from >= end || !within(span, { offset: from, wallUs: record.wallUs }) || ++count > CRASHES_LISTED) continue;
    const report =
      count <= BACKTRACES_LISTED
        ? await crashReport(workspace, output, sighting)
        : { kind: crash.kind, reason: crash.reason, survived: crash.survived };
    listed.unshift({ connection: output.name, at: isoTime(record.wallUs), from, to, ...report });
  }
  return { listed, count };
}

/**
 * Lines read as a person last saw them: backspaces are applied, and a redrawn progress bar shows its final state. With
 * `timestamps`, a line that resumes after 50 ms or more continues on a row of its own, so that a stall shows. `level`
 * leaves out lines that state none in their first 80 characters. If the clock was set back, a time means the first byte
 * that was received at or after it. A level is read from the prefixes of ESP-IDF, Arduino-ESP32, ESPHome and Zephyr,
 * and from words such as `[ERROR]` or `Warning:`.
 *
 * `benchwire log --follow` prints each line once it is complete. It does not take `--before`, `--context`, `--events`,
 * `--crashes` or `--json`.
 */
export const logTool = defineTool({
  name: "log",
  description: "Show the newest lines, or search all recorded output, even after a restart.",
  effect: "none",
  input: {
    connection,
    /** How many of the newest lines or matches to show. */
    lines: withDefault(50, integer(0, LIMITS.logLines, "Or grep matches")),
    grep: text("Regex (RE2). `matches` counts them all", LIMITS.patternLength),
    /** `grep` matches any letter case. */
    ignore_case: flag(),
    context: integer(0, MAX_CONTEXT, "Lines around each match"),
    last_n: integer(1, Number.MAX_SAFE_INTEGER, "Search only this many newest lines"),
    /** The start of the range. */
    since: moment,
    /** The end of the range. */
    before: text("As since"),
    level: choice(LOG_LEVELS, "This level and worse"),
    /** Put each line's receipt time before it, in local time. */
    timestamps: flag(),
    events: flag("Also resets, flashes, disconnects"),
    crashes: flag("Also list past crashes"),
    connections: list(text(), LIMITS.connections, "Merged by time"),
    /** The most output in the reply. Default 16384. */
    max_bytes: described(undefined, maxBytes),
  },
  async run(args, call): Promise<Reply<LogToolResult>> {
    if (args.connection !== undefined && args.connections?.length)
      throw invalidArgument("Both connection and connections were given.", "Give one of them.");
    const names = args.connections?.length ? [...new Set(args.connections)] : [args.connection];
    const outputs = names.map((name) => call.workspace.connections.output(name));
    const { readLog } = await import("../connection/log/log.ts");
    const result = await readLog(outputs, args, call.signal);
    const past = args.crashes ? await Promise.all(outputs.map((output) => pastCrashes(output, args, call))) : undefined;
    const crashes = past && {
      crashes: past.flatMap(({ listed }) => listed),
      crash_count: past.reduce((sum, { count }) => sum + count, 0),
    };
    if (outputs.length === 1) return { fields: { ...result, ...crashes }, about: outputs[0] };
    const news = await Promise.all(outputs.map((output) => takeNewEvents(output, call)));
    const events = news.flatMap(({ events = [] }, index) =>
      events.map((event) => ({ connection: names[index], ...event })),
    );
    return {
      fields: {
        connections: outputs.map(({ name }) => name),
        ...result,
        ...crashes,
        events,
        problems: news.flatMap(({ problems }) => problems),
      },
    };
  },
});
