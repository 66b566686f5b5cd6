import { limitExceeded } from "../../base/errors.ts";
import type { TimeSlicer } from "../../base/time-slices.ts";
import { type Span, within } from "../../connection/moments.ts";
import { isPerson } from "../../journal/events.ts";
import { type EventRecord, eventsNamed, type JournalReader } from "../../journal/records.ts";
import { MAX_STEPS } from "./format.ts";
import type { RecordedCall } from "./recording.ts";

export interface PastCall extends RecordedCall {
  /** The journal's end when the call ended. */
  offset: number;
  beganUs: number;
  endedUs: number;
  /** True if a person typed, resumed or reset since the previous call. */
  afterPerson: boolean;
}

/** A connection from one `open` or `spawn` to its close. */
export interface Opening {
  /** The `open` event, or undefined if retention has removed it. */
  event: EventRecord<"open"> | undefined;
  /** The call that opened it, unless a flash or a dialect did. */
  opener: PastCall | undefined;
  /** The `control` calls from before the span. They are exported too, because later calls depend on their settings. */
  setUp: PastCall[];
  calls: PastCall[];
  /** How many calls came before the flash with which `calls` begins. */
  beforeFlash: number;
  /** The offset at which its output ends. */
  end: number;
}

export function tooManySteps(): Error {
  return limitExceeded(`A steps file holds at most ${MAX_STEPS} steps.`, "Narrow it with `since` and `before`.");
}

/** The offset that decides whether a call is in a span: where a write was made, or where a read matched. */
function placeOf({ tool, result: { from, next, stop }, offset }: PastCall): number {
  if (typeof from !== "number" || typeof next !== "number" || stop === "data") return offset;
  return tool === "read" ? Math.max(from, next - 1) : from;
}

async function readOpening(
  journal: JournalReader,
  event: EventRecord<"open"> | undefined,
  { span, fromLastFlash, slicer }: { span: Span; fromLastFlash: boolean; slicer: TimeSlicer },
): Promise<Opening> {
  const opening: Opening = { event, opener: undefined, setUp: [], calls: [], beforeFlash: 0, end: journal.end };
  let begun = event === undefined;
  let afterPerson = false;
  let count = 0;
  for (const record of journal.recordsAndCalls(event?.offset ?? 0, journal.end)) {
    if (slicer.due) await slicer.pause();
    if (record.kind === "event" && record.event === "open") {
      if (begun) return { ...opening, end: record.offset };
      begun = record.wallUs === event?.wallUs;
    }
    if (!begun) continue;
    if (record.kind === "event" && record.event === "writer") afterPerson ||= isPerson(record.detail.by);
    if (record.kind === "event" && record.event === "intervention") afterPerson = true;
    if (record.kind !== "call") continue;
    const recorded: RecordedCall = JSON.parse(record.bytes.toString());
    const { offset, wallUs } = record;
    const call = { ...recorded, offset, beganUs: wallUs - recorded.ms * 1000, endedUs: wallUs, afterPerson };
    afterPerson = false;
    const place = { offset: placeOf(call), wallUs };
    if (call.tool === "spawn" || (call.tool === "open" && count === 0 && !opening.opener)) {
      opening.opener = call;
    } else if (within(span, place)) {
      if (fromLastFlash && call.tool === "flash" && call.result.stage === "boot") {
        opening.setUp.push(...opening.calls.filter(({ tool }) => tool === "control"));
        [opening.calls, opening.beforeFlash] = [[], count];
      }
      count++;
      // Keep one call over the limit, enough to refuse the export. Read on, because a later flash empties the list.
      if (opening.calls.length <= MAX_STEPS) opening.calls.push(call);
    } else if (call.tool === "control" && count === 0 && opening.setUp.length <= MAX_STEPS) {
      opening.setUp.push(call);
    }
  }
  return opening;
}

function* openEvents(journal: JournalReader): Generator<EventRecord<"open"> | undefined> {
  yield* eventsNamed(journal, "open");
  yield undefined;
}

/**
 * Returns the openings that have calls in the span, oldest first. With `latest`, returns only the newest opening, and
 * only its calls since the last flash, because earlier ones ran against other firmware.
 */
export async function openingsOf(
  journal: JournalReader,
  span: Span,
  latest: boolean,
  slicer: TimeSlicer,
): Promise<Opening[]> {
  const openings: Opening[] = [];
  let count = 0;
  for (const event of openEvents(journal)) {
    if (event && event.offset > span.before.offset) continue;
    const opening = await readOpening(journal, event, { span, fromLastFlash: latest, slicer });
    count += opening.calls.length;
    if (count > MAX_STEPS) throw tooManySteps();
    if (opening.calls.length > 0) openings.unshift(opening);
    if ((latest && count > 0) || (event && event.offset < span.since.offset)) break;
  }
  return openings;
}
