import { MAX_CHART_SECONDS, type Trace } from "../chart-messages.ts";

/** A field needs this many readings to be charted, so that a number in a boot message is not. */
const MIN_READINGS = 3;
/** A pause is a gap if it is this long, and this many times as long as the pauses around it. */
const [MIN_GAP_S, GAP_RATIO] = [0.5, 3];
const NEIGHBOURS = 4;
/** A value is marked with its age between these, depending on how often its field is printed. */
const [MIN_MARKED_AGE_S, MAX_UNMARKED_AGE_S] = [3, 10];
/** Old points are dropped in batches, since each splice moves all the rest. */
const KEPT_BEYOND_S = 30;

export type Points = [times: number[], values: (number | null)[]];

/** The points that the page has of one field. */
export class Series {
  private times: number[] = [];
  private values: (number | null)[] = [];
  private count = 0;
  /** The time of the oldest reading, which may have been dropped since. */
  earliest = Number.POSITIVE_INFINITY;

  get latest(): number {
    return this.times.at(-1) ?? 0;
  }

  get newest(): number | null {
    return this.values.at(-1) ?? null;
  }

  /** False until there are enough readings, at more than one time, to draw a line. */
  get drawable(): boolean {
    return this.count >= MIN_READINGS && this.earliest < this.latest;
  }

  append({ count, times, values }: Trace): void {
    this.count += count;
    for (const [index, time] of times.entries()) {
      // If the clock was set back, the points that now lie in the future go.
      if (time < this.latest) this.times.length = this.values.length = this.times.findIndex((each) => each > time);
      this.times.push(time);
      this.values.push(values[index] ?? null);
      this.earliest = Math.min(this.earliest, time);
    }
    const oldest = this.latest - MAX_CHART_SECONDS;
    if ((this.times[0] ?? oldest) >= oldest - KEPT_BEYOND_S) return;
    const dropped = this.times.findIndex((time) => time >= oldest) - 1;
    for (const list of [this.times, this.values]) list.splice(0, dropped);
  }

  prepend(older: Trace): void {
    const { times, values } = this;
    [this.times, this.values] = [[], []];
    this.append(older);
    this.append({ ...older, count: 0, times, values });
  }

  /** The points to draw from a time on, with a null wherever nothing was measured. `breaks` is sorted. */
  since(from: number, breaks: number[]): Points {
    const [times, values]: Points = [[], []];
    const first = Math.max(
      0,
      this.times.findLastIndex((time) => time < from),
    );
    for (let [index, nextBreak] = [first, 0]; index < this.times.length; index++) {
      const [before = 0, time = 0] = [this.times[index - 1], this.times[index]];
      while ((breaks[nextBreak] ?? time) < before) nextBreak++;
      if (index > first && ((breaks[nextBreak] ?? time) < time || this.isUnusualPause(index))) {
        times.push((before + time) / 2);
        values.push(null);
      }
      times.push(time);
      values.push(this.values[index] ?? null);
    }
    return [times, values];
  }

  /** Judges the pause before a point by those around it, since a sensor may print each millisecond or each minute. */
  private isUnusualPause(index: number): boolean {
    const pauseBefore = (at: number): number => (this.times[at] ?? Number.NaN) - (this.times[at - 1] ?? Number.NaN);
    const pause = pauseBefore(index);
    if (pause < MIN_GAP_S) return false;
    const around = Array.from({ length: NEIGHBOURS }, (_, step) => [index - step - 1, index + step + 1])
      .flat()
      .map(pauseBefore)
      .filter((seconds) => !Number.isNaN(seconds))
      .sort((a, b) => a - b);
    return pause > GAP_RATIO * (around[(around.length - 1) >> 1] ?? pause);
  }

  /** True if the next reading is overdue. */
  isSilent(now: number): boolean {
    const recent = this.times.slice(-NEIGHBOURS * 2);
    const longest = Math.max(...recent.map((time, index) => time - (recent[index - 1] ?? time)));
    return now - this.latest > Math.min(MAX_UNMARKED_AGE_S, Math.max(MIN_MARKED_AGE_S, 2 * longest));
  }
}
