import type { Update } from "../ipc/views.ts";
import { CLOCK_NAME, DATE_UNIT } from "../telemetry/readings.ts";
import { type Sample, SampleParser } from "../telemetry/sample-parser.ts";
import { TextView } from "../text/text-view.ts";
import type { Trace } from "./messages.ts";

const MAX_FIELDS = 64;
const BUCKET_S = 0.05;
const WIDTH = 80;
const MAX_LINE_CHARACTERS = 128 * 1024;

/** Adds a point. Of a burst of points only the lowest and the highest are kept, so that no spike is lost. */
function addPoint({ times, values }: Trace, time: number, value: number | null): void {
  const [first, second] = [values.at(-2), values.at(-1)];
  if (time - (times.at(-2) ?? 0) >= BUCKET_S) {
    times.push(time);
    values.push(value);
  } else if (value === null) return;
  else if (typeof first !== "number" || typeof second !== "number") values[values.length - 1] = value;
  else if (value > Math.max(first, second)) values.splice(-2, 2, Math.min(first, second), value);
  else if (value < Math.min(first, second)) values.splice(-2, 2, Math.max(first, second), value);
}

/** Extracts telemetry from one connection's updates. It runs in the `ui` process, so that it never slows the bench. */
export class Traces {
  private readonly found = new Map<string, Trace>();
  private readonly parser = new SampleParser((sample) => this.add(sample));
  private view = this.newView();
  private unfinished = "";
  private offset = 0;

  take({ output, stamps, skipped, entries, fullScreen }: Update): Trace[] {
    if (skipped > 0) [this.view, this.unfinished] = [this.newView(), ""];
    if (entries.some((entry) => "event" in entry && entry.event === "boot")) this.parser.restart();
    let bytes = Buffer.from(output, "base64");
    for (const [length, at] of stamps) {
      this.view.push(bytes.subarray(0, length), this.offset, { wallUs: at * 1000, monoUs: at * 1000 });
      this.offset += length;
      bytes = bytes.subarray(length);
    }
    // The lines to come are read by what the lines so far have shown.
    this.parser.layout = this.parser.survey.layout;
    const traces = [...this.found.values()];
    this.found.clear();
    return fullScreen ? [] : traces;
  }

  private newView(): TextView {
    return new TextView(WIDTH, {
      lines: (text, marks) => {
        const lines = (this.unfinished + text).split("\n");
        this.unfinished = (lines.pop() ?? "").slice(0, MAX_LINE_CHARACTERS);
        const [first] = marks;
        if (first) for (const line of lines) this.parser.push(line, first.stamp.wallUs);
      },
    });
  }

  private add({ readings, wallUs }: Sample): void {
    for (const { name, value, unit } of readings) {
      if (unit === DATE_UNIT || CLOCK_NAME.test(name)) continue;
      if (!this.found.has(name) && this.found.size < MAX_FIELDS)
        this.found.set(name, { name, unit, count: 0, newest: null, times: [], values: [] });
      const trace = this.found.get(name);
      if (!trace) continue;
      trace.count++;
      trace.newest = Number.isFinite(value) ? value : null;
      addPoint(trace, wallUs / 1e6, trace.newest);
    }
  }
}
