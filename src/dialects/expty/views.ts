import { LIMITS } from "../../base/limits.ts";
import { TimeSlicer } from "../../base/time-slices.ts";
import type { Connection } from "../../connection/connection.ts";
import { localTime, RESUME_US } from "../../connection/log/entries.ts";
import { searchLog } from "../../connection/log/search.ts";
import type { Line } from "../../connection/log/windows.ts";
import { type Excerpt, excerpt } from "../../text/excerpt.ts";
import type { TerminalSession } from "./sessions.ts";

/** @limit expty: a reply. @past Its head and tail, with `omitted`. */
const TEXT_BYTES = 65_536;
export const HISTORY_LINES = 1000;

export interface Fragment {
  text: string;
  wallUs: number;
  continues: boolean;
}

export function textBetween(connection: Connection, from: number, to: number): Excerpt {
  connection.journal.flush();
  return excerpt(connection, "text", Math.min(to, Math.max(from, connection.journal.start)), to, TEXT_BYTES);
}

/** Returns the text for a reply, and counts a truncation. `omitted` is set only if the text was too long. */
export function replyTextBetween(session: TerminalSession, from: number, to: number): Omit<Excerpt, "binary"> {
  const { text, omitted } = textBetween(session.connection, from, to);
  if (omitted) session.truncations++;
  return { text, ...(omitted && { omitted }) };
}

/**
 * Splits a line wherever RESUME_US has passed since the fragment's first byte, so a line that trickles in is split too.
 */
function fragmentsOf({ text, marks }: Line): Fragment[] {
  const starts = marks.slice(0, 1);
  for (const mark of marks)
    if (mark.stamp.monoUs - (starts.at(-1) ?? mark).stamp.monoUs >= RESUME_US) starts.push(mark);
  return starts
    .map(({ column, stamp }, index) => ({
      text: text.slice(index > 0 ? column : 0, starts[index + 1]?.column).trim(),
      wallUs: stamp.wallUs,
      continues: index > 0,
    }))
    .filter((fragment) => fragment.text !== "");
}

/** Returns the newest `limit` fragments. Blank lines give none, so the search may have to reach further back. */
export async function historyOf(connection: Connection, limit: number, signal: AbortSignal): Promise<Fragment[]> {
  const { journal, start } = connection;
  journal.flush();
  const range = { from: Math.max(start, journal.start), to: journal.end };
  for (let lines = limit; ; lines *= 4) {
    const search = { ...range, lines, maxBytes: LIMITS.replyBytes, context: 0, timed: true };
    const found = await searchLog(connection, search, new TimeSlicer(signal));
    const fragments = found.lines.flatMap(fragmentsOf);
    if (fragments.length >= limit || found.lines.length < lines) return fragments.slice(-limit);
  }
}

export function withTimestamp({ text, wallUs, continues }: Fragment): string {
  return `[${localTime(wallUs)}] ${continues ? "↳ " : ""}${text}`;
}
