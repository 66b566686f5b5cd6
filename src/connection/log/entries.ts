import type { EventRecord, JournalReader } from "../../journal/records.ts";
import { type Span, within } from "../moments.ts";
import type { SearchResult } from "./search.ts";

/** One row of `log`. */
export interface LogRow {
  text: string;
  /** The receipt time, or zero if times were not read. */
  wallUs: number;
}

/** A pause of this length inside a line starts a new row, so that a stall is visible. */
export const RESUME_US = 50_000;
const EVENT_CHARACTERS = 300;

export function lineRows(lines: SearchResult["lines"], splitPauses: boolean): LogRow[] {
  return lines.flatMap(({ text, marks, afterGap }) => {
    const wallUs = marks[0]?.stamp.wallUs ?? 0;
    const entries = afterGap ? [{ text: "--", wallUs }] : [];
    const resumes = marks.filter(
      ({ column, stamp }, index) =>
        splitPauses &&
        column > 0 &&
        column < text.length &&
        stamp.monoUs - (marks[index - 1] ?? { stamp }).stamp.monoUs >= RESUME_US,
    );
    entries.push({ text: text.slice(0, resumes[0]?.column), wallUs });
    for (const [index, { column, stamp }] of resumes.entries()) {
      entries.push({ text: `↳ ${text.slice(column, resumes[index + 1]?.column)}`, wallUs: stamp.wallUs });
    }
    return entries;
  });
}

function describe({ event, offset, detail }: EventRecord): string {
  // Leave out a flash's ELF and addr2line paths, which would fill the row.
  const json = JSON.stringify(event === "flash" ? { ...detail, elf: undefined, addr2line: undefined } : detail);
  const facts = json === "{}" ? "" : ` ${json.slice(0, EVENT_CHARACTERS)}`;
  return `-- ${event} at ${offset}${facts} --`;
}

/** The newest `limit` events of a span that are no older than `sinceUs`, oldest first. */
export function eventRows(journal: JournalReader, span: Span, sinceUs: number, limit: number): LogRow[] {
  const entries: LogRow[] = [];
  for (const record of journal.eventsNewestFirst()) {
    if (record.offset < span.since.offset || record.wallUs < sinceUs || entries.length >= limit) break;
    if (within(span, record)) entries.push({ text: describe(record), wallUs: record.wallUs });
  }
  return entries.reverse();
}

/** Merges by time. Each list keeps its own order, even where the wall clock was set back. */
export function mergeByTime(lists: LogRow[][]): LogRow[] {
  const steadied = lists.flatMap((entries) => {
    let latest = 0;
    return entries.map((entry) => {
      latest = Math.max(latest, entry.wallUs);
      return { entry, latest };
    });
  });
  return steadied.sort((a, b) => a.latest - b.latest).map(({ entry }) => entry);
}

/** `2026-01-31 14:05:09.123`, in local time. */
export function localTime(wallUs: number): string {
  const date = new Date(Math.floor(wallUs / 1000));
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().replace("T", " ").slice(0, -1);
}
