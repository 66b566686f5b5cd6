import { appendFileSync, existsSync, linkSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { pause, startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { linesShim, requireRig, startEsp, tempDir } from "../support/rigs.ts";
import { folderWith, heartbeatProject, idfStandIn, withFirmware } from "../support/stand-ins.ts";
import { CH340, SOON, USB_JTAG, usbBench } from "../support/usb-bench.ts";
import { movableWallClock } from "../support/wall-clock.ts";

const DIALECT = ["--dialect", "esp32-ai-loop"];
const UNO = { vid: 0x2341, pid: 0x0043, name: "ttyACM9", location: "1-9" };

async function esp(options = {}) {
  const port = await startEsp(options);
  onTestFinished(port.stop);
  return port;
}

/** How often reset was held: RTS on while DTR is off. */
async function pulses(port) {
  await port.sync();
  const held = port.transitions.map(({ dtr, rts }) => rts && !dtr);
  return held.filter((now, index) => now && !held[index - 1]).length;
}

const stateOf = (call) => async () => (await call("monitor_status")).state;

describe.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("esp32-ai-loop with real esptool", () => {
  test("sets the target, builds, monitors, flashes and finds tick=", async () => {
    const log = join(tempDir(), "boot.log");
    writeFileSync(log, "\x1b[0;32mI (260) heartbeat: tick=0\x1b[0m\r\n");
    const [idf, project, usb, board] = [idfStandIn("activated"), heartbeatProject(), usbBench(), await esp({ log })];
    const port = usb.sysfs.plug({ ...CH340, name: "ttyUSB0", location: "1-1", target: board.path });
    const uno = usb.plug(UNO);
    const env = { ...idf.env, ...linesShim(), IDF_TARGET: undefined, ESPPORT: undefined };
    const { call, client } = await usb.startServer({ project, env, args: DIALECT });
    expect((await client.listTools()).tools).toHaveLength(11);
    expect((await call("list_ports")).ports).toMatchObject([
      { port: uno.path, is_known_esp: false },
      { port, vid: "0x1a86", pid: "0x7523", is_known_esp: true },
    ]);

    const image = join(project, "build/hello_heartbeat.bin");
    expect(await call("set_target", { target: "esp32s3" })).toMatchObject({ ok: true, target: "esp32s3" });
    expect(await call("build")).toMatchObject({ ok: true, target: "esp32s3" });
    expect(existsSync(image)).toBe(true);
    const log_path = join(project, "logs/serial.log");
    expect(await call("start_monitor")).toMatchObject({ running: true, port, baud: 115200, log_path, reset: true });
    await expect.poll(async () => (await call("tail_log")).text, SOON).toMatch(/^ESP-ROM:/);
    expect(await call("flash", { target: "esp32c3" })).toMatchObject({ ok: true, target: "esp32c3", port });
    await expect.poll(() => call("grep_log", { pattern: "tick=" }), SOON).toMatchObject({ matches: 1 });
    expect(readFileSync(log_path, "utf8")).toMatch(/ESP-ROM:.*\n.*\nI \(260\) heartbeat: tick=0\n$/);
    expect(idf.calls().at(-1)).toEqual(["idf.py", "-p", port, "flash"]);

    // The chip refuses an image for another target, which a flash that names none must still build.
    await call("set_target", { target: "esp32s3" });
    expect(await call("flash")).toMatchObject({ ok: false, stage: "flash", target: "esp32s3" });
    await expect.poll(async () => (await call("grep_log", { pattern: "tick=" })).matches, SOON).toBeGreaterThan(1);
    expect(await call("monitor_status")).toMatchObject({ running: true, state: "open", last_error: null });

    expect(await call("clean")).toMatchObject({ ok: true });
    expect(existsSync(image)).toBe(false);
    appendFileSync(join(project, "main/heartbeat.c"), "int broken = missing;\n");
    expect(await call("build")).toMatchObject({
      ok: false,
      diagnostics: [{ file: "main/heartbeat.c", severity: "error" }],
    });
  });
});

describe.skipIf(!requireRig("pty"))("esp32-ai-loop resets", () => {
  async function monitored(identity, settings = {}, options = {}) {
    const usb = usbBench();
    let board = null;
    const plug = async () => {
      board = await esp();
      usb.sysfs.plug({ ...identity, name: "ttyUSB0", location: "1-1", target: board.path });
    };
    await plug();
    const server = await usb.startServer({ env: linesShim(), args: DIALECT, ...options });
    const started = await server.call("start_monitor", settings);
    const replug = async () => {
      usb.sysfs.unplug("ttyUSB0");
      await board.stop();
      await expect.poll(stateOf(server.call), SOON).toBe("reconnecting");
      await plug();
      await expect.poll(stateOf(server.call), SOON).toBe("open");
    };
    return { ...server, usb, started, replug, pulses: () => pulses(board), board: () => board };
  }

  test("on every connect, and by the tool with or without a monitor", async () => {
    const { call, refused, replug, pulses, board, usb, started } = await monitored(CH340, { baud: 74880 });
    expect(await pulses()).toBe(1);
    expect(board().transitions.at(-1).baud).toBe(74880);
    await replug();
    await expect.poll(pulses, SOON).toBe(1);
    expect(await call("reset")).toMatchObject({ ok: true, text: expect.stringContaining("ESP-ROM:") });
    expect(await pulses()).toBe(2);
    expect(await call("monitor_status")).toMatchObject({
      uptime_s: expect.toSatisfy((s) => s > 0.5),
      last_error: expect.any(String),
    });

    await call("close_monitor");
    expect(await call("monitor_status")).toMatchObject({ running: false, port: null });
    usb.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-2" });
    expect((await refused("reset")).code).toBe("ambiguous_port");
    expect(await call("reset", { port: started.port })).toMatchObject({ ok: true });
    expect(await pulses()).toBe(3);
    const other = await usb.startServer({ env: linesShim() });
    expect((await other.call("open", { port: started.port })).state).toBe("open");
  });

  test.each([
    ["when turned off", CH340, { reset_on_connect: false }, [], 0],
    ["under --read-only", CH340, {}, ["--read-only"], 0],
    ["when native USB returns from a reset", USB_JTAG, {}, [], 1],
  ])("not %s", async (_, identity, settings, flags, atStart) => {
    const { replug, pulses } = await monitored(identity, settings, { args: [...DIALECT, ...flags] });
    expect(await pulses()).toBe(atStart);
    await replug();
    await pause(300);
    expect(await pulses()).toBe(0);
  });

  test.skipIf(!requireRig("faketime"))("not when the wall clock jumps while native USB is being reset", async () => {
    const [clock, lines] = [movableWallClock(), linesShim()];
    const env = { ...clock.env, ...lines, LD_PRELOAD: `${lines.LD_PRELOAD}:${clock.env.LD_PRELOAD}` };
    const { replug, pulses } = await monitored(USB_JTAG, {}, { env });
    expect(await pulses()).toBe(1);
    clock.jump("+1d");
    await replug();
    await pause(300);
    expect(await pulses()).toBe(0);
  });

  test("on a guarded port only with a token", async () => {
    const project = projectWith(guardToml("**/ttyUSB0", 'approval = "token"'));
    const { call, started, pulses, replug, usb } = await monitored(CH340, {}, { project });
    expect(started).toMatchObject({ running: true, reset: false, dry_run: true });
    expect(await pulses()).toBe(0);
    expect(await call("start_monitor", { token: started.token })).toMatchObject({ reset: true });
    expect(await pulses()).toBe(1);
    await replug();
    await call("close_monitor");
    const { token } = await call("reset");
    expect(await pulses()).toBe(0);
    expect(await call("reset", { token })).toMatchObject({ ok: true });
    expect(await pulses()).toBe(1);

    expect((await call("reset")).dry_run).toBe(true);
    await call("close_monitor");
    const other = await usb.startServer({ env: linesShim() });
    expect((await other.call("open", { port: started.port })).state).toBe("open");
  });

  test("a reset that the client declined can still be approved in a terminal", async () => {
    const { path: port } = await esp();
    const desk = startDesk({ project: projectWith(guardToml(port)) });
    const { call, refused } = await desk.client(DIALECT, {
      env: linesShim(),
      capabilities: { elicitation: {} },
      beforeConnect: (client) => client.setRequestHandler("elicitation/create", () => ({ action: "decline" })),
    });
    const { token } = await call("reset", { port });
    expect((await refused("reset", { port, token })).code).toBe("approval_declined");
    const person = desk.terminal("approve");
    await person.sees("[y/N]");
    person.type("y\r");
    await person.exited;
    expect(await call("reset", { port, token })).toMatchObject({ ok: true });
  });

  test("without a monitor, a reset leaves the port open for a flash that is building", async () => {
    const { path: port } = await esp();
    const build = ["sh", "-c", "touch building; until [ -e go ]; do sleep 0.02; done"];
    const project = withFirmware({ build, flash: ["true"] });
    const { call, refused } = await startServer({ project, args: DIALECT, env: linesShim() });
    const flashing = call("flash", { port });
    await expect.poll(() => existsSync(join(project, "building")), SOON).toBe(true);
    await call("reset", { port });
    await call("close_monitor");
    writeFileSync(join(project, "go"), "");
    expect(await flashing).toMatchObject({ stage: "boot", port, text: expect.stringContaining("ESP-ROM:") });
    expect((await refused("reset", { port: startDevice().path })).hint).toContain("reset button");
  });
});

describe("esp32-ai-loop logs", () => {
  test("are searched without a monitor, appended to, and truncated on request", async () => {
    const numbered = Array.from({ length: 30_000 }, (_, index) => `I (${index}) app: tick=${index}\r\n`);
    const project = folderWith({ "logs/serial.log": `${numbered.join("")}E (9) wifi: Failed\r\n` });
    const device = startDevice();
    const { call, refused } = await startServer({ project, args: DIALECT, env: { ESPPORT: device.path } });
    const lines = async (tool, args) => (await call(tool, args)).text.split("\n");
    expect(await lines("tail_log")).toHaveLength(50);
    expect(await lines("tail_log", { lines: 2 })).toEqual(["I (29999) app: tick=29999", "E (9) wifi: Failed"]);
    expect(await lines("grep_log", { pattern: "tick=\\d+$" })).toHaveLength(100);
    expect(await call("grep_log", { pattern: "tick=", lines: 1 })).toMatchObject({
      matches: 30_000,
      text: "I (29999) app: tick=29999",
    });
    expect((await call("grep_log", { pattern: "tick=", last_n_only: 3 })).matches).toBe(2);
    expect((await call("grep_log", { pattern: "failed" })).matches).toBe(0);
    expect((await call("grep_log", { pattern: "failed", case_insensitive: true })).matches).toBe(1);
    expect((await call("tail_log", { lines: 1_000_000 })).truncated).toBe(true);
    expect((await refused("grep_log", { pattern: "(" })).code).toBe("invalid_argument");
    expect(await call("tail_log", { log_path: "none.log" })).toMatchObject({ ok: false, text: "" });

    const prints = async (line) => {
      await device.write(`${line}\r\n`);
      await expect.poll(() => lines("tail_log", { lines: 1 }), SOON).toEqual([line]);
    };
    await refused("start_monitor", { port: `${device.path}-absent`, truncate: true });
    expect(await call("start_monitor")).toMatchObject({ running: true, reset: false });
    await prints("appended");
    expect(await lines("tail_log", { lines: 2 })).toEqual(["E (9) wifi: Failed", "appended"]);
    await call("start_monitor", { truncate: true });
    await prints("fresh");
    await call("start_monitor", { log_path: "out/run.log" });
    await prints("elsewhere");
    expect(readFileSync(join(project, "logs/serial.log"), "utf8")).toBe("fresh\n");
    expect(await lines("grep_log", { pattern: ".", log_path: "logs/serial.log" })).toEqual(["fresh"]);
    expect(readFileSync(join(project, "out/run.log"), "utf8")).toBe("elsewhere\n");
  });

  test("a path reaches only a log in the project, and a port only the allowlist", async () => {
    const outside = folderWith({ "other.log": "kept\n" });
    const project = folderWith({ "main.c": "kept\n", "folder.log/x": "" }, heartbeatProject());
    symlinkSync(join(project, "main.c"), join(project, "source.log"));
    symlinkSync(outside, join(project, "away"));
    linkSync(join(project, "main.c"), join(project, "twin.log"));
    const device = startDevice();
    const args = [...DIALECT, "--allowlist", `${device.path},${device.pty}`];
    const { refused } = await startServer({ project, args, env: { HOME: tempDir(), IDF_PATH: undefined } });
    const monitor = { port: device.path, truncate: true };
    for (const log_path of [
      "main.c",
      "source.log",
      "away/other.log",
      join(outside, "other.log"),
      "../x.log",
      "folder.log",
    ]) {
      for (const [tool, more] of [
        ["start_monitor", monitor],
        ["tail_log", {}],
        ["grep_log", { pattern: "." }],
      ])
        expect((await refused(tool, { log_path, ...more })).code).toMatch(/path_not_allowed|invalid_argument/);
    }
    expect((await refused("start_monitor", { ...monitor, log_path: "twin.log" })).code).toBe("path_not_allowed");
    for (const file of [join(project, "main.c"), join(outside, "other.log")])
      expect(readFileSync(file, "utf8")).toBe("kept\n");
    const { path: port } = startDevice();
    for (const tool of ["start_monitor", "reset", "flash"])
      expect((await refused(tool, { port })).code).toBe("port_not_allowed");
    expect(await refused("build")).toMatchObject({
      code: "toolchain_missing",
      hint: expect.stringContaining("export"),
    });
  });

  test("on a shared bench the monitor outlives its client, and a read-only one cannot end or empty it", async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const [first, listener] = await Promise.all(
      [[], ["--read-only"]].map((more) => desk.client(["--shared", ...DIALECT, ...more])),
    );
    await first.call("start_monitor", { port: device.path });
    await first.kill();
    await device.write("tick=7\r\n");
    await expect.poll(async () => (await listener.call("tail_log")).text, SOON).toBe("tick=7");
    const names = (await listener.client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(["start_monitor", "close_monitor", "monitor_status", "tail_log", "grep_log", "list_ports"]);
    expect((await listener.refused("close_monitor")).code).toBe("read_only");
    for (const args of [{ truncate: true }, { baud: 9600 }, { log_path: "mine.log" }, { port: startDevice().path }])
      expect((await listener.refused("start_monitor", args)).code).toBe("read_only");
    expect(JSON.parse((await desk.run("status", "--json")).stdout).connections).toHaveLength(1);
    const { uptime_s } = await listener.call("monitor_status");
    const joined = await listener.call("start_monitor");
    expect(joined).toMatchObject({ running: true, port: device.path, reset: false });
    expect(joined.uptime_s).toBeGreaterThanOrEqual(uptime_s);
  });
});
