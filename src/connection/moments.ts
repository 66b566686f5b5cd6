import { stampNow } from "../base/clock.ts";
import { invalidArgument } from "../base/errors.ts";
import { eventsNamed, type JournalReader } from "../journal/records.ts";

const UNIT_US = new Map([
  ["ms", 1e3],
  ["s", 1e6],
  ["m", 60e6],
  ["h", 3600e6],
  ["d", 86_400e6],
]);

/** A place in a journal. `wallUs` is set if it was given as a time, and orders the events that share one offset. */
export interface Moment {
  offset: number;
  wallUs?: number;
}

function bootOffset(journal: JournalReader, back: number, argument: string): number {
  let seen = 0;
  let opened: number | undefined;
  for (const { event, offset, detail } of eventsNamed(journal, "open", "boot")) {
    if (event === "open") opened ??= offset;
    else if (seen++ === back) return detail.from;
  }
  // Output from before the first recorded boot counts as a boot too: the board was already running when opened.
  if (back === seen) return back === 0 ? (opened ?? 0) : 0;
  throw invalidArgument(
    `${argument} asks for boot-${back}, but ${journal.name} has ${seen} recorded ${seen === 1 ? "boot" : "boots"}.`,
    "log with events: true shows them.",
  );
}

function timeOf(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text) ?? [];
  if (amount) return stampNow().wallUs - Math.round(Number(amount) * (UNIT_US.get(unit) ?? 0));
  const milliseconds = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text.toUpperCase().replace(" ", "T")) : Number.NaN;
  const microseconds = /:\d\d\.\d{3}(\d{1,3})/.exec(text)?.[1]?.padEnd(3, "0") ?? 0;
  return Number.isNaN(milliseconds) ? undefined : milliseconds * 1000 + Number(microseconds);
}

/** Reads an offset, an ISO time, an age such as `10m`, `boot` or `boot-N`. */
export function momentOf(journal: JournalReader, given: string, argument: string): Moment {
  const text = given.trim().toLowerCase();
  if (/^\d+$/.test(text)) return { offset: Math.min(Number(text), journal.end) };
  const boot = /^boot(?:-(\d+))?$/.exec(text);
  if (boot) return { offset: bootOffset(journal, Number(boot[1] ?? 0), argument) };
  const wallUs = timeOf(text);
  if (wallUs !== undefined) return { offset: journal.offsetAt(wallUs), wallUs };
  throw invalidArgument(
    `${argument} cannot be "${given}".`,
    'Give an offset, an ISO time, an age such as "10m", "boot" or "boot-1".',
  );
}

export interface Span {
  since: Moment;
  before: Moment;
}

export function spanOf(journal: JournalReader, { since, before }: { since?: string; before?: string }): Span {
  const span = {
    since: since === undefined ? { offset: 0 } : momentOf(journal, since, "since"),
    before: before === undefined ? { offset: journal.end } : momentOf(journal, before, "before"),
  };
  if (span.since.offset <= span.before.offset) return span;
  throw invalidArgument(
    `since (${since}) is later than before (${before}), so nothing lies between them.`,
    "Swap them: since is the older end.",
  );
}

export function within({ since, before }: Span, { offset, wallUs }: Required<Moment>): boolean {
  const inTime = wallUs >= (since.wallUs ?? 0) && wallUs < (before.wallUs ?? Number.POSITIVE_INFINITY);
  return inTime && offset >= since.offset && offset <= before.offset;
}
