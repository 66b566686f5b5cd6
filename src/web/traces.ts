import { CLOCK_NAME, DATE_UNIT } from "../telemetry/readings.ts";
import type { Sample } from "../telemetry/sample-parser.ts";
import { MAX_FIELDS, type Trace } from "./chart-messages.ts";

const BUCKET_S = 0.1;

interface Point {
  /** The reading's place among those of its field. Readings can share a time. */
  order: number;
  time: number;
  value: number | null;
}

/** The readings of one field. Of a burst it keeps the first, lowest, highest and last, so that no spike is lost. */
class Field {
  private readonly trace: Trace;
  private bucket: { first: Point; last: Point; low?: Point; high?: Point; missing?: Point } | undefined;

  constructor(name: string, unit: string | undefined) {
    this.trace = { name, unit, count: 0, times: [], values: [] };
  }

  add(time: number, value: number | null): void {
    const point = { order: this.trace.count++, time, value };
    if (this.bucket && Math.abs(time - this.bucket.first.time) >= BUCKET_S) this.flush();
    this.bucket ??= { first: point, last: point };
    const { bucket } = this;
    bucket.last = point;
    if (value === null) bucket.missing ??= point;
    if (value !== null && value < (bucket.low?.value ?? Number.POSITIVE_INFINITY)) bucket.low = point;
    if (value !== null && value > (bucket.high?.value ?? Number.NEGATIVE_INFINITY)) bucket.high = point;
  }

  flush(): Trace {
    for (const { time, value } of [...new Set(Object.values(this.bucket ?? {}))].sort((a, b) => a.order - b.order)) {
      this.trace.times.push(time);
      this.trace.values.push(value);
    }
    this.bucket = undefined;
    return this.trace;
  }
}

/** Collects samples into the points that the page draws. */
export class Traces {
  private readonly fields = new Map<string, Field>();

  add({ readings, wallUs }: Sample): void {
    for (const { name, value, unit } of readings) {
      if (unit === DATE_UNIT || CLOCK_NAME.test(name)) continue;
      if (!this.fields.has(name) && this.fields.size < MAX_FIELDS) this.fields.set(name, new Field(name, unit));
      this.fields.get(name)?.add(wallUs / 1e6, Number.isFinite(value) ? value : null);
    }
  }

  /** Returns what was added since the last call. */
  take(): Trace[] {
    const traces = [...this.fields.values()].map((field) => field.flush());
    this.fields.clear();
    return traces;
  }
}
