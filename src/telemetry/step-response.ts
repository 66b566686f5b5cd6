import type { TimeSlicer } from "../base/time-slices.ts";
import { at, crossingTime, extent, indexAt, mean, rounded, roundedTime } from "./numbers.ts";
import { type Oscillation, oscillationOf } from "./oscillation.ts";
import type { SetpointChange } from "./sample-store.ts";
import type { Trace } from "./series.ts";
import { type Signal, smoothed } from "./signal.ts";

export interface StepChange {
  time: number;
  from: number;
  to: number;
}

export interface StepResponse {
  /** When the setpoint changed, in seconds since the first sample. */
  at_s: number;
  /** The setpoint before. */
  from: number;
  /** The setpoint after. */
  to: number;
  /** From 10% to 90% of the way to the final value. Absent if it never got there. */
  rise_time_s?: number;
  /** The peak beyond the final value, as a part of the step. Zero if within the noise. */
  overshoot_pct?: number;
  /** It has stayed in the band for a further quarter of the settling time. */
  settled: boolean;
  /** Until it stays within 2% of the step. */
  settling_time_s?: number;
  /** The setpoint minus the mean of the last fifth. */
  steady_error?: number;
  /** In place of `steady_error`, if it has not settled. */
  last_error?: number;
  /** Present when noise or resolution made the settling band wider than 2%. */
  band_pct?: number;
  /** Its ringing, from about two cycles on. */
  oscillation?: Oscillation;
  /** Seconds without samples before it settled. The other figures cannot account for that time. */
  gap_s?: number;
}

const SETTLING_BAND = 0.02;
const NOISE_SIGMAS = 4.5;
/** The noise that smoothing aims for, as a fraction of the step. */
const TARGET_NOISE = 0.0005;
const MIN_SWINGS = 3;
export const MIN_SAMPLES = 4;

/** Returns the first index at which the signal has covered the fraction `part` of the change, or -1. */
function indexReaching({ values }: Signal, start: number, change: number, part: number): number {
  return values.findIndex((value) => (value - start) / change >= part);
}

/** Returns the time from 10% to 90% of the change. */
function riseTime(signal: Signal, start: number, change: number): number | undefined {
  const timeAt = (part: number): number => {
    const index = indexReaching(signal, start, change, part);
    return index < 0 ? Number.NaN : crossingTime(signal.times, signal.values, index, start + part * change);
  };
  const rise = timeAt(0.9) - timeAt(0.1);
  return Number.isNaN(rise) ? undefined : rounded(rise);
}

/** Returns how far the peak passes `final`. A fitted parabola locates a peak that lies between two samples. */
function overshoot({ values, noise, resolution }: Signal, final: number, direction: number): number {
  const { low, high } = extent(values);
  const index = values.indexOf(direction > 0 ? high : low);
  const beyond = (offset: number): number => direction * ((values[index + offset] ?? final) - final);
  const [before, peak, after] = [beyond(-1), beyond(0), beyond(1)];
  if (peak <= Math.max(NOISE_SIGMAS * noise, 0.75 * resolution)) return 0;
  const curvature = 2 * peak - before - after;
  return before > 0 && after > 0 && curvature > 0 ? peak + (after - before) ** 2 / (8 * curvature) : peak;
}

/**
 * Returns the time until the signal stays within `band` of `level`, provided it then stayed for `hold` times that long.
 */
function settlingTime(signal: Signal, since: number, level: number, band: number, hold: number): number | undefined {
  const { times, values } = signal;
  // Allow for noise, which would otherwise push a peak just inside the band over its edge.
  let outside = values.findLastIndex((value) => Math.abs(value - level) > band + signal.noise);
  while (Math.abs(at(values, outside + 1) - level) > band) outside++;
  if (outside >= values.length - MIN_SAMPLES) return undefined;
  const edge = level + Math.sign((values[outside] ?? 0) - level) * band;
  const entered = crossingTime(times, values, outside + 1, edge);
  return at(times, times.length - 1) - entered >= hold * (entered - since) ? entered - since : undefined;
}

/** Returns the signal's level when the step came, and whether it was steady there. */
function startOf(before: Signal, after: Signal, { from, to }: StepChange): { start: number; atRest: boolean } {
  const recent = before.values.subarray(-Math.max(MIN_SAMPLES, Math.floor(before.values.length / 10)));
  if (recent.length === 0) return { start: at(after.values, 0), atRest: false };
  const { low, high } = extent(recent);
  const atRest = high - low <= Math.max(SETTLING_BAND * Math.abs(to - from), 2 * NOISE_SIGMAS * before.noise);
  const moved = Math.abs(at(recent, recent.length - 1) - mean(recent)) > 3 * before.noise;
  return { start: atRest && !moved ? mean(recent) : at(recent, recent.length - 1), atRest };
}

/**
 * Measures the response to a step. `before` is the signal under the previous setpoint, and `after` under the new one.
 */
