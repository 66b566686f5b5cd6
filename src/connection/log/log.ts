import { DEFAULTS } from "../../base/limits.ts";
import { TimeSlicer } from "../../base/time-slices.ts";
import type { LogLevel } from "../../text/log-level.ts";
import { LineRegex } from "../../text/regex.ts";
import { type Span, spanOf } from "../moments.ts";
import type { Output } from "../output.ts";
import { eventRows, type LogRow, lineRows, localTime, mergeByTime } from "./entries.ts";
import { type SearchResult, searchLog } from "./search.ts";

export interface LogQuery {
  lines: number;
  grep?: string;
  ignore_case?: boolean;
  context?: number;
  last_n?: number;
  since?: string;
  before?: string;
  level?: LogLevel;
  timestamps?: boolean;
  events?: boolean;
  max_bytes?: number;
}

export interface LogResult {
  /** The lines as a person last saw them, oldest first. */
  text: string;
  /** How many lines match in all, also those not shown. */
  matches?: number;
  /** Set if `max_bytes` cut off lines that were asked for. */
  truncated?: true;
  /** Bytes that retention or damage has removed. */
  lost?: number;
}

/** @limit Events that `log` shows for a connection. @past The newest are shown. */
const MAX_EVENTS = 200;

/** Keeps the newest rows that fit. If the newest row alone is too long, keeps its end. */
function newestThatFit(rows: string[], maxBytes: number): { text: string; cut: boolean } {
  const all = Buffer.from(rows.join("\n"));
  if (all.length <= maxBytes) return { text: all.toString(), cut: false };
  let start = all.indexOf(0x0a, all.length - maxBytes - 1) + 1 || all.length - maxBytes;
  while (((all[start] ?? 0) & 0xc0) === 0x80) start++;
  return { text: all.toString("utf8", start), cut: true };
}

/** The time of the oldest line among the newest `count` lines of several journals. */
function mergedSinceUs(found: SearchResult[], count: number): number {
  const times = found.flatMap(({ lines }) => lines.map(({ marks }) => marks[0]?.stamp.wallUs ?? 0));
  return times.length > count ? (times.sort((a, b) => b - a)[count - 1] ?? 0) : 0;
}

/** The newest lines or matches of one journal, or of several merged by receipt time. `ends` gives each journal's last offset to read. */
export async function readLog(
  outputs: Output[],
  query: LogQuery,
  signal: AbortSignal,
  ends: readonly number[] = [],
): Promise<LogResult> {
  const {
    lines,
    level,
    context = 0,
    timestamps = false,
    events = false,
    max_bytes: maxBytes = DEFAULTS.replyBytes,
  } = query;
  const grep = query.grep === undefined ? undefined : await LineRegex.compile(query.grep, "grep", query.ignore_case);
  const merging = outputs.length > 1;
  const slicer = new TimeSlicer(signal);
  const searches: { output: Output; span: Span; found: SearchResult; lost: number }[] = [];
  for (const [index, output] of outputs.entries()) {
    const span = spanOf(output.journal, query);
    const { start } = output.journal;
    const end = ends[index] ?? output.journal.end;
    const range = { from: Math.max(start, Math.min(span.since.offset, end)), to: Math.min(span.before.offset, end) };
    const timed = timestamps || events || merging;
    const found = await searchLog(
      output,
      { ...range, lines, maxBytes, grep, level, context, lastN: query.last_n, timed },
      slicer,
    );
    // A time before the oldest byte resolves to that byte. Count the bytes before it as lost.
    const asked = span.since.wallUs !== undefined && span.since.offset <= start ? 0 : span.since.offset;
    searches.push({
      output,
      span,
      found,
      lost: found.reachedStart ? Math.max(0, Math.min(start, range.to) - asked) : 0,
    });
  }

  const sinceUs =
    merging && context === 0
      ? mergedSinceUs(
          searches.map(({ found }) => found),
          lines,
        )
      : 0;
  const lists = searches.flatMap(({ output, span, found }): LogRow[][] => {
    const shown = found.lines.filter(({ marks }) => (marks[0]?.stamp.wallUs ?? 0) >= sinceUs);
    const firstUs = found.reachedStart ? sinceUs : Math.max(sinceUs, shown[0]?.marks[0]?.stamp.wallUs ?? 0);
    const own = [events ? eventRows(output.journal, span, firstUs, MAX_EVENTS) : [], lineRows(shown, timestamps)];
    return merging
      ? own.map((entries) => entries.map((entry) => ({ ...entry, text: `[${output.name}] ${entry.text}` })))
      : own;
  });
  const rows = mergeByTime(lists).map(({ text, wallUs }) => (timestamps ? `[${localTime(wallUs)}] ${text}` : text));
  const { text, cut } = newestThatFit(rows, maxBytes);
  const total = (count: (search: (typeof searches)[number]) => number | undefined): number =>
    searches.reduce((sum, search) => sum + (count(search) ?? 0), 0);
  return {
    text,
    matches: grep || level ? total(({ found }) => found.matches) : undefined,
    truncated: cut || searches.some(({ found }) => found.overflowed) || undefined,
    lost: total(({ lost }) => lost) || undefined,
  };
}
