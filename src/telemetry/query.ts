import { invalidArgument } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import type { TimeSlicer } from "../base/time-slices.ts";
import { spanOf } from "../connection/moments.ts";
import type { Output } from "../connection/output.ts";
import { DeviceClock, ReceiptClock, type TimedSink } from "./clock.ts";
import { SampleStore } from "./sample-store.ts";
import { scanSamples } from "./scan.ts";
import { isSameLayout, type Layout, NO_LAYOUT, type Recurring } from "./survey.ts";
import type { TimeUnit } from "./time-units.ts";

export interface TelemetryQuery {
  fields?: string[];
  since?: string;
  before?: string;
  time_field?: string;
  time_unit?: TimeUnit;
  setpoint_field?: string;
}

export interface QueriedSamples {
  store: SampleStore;
  deviceClock: DeviceClock | undefined;
  secondsPerTick: number;
  /** The names in `fields`, in lower case. */
  asked: string[] | undefined;
  lines: number;
  unreadLines: Recurring[];
  from: number;
  next: number;
  lost: number;
  /** Older bytes that were not read, since no `since` asked for them. */
  unread: number;
}

/**
 * How much output is read without `since`: more than an hour's at 115200 baud.
 * @limit Output read without `since`.
 * @past The newest is read.
 */
const DEFAULT_BYTES = 64 * 1024 * 1024;
/** The layout of this much is learned first, so that a long span seldom has to be read twice. */
const PREVIEW_BYTES = 32 * 1024;
const NAMES_LISTED = 30;

function requireKnownFields(argument: string, names: (string | undefined)[], { units, series }: SampleStore): void {
  const seen = [...new Set([...series.keys(), ...units.keys()])];
  const known = new Set(seen.map((name) => name.toLowerCase()));
  const missing = names.find((name) => name !== undefined && !known.has(name.toLowerCase()));
  if (missing === undefined || seen.length === 0) return;
  throw invalidArgument(
    `${argument} names "${missing}", which no sample in this span has. Did you mean "${nearestName(missing, seen.slice(0, 1000))}"?`,
    `Fields: ${seen.slice(0, NAMES_LISTED).join(", ")}${seen.length > NAMES_LISTED ? ", ..." : ""}.`,
  );
}

/** Reads the samples that a query asks for out of a journal. */
export async function querySamples(output: Output, query: TelemetryQuery, slicer: TimeSlicer): Promise<QueriedSamples> {
  const { time_field: timeField, time_unit: timeUnit, setpoint_field: setpointField } = query;
  if (timeUnit && !timeField)
    throw invalidArgument("time_unit was given without time_field.", "Name the field that holds the device's time.");
  const fields = query.fields?.flatMap((names) => names.split(",").map((name) => name.trim())).filter(Boolean);
  const wanted = fields?.length ? fields : undefined;
  const { since, before } = spanOf(output.journal, query);
  const next = before.offset;
  const oldest = Math.min(next, Math.max(since.offset, output.journal.start));
  const from = query.since === undefined ? Math.max(oldest, next - DEFAULT_BYTES) : oldest;

  const read = async (layout: Layout, to: number) => {
    const store = new SampleStore(wanted, setpointField);
    const sink: TimedSink = (sample, ticks) => store.add(sample, ticks);
    const deviceClock = timeField === undefined ? undefined : new DeviceClock(timeField, timeUnit, sink);
    const clock = deviceClock ?? new ReceiptClock(sink);
    const scanned = await scanSamples(output, { from, to }, layout, (sample) => clock.push(sample), slicer);
    return { ...scanned, store, deviceClock, secondsPerTick: clock.finish() };
  };
  const { layout } = (await read(NO_LAYOUT, Math.min(next, from + PREVIEW_BYTES))).survey;
  let whole = await read(layout, next);
  if (!isSameLayout(layout, whole.survey.layout)) whole = await read(whole.survey.layout, next);
  const { store, deviceClock, secondsPerTick, lines, survey } = whole;
  requireKnownFields("time_field", [timeField], store);
  requireKnownFields("setpoint_field", [setpointField], store);
  requireKnownFields("fields", wanted ?? [], store);
  // A time before the oldest kept byte resolves to that byte, so count all that retention removed as lost.
  const askedFrom = since.wallUs !== undefined && since.offset <= output.journal.start ? 0 : since.offset;
  return {
    store,
    deviceClock,
    secondsPerTick,
    asked: wanted?.map((name) => name.toLowerCase()),
    lines,
    unreadLines: survey.unread,
    from,
    next,
    lost: Math.max(0, oldest - askedFrom),
    unread: from - oldest,
  };
}
