import type { Breather } from "../base/breather.ts";
import { isoTime } from "../base/clock.ts";
import { type Field, fieldOf, fieldReport, gapsReport } from "./field-report.ts";
import type { Findings, Overview } from "./fit.ts";
import { notesOn } from "./notes.ts";
import { instant, rounded } from "./numbers.ts";
import { DATE_UNIT } from "./readings.ts";
import type { Recorded } from "./record.ts";
import { RARE } from "./recording.ts";
import type { Series } from "./series.ts";
import { between } from "./signal.ts";
import { MIN_SAMPLES, type StepChange, type StepResponse, stepResponse } from "./step-response.ts";
import { startUpStep, stepsOf, trackingError } from "./steps.ts";

export interface Analysis {
  findings: Findings;
  /** In the order of the reply. */
  fields: Field[];
  /** The setpoint and the field that follows it. */
  loop?: { setpoint: Field; measured: Field };
  duration: number;
}

/** More than a reply has room for. */
const FIELDS_ANALYSED = 40;
const STEPS_ANALYSED = 40;
/** USB adapters and a busy host delay a line by up to this many seconds. */
const RECEIPT_JITTER = 0.1;

/** In the order asked for, or else the most frequent first, without clocks and without numbers from stray messages. */
function ranked({ recording, asked, deviceClock }: Recorded): Series[] {
  const all = [...recording.series.values()];
  const place = ({ name }: Series): number => asked?.indexOf(name.toLowerCase()) ?? 0;
  const seen = ({ count, invalid }: Series): number => count + invalid;
  if (asked) return all.sort((a, b) => (place(a) < 0 ? 1 : place(b) < 0 ? -1 : place(a) - place(b)));
  const most = Math.max(...all.map(seen));
  const stray = (series: Series): boolean => seen(series) < RARE && most >= 5 * seen(series);
  const isClock = ({ name }: Series): boolean =>
    name === deviceClock?.first?.name || recording.units.get(name) === DATE_UNIT;
  // Fields that differ by a few lost lines keep the device's order.
  const tier = (series: Series): number => Math.round(Math.log2(most / seen(series)));
  return all
    .filter((series) => series === recording.setpoint || !(stray(series) || isClock(series)))
    .sort((a, b) => tier(a) - tier(b));
}

async function follower(
  candidates: Series[],
  setpoint: Series,
  scale: number,
  breather: Breather,
): Promise<Series | undefined> {
  const target = setpoint.trace(scale);
  let best: { series: Series; error: number } | undefined;
  for (const series of candidates) {
    if (series === setpoint || series.count < MIN_SAMPLES) continue;
    const error = trackingError(series.trace(scale), target);
    if (!best || error < best.error) best = { series, error };
    if (breather.due) await breather.breathe();
  }
  return best?.series;
}

async function responses(steps: StepChange[], { signal, gaps }: Field, breather: Breather): Promise<StepResponse[]> {
  const found: StepResponse[] = [];
  for (const [index, step] of steps.entries()) {
    if (index < steps.length - STEPS_ANALYSED) continue;
    const before = between(signal, steps[index - 1]?.time ?? 0, step.time);
    const end = steps[index + 1]?.time ?? Number.POSITIVE_INFINITY;
    const response = await stepResponse(step, before, between(signal, step.time, end), breather);
    const until = Math.min(end, step.time + (response.settling_time_s ?? end));
    const unseen = gaps.filter(({ start, length }) => start < until && start + length >= step.time);
    found.push({ ...response, gap_s: gapsReport(unseen)?.total_s });
    if (breather.due) await breather.breathe();
  }
  return found;
}

function clockReport({ deviceClock }: Recorded): Overview["clock"] {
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

export async function analyse(recorded: Recorded, breather: Breather): Promise<Analysis> {
  const { recording, secondsPerTick, deviceClock, lines, from, next, lost } = recorded;
  const { samples, changes } = recording;
  const candidates = ranked(recorded);
  const target = recording.setpoint?.count ? recording.setpoint : undefined;
  const followed = target && (await follower(candidates, target, secondsPerTick, breather));
  const chosen = [...new Set([...(followed ? [followed, target] : []), ...candidates])].slice(0, FIELDS_ANALYSED);
  const fields: Field[] = [];
  for (const series of chosen) {
    fields.push(fieldOf(series, secondsPerTick, deviceClock ? 0 : RECEIPT_JITTER));
    if (breather.due) await breather.breathe();
  }

  const [measured, setpoint] = fields;
  const loop = followed && measured && setpoint ? { measured, setpoint } : undefined;
  let steps = loop ? stepsOf(changes, secondsPerTick, loop.measured.signal) : [];
  if (loop && changes.length === 0) steps = startUpStep(loop.measured.signal, loop.setpoint.series.last);
  const duration = recording.lastTicks * secondsPerTick;
  const [busiest] = fields.toSorted((a, b) => b.series.count - a.series.count);
  const reports: Findings["fields"] = [];
  for (const field of fields) {
    const context = {
      secondsPerTick,
      duration,
      busiest: busiest ?? field,
      lastStep: steps.at(-1)?.time ?? 0,
      setpoint: target,
    };
    reports.push([field.series.name, await fieldReport(field, context, breather)]);
    if (breather.due) await breather.breathe();
  }

  const stepReports = loop ? await responses(steps, loop.measured, breather) : [];
  const shown = new Set([deviceClock?.first?.name, ...chosen.map(({ name }) => name)]);
  const names = new Set([...candidates.map(({ name }) => name), ...(recorded.asked ? [] : recording.units.keys())]);
  const timing = samples > 0 && {
    first_at: isoTime(recording.firstUs),
    last_at: isoTime(recording.lastUs),
    clock: clockReport(recorded),
    duration_s: instant(duration),
    interval_s: rounded(busiest?.interval ?? 0),
    gaps: gapsReport(busiest?.gaps ?? []),
  };
  const findings = {
    head: {
      samples,
      other_lines: Math.max(0, lines - samples),
      from,
      next,
      lost: lost || undefined,
      ...timing,
      setpoint_field: target?.name,
      measured_field: followed?.name,
    },
    fields: reports,
    otherFields: [...names].filter((name) => !shown.has(name)),
    steps: stepReports,
    olderSteps: steps.length - stepReports.length,
    notes: notesOn(recorded, fields, stepReports, loop !== undefined),
  };
  return { findings, fields, loop, duration };
}
