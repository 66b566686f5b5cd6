/** The most values that a quantile is estimated from, which keeps the sort quick. */
const QUANTILE_SAMPLES = 8191;

/** Returns an element that is known to exist. */
export function at(values: ArrayLike<number>, index: number): number {
  return values[index] as number;
}

/** Returns a quantile of `count` values, or zero if there are none. Of many values it uses an evenly spaced sample. */
export function quantile(count: number, fraction: number, valueAt: (index: number) => number): number {
  const taken = Math.max(0, Math.min(count, QUANTILE_SAMPLES));
  const values = new Float64Array(taken).map((_, index) => valueAt(Math.floor((index * count) / taken)));
  return values.sort()[Math.floor(fraction * taken)] ?? 0;
}

export function mean(values: Float64Array): number {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += at(values, index);
  return sum / values.length;
}

export function extent(values: Float64Array): { low: number; high: number } {
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (let index = 0; index < values.length; index++) {
    low = Math.min(low, at(values, index));
    high = Math.max(high, at(values, index));
  }
  return { low, high };
}

/** The index of the first time at or after `time`. */
export function indexAt(times: Float64Array, time: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (at(times, middle) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Interpolates the time at which the signal crosses `level` between the samples at `index - 1` and `index`. */
export function crossingTime(times: Float64Array, values: Float64Array, index: number, level: number): number {
  if (index === 0) return at(times, 0);
  const part = (level - at(values, index - 1)) / (at(values, index) - at(values, index - 1));
  return at(times, index - 1) + part * (at(times, index) - at(times, index - 1));
}

/** Rounds to significant digits. */
export function rounded(value: number, digits = 4): number {
  return Number(value.toPrecision(digits)) + 0;
}

/** Rounds a time since the first sample, which needs more digits than a duration. */
export function roundedTime(seconds: number): number {
  return Number(seconds.toFixed(seconds < 10 ? 6 : 3));
}
