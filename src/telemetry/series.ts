import { at } from "./numbers.ts";

/** A field's values over time. Each point is one sample, or summarises `stride` samples. */
export interface Trace {
  stride: number;
  /** Seconds since the first sample of any field. */
  times: Float64Array;
  values: Float64Array;
  lows: Float64Array;
  highs: Float64Array;
  /** The longest interval before any of the point's samples, in seconds. */
  pauses: Float64Array;
}

type Points = Omit<Trace, "stride">;

const FIRST_CAPACITY = 16;

function resized(points: Points | undefined, capacity: number): Points {
  const column = (name: keyof Points): Float64Array => {
    const values = new Float64Array(capacity);
    if (points) values.set(points[name].subarray(0, capacity));
    return values;
  };
  return {
    times: column("times"),
    values: column("values"),
    lows: column("lows"),
    highs: column("highs"),
    pauses: column("pauses"),
  };
}

/** One field: exact statistics over any number of samples, and a downsampled trace in bounded memory. */
export class Series {
  readonly name: string;
  count = 0;
  /** How often the device printed something other than a number. */
  invalid = 0;
  min = Number.POSITIVE_INFINITY;
  max = Number.NEGATIVE_INFINITY;
  mean = 0;
  last = Number.NaN;
  lastTicks = 0;
  private meanTicks = 0;
  /** Sums of squared and multiplied deviations from the means, by Welford's method. */
  private valueSquares = 0;
  private tickSquares = 0;
  private products = 0;
  /** The downsampled points, with times in ticks. */
  private points = resized(undefined, FIRST_CAPACITY);
  private length = 0;
  private stride = 1;
  /** How many samples the last point holds. */
  private filled = 1;

  constructor(name: string) {
    this.name = name;
  }

  /** The sample standard deviation. */
  get stddev(): number {
    return Math.sqrt(this.valueSquares / Math.max(1, this.count - 1));
  }

  /** The slope of the least-squares line, per tick. */
  get slope(): number | undefined {
    return this.tickSquares > 0 ? this.products / this.tickSquares : undefined;
  }

  add(ticks: number, value: number, maxPoints: number): void {
    if (!Number.isFinite(value)) {
      this.invalid++;
      return;
    }
    this.addPoint(ticks, value, this.count > 0 ? ticks - this.lastTicks : 0, maxPoints);
    const [valueDeviation, ticksDeviation] = [value - this.mean, ticks - this.meanTicks];
    this.count++;
    this.mean += valueDeviation / this.count;
    this.meanTicks += ticksDeviation / this.count;
    this.valueSquares += valueDeviation * (value - this.mean);
    this.tickSquares += ticksDeviation * (ticks - this.meanTicks);
    this.products += ticksDeviation * (value - this.mean);
    this.min = Math.min(this.min, value);
    this.max = Math.max(this.max, value);
    this.last = value;
    this.lastTicks = ticks;
  }

  /** Returns the trace. It shares the series' memory, so it is valid until the next `add`. */
  trace(secondsPerTick: number): Trace {
    const used = (name: keyof Points): Float64Array => this.points[name].subarray(0, this.length);
    const inSeconds = (ticks: number): number => ticks * secondsPerTick;
    return {
      stride: this.stride,
      times: used("times").map(inSeconds),
      values: used("values"),
      lows: used("lows"),
      highs: used("highs"),
      pauses: used("pauses").map(inSeconds),
    };
  }

  /** Downsamples to at most `maxPoints`, and frees the rest. */
  shrink(maxPoints: number): void {
    while (this.length > maxPoints) this.halve();
    if (this.points.times.length > maxPoints) this.points = resized(this.points, maxPoints);
  }

  /** Merges neighbouring points in pairs, in place. */
  private halve(): void {
    const { length, stride, filled } = this;
    const { times, values, lows, highs, pauses } = this.points;
    for (let index = 0; index < length; index++) {
      const weight = index === length - 1 ? filled : stride;
      const share = index % 2 === 0 ? 1 : weight / (stride + weight);
      const [low, high] = [at(lows, index), at(highs, index)];
      this.blend(index >> 1, share, at(times, index), at(values, index), low, high, at(pauses, index));
    }
    this.length = Math.ceil(length / 2);
    this.filled = length % 2 === 0 ? stride + filled : filled;
    this.stride *= 2;
  }

  private addPoint(ticks: number, value: number, pause: number, maxPoints: number): void {
    if (this.filled === this.stride && this.length >= maxPoints) this.halve();
    if (this.filled === this.stride) {
      if (this.length === this.points.times.length) this.points = resized(this.points, 2 * this.length);
      this.length++;
      this.filled = 0;
    }
    this.blend(this.length - 1, 1 / ++this.filled, ticks, value, value, value, pause);
  }

  /** Merges these values into a point, with the weight `share`. */
  private blend(
    index: number,
    share: number,
    ticks: number,
    value: number,
    low: number,
    high: number,
    pause: number,
  ): void {
    const { times, values, lows, highs, pauses } = this.points;
    const fresh = share === 1;
    times[index] = fresh ? ticks : at(times, index) + share * (ticks - at(times, index));
    values[index] = fresh ? value : at(values, index) + share * (value - at(values, index));
    lows[index] = fresh ? low : Math.min(low, at(lows, index));
    highs[index] = fresh ? high : Math.max(high, at(highs, index));
    pauses[index] = fresh ? pause : Math.max(pause, at(pauses, index));
  }
}
