import type { State } from "../connection/output.ts";
import type { HeldLine } from "../connection/person.ts";
import type { Approval } from "../guard/approvals.ts";
import { isPerson, type JournalEvent } from "../journal/events.ts";
import type { ResolvedCrash } from "../symbols/resolve.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { JobView, Stop } from "./work-views.ts";

export interface ConnectionSummary {
  name: string;
  /** Distinguishes the connection from an earlier one of the same name. */
  openedMs: number;
  /** Only the page says "unknown", when it has lost touch with the server. */
  state: State | "unknown";
  /** The port, or the command. */
  target: string;
  baud?: number;
  exitCode?: number;
  guarded: boolean;
  /** The latest crash. */
  crash?: { reason: string; at: number };
  received: number;
  sent: number;
}

export interface Overview {
  connections: ConnectionSummary[];
  approvals: Approval[];
  stops: Stop[];
  /** Oldest first. */
  jobs: JobView[];
  readOnly: boolean;
}

export interface Write {
  /** Unix time in milliseconds, like every `at` in this file. */
  at: number;
  /** Its place in the output, as a journal offset. */
  offset: number;
  /** The first bytes of the write, one in each character. `length` counts all of them. */
  sent: string;
  length: number;
  endsLine: boolean;
  /** As in the `writer` event. */
  by: string;
}

export type Entry = Write | (Pick<Write, "at" | "offset"> & ({ crash: ResolvedCrash } | JournalEvent));

/** What has happened on a connection since the last update. */
export interface Update {
  /** How many bytes were skipped before `output`, to keep up. */
  skipped: number;
  /** Escape sequences that bring a terminal to where `output` begins. */
  picture: string;
  /** The received bytes, in base64. */
  output: string;
  /** The journal offset after `output`. */
  end: number;
  /** True if the journal has output before `output` that no update has had. */
  hasOlder: boolean;
  entries: Entry[];
  /** True if some entries are left out, before or among these. */
  entriesOmitted: boolean;
  /** The size that the far end draws for. */
  size: TerminalSize;
  /** True for a program, whose lines wrap at `size`. A port needs that size only to draw a full screen. */
  resizable: boolean;
}

/** The guard's feedback to a person who types. `approval` is null once their line no longer waits for one. */
export type InputFeedback = { note: string } | HeldLine | { approval: Approval | null };

/** An overview is sent at least this often, so that the page can tell a quiet server from one that is suspended. */
export const HEARTBEAT_MS = 1000;
/** @limit A write shown in the timeline. @past Cut. */
export const WRITE_BYTES_SHOWN = 256;
const SAME_WRITE_MS = { person: 10_000, program: 250 };

/**
 * Merges the keys of one line, or the pieces of a slow write. Returns undefined for two separate writes. The page uses
 * this too.
 */
export function joinWrites(before: Write, next: Write): Write | undefined {
  const soon = next.at - before.at < SAME_WRITE_MS[isPerson(next.by) ? "person" : "program"];
  if (before.endsLine || before.by !== next.by || !soon) return undefined;
  return {
    ...next,
    offset: before.offset,
    sent: (before.sent + next.sent).slice(0, WRITE_BYTES_SHOWN),
    length: before.length + next.length,
  };
}
