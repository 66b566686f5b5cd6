import type { JournalEvent } from "../journal/events.ts";
import type { LogLevel } from "../text/log-level.ts";

/** A line of clean text. `at` is Unix time in milliseconds, and `offset` is where the line begins in the journal. */
export interface LogLine {
  offset: number;
  at: number;
  text: string;
  level?: LogLevel;
  /** The parts of `text` that the current search matches. */
  hits?: [start: number, end: number][];
}

export type LogRow = LogLine | ({ offset: number; at: number } & JournalEvent);

/** The rows between two offsets of a journal, which holds the offsets from `start` to `end`. */
export interface LogPage {
  from: number;
  to: number;
  start: number;
  end: number;
  rows: LogRow[];
  /** The index of the row that was asked for. It is `rows.length` for a place after the last row. */
  target?: number;
  /** Damage that was found in the journal. */
  problems: readonly string[];
}

export interface LogQuery {
  text: string;
  regex: boolean;
  matchCase: boolean;
}

/** `linesUp` counts back from `around`. Match 0 is the newest. */
export type LogPlace =
  { before: number } | { after: number } | { around: number; linesUp?: number } | { match: number };

export interface RecordedJournal {
  name: string;
  bytes: number;
  /** When its last byte was received. */
  at: number;
}

/** A request on the `log` socket. Each `find` cancels the search before it, and one with no text starts no other. */
export type LogInput =
  { list: true } | { id: number; name: string; find: LogQuery } | { id: number; name: string; place: LogPlace };

/** `searched` is the share of the journal that has been searched. It is 1 only in a search's last message. */
export type LogReply = { page: LogPage } | { matches: number; searched: number } | { problem: string };

export type LogMessage = { journals: RecordedJournal[] } | ({ id: number } & LogReply);
