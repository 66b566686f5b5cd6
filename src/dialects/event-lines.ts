import type { Output } from "../connection/output.ts";
import type { JournalRecord } from "../journal/records.ts";

/** A journal's record with counts in place of bytes, in the shape of serial-mcp's event log. */
export interface EventLine {
  timestamp_ms: number;
  direction: "rx" | "tx" | null;
  offset: number;
  event: { event: string } & Record<string, unknown>;
}

const FIRST_WINDOW_BYTES = 2048;
/** @limit serial-mcp: output from which its event log is read. @past The newest is read. */
const LAST_WINDOW_BYTES = 4 * 1024 * 1024;

function lineOf(record: JournalRecord): EventLine {
  const when = { timestamp_ms: Math.floor(record.wallUs / 1000), offset: record.offset };
  if (record.kind === "event") return { ...when, direction: null, event: { ...record.detail, event: record.event } };
  const direction = record.kind === "sent" ? "tx" : "rx";
  return { ...when, direction, event: { event: `${direction}_data`, bytes: record.bytes.length } };
}

/**
 * Returns the newest `count` wanted records, oldest first. Journals are read forwards, so ever larger tails are tried.
 */
export function newestEventLines(
  { journal, start }: Output,
  count: number,
  wanted: (record: JournalRecord) => boolean = () => true,
): EventLine[] {
  const first = Math.max(start, journal.start);
  for (let window = FIRST_WINDOW_BYTES; ; window *= 2) {
    const from = Math.max(first, journal.end - window);
    // The edge of a window may cut the record that begins there.
    const records = [...journal.records(from, journal.end)].filter(
      (record) => (from === first || record.offset > from) && wanted(record),
    );
    if (records.length >= count || from === first || window >= LAST_WINDOW_BYTES)
      return records.slice(-count).map(lineOf);
  }
}
