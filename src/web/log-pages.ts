import type { Stamp } from "../base/clock.ts";
import { timedLines, type Window } from "../connection/log/windows.ts";
import type { EventName } from "../journal/events.ts";
import type { ReceivedRecord } from "../journal/records.ts";
import type { TextSource } from "../text/excerpt.ts";
import { levelOf } from "../text/log-level.ts";
import { linesAhead, linesBack } from "./line-starts.ts";
import type { LogLine, LogPage, LogRow } from "./log-messages.ts";

const PAGE_LINES = 200;
const MAX_EVENTS = 200;
/** The events that explain a break in the output. */
const SHOWN_EVENTS = new Set<EventName>(["open", "close", "exit", "boot", "flash", "disconnect", "reconnect"]);
const LINE_WITH_ENDING = /[^\r\n]*(?:\r*\n|\r+)|[^\r\n]+/g;

/** Cuts a record after each line ending, so that a line's first mark gives its own offset. */
function* cutIntoLines(record: ReceivedRecord): Generator<ReceivedRecord> {
  for (const { index, 0: line } of record.bytes.toString("latin1").matchAll(LINE_WITH_ENDING))
    yield { ...record, offset: record.offset + index, bytes: record.bytes.subarray(index, index + line.length) };
}

function placedLines(source: TextSource, pieces: ReceivedRecord[]): LogLine[] {
  const offsets = new Map<Stamp | undefined, number>(pieces.map((piece) => [piece, piece.offset]));
  let [offset, at] = [pieces[0]?.offset ?? 0, (pieces[0]?.wallUs ?? 0) / 1000];
  return timedLines(source, pieces).map(({ text, marks: [first] }) => {
    offset = Math.max(offset, offsets.get(first?.stamp) ?? 0);
    at = first ? first.stamp.wallUs / 1000 : at;
    return { offset, at, text, level: levelOf(text) };
  });
}

/** The lines of a range as `log` shows them, with the events among them. An event at `to` belongs to the next range. */
export function rowsOf(source: TextSource, { from, to }: Window): LogRow[] {
  const { journal } = source;
  const events: LogRow[] = [];
  const runs: ReceivedRecord[][] = [[]];
  for (const record of journal.records(from, to)) {
    if (record.kind === "received") for (const piece of cutIntoLines(record)) runs.at(-1)?.push(piece);
    if (record.kind !== "event" || !SHOWN_EVENTS.has(record.event) || (record.offset === to && to < journal.end))
      continue;
    const { kind: _kind, wallUs, monoUs: _monoUs, ...event } = record;
    const offset = record.event === "boot" ? record.detail.from : record.offset;
    if (events.length < MAX_EVENTS) events.push({ ...event, offset, at: wallUs / 1000 });
    // An unfinished line ends where a connection opens or a board is reset.
    if (record.event === "open" || (record.event === "boot" && record.detail.cause !== "reboot")) runs.push([]);
  }
  // The sort is stable, so an event stays before the line that begins at its offset.
  return [...events, ...runs.flatMap((pieces) => placedLines(source, pieces))].sort((a, b) => a.offset - b.offset);
}

function pageOf(source: TextSource, from: number, to: number): LogPage {
  const rows = rowsOf(source, { from, to });
  const { start, end, problems } = source.journal;
  return { from, to, start, end, rows, problems };
}

/** Moves an offset into what the journal holds. */
export const held = ({ journal }: TextSource, offset: number): number =>
  Math.min(journal.end, Math.max(journal.start, offset));

export function pageBefore(source: TextSource, offset: number): LogPage {
  const to = held(source, offset);
  return pageOf(source, linesBack(source.journal, to, PAGE_LINES), to);
}

export function pageAfter(source: TextSource, offset: number): LogPage {
  const from = held(source, offset);
  return pageOf(source, from, linesAhead(source.journal, from, PAGE_LINES));
}

/** The page whose target is the line that holds `offset`. */
export function pageAround(source: TextSource, offset: number): LogPage {
  const { journal } = source;
  const middle = held(source, offset);
  const page = pageOf(source, linesBack(journal, middle, PAGE_LINES / 2), linesAhead(journal, middle, PAGE_LINES / 2));
  // A line also ends, without a line ending, at an event such as a reset.
  const lineStart = page.rows.some((row) => row.offset === middle) ? middle : linesBack(journal, middle, 0);
  const target = page.rows.findIndex((row) => "text" in row && row.offset >= lineStart);
  return { ...page, target: target < 0 ? page.rows.length : target };
}
