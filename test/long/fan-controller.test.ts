import { EventEmitter, once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { packagePath } from "../../src/base/package-root.ts";
import { readConfig } from "../../src/bench/config.ts";
import { readFlashImage } from "../../src/transport/sim/intel-hex.ts";
import { openSim } from "../../src/transport/sim/open-sim.ts";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { powerOn } from "../support/fan-controller.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { UNO_SETTINGS } from "../support/sim.ts";

const BOARD = "sim://uno?firmware=fan-controller";

it("says which firmware a virtual board starts with, unless the caller chose it", async () => {
  const { call } = await startServer();
  expect((await call("open", { port: "sim://uno" })).hint).toContain("uno-hello");
  expect((await call("open", { port: BOARD })).hint).toBeUndefined();
});

/** A server in a copy of the example, with a person who agrees to everything. */
async function startBench(editConfig = (toml) => toml) {
  const project = tempDir();
  cpSync(packagePath("examples/fan-controller"), project, {
    recursive: true,
    filter: (path) => !path.endsWith("/build"),
  });
  const config = join(project, "benchwire.toml");
  writeFileSync(config, editConfig(readFileSync(config, "utf8")));
  const asked = [];
  const server = await startServer({
    project,
    capabilities: { elicitation: { form: {} } },
    beforeConnect: (client) =>
      client.setRequestHandler("elicitation/create", ({ params }) => {
        asked.push(params.message);
        return { action: "accept", content: { approve: true } };
      }),
  });
  async function approved(tool, args) {
    const { dry_run, token } = await server.call(tool, args);
    expect(dry_run).toBe(true);
    return server.call(tool, { ...args, token });
  }
  /** The next sample that matches, and the offset after it. */
  async function sample(pattern = "", from = "now") {
    const until = `(\\{.*${pattern}.*\\})`;
    const read = await server.call("read", { from, until, match: "regex", timeout_ms: 40_000, max_bytes: 400 });
    expect(read.stop).toBe("match");
    return { ...JSON.parse(read.groups[0]), next: read.next };
  }
  return { ...server, asked, approved, sample };
}

it("shows too much integral gain as overshoot and oscillation, which a lower gain cures", async () => {
  const { call, raw, refused, sample, asked, client } = await startBench((toml) =>
    toml.replace(/min_interval_ms = \d+/, ""),
  );
  await call("open", { port: `${BOARD}&speed=200` });
  async function letPass(seconds) {
    const { t_s, next } = await sample();
    return sample(`"t_s":${t_s + seconds},`, next);
  }
  async function step(value, seconds) {
    const { next: since } = await sample();
    await letPass(2);
    expect(await call("setpoint", { name: "SP", value, timeout_ms: 30_000 })).toMatchObject({
      reply: `OK SP ${value}`,
    });
    const { next: before } = await letPass(seconds);
    return raw("telemetry", { since, before, time_field: "t_s", plot: true });
  }
  const setGain = (value) => call("setpoint", { name: "KI", value, timeout_ms: 30_000 });

  await letPass(60);
  await setGain(2);
  const ringing = await step(25, 260);
  await setGain(0.35);
  await letPass(130);
  const cured = await step(26, 180);

  const [before] = ringing.structuredContent.steps;
  expect(ringing.structuredContent).toMatchObject({ setpoint_field: "sp", measured_field: "temp", interval_s: 1 });
  expect(before).toMatchObject({ from: 26, to: 25 });
  expect(before.overshoot_pct).toBeGreaterThan(40);
  expect(before.oscillation.period_s).toBeGreaterThan(55);
  expect(before.oscillation.period_s).toBeLessThan(90);
  expect(ringing.content[1]).toMatchObject({ type: "image", mimeType: "image/png" });
  const [after] = cured.structuredContent.steps;
  expect(after).toMatchObject({ from: 25, to: 26, settled: true });
  expect(after.overshoot_pct).toBeLessThan(5);
  expect(after.oscillation).toBeUndefined();

  // Only the keep-alive was sent for minutes of the board's time. It held the link, and left one line in the journal.
  expect((await call("log", { grep: "link_lost" })).matches).toBe(0);
  const { text } = await call("log", { events: true, lines: 100_000, max_bytes: 1_000_000 });
  expect(text.match(/PING/g)).toHaveLength(1);
  expect(asked).toEqual([]);
  expect((await refused("setpoint", { name: "KI", value: 5 })).code).toBe("setpoint_out_of_range");
  expect((await refused("send", { data: "SP 31\n" })).code).toBe("setpoint_out_of_range");

  const { messages } = await client.getPrompt({ name: "tune_controller", arguments: { connection: "serial" } });
  expect(messages[0].content.text).toMatch(/on "serial".*You are the operator/s);
});

it("serves the bridge tools, and goes safe when the sensor is pulled out", async () => {
  const { call, refused, approved, sample, asked } = await startBench();
  await call("open", { port: `${BOARD}&speed=20` });
  await sample('"run"');
  const patient = { timeout_ms: 30_000 };

  expect(await approved("i2c_write", { address: 0x76, data: [0xf4, 0x27], ...patient })).toMatchObject({ ok: true });
  expect(asked).toEqual([expect.stringContaining("I2C_WRITE,76,f4,27")]);
  expect(await call("i2c_read", { address: 0x76, register: 0xf4, ...patient })).toMatchObject({ data: [0x27] });
  expect(await call("i2c_read", { address: 0x68, register: 0xd0, ...patient })).toMatchObject({ ok: false });
  expect(await call("gpio", { pin: 2, mode: "IN", ...patient })).toMatchObject({ value: 0 });
  expect((await refused("gpio", { pin: 9, mode: "OUT", value: 0 })).code).toBe("pin_forbidden");

  // Written slowly, this line takes many periods of the keep-alive, which must not land inside it.
  const slow = await call("send", { data: "KD 1.25\n", char_delay_ms: 40, until: ["OK KD 1.25", "ERR"], ...patient });
  expect(slow.matched).toBe("OK KD 1.25");

  await approved("gpio", { pin: 7, mode: "OUT", value: 1, ...patient });
  expect(await sample("sensor_lost")).toMatchObject({ temp: null, fan: 100 });
  await approved("gpio", { pin: 7, mode: "OUT", value: 0, ...patient });
  expect((await sample('"run"')).temp).toBeLessThan(26);
});

it.skipIf(!requireRig("avr-gcc"))("is shipped as built from its source (after an edit, run `make ship`)", async () => {
  const { call, approved, sample, project } = await startBench();
  await call("open", { port: "sim://uno?speed=20" });
  expect(await approved("flash", { until: "fan-controller ready", wait_ms: 100_000 })).toMatchObject({ ok: true });
  await sample('"run"');

  function transcript(flash) {
    const { run } = powerOn(flash);
    return [
      run(5, "SP 25\nKD 9\nKI 99\nI2C_READ,76,fa,03\nhelp\n"),
      run(2, "GPIO,7,OUT,1\n"),
      run(7, "GPIO,7,IN\n", ""),
    ];
  }
  expect(transcript(await readFlashImage(join(project, "build/app.hex")))).toEqual(transcript());
});

it("sends its keep-alive to no port that the user has not named", () => {
  const { guard } = readConfig(packagePath("examples/fan-controller/benchwire.toml"));
  expect(guard.flatMap(({ port }) => port)).toEqual(["sim://uno"]);
});

it("goes safe by itself when the server is killed, and not while the agent is idle", async () => {
  // The board lives in this process, behind a pty, so that it outlives the server.
  const device = startDevice();
  const arrivals = new EventEmitter();
  let printed = "";
  const board = await openSim(`${BOARD}&speed=2`, UNO_SETTINGS, {
    data(bytes) {
      printed += bytes;
      void device.write(bytes);
      arrivals.emit("data");
    },
    ended() {},
  });
  onTestFinished(() => board.close());
  device.onData((bytes) => board.write(bytes));
  async function printsFromNow(pattern) {
    for (printed = ""; !pattern.test(printed); ) await once(arrivals, "data");
    return printed;
  }

  const { call, kill } = await startBench((toml) =>
    toml.replace('"sim://uno"]', `"${device.path}"]`).replace("interval_ms = 1000 }", "interval_ms = 100 }"),
  );
  expect((await call("open", { port: device.path })).keep_alive).toEqual({ line: "PING", interval_ms: 100 });
  await printsFromNow(/"run"/);
  expect(await printsFromNow(/("state".*){7}/s)).not.toContain("link_lost");

  await kill();
  const lastWords = await printsFromNow(/link_lost"\}/);
  expect(lastWords).toMatch(/"fan":100\.0,.*link_lost/);
  expect(lastWords.match(/"run"/g)?.length ?? 0).toBeLessThanOrEqual(6);
  expect(device.received().toString()).toMatch(/^(PING\n)+$/);
});