export async function stepResponse(
  step: StepChange,
  before: Signal,
  after: Signal,
  slicer: TimeSlicer,
): Promise<StepResponse> {
  const { time, from, to } = step;
  const head = { at_s: roundedTime(time), from, to };
  const { length } = after.values;
  if (length < MIN_SAMPLES) return { ...head, settled: false };
  const { start, atRest } = startOf(before, after, step);
  const stepSize = Math.abs(to - from);
  const direction = Math.sign(to - from);
  const tail = mean(after.values.subarray(-Math.ceil(length / 5)));

  // Smooth no more than the noise calls for, and over less than the rise takes.
  const needed = Math.floor((after.noise / (TARGET_NOISE * stepSize)) ** 2 / 2);
  const rough = smoothed(after, Math.min(needed, 2));
  const travel = Math.abs(tail - start) > stepSize / 4 ? tail - start : to - from;
  const riseSamples = Math.max(0, indexReaching(rough, start, travel, 0.9) - indexReaching(rough, start, travel, 0.1));
  const smooth = smoothed(after, Math.min(needed, Math.floor(riseSamples / 2)));
  const uncertainty = Math.max(NOISE_SIGMAS * smooth.noise, after.resolution * (1 + 1e-6));

  const sizeTo = (level: number): number => (atRest ? Math.abs(level - start) : stepSize);
  const bandAt = (level: number): number => Math.max(SETTLING_BAND * sizeTo(level), uncertainty);
  const responded = (tail - start) * direction > Math.max(uncertainty, SETTLING_BAND * stepSize);
  // A level that is offset from the setpoint must hold for longer, or a slow approach would pass for a steady error.
  const offset = responded && Math.abs(tail - to) > bandAt(to) / 2;
  const offsetSettlingTime = offset ? settlingTime(smooth, time, tail, bandAt(tail), 1) : undefined;
  const final = offsetSettlingTime === undefined ? to : tail;
  const settling =
    offsetSettlingTime ?? (uncertainty < stepSize / 2 ? settlingTime(smooth, time, to, bandAt(to), 0.25) : undefined);
  const size = Math.max(sizeTo(final), uncertainty, SETTLING_BAND * stepSize);
  const bandPct = rounded((100 * bandAt(final)) / size, 2);
  const error = (level: number): number =>
    Number((to - level).toFixed(Math.min(20, Math.max(0, 4 - Math.floor(Math.log10(stepSize))))));
  const rising = smoothed(after, Math.min(needed, Math.floor(riseSamples / 8)));
  const steady = after.values.filter(
    (_, index) => index >= 0.8 * (length - 1) && at(after.times, index) >= time + (settling ?? 0),
  );

  return {
    ...head,
    rise_time_s: (final - start) * direction > uncertainty ? riseTime(rising, start, final - start) : undefined,
    overshoot_pct: Number(((100 * overshoot(smooth, final, direction)) / size).toFixed(2)),
    settled: settling !== undefined,
    ...(settling === undefined
      ? { last_error: error(at(after.values, length - 1)) }
      : { settling_time_s: rounded(settling), steady_error: error(mean(steady)) }),
    band_pct: bandPct > 100 * SETTLING_BAND ? bandPct : undefined,
    oscillation: await oscillationOf(after, MIN_SWINGS, slicer),
  };
}

const SAMPLES_COMPARED = 500;

/** Returns a field's mean distance from the setpoint. The field with the least is taken to be the measured one. */
export function trackingError(field: Trace, setpoint: Trace): number {
  const count = Math.min(SAMPLES_COMPARED, field.times.length);
  const distances = new Float64Array(count).map((_, number) => {
    const index = Math.floor((number * field.times.length) / count);
    const current = Math.max(0, indexAt(setpoint.times, at(field.times, index) + 1e-9) - 1);
    return Math.abs(at(field.values, index) - at(setpoint.values, current));
  });
  return mean(distances);
}

/**
 * Turns setpoint changes into steps. Changes too close together to have their own responses, as in a ramp, make one
 * step.
 */
export function stepsOf(changes: SetpointChange[], secondsPerTick: number, { times }: Signal): StepChange[] {
  const steps: StepChange[] = [];
  let previous = Number.NEGATIVE_INFINITY;
  for (const { ticks, from, to } of changes) {
    const time = ticks * secondsPerTick;
    const index = indexAt(times, time);
    const last = steps.at(-1);
    if (last && index - previous < MIN_SAMPLES) last.to = to;
    else steps.push({ time, from, to });
    previous = index;
  }
  return steps.filter(({ from, to }) => from !== to);
}

/** For a constant setpoint: treats a signal that starts far from it and converges as a step response. */
export function startUpStep({ times, values, noise }: Signal, to: number): StepChange[] {
  const from = at(values, 0);
  const distance = Math.abs(to - from);
  const farthest = (part: Float64Array): number => {
    const { low, high } = extent(part);
    return Math.max(high - to, to - low);
  };
  const converges = farthest(values) < 1.1 * distance && farthest(values.subarray(-values.length / 4)) < distance / 2;
  return converges && distance > 20 * noise ? [{ time: at(times, 0), from, to }] : [];
}
