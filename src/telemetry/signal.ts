import { at, extent, indexAt, quantile } from "./numbers.ts";
import type { Trace } from "./series.ts";

/** A trace without its outliers, with its noise and resolution. */
export interface Signal {
  times: Float64Array;
  values: Float64Array;
  /** The standard deviation of its noise. */
  noise: number;
  /** The smallest difference that the sensor or the printing shows. */
  resolution: number;
}

export interface Outlier {
  time: number;
  value: number;
  /** The distance from the median of its neighbours. */
  distance: number;
}

const WINDOW = 7;
const OUTLIER_SIGMAS = 6;
/** The median of |x| is this many standard deviations. */
const MEDIAN_SIGMAS = 0.6745;

/** Estimates the noise from second differences, which cancel a trend and have six times the variance. */
function noiseOf(values: Float64Array): number {
  const curvature = (index: number): number =>
    Math.abs(at(values, index) - 2 * at(values, index + 1) + at(values, index + 2));
  return quantile(values.length - 2, 0.5, curvature) / MEDIAN_SIGMAS / Math.sqrt(6);
}

function resolutionOf(values: Float64Array): number {
  let [smallest, changes] = [Number.POSITIVE_INFINITY, 0];
  for (let index = 1; index < values.length; index++) {
    const step = Math.abs(at(values, index) - at(values, index - 1));
    if (step === 0) continue;
    smallest = Math.min(smallest, step);
    changes++;
  }
  const { low, high } = extent(values);
  // A few large jumps, or jumps between two levels, say nothing of the resolution.
  return smallest <= 1 || (changes > 2 * WINDOW && high - low > 3.5 * smallest) ? smallest : 0;
}

/**
 * Finds one or two samples far above (`side` 1) or below (-1) their neighbours, but not steps or a wave's peaks. Maps
 * each index to its neighbours' median.
 */
function spikes(values: Float64Array, side: number, floor: number): Map<number, number> {
  const found = new Map<number, number>();
  const window = new Float64Array(WINDOW);
  const last = values.length - 1;
  for (let index = 0; index <= last && last >= WINDOW; index++) {
    const value = side * at(values, index);
    const lower = Math.min(side * at(values, Math.max(0, index - 2)), side * at(values, Math.min(last, index + 2)));
    if (value - lower < floor / 2) continue;
    const start = Math.max(0, Math.min(index - (WINDOW >> 1), values.length - WINDOW));
    for (let offset = 0; offset < WINDOW; offset++) window[offset] = side * at(values, start + offset);
    window.sort();
    const median = at(window, WINDOW >> 1);
    // Use a larger margin at either end, where a steep curve looks like a spike.
    const margin = start === index - (WINDOW >> 1) ? 2 : 20;
    if (value - median > Math.max(floor, margin * (at(window, WINDOW - 3) - at(window, 0))))
      found.set(index, side * median);
  }
  return found;
}

export function signalOf({ times, values, lows, highs, stride }: Trace): { signal: Signal; outliers: Outlier[] } {
  const resolution = resolutionOf(values);
  const noise = Math.max(noiseOf(values), resolution / Math.sqrt(12));
  const floor = Math.max(OUTLIER_SIGMAS * noise * Math.sqrt(stride), 3.5 * resolutionOf(highs), Number.MIN_VALUE);
  let cleaned = values;
  const outliers: Outlier[] = [];
  for (const [extremes, side] of [[highs, 1] as const, [lows, -1] as const]) {
    for (const [index, median] of spikes(extremes, side, floor)) {
      const value = at(extremes, index);
      outliers.push({ time: at(times, index), value, distance: Math.abs(value - median) });
      if (cleaned === values) cleaned = values.slice();
      cleaned[index] = stride === 1 ? median : at(values, index) - (value - median) / stride;
    }
  }
  return { signal: { times, values: cleaned, noise, resolution }, outliers };
}

/** Returns the part of a signal from one time up to another. */
export function between(signal: Signal, from: number, to = Number.POSITIVE_INFINITY): Signal {
  const [start, end] = [indexAt(signal.times, from), indexAt(signal.times, to)];
  return { ...signal, times: signal.times.subarray(start, end), values: signal.values.subarray(start, end) };
}

function movingMean(values: Float64Array, radius: number): Float64Array {
  const means = new Float64Array(values.length);
  const base = at(values, 0);
  let [sum, start, end] = [0, 0, 0];
  for (let index = 0; index < values.length; index++) {
    while (end < values.length && end <= index + radius) sum += at(values, end++) - base;
    while (start < index - radius) sum -= at(values, start++) - base;
    means[index] = base + sum / (end - start);
  }
  return means;
}

/** Smooths over `radius` samples on each side, then adds back the smoothed residual, which preserves peaks. */
export function smoothed(signal: Signal, radius: number): Signal {
  if (radius < 1) return signal;
  const once = movingMean(signal.values, radius);
  const values = movingMean(once, radius);
  for (let index = 0; index < values.length; index++) values[index] = 2 * at(once, index) - at(values, index);
  return { ...signal, values, noise: signal.noise * Math.sqrt(5 / 3 / (2 * radius + 1)) };
}
