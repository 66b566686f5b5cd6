import { isoTime } from "../base/clock.ts";
import type { TimeSlicer } from "../base/time-slices.ts";
import { type Field, fieldOf, fieldReport, gapsReport } from "./field-report.ts";
import { notesOn } from "./notes.ts";
import { rounded, roundedTime } from "./numbers.ts";
import type { QueriedSamples } from "./query.ts";
import { DATE_UNIT } from "./readings.ts";
import type { Series } from "./series.ts";
import { between } from "./signal.ts";
import {
  MIN_SAMPLES,
  type StepChange,
  type StepResponse,
  startUpStep,
  stepResponse,
  stepsOf,
  trackingError,
} from "./step-response.ts";
import type { FullSummary, Overview } from "./summary.ts";
import { RARE_COUNT } from "./survey.ts";

export interface Analysis {
  summary: FullSummary;
  /** The analysed fields, in the reply's order. */
  fields: Field[];
  /** The setpoint and the field that follows it. */
  loop?: { setpoint: Field; measured: Field };
  duration: number;
}

/** These limits exceed what fits in a reply, so they only save work. */
const FIELDS_ANALYSED = 40;
const STEPS_ANALYSED = 40;
/** USB adapters and a busy host delay a line by up to this many seconds. */
const RECEIPT_JITTER = 0.1;

/**
 * Orders the fields as asked. By default the most frequent come first, and clocks and numbers from stray messages are
 * dropped.
 */
function rankSeries({ store, asked, deviceClock }: QueriedSamples): Series[] {
  const all = [...store.series.values()];
  const rank = ({ name }: Series): number => asked?.indexOf(name.toLowerCase()) ?? 0;
  const seen = ({ count, invalid }: Series): number => count + invalid;
  if (asked) return all.sort((a, b) => (rank(a) < 0 ? 1 : rank(b) < 0 ? -1 : rank(a) - rank(b)));
  const most = Math.max(...all.map(seen));
  const stray = (series: Series): boolean => seen(series) < RARE_COUNT && most >= 5 * seen(series);
  const isClock = ({ name }: Series): boolean =>
    name === deviceClock?.first?.name || store.units.get(name) === DATE_UNIT;
  // Compare counts coarsely, so that a few lost lines do not change the device's order of fields.
  const tier = (series: Series): number => Math.round(Math.log2(most / seen(series)));
  return all
    .filter((series) => series === store.setpoint || !(stray(series) || isClock(series)))
    .sort((a, b) => tier(a) - tier(b));
}

async function findMeasured(
  candidates: Series[],
  setpoint: Series,
  scale: number,
  slicer: TimeSlicer,
): Promise<Series | undefined> {
  const target = setpoint.trace(scale);
  let best: { series: Series; error: number } | undefined;
  for (const series of candidates) {
    if (series === setpoint || series.count < MIN_SAMPLES) continue;
    const error = trackingError(series.trace(scale), target);
    if (!best || error < best.error) best = { series, error };
    if (slicer.due) await slicer.pause();
  }
  return best?.series;
}

async function stepResponses(
  steps: StepChange[],
  { signal, gaps }: Field,
  slicer: TimeSlicer,
): Promise<StepResponse[]> {
  const found: StepResponse[] = [];
  for (const [index, step] of steps.entries()) {
    if (index < steps.length - STEPS_ANALYSED) continue;
    const before = between(signal, steps[index - 1]?.time ?? 0, step.time);
    const end = steps[index + 1]?.time ?? Number.POSITIVE_INFINITY;
    const response = await stepResponse(step, before, between(signal, step.time, end), slicer);
    const until = Math.min(end, step.time + (response.settling_time_s ?? end));
    const unseen = gaps.filter(({ start, length }) => start < until && start + length >= step.time);
    found.push({ ...response, gap_s: gapsReport(unseen)?.total_s });
    if (slicer.due) await slicer.pause();
  }
  return found;
}

function clockReport({ deviceClock }: QueriedSamples): Overview["clock"] {
  if (!deviceClock?.first) return "receipt";
  const { first, unit, wraps, restarts } = deviceClock;
  return {
    field: first.name,
    unit: unit.unit,
    first: first.value,
    wraps: wraps || undefined,
    restarts: restarts || undefined,
  };
}

export async function analyse(queried: QueriedSamples, slicer: TimeSlicer): Promise<Analysis> {
  const { store, secondsPerTick, deviceClock, lines, from, next, lost } = queried;
  const { samples, changes } = store;
  const candidates = rankSeries(queried);
  const target = store.setpoint?.count ? store.setpoint : undefined;
  const measuredSeries = target && (await findMeasured(candidates, target, secondsPerTick, slicer));
  const chosen = [...new Set([...(measuredSeries ? [measuredSeries, target] : []), ...candidates])].slice(
    0,
    FIELDS_ANALYSED,
  );
  const fields: Field[] = [];
  for (const series of chosen) {
    fields.push(fieldOf(series, secondsPerTick, deviceClock ? 0 : RECEIPT_JITTER));
    if (slicer.due) await slicer.pause();
  }

  const [measured, setpoint] = fields;
  const loop = measuredSeries && measured && setpoint ? { measured, setpoint } : undefined;
  let steps = loop ? stepsOf(changes, secondsPerTick, loop.measured.signal) : [];
  if (loop && changes.length === 0) steps = startUpStep(loop.measured.signal, loop.setpoint.series.last);
  const duration = store.lastTicks * secondsPerTick;
  const [busiest] = fields.toSorted((a, b) => b.series.count - a.series.count);
  const reports: FullSummary["fields"] = [];
  for (const field of fields) {
    const context = {
      secondsPerTick,
      duration,
      busiest: busiest ?? field,
      lastStep: steps.at(-1)?.time ?? 0,
      setpoint: target,
    };
    reports.push([field.series.name, await fieldReport(field, context, slicer)]);
    if (slicer.due) await slicer.pause();
  }

  const stepReports = loop ? await stepResponses(steps, loop.measured, slicer) : [];
  const shown = new Set([deviceClock?.first?.name, ...chosen.map(({ name }) => name)]);
  const names = new Set([...candidates.map(({ name }) => name), ...(queried.asked ? [] : store.units.keys())]);
  const timing = samples > 0 && {
    first_at: isoTime(store.firstUs),
    last_at: isoTime(store.lastUs),
    clock: clockReport(queried),
    duration_s: roundedTime(duration),
    interval_s: rounded(busiest?.interval ?? 0),
    gaps: gapsReport(busiest?.gaps ?? []),
  };
  const summary = {
    head: {
      samples,
      other_lines: Math.max(0, lines - store.sampleLines),
      from,
      next,
      lost: lost || undefined,
      ...timing,
      setpoint_field: target?.name,
      measured_field: measuredSeries?.name,
    },
    fields: reports,
    otherFields: [...names].filter((name) => !shown.has(name) && store.units.get(name) !== DATE_UNIT),
    hasUncountedFields: store.namesOverflowed && !queried.asked,
    steps: stepReports,
    olderSteps: steps.length - stepReports.length,
    notes: notesOn(queried, fields, stepReports, loop !== undefined),
  };
  return { summary, fields, loop, duration };
}
