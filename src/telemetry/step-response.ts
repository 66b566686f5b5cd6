import type { Breather } from "../base/breather.ts";
import { at, crossingTime, extent, instant, mean, rounded } from "./numbers.ts";
import { type Oscillation, oscillationOf } from "./oscillation.ts";
import { type Signal, smoothed } from "./signal.ts";

export interface StepChange {
  time: number;
  from: number;
  to: number;
}

export interface StepResponse {
  at_s: number;
  from: number;
  to: number;
  rise_time_s?: number;
  overshoot_pct?: number;
  settled: boolean;
  settling_time_s?: number;
  steady_error?: number;
  last_error?: number;
  /** Present when noise or resolution made the settling band wider than 2%. */
  band_pct?: number;
  oscillation?: Oscillation;
  /** Seconds without samples before it settled. The figures cannot know what happened then. */
  gap_s?: number;
}

const BAND = 0.02;
const NOISE_SIGMAS = 4.5;
/** Smoothing aims at this much noise, as a part of the step. */
const QUIET = 0.0005;
const MIN_SWINGS = 3;
export const MIN_SAMPLES = 4;

/** The first index at which the signal has come `part` of the way, or -1. */
function reaching({ values }: Signal, start: number, change: number, part: number): number {
  return values.findIndex((value) => (value - start) / change >= part);
}

/** From 10% to 90% of the way. */
function riseTime(signal: Signal, start: number, change: number): number | undefined {
  const timeAt = (part: number): number => {
    const index = reaching(signal, start, change, part);
    return index < 0 ? Number.NaN : crossingTime(signal.times, signal.values, index, start + part * change);
  };
  const rise = timeAt(0.9) - timeAt(0.1);
  return Number.isNaN(rise) ? undefined : rounded(rise);
}

/** How far the peak passes `final`. A parabola finds a peak that lies between two samples. */
function excess({ values, noise, quantum }: Signal, final: number, direction: number): number {
  const { low, high } = extent(values);
  const index = values.indexOf(direction > 0 ? high : low);
  const beyond = (offset: number): number => direction * ((values[index + offset] ?? final) - final);
  const [before, peak, after] = [beyond(-1), beyond(0), beyond(1)];
  if (peak <= Math.max(NOISE_SIGMAS * noise, 0.75 * quantum)) return 0;
  const bend = 2 * peak - before - after;
  return before > 0 && after > 0 && bend > 0 ? peak + (after - before) ** 2 / (8 * bend) : peak;
}

/** The time until it stays within `band` of `level`, if it has stayed there for `hold` times as long since. */
function settlingTime(signal: Signal, since: number, level: number, band: number, hold: number): number | undefined {
  const { times, values } = signal;
  // Noise alone would lift a peak that lies just inside the band over its edge.
  let outside = values.findLastIndex((value) => Math.abs(value - level) > band + signal.noise);
  while (Math.abs(at(values, outside + 1) - level) > band) outside++;
  if (outside >= values.length - MIN_SAMPLES) return undefined;
  const edge = level + Math.sign((values[outside] ?? 0) - level) * band;
  const entered = crossingTime(times, values, outside + 1, edge);
  return at(times, times.length - 1) - entered >= hold * (entered - since) ? entered - since : undefined;
}

/** Where the signal was when the step came, and whether it was at rest there. */
function startOf(before: Signal, after: Signal, { from, to }: StepChange): { start: number; atRest: boolean } {
  const recent = before.values.subarray(-Math.max(MIN_SAMPLES, Math.floor(before.values.length / 10)));
  if (recent.length === 0) return { start: at(after.values, 0), atRest: false };
  const { low, high } = extent(recent);
  const atRest = high - low <= Math.max(BAND * Math.abs(to - from), 2 * NOISE_SIGMAS * before.noise);
  const moved = Math.abs(at(recent, recent.length - 1) - mean(recent)) > 3 * before.noise;
  return { start: atRest && !moved ? mean(recent) : at(recent, recent.length - 1), atRest };
}

/** `before` is the measured signal under the previous setpoint, and `after` under this one. */
export async function stepResponse(
  step: StepChange,
  before: Signal,
  after: Signal,
  breather: Breather,
): Promise<StepResponse> {
  const { time, from, to } = step;
  const head = { at_s: instant(time), from, to };
  const { length } = after.values;
  if (length < MIN_SAMPLES) return { ...head, settled: false };
  const { start, atRest } = startOf(before, after, step);
  const asked = Math.abs(to - from);
  const direction = Math.sign(to - from);
  const tail = mean(after.values.subarray(-Math.ceil(length / 5)));

  // Smooth no more than the noise calls for, and over less than the rise takes.
  const needed = Math.floor((after.noise / (QUIET * asked)) ** 2 / 2);
  const rough = smoothed(after, Math.min(needed, 2));
  const way = Math.abs(tail - start) > asked / 4 ? tail - start : to - from;
  const riseSamples = Math.max(0, reaching(rough, start, way, 0.9) - reaching(rough, start, way, 0.1));
  const calm = smoothed(after, Math.min(needed, Math.floor(riseSamples / 2)));
  const blur = Math.max(NOISE_SIGMAS * calm.noise, after.quantum * (1 + 1e-6));

  const sizeTo = (level: number): number => (atRest ? Math.abs(level - start) : asked);
  const bandAt = (level: number): number => Math.max(BAND * sizeTo(level), blur);
  const responded = (tail - start) * direction > Math.max(blur, BAND * asked);
  // A level beside the setpoint has to hold for longer, or a slow approach would pass for an offset.
  const offset = responded && Math.abs(tail - to) > bandAt(to) / 2;
  const besideTime = offset ? settlingTime(calm, time, tail, bandAt(tail), 1) : undefined;
  const final = besideTime === undefined ? to : tail;
  const settling = besideTime ?? (blur < asked / 2 ? settlingTime(calm, time, to, bandAt(to), 0.25) : undefined);
  const size = Math.max(sizeTo(final), blur, BAND * asked);
  const bandPct = rounded((100 * bandAt(final)) / size, 2);
  const error = (level: number): number =>
    Number((to - level).toFixed(Math.min(20, Math.max(0, 4 - Math.floor(Math.log10(asked))))));
  const rising = smoothed(after, Math.min(needed, Math.floor(riseSamples / 8)));
  const steady = after.values.filter(
    (_, index) => index >= 0.8 * (length - 1) && at(after.times, index) >= time + (settling ?? 0),
  );

  return {
    ...head,
    rise_time_s: (final - start) * direction > blur ? riseTime(rising, start, final - start) : undefined,
    overshoot_pct: Number(((100 * excess(calm, final, direction)) / size).toFixed(2)),
    settled: settling !== undefined,
    ...(settling === undefined
      ? { last_error: error(at(after.values, length - 1)) }
      : { settling_time_s: rounded(settling), steady_error: error(mean(steady)) }),
    band_pct: bandPct > 100 * BAND ? bandPct : undefined,
    oscillation: await oscillationOf(after, MIN_SWINGS, breather),
  };
}
