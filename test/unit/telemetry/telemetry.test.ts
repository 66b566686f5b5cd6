import { describe, expect, test } from "vitest";
import { TimeSlicer } from "../../../src/base/time-slices.ts";
import { storedOutput } from "../../../src/connection/output.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { analyse } from "../../../src/telemetry/analyse.ts";
import { chartSvg } from "../../../src/telemetry/chart.ts";
import { querySamples } from "../../../src/telemetry/query.ts";
import { readTelemetry } from "../../../src/telemetry/telemetry.ts";
import { tempDir } from "../../support/scratch.ts";
import { gaussian, range, relativeError, secondOrder } from "../../support/signals.ts";

const store = new JournalStore(tempDir(), 2 ** 30);
let journals = 0;

/** Lines arrive `everyMs` apart, or all at once. Objects are sent as JSON. */
function outputOf(lines, everyMs = 0) {
  const journal = store.openWriter(`j${journals++}`);
  const texts = lines.map((line) => (typeof line === "string" ? line : `${JSON.stringify(line)}\r\n`));
  const stamp = (index) => ({ wallUs: 1.7e15 + index * everyMs * 1000, monoUs: index * everyMs * 1000 });
  journal.appendEvent("open", {}, stamp(0));
  for (const [index, text] of (everyMs ? texts : [texts.join("")]).entries())
    journal.appendReceived(Buffer.from(text), stamp(index));
  journal.close();
  return storedOutput(journal);
}

async function summary(lines, query = {}, everyMs = 0) {
  const { reply } = await readTelemetry(outputOf(lines, everyMs), query, undefined, new AbortController().signal);
  return JSON.parse(JSON.stringify(reply({})));
}

/** The setpoint goes from 20 to 25 (or down to 15) at 50 s. */
function stepped(response, { seconds = 900, hz = 1, noise = 0, quantum = 0, size = 5, seed = 1 } = {}) {
  const random = gaussian(seed);
  const lines = range(seconds * hz, (index) => {
    const t = index / hz - 50;
    const exact = 20 + size * (t < 0 ? 0 : response(t)) + noise * random();
    const temp = quantum ? Math.round(exact / quantum) * quantum : exact;
    return { ms: (index * 1000) / hz, pwm: 100 + (index % 7), temp, sp: t < 0 ? 20 : 20 + size };
  });
  return summary(lines, { time_field: "ms" });
}

const near = (value, truth, tolerance = 0.02) =>
  expect(relativeError(value, truth), `${value} for ${truth}`).toBeLessThan(tolerance);

