import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { range, relativeError, secondOrder } from "../support/signals.ts";
import { SOON } from "../support/usb-bench.ts";

const truth = secondOrder(0.3, 0.05);
const MESSAGES = [
  "\x1b[0;33mW (5120) wifi: no answer from the access point, retry=3\x1b[0m",
  "[00:00:05.373,000] <inf> fan: tachometer is fine",
];

/** An hour at 1 Hz, whose setpoint changes after ten minutes. */
function hour(print) {
  const lines = range(3600, (s) => {
    const temp = Number((22 + 3 * truth.response(s - 600)).toFixed(3));
    const line = print({ t_ms: s * 1000, temp, sp: s < 600 ? 22 : 25, fan: Math.round(900 - 30 * temp) });
    return s % 100 === 50 ? `${MESSAGES[(s % 200) >> 7]}\r\n${line}` : line;
  });
  return `${lines.join("\r\n")}\r\nthe end\r\n`;
}

const pairs = (sign, separator) => (sample) =>
  Object.entries(sample)
    .map((pair) => pair.join(sign))
    .join(separator);
const FORMS = {
  json: hour(JSON.stringify),
  logged: hour((sample) => `\x1b[0;32mI (${sample.t_ms}) pid: ${pairs("=", " ")(sample)}\x1b[0m`),
  labelled: hour(pairs(":", ",")),
  bare: `t_ms\ttemp\tsp\tfan\r\n${hour((sample) => Object.values(sample).join("\t"))}`,
};

async function play(call, name, output) {
  const device = startDevice();
  await call("open", { port: device.path, name });
  await device.write(output);
  expect((await call("read", { connection: name, until: "the end", timeout_ms: 60_000 })).stop).toBe("match");
}

test("an hour in any form gives the analytic figures in under 4 kB, also after a close and a restart", async () => {
  const first = await startServer();
  const replies = [];
  for (const [connection, output] of Object.entries(FORMS)) {
    await play(first.call, connection, output);
    const { content, structuredContent } = await first.raw("telemetry", { connection, time_field: "t_ms" });
    expect(content).toHaveLength(1);
    expect(Buffer.byteLength(content[0].text)).toBeLessThan(4000);
    expect(structuredContent).toMatchObject({ samples: 3600, duration_s: 3599, interval_s: 1, measured_field: "temp" });
    replies.push(structuredContent);
  }
  const [{ fields, steps }] = replies;
  for (const reply of replies) expect([reply.fields, reply.steps]).toEqual([fields, steps]);
  expect(Object.keys(fields)).toEqual(["temp", "sp", "fan"]);
  expect(fields.sp).toMatchObject({ count: 3600, min: 22, max: 25, mean: 24.5, last: 25 });
  const [step] = steps;
  const measured = {
    rise: step.rise_time_s,
    overshoot: step.overshoot_pct,
    settling: step.settling_time_s,
    period: step.oscillation.period_s,
  };
  for (const [name, value] of Object.entries(measured))
    expect(relativeError(value, truth[name]), name).toBeLessThan(0.02);

  await first.call("close", { connection: "json" });
  expect((await first.call("telemetry", { connection: "json", time_field: "t_ms" })).steps).toEqual(steps);
  await first.kill();
  const { call, refused } = await startServer(first);
  expect(await call("telemetry", { connection: "bare", time_field: "T_MS" })).toMatchObject({ fields, steps });
  expect(Object.keys((await call("telemetry", { connection: "bare", fields: "fan" })).fields)).toEqual(["fan"]);
  expect((await refused("telemetry", { connection: "bare", setpoint_field: "spx" })).message).toContain('"sp"');
});

test("crashes and reboots leave the reply under 4 kB, and a reboot is placed where its boot begins", async () => {
  const { call, raw, logOf } = await startServer();
  const device = startDevice();
  const { log_path } = await call("open", { port: device.path });
  const boot =
    "ESP-ROM:esp32s3-20210327\r\nBuild:Mar 27 2021\r\nrst:0xc (RTC_SW_CPU_RST),boot:0x8 (SPI_FAST_FLASH_BOOT)\r\n";
  const frames = range(30, (n) => `0x4200${1000 + n}:0x3fc9${1000 + n}`).join(" ");
  const panic = (n) =>
    `assert failed: control_step main.c:${n} (${"a && ".repeat(30)}b)\r\n\r\nBacktrace: ${frames}\r\n\r\n`;
  await device.write(`${FORMS.json}${boot}ready\r\n`);
  expect((await call("read", { until: "ready" })).events).toMatchObject([
    { type: "reboot", offset: FORMS.json.length },
  ]);
  await device.write(`${range(12, (n) => `${panic(n)}Rebooting...\r\n${boot}`).join("")}over\r\n`);
  // Any call about the connection would be told the events first.
  await expect.poll(() => logOf({ log_path }), SOON).toContain("over\n");
  const { content, structuredContent } = await raw("telemetry", { time_field: "t_ms" });
  expect(Buffer.byteLength(content[0].text)).toBeLessThan(4000);
  expect(structuredContent.events).toContainEqual(expect.objectContaining({ type: "crash" }));
  expect(Object.keys(structuredContent.fields)).toEqual(["temp", "sp", "fan"]);
});

test("a chart comes as an image and as a file, whatever a field is called", async () => {
  const { call, raw, client } = await startServer({ version: "2026-07-28", args: ["--read-only"] });
  await play(call, "serial", FORMS.json.replaceAll("fan", "</text>&\\u0001"));
  const { content, structuredContent } = await raw("telemetry", { time_field: "t_ms", plot: true });
  expect(content).toMatchObject([{ type: "text" }, { type: "image", mimeType: "image/png" }]);
  const png = Buffer.from(content[1].data, "base64");
  expect([png.toString("latin1", 1, 4), png.readUInt32BE(16)]).toEqual(["PNG", 960]);
  expect(readFileSync(structuredContent.plot_path).equals(png)).toBe(true);
  expect(JSON.stringify(structuredContent).length).toBeLessThan(4000);
  const { tools } = await client.listTools();
  expect(JSON.stringify(tools.find(({ name }) => name === "telemetry")).length).toBeLessThan(800);
});
