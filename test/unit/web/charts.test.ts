import fc from "fast-check";
import { expect, test } from "vitest";
import { Series } from "../../../src/web/page/series.ts";
import { Traces } from "../../../src/web/traces.ts";

const traceOf = (times) => ({ name: "temp", count: times.length, times, values: times });

/** The times of the points, with "|" for each gap. */
function drawn(times, breaks = []) {
  const series = new Series();
  series.append(traceOf(times));
  const [, values] = series.since(0, breaks);
  return values.map((value) => value ?? "|").join(" ");
}

test("a pause is a gap if the field's other pauses are much shorter, or the port was gone", () => {
  expect(drawn([1, 2, 3, 9, 10, 11])).toBe("1 2 3 | 9 10 11");
  expect(drawn([1, 2, 3, 4, 10, 16])).toBe("1 2 3 4 | 10 | 16");
  expect(drawn([10, 40, 70, 100])).toBe("10 40 70 100");
  expect(drawn([10, 40, 70, 100], [5, 45, 101])).toBe("10 40 | 70 100");
  // USB delivers a fast sensor's lines in bursts.
  expect(drawn([1, 1, 1, 1.1, 1.1, 1.1])).toBe("1 1 1 1.1 1.1 1.1");
});

test("history goes before the newest points, and a clock that is set back leaves no point in the future", () => {
  const series = new Series();
  series.append(traceOf([4, 5, 6, 7]));
  series.prepend(traceOf([1, 2, 3]));
  series.append(traceOf([5.5]));
  expect(series.since(0, [])[0]).toEqual([1, 2, 3, 4, 5, 5.5]);
});

test("a series keeps little more than a chart can show", () => {
  const series = new Series();
  for (let time = 1; time <= 5000; time++) series.append(traceOf([time]));
  const [times] = series.since(0, []);
  expect(times.length).toBeLessThan(700);
  expect(times[0]).toBeLessThanOrEqual(4400);
});

test("thinning keeps each peak, trough and missing value near its time, and invents no point", () => {
  const reading = fc.tuple(fc.nat(30_000), fc.oneof({ weight: 20, arbitrary: fc.integer() }, fc.constant(Number.NaN)));
  fc.assert(
    fc.property(fc.array(reading, { minLength: 1, maxLength: 200, size: "max" }), (steps) => {
      const traces = new Traces();
      let wallUs = 0;
      const readings = steps.map(([stepUs, value]) => {
        wallUs += stepUs;
        traces.add({ readings: [{ name: "temp", value }], wallUs });
        return { time: wallUs / 1e6, value: Number.isNaN(value) ? null : value };
      });
      const [{ times, values, count }] = traces.take();
      const points = times.map((time, index) => ({ time, value: values[index] }));
      const isKept = ({ time, value }) => {
        const near = points.filter((point) => Math.abs(point.time - time) < 0.1).map((point) => point.value);
        const numbers = near.filter((each) => each !== null);
        return value === null ? near.includes(null) : Math.min(...numbers) <= value && value <= Math.max(...numbers);
      };
      const isReading = (point) => readings.some(({ time, value }) => time === point.time && value === point.value);
      expect([readings.every(isKept), points.every(isReading)]).toEqual([true, true]);
      expect([count, points.at(-1)]).toEqual([readings.length, readings.at(-1)]);
      expect(points.length).toBeLessThanOrEqual(5 * (wallUs / 100_000 + 1));
    }),
  );
});