describe("a step response", () => {
  test.each([0.1, 0.2, 0.3, 0.5, 0.7].flatMap((damping) => [5, -5].map((size) => [damping, size])))(
    "with damping %s and size %s has the analytic figures",
    async (damping, size) => {
      const truth = secondOrder(damping, 0.2);
      const { steps, measured_field } = await stepped(truth.response, { size });
      expect(measured_field).toBe("temp");
      expect(steps).toMatchObject([{ at_s: 50, from: 20, to: 20 + size, settled: true, steady_error: 0 }]);
      near(steps[0].rise_time_s, truth.rise);
      near(steps[0].overshoot_pct, truth.overshoot);
      near(steps[0].settling_time_s, truth.settling);
      if (damping > 0.3) return expect(steps[0].oscillation).toBeUndefined();
      near(steps[0].oscillation.period_s, truth.period);
      expect(steps[0].oscillation.trend).toBe("decaying");
    },
  );

  test.each(range(5, (seed) => seed + 1))("keeps them under noise and a coarse sensor, seed %s", async (seed) => {
    const truth = secondOrder(0.28, 0.05);
    const [step] = (await stepped(truth.response, { hz: 5, noise: 0.05, quantum: 0.0625, seed })).steps;
    near(step.rise_time_s, truth.rise);
    near(step.overshoot_pct, truth.overshoot);
    near(step.settling_time_s, truth.settling);
    near(step.oscillation.period_s, truth.period);
    expect(Math.abs(step.steady_error)).toBeLessThan(0.01);
  });

  test("takes neither noise nor a spike for overshoot", async () => {
    const lag = (t) => 1 - Math.exp(-t / 40) + (t === 400 ? 12 : 0);
    const { steps, fields } = await stepped(lag, { noise: 0.03, quantum: 0.01 });
    expect(steps).toMatchObject([{ overshoot_pct: 0, settled: true }]);
    expect(steps[0].oscillation).toBeUndefined();
    near(steps[0].rise_time_s, 40 * Math.log(9), 0.04);
    expect(fields.temp.outliers).toMatchObject({ count: 1, worst: [{ at_s: 450 }] });
  });

  test("that stops short is measured against where it ends", async () => {
    const truth = secondOrder(0.5, 0.2);
    const [step] = (await stepped((t) => 0.8 * truth.response(t))).steps;
    expect(step).toMatchObject({ settled: true, steady_error: 1 });
    near(step.overshoot_pct, truth.overshoot);
    near(step.settling_time_s, truth.settling);
  });

  test("widens its band to the sensor's resolution, and says so", async () => {
    const { steps } = await stepped((t) => 1 - Math.exp(-t / 40), { quantum: 0.5, noise: 0.15 });
    expect(steps).toMatchObject([{ settled: true, band_pct: 10, overshoot_pct: 0 }]);
  });

  test.each([
    ["still rising", (t) => 1 - Math.exp(-t / 300)],
    ["still ringing", secondOrder(0.02, 0.1).response],
    ["ringing for ever", (t) => 1 - Math.cos(t / 10)],
    ["passing through the band", (t) => t / 845],
    ["not moving", () => 0],
  ])("has not settled when %s", async (_, response) => {
    const { steps, notes } = await stepped(response, { noise: 0.01 });
    expect(steps[0].settled).toBe(false);
    expect(Object.keys(steps[0]).join()).not.toMatch(/settling_time_s|steady_error/);
    expect(notes.join()).toContain("has not settled");
  });

  test("says when samples are missing before it settled", async () => {
    const { response } = secondOrder(0.5, 0.2);
    const lines = range(300, (s) => ({ s, y: response(s - 20), sp: s < 20 ? 0 : 1 }));
    const kept = lines.filter(({ s }) => (s <= 25 || s >= 35) && (s <= 200 || s >= 250));
    expect((await summary(kept, { time_field: "s" })).steps).toMatchObject([{ gap_s: 10 }]);
  });

  test("is found from a start-up, after a ramp, and with a setpoint printed only when it changes", async () => {
    const { response, overshoot } = secondOrder(0.5, 0.2);
    const cases = [
      range(200, (t) => ({ y: t && response(t), sp: 1 })),
      range(200, (t) => ({ y: response(t - 20), sp: Math.min(1, Math.max(0, (t - 19) / 5)) })),
      range(200, (t) => ({ y: response(t - 20), sp: { 0: 0, 20: 1 }[t] })),
    ];
    for (const lines of cases) {
      const { steps } = await summary(lines, {}, 1000);
      expect(steps).toMatchObject([{ from: 0, to: 1 }]);
      near(steps[0].overshoot_pct, overshoot);
    }
  });
});

describe("a field", () => {
  const fieldOf = async (count, value) =>
    (
      await summary(
        range(count, (s) => ({ s, y: value(s) })),
        { time_field: "s" },
      )
    ).fields.y;

  test("has its statistics and trend, and counts what is no number", async () => {
    const values = [2, 4, 4, null, 4, 5, 5, 7, 9];
    expect(await fieldOf(9, (s) => values[s])).toMatchObject({
      count: 8,
      min: 2,
      max: 9,
      mean: 5,
      stddev: 2.1381,
      last: 9,
      invalid: 1,
    });
    expect(await fieldOf(100, (s) => 1e9 + s / 4)).toMatchObject({ mean: 1000000012.38, trend_per_s: 0.25 });
  });

  test.each([
    ["a clean wave", 37.3, 0, 0],
    ["a noisy wave", 120, 0.7, 0],
    ["a wave on a steep trend", 200, 0.02, 0.1],
    ["a wave of two samples", 2, 0.05, 0],
    ["a wave of five samples", 5, 0.05, 0],
  ])("shows the period of %s", async (_, period, noise, slope) => {
    const random = gaussian();
    const { oscillation, outliers } = await fieldOf(
      2000,
      (s) => Math.cos((2 * Math.PI * s) / period) + noise * random() + slope * s,
    );
    near(oscillation.period_s, period);
    near(oscillation.amplitude, 1, 0.25);
    expect([oscillation.trend, outliers]).toEqual(["sustained", undefined]);
  });

  test("of noise, drift or a flickering last digit shows no oscillation and no outliers", async () => {
    for (let seed = 1; seed <= 10; seed++) {
      const random = gaussian(seed);
      let walk = 0;
      const drift = () => {
        walk += random();
        return walk;
      };
      for (const value of [random, drift, () => Math.round(random() / 5), (s) => (s > 200 ? 90 : 10)]) {
        const { oscillation, outliers } = await fieldOf(500, value);
        expect({ seed, oscillation, outliers }).toEqual({ seed });
      }
    }
  });

  test("has outliers, single or double, also at its start", async () => {
    const { outliers } = await fieldOf(100, (s) => ({ 0: 85, 40: -127, 41: -127 })[s] ?? 21);
    expect(outliers).toEqual({
      count: 3,
      worst: [
        { at_s: 40, value: -127 },
        { at_s: 41, value: -127 },
        { at_s: 0, value: 85 },
      ],
    });
  });

  test("with more samples than are kept has exact statistics, and keeps its spike and its gap", async () => {
    const lines = range(70_000, (n) => `${n < 9000 ? n : n + 500} ${n === 40_000 ? 1000 : n % 2}\n`);
    const { fields, gaps, notes } = await summary(["ms y\n", ...lines], { time_field: "ms" });
    expect(fields.y).toMatchObject({ count: 70_000, max: 1000, mean: 0.514286, outliers: { count: 1 } });
    expect(gaps).toMatchObject({ count: 1, total_s: 0.501 });
    expect(notes.join()).toContain("means of 2 samples");
  });

  test("is kept apart from the same name in another unit", async () => {
    const { fields } = await summary(["v=900mV\n", "v=1.2V\n", "v=800mV\n"]);
    expect(fields).toMatchObject({ v: { mean: 850 }, "v (V)": { mean: 1.2 } });
  });

  test("that pauses or stops while others go on is pointed out", async () => {
    const lines = range(100, (s) => ({ a: 1, b: s > 10 && s < 20 ? null : 1, c: s <= 50 ? 1 : undefined }));
    const { fields, gaps } = await summary(lines, {}, 1000);
    expect(gaps).toBeUndefined();
    expect(fields).toMatchObject({ b: { gaps: { longest: [{ at_s: 10, length_s: 10 }] } }, c: { stopped_at_s: 50 } });
  });
});

