import type { TimeSlicer } from "../base/time-slices.ts";
import { at, crossingTime, extent, mean, rounded } from "./numbers.ts";
import { type Signal, smoothed } from "./signal.ts";

/** A regular swing in a field. @shared Oscillation */
export interface Oscillation {
  /** The time of one cycle. */
  period_s: number;
  /** Half of the mean distance from peak to trough. */
  amplitude: number;
  /** How many were seen. */
  cycles: number;
  /** How the amplitude changes. */
  trend: "decaying" | "sustained" | "growing";
}

/** A half cycle, from one turning point to the next. */
interface Swing {
  /** The time of the midpoint, which noise shifts far less than it shifts a peak. */
  time: number;
  size: number;
}

const NOISE_SIGMAS = 8;
const PERIOD_TOLERANCE = 0.15;
/**
 * How much the ratio of successive swings may vary. A real oscillation grows or decays by a steady factor, and a drift
 * does not.
 */
const SIZE_TOLERANCE = 1.5;
/** This many evenly spaced swings cannot be chance, whatever their sizes. */
const MANY_SWINGS = 20;
/** The share of all movement that must be periodic. */
const REGULAR_SHARE = 0.6;

/** Returns the indexes of the peaks and troughs from which the signal turns back by more than `threshold`. */
function turningPoints(values: Float64Array, threshold: number): number[] {
  const points: number[] = [];
  let [low, high, direction] = [0, 0, 0];
  for (let index = 1; index < values.length; index++) {
    const value = at(values, index);
    if (value > at(values, high)) high = index;
    if (value < at(values, low)) low = index;
    if (direction >= 0 && at(values, high) - value > threshold) {
      if (direction > 0) points.push(high);
      [direction, low] = [-1, index];
    } else if (direction <= 0 && value - at(values, low) > threshold) {
      if (direction < 0) points.push(low);
      [direction, high] = [1, index];
    }
  }
  // The last extreme counts only if the signal went on long enough after it.
  const last = direction > 0 ? high : low;
  if (values.length - 1 - last > (last - (points.at(-1) ?? 0)) / 3) points.push(last);
  return points;
}

function swingsOf({ times, values }: Signal, threshold: number): Swing[] {
  const points = turningPoints(values, threshold);
  return points.slice(1).map((end, number) => {
    let index = at(points, number);
    const change = at(values, end) - at(values, index);
    const middle = at(values, index) + change / 2;
    while (index < end && (at(values, index) - middle) * change < 0) index++;
    return { time: crossingTime(times, values, index, middle), size: Math.abs(change) };
  });
}

const total = (swings: Swing[]): number => swings.reduce((sum, { size }) => sum + size, 0);
const periodAt = (swings: Swing[], index: number): number =>
  (swings[index]?.time ?? 0) - (swings[index - 2]?.time ?? 0);

function fadesSteadily(swings: Swing[], index: number): boolean {
  const [first = 1, second = 1, third = 1] = swings.slice(index - 2, index + 1).map(({ size }) => size);
  return Math.abs(Math.log((first * third) / second ** 2)) < Math.log(SIZE_TOLERANCE);
}

/** Returns the run of swings with a steady period that holds the most movement. */
function regularRun(swings: Swing[]): Swing[] {
  let best: Swing[] = [];
  let [start, sum, bestTotal] = [0, 0, 0];
  for (let index = 2; index <= swings.length; index++) {
    const period = periodAt(swings, index);
    const usual = index > start + 2 ? sum / (index - start - 2) : period;
    const steady = index < swings.length && (swings.length > MANY_SWINGS || fadesSteadily(swings, index));
    if (!steady || Math.abs(period - usual) > PERIOD_TOLERANCE * usual) {
      const run = swings.slice(start, index);
      if (total(run) > bestTotal) [best, bestTotal] = [run, total(run)];
      [start, sum] = steady ? [index - 2, period] : [index - 1, 0];
    } else {
      sum += period;
    }
  }
  return best;
}

/** True for a single period whose halves differ too much. It has no other period to be compared with. */
function isLopsided([first, second, third, fourth]: Swing[]): boolean {
  if (!first || !second || !third || fourth) return false;
  return Math.abs(Math.log((third.time - second.time) / (second.time - first.time))) > Math.log(2);
}

function detect(signal: Signal, threshold: number, minSwings: number): Oscillation | undefined {
  const swings = swingsOf(signal, threshold);
  const run = regularRun(swings);
  if (run.length < minSwings || isLopsided(run) || total(run) < REGULAR_SHARE * total(swings)) return undefined;
  let [weights, periods] = [0, 0];
  for (let index = 2; index < run.length; index++) {
    // Weight by size, since large swings are timed most accurately.
    const weight = Math.min(run[index]?.size ?? 0, run[index - 2]?.size ?? 0) ** 2;
    weights += weight;
    periods += weight * periodAt(run, index);
  }
  if (!(periods > 0)) return undefined;
  const third = Math.ceil(run.length / 3);
  const growth = total(run.slice(-third)) / total(run.slice(0, third));
  return {
    period_s: rounded(periods / weights),
    amplitude: rounded(total(run) / run.length / 2, 3),
    cycles: run.length / 2,
    trend: growth < 0.75 ? "decaying" : growth > 1.33 ? "growing" : "sustained",
  };
}

/** Subtracts the least-squares line. On a slope, a small oscillation has no turning points. */
export function detrended(signal: Signal): Signal {
  const { times, values } = signal;
  const [meanTime, meanValue] = [mean(times), mean(values)];
  let [products, squares] = [0, 0];
  for (let index = 0; index < times.length; index++) {
    products += (at(times, index) - meanTime) * (at(values, index) - meanValue);
    squares += (at(times, index) - meanTime) ** 2;
  }
  const slope = squares > 0 ? products / squares : 0;
  return { ...signal, values: values.map((value, index) => value - slope * (at(times, index) - meanTime)) };
}

/** Finds a regular oscillation of at least `minSwings` half cycles that stands out from the noise. */
export async function oscillationOf(
  signal: Signal,
  minSwings: number,
  slicer: TimeSlicer,
): Promise<Oscillation | undefined> {
  const { times, values, resolution } = signal;
  const { low, high } = extent(values);
  const range = high - low;
  if (!(range > 1e-9 * Math.abs(high))) return undefined;
  const interval = (at(times, times.length - 1) - at(times, 0)) / times.length;
  const floor = Math.max(range / 100, 1.5 * resolution);
  let best: Oscillation | undefined;
  for (let radius = 0; radius <= values.length / 16; radius = 2 * radius + 2) {
    if (best && radius * interval > best.period_s / 8) break;
    if (slicer.due) await slicer.pause();
    const smooth = smoothed(signal, radius);
    const threshold = Math.max(floor, NOISE_SIGMAS * smooth.noise);
    const found = detect(smooth, threshold, minSwings);
    if (found && found.cycles >= (best?.cycles ?? 0) - 0.5) best = found;
    // Stop once more smoothing would neither reveal more swings nor time them noticeably better.
    if (NOISE_SIGMAS * smooth.noise < (best ? range / 1000 : floor / 2)) break;
  }
  // Last, try a high threshold, for a wave with few samples a cycle, which looks like noise, or a slow wave under a
  // ripple. That needs more swings to rule out chance.
  return best ?? detect(signal, range / 4, 10);
}
