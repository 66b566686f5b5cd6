import type { TimeSlicer } from "../base/time-slices.ts";
import { at, quantile, rounded, roundedTime } from "./numbers.ts";
import { detrended, type Oscillation, oscillationOf } from "./oscillation.ts";
import type { Series, Trace } from "./series.ts";
import { between, type Outlier, type Signal, signalOf } from "./signal.ts";

/** A field's samples, with their outliers and gaps. */
export interface Field {
  series: Series;
  trace: Trace;
  signal: Signal;
  outliers: Outlier[];
  interval: number;
  gaps: Gap[];
}

/** Waits of over 1.75 usual intervals between samples. @shared Gaps */
export interface GapsReport {
  /** How many there are. */
  count: number;
  /** Their time together. */
  total_s: number;
  /** The longest ones. */
  longest: {
    /** When, in seconds since the first sample. */
    at_s: number;
    /** How long. */
    length_s: number;
  }[];
}

export interface FieldReport {
  /** How many values it had. */
  count: number;
  /** The lowest. */
  min?: number;
  /** The highest. */
  max?: number;
  /** The mean. */
  mean?: number;
  /** The sample standard deviation. */
  stddev?: number;
  /** The newest. */
  last?: number;
  /** The slope of the least-squares line. */
  trend_per_s?: number;
  /** Values such as `nan`, `inf` and `ovf`. */
  invalid?: number;
  /** One or two samples far from their neighbours. Steps and oscillation ignore them. */
  outliers?: {
    /** How many there are. */
    count: number;
    /** The farthest. */
    worst: {
      /** When, in seconds since the first sample. */
      at_s: number;
      /** Its value. */
      value: number;
    }[];
  };
  /** Its own pauses, if their number differs from that of all samples. */
  gaps?: GapsReport;
  /** When the field was last seen, if the other fields went on long after. */
  stopped_at_s?: number;
  /** Its swing since the last step, from 2.5 cycles on. */
  oscillation?: Oscillation;
}

export interface ReportContext {
  secondsPerTick: number;
  duration: number;
  /** The field with the most samples. Its gaps are reported once, for the whole reply. */
  busiest: Field;
  /**
   * The time of the last setpoint step. Oscillation is sought only after it, so that steps are not taken for swings.
   */
  lastStep: number;
  setpoint: Series | undefined;
}

const LISTED = 3;
/** The fewest half cycles that count as an oscillation. With no step to explain them, fewer could be chance. */
const MIN_SWINGS = 5;

export function fieldOf(series: Series, secondsPerTick: number, jitter: number): Field {
  const trace = series.trace(secondsPerTick);
  return { series, trace, ...signalOf(trace), ...gapsOf(trace, jitter) };
}

export function gapsReport(gaps: Gap[]): GapsReport | undefined {
  if (gaps.length === 0) return undefined;
  const longest = gaps.toSorted((a, b) => b.length - a.length).slice(0, LISTED);
  return {
    count: gaps.length,
    total_s: rounded(gaps.reduce((sum, { length }) => sum + length, 0)),
    longest: longest.map(({ start, length }) => ({ at_s: roundedTime(start), length_s: rounded(length) })),
  };
}

function outliersReport(outliers: Outlier[]): FieldReport["outliers"] {
  if (outliers.length === 0) return undefined;
  const worst = outliers.toSorted((a, b) => b.distance - a.distance).slice(0, LISTED);
  return { count: outliers.length, worst: worst.map(({ time, value }) => ({ at_s: roundedTime(time), value })) };
}

export async function fieldReport(
  { series, signal, outliers, gaps, interval }: Field,
  context: ReportContext,
  slicer: TimeSlicer,
): Promise<FieldReport> {
  const { count, min, max, mean, stddev, last, slope } = series;
  const invalid = series.invalid || undefined;
  if (count === 0) return { count, invalid };
  // A small variation of a large value needs more digits.
  const digits = Math.min(15, Math.max(6, 3 + Math.ceil(Math.log10(Math.abs(mean) / stddev) || 0)));
  const trend = slope === undefined ? undefined : rounded(slope / context.secondsPerTick);
  const report = {
    count,
    min,
    max,
    mean: rounded(mean, digits),
    stddev: rounded(stddev, 5),
    last,
    trend_per_s: trend,
    invalid,
  };
  if (series === context.setpoint) return report;
  const lastSeen = series.lastTicks * context.secondsPerTick;
  const recent = between(signal, context.lastStep);
  return {
    ...report,
    outliers: outliersReport(outliers),
    gaps: gaps.length === context.busiest.gaps.length ? undefined : gapsReport(gaps),
    stopped_at_s:
      interval > 0 && context.duration - lastSeen > Math.max(5 * interval, context.duration / 100)
        ? roundedTime(lastSeen)
        : undefined,
    oscillation:
      (await oscillationOf(recent, MIN_SWINGS, slicer)) ??
      (await oscillationOf(detrended(recent), 2 * MIN_SWINGS, slicer)),
  };
}

export interface Gap {
  /** The index of the first point after the gap. */
  index: number;
  start: number;
  length: number;
}

/** Finds intervals between samples that are well above the usual one, and exceed it by more than `jitter` seconds. */
function gapsOf({ times, pauses, stride }: Trace, jitter: number): { interval: number; gaps: Gap[] } {
  const interval = quantile(times.length - 1, 0.5, (index) => at(times, index + 1) - at(times, index)) / stride;
  const waits = pauses.filter((pause) => pause > 0);
  const wait = (fraction: number): number => quantile(waits.length - 1, fraction, (index) => at(waits, index));
  const longest = Math.max(1.75 * wait(0.5), 1.4 * wait(0.8), wait(0.5) + jitter);
  const gaps: Gap[] = [];
  for (let index = 1; index < pauses.length && waits.length > 2; index++) {
    const length = at(pauses, index);
    if (length > longest) gaps.push({ index, start: at(times, index - 1), length });
  }
  return { interval, gaps };
}