describe("the device's clock", () => {
  const clocked = (name, time, everyMs = 0, query = {}) =>
    summary(
      range(101, (n) => ({ [name]: time(n), y: n })),
      { time_field: name, ...query },
      everyMs,
    );

  test.each([
    ["uptimeMs", (n) => n * 2, 0, 0.2],
    ["t_us", (n) => n * 100, 0, 0.01],
    ["t", (n) => n * 60, 60_000, 6000],
    ["t", (n) => n * 2, 2, 0.2],
    ["t", (n) => n * 20_000, 20, 2],
    ["at", (n) => new Date(1.7e12 + n * 500).toISOString(), 0, 50],
  ])("has its unit from the name %s or from the pace of arrival", async (name, time, everyMs, duration) => {
    const { duration_s, notes } = await clocked(name, time, everyMs);
    expect([duration_s, notes]).toEqual([duration, []]);
  });

  test("says when its unit is a guess, and takes the one given", async () => {
    expect(await clocked("t", (n) => n * 10)).toMatchObject({
      duration_s: 1,
      notes: [expect.stringContaining("guess")],
    });
    expect(await clocked("t", (n) => n * 10, 0, { time_unit: "s" })).toMatchObject({ duration_s: 1000, notes: [] });
  });

  test.each([
    ["a 32-bit wrap", (n) => (2 ** 32 - 50_500 + n * 1000) % 2 ** 32, { wraps: 1 }],
    ["a signed wrap", (n) => (2 ** 31 - 50_500 + n * 1000) | 0, { wraps: 1 }],
    ["a 16-bit wrap", (n) => (n * 1000) % 2 ** 16, { wraps: 1 }],
    ["a reboot", (n) => (n % 40) * 1000, { restarts: 2 }],
    ["a lost digit", (n) => (n === 50 ? 5000 : n * 1000), {}],
    ["a garbled digit", (n) => (n === 50 ? 950_000 : n * 1000), {}],
  ])("runs on across %s", async (_, time, counts) => {
    const { duration_s, clock } = await clocked("ms", time, 1000);
    expect([duration_s, clock]).toEqual([100, { field: "ms", unit: "ms", first: time(0), ...counts }]);
  });

  test("shows lost lines as gaps", async () => {
    const { gaps } = await clocked("ms", (n) => 1000 * (n + (n > 10 ? 1 : 0) + (n > 60 ? 30 : 0)));
    expect(gaps).toEqual({
      count: 2,
      total_s: 33,
      longest: [
        { at_s: 61, length_s: 31 },
        { at_s: 10, length_s: 2 },
      ],
    });
  });
});

