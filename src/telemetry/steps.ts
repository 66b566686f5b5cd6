import { at, extent, indexAt, mean } from "./numbers.ts";
import type { Change } from "./recording.ts";
import type { Trace } from "./series.ts";
import type { Signal } from "./signal.ts";
import { MIN_SAMPLES, type StepChange } from "./step-response.ts";

const COMPARED = 500;

/** The mean distance of a field from the setpoint. The measured field is the one with the least. */
export function trackingError(field: Trace, setpoint: Trace): number {
  const count = Math.min(COMPARED, field.times.length);
  const distances = new Float64Array(count).map((_, number) => {
    const index = Math.floor((number * field.times.length) / count);
    const current = Math.max(0, indexAt(setpoint.times, at(field.times, index) + 1e-9) - 1);
    return Math.abs(at(field.values, index) - at(setpoint.values, current));
  });
  return mean(distances);
}

/** Changes too close together to have responses of their own, as in a ramp, make one step. */
export function stepsOf(changes: Change[], secondsPerTick: number, { times }: Signal): StepChange[] {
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

/** Under a setpoint that never changes, a signal that begins far from it and closes in is answering a step too. */
export function startUpStep({ times, values, noise }: Signal, to: number): StepChange[] {
  const from = at(values, 0);
  const distance = Math.abs(to - from);
  const farthest = (part: Float64Array): number => {
    const { low, high } = extent(part);
    return Math.max(high - to, to - low);
  };
  const closesIn = farthest(values) < 1.1 * distance && farthest(values.subarray(-values.length / 4)) < distance / 2;
  return closesIn && distance > 20 * noise ? [{ time: at(times, 0), from, to }] : [];
}