describe("the reply", () => {
  test("says so when fields leaves out the setpoint", async () => {
    const lines = range(40, (n) => ({ temp: n < 22 ? 20 : 25, sp: n < 20 ? 20 : 25 }));
    const note = "For step responses, add sp to `fields`.";
    expect((await summary(lines, { fields: ["temp"] }, 1000)).notes).toEqual([note]);
    const { steps, notes = [] } = await summary(lines, { fields: ["temp", "sp"] }, 1000);
    expect(steps).toHaveLength(1);
    expect(notes).not.toContain(note);
  });

  test("stays under 4 kB with any number of fields and steps, and counts what it leaves out", async () => {
    const wide = (n) => Object.fromEntries(range(300, (field) => [`${"é".repeat(50)}${field}`, 100 + n / 7]));
    const lines = range(600, (n) => ({
      sp: Math.floor(n / 6) % 2,
      y: Math.floor((n - 1) / 6) % 2,
      ...(n % 20 === 0 && wide(n)),
    }));
    const reply = await summary(lines, {}, 100);
    expect(Buffer.byteLength(JSON.stringify(reply))).toBeLessThan(4000);
    expect(Object.keys(reply.fields).length + reply.omitted.fields).toBe(302);
    expect(reply.steps.length + reply.omitted.steps).toBe(99);
    expect(reply.steps.at(-1).at_s).toBe(59.4);
  });

  test("finds the stream after a boot full of other numbers", async () => {
    const { fields } = await summary([...range(400, (n) => `reg${n}=1\n`), ...range(400, () => "temp=1\n")]);
    expect(Object.keys(fields)).toEqual(["temp"]);
  });

  test("never takes half a line, and knows a header from before its span", async () => {
    const { fields } = await summary(["a,b\n", "123,1\n", "456,2\n", "789,3\n", "100,2"], { since: "5" });
    expect(fields).toMatchObject({ a: { count: 2, min: 456 }, b: { last: 3 } });
  });

  test("names the nearest field, and explains an empty result", async () => {
    await expect(summary(["temp=1\n"], { fields: ["tmp"] })).rejects.toThrow('Did you mean "temp"');
    await expect(summary(["temp=1\n"], { time_field: "t" })).rejects.toThrow("time_field");
    const grouped = await summary(["a;b\n", ...range(20, (n) => (n ? `${n} 000;2\n` : "0;2\n"))]);
    expect(grouped.notes.join()).toContain("Most values of a are no numbers");
    expect((await summary(["a=1\n", ...range(20, () => "busy\n")])).notes.join()).toContain("Few lines");
    expect(await summary(["hello\n"])).toMatchObject({
      samples: 0,
      other_lines: 1,
      notes: [expect.stringContaining("No line")],
    });
  });
});

test("a chart of more samples than are kept has an axis for their whole range, but not for a spike", async () => {
  const lines = range(70_000, (n) => `ms=${n} v=${n === 30_001 ? 1e6 : 100 + 50 * (n % 2) + (n % 5)}\n`);
  const slicer = new TimeSlicer(new AbortController().signal);
  const svg = chartSvg(await analyse(await querySamples(outputOf(lines), { time_field: "ms" }, slicer), slicer));
  const axis = [...svg.matchAll(/text-anchor="end">(\d+)</g)].map(([, tick]) => Number(tick));
  expect([axis[0], axis.at(-1)]).toEqual([100, 150]);
  expect(svg).toMatch(/v \(mean and range\).*outliers: 1</);
});

describe("lines in a library's own words", () => {
  test("are read from the first, also when they begin long after the span does", async () => {
    const filler = range(5000, (index) => `count=${index}\r\n`);
    const lines = range(
      20,
      () => "Approx. Altitude = 12.5 m\r\nI (5) in: t=20\r\nI (6) out: t=5\r\n$SENS,12,34*5A\r\n",
    );
    const reply = await summary(["Devices found:\r\n", ...filler, ...lines]);
    expect(reply.fields).toMatchObject({
      "Approx. Altitude": { count: 20, mean: 12.5 },
      "in t": { count: 20, mean: 20 },
      "out t": { count: 20, mean: 5 },
    });
    expect(reply.other_lines).toBe(21);
    expect(reply.notes).toContain("20 lines like this were not understood: $SENS,12,34*5A");
  });

  test("Teleplot's times are a clock, and no field", async () => {
    const reply = await summary([">temp:1000:1;2000:2;3000:3§C\r\n", "ready\r\n"], { time_field: "timestamp" });
    expect(reply).toMatchObject({ samples: 3, other_lines: 1, duration_s: 2, fields: { temp: { trend_per_s: 1 } } });
    expect([Object.keys(reply.fields), reply.omitted]).toEqual([["temp"], undefined]);
  });

  test("more names than are counted are said to be at least that many", async () => {
    const { omitted } = await summary(range(10_100, (index) => `n${index}=1\r\n`));
    expect(omitted).toMatchObject({ at_least: true, hint: expect.stringContaining(`at least ${omitted.fields}`) });
  });
});
