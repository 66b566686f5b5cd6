import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { ESP_DOWNLOAD, onTheWire } from "../support/crash-dumps.ts";
import { startDevice } from "../support/device.ts";
import { skipOnWindows, skipUnlessLinux } from "../support/platform.ts";
import { tempDir } from "../support/scratch.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";
import { SOON, statusOf, USB_JTAG, usbBench } from "../support/usb-bench.ts";

const UNTIL_GO = "until [ -e go ]; do sleep 0.02; done; rm go";
/** Locks the port, says so on the wire, and ends when the test makes the file `go`. */
function lockingFlasher() {
  skipUnlessLinux("flock");
  return ["flock", "-n", "{port}", "sh", "-c", `echo flashing > "$0"; ${UNTIL_GO}`, "{port}"];
}

const go = ({ project }) => folderWith({ go: "" }, project);
const progressOf = (server, job) => async () => (await server.call("job", { job, wait_ms: 0 })).progress;

async function opened(section) {
  const device = startDevice();
  const server = await startServer({ project: withFirmware(section) });
  await server.call("open", { port: device.path });
  return { ...server, device };
}

/** Runs a flash whose new firmware prints `boot`. */
async function flashed(server, boot, args = {}) {
  go(server);
  const { job } = await server.call("flash", { ...args, wait_ms: 0 });
  await expect.poll(progressOf(server, job), SOON).toBe("waiting for the boot");
  await server.device.write(boot);
  return server.call("job", { job });
}

test.each([
  [{}, "even"],
  [{ parity: "none" }, "none"],
])("a connection opened with %j takes PlatformIO's monitor settings, and has parity %s", async (settings, parity) => {
  const programs = tempDir();
  writeFileSync(join(programs, "pio"), "#!/bin/sh\n", { mode: 0o755 });
  const project = folderWith({
    "platformio.ini": "[env:a]\nplatform = atmelavr\nmonitor_baud = 57600\nmonitor_parity = E\n",
  });
  const { call } = await startServer({ project, env: { PATH: `${programs}:${process.env.PATH}` } });
  await call("open", { port: startDevice().path, ...settings });
  await call("flash", { timeout_ms: 0, settle_ms: 0 });
  expect(await call("control")).toMatchObject({ baud: 57600, parity });
});

describe("the port is lent to the flasher", () => {
  test("and the same connection has the boot, without the old firmware's output", async () => {
    const server = await opened({ flash: lockingFlasher() });
    const { call, refused, device } = server;
    const reading = call("read", { until: "new boot", cursor: "other", timeout_ms: 30_000 });
    const { job } = await call("flash", { until: "boot", wait_ms: 0 });
    await device.sees("flashing");
    expect(await statusOf(server, "state")()).toEqual(["lent"]);
    for (const [tool, args] of [["send", { data: "x" }], ["close"]])
      expect(await refused(tool, args)).toMatchObject({ code: "port_busy", hint: expect.stringContaining("cancel") });
    await device.write("old boot\n");
    go(server);
    await expect.poll(progressOf(server, job), SOON).toBe("waiting for the boot");
    await device.write("new boot\n");
    expect(await call("job", { job })).toMatchObject({
      connection: "serial",
      ok: true,
      reset: false,
      text: "new boot",
    });
    expect((await reading).stop).toBe("match");
  });

  test.each([
    ["fails", "echo no luck; exit 2", { cause: "sh exited with code 2.", tail: "no luck" }],
    [
      "fails but exits with 0",
      "echo A fatal error occurred: Image is empty.",
      { cause: "A fatal error occurred: Image is empty." },
    ],
    ["hangs", "sleep 600", { cause: expect.stringContaining("still running after 1 s") }],
    ["is cancelled", "sleep 600"],
  ])("and taken back, with nothing of it left, when it %s", async (how, ending, result) => {
    // Its child ignores SIGTERM and keeps the port's lock.
    const script = `exec 3<>"$0"; flock 3; (trap '' TERM; exec sleep 600) >&3 2>&3 & echo flashing >&3; ${ending}`;
    const timeout = how === "hangs" ? { flash_timeout_ms: 1000 } : {};
    const server = await opened({ flash: ["sh", "-c", script, "{port}"], ...timeout });
    const { call, device } = server;
    const { job } = await call("flash", { wait_ms: 0 });
    await device.sees("flashing");
    const reply = await call("job", { job, cancel: !result });
    expect(reply).toMatchObject(result ? { ok: false, stage: "flash", ...result } : { state: "cancelled" });
    expect(reply.text).toBeUndefined();
    expect(await statusOf(server, "state")()).toEqual(["open"]);
    device.onLine(() => device.write("pong\n"));
    expect((await call("send", { data: "ping\n", until: "pong" })).stop).toBe("match");
  });

  test("and found under its new name when native USB leaves the bus", async () => {
    const usb = usbBench();
    const before = usb.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-1" });
    const server = await usb.startServer({ project: withFirmware({ flash: lockingFlasher() }) });
    const { job } = await server.call("flash", { until: "boot", wait_ms: 0 });
    await before.sees("flashing");
    before.unplug();
    go(server);
    await expect.poll(statusOf(server, "state"), SOON).toEqual(["reconnecting"]);
    const after = usb.plug({ ...USB_JTAG, name: "ttyACM1", location: "1-1" });
    await expect.poll(progressOf(server, job), SOON).toBe("waiting for the boot");
    await after.write("boot\n");
    expect(await server.call("job", { job })).toMatchObject({ ok: true, text: "boot" });
    expect(await statusOf(server, "port")()).toEqual([after.path]);
  });
});

test("flash waits for a port that is briefly absent, but not with a mistake in the call", async () => {
  skipOnWindows("a pty");
  const server = await startServer({ project: withFirmware({ flash: ["true"] }) });
  const port = join(tempDir(), "late");
  expect((await server.refused("flash", { port, until: "(", match: "regex" })).code).toBe("invalid_argument");
  expect((await server.refused("flash", { port, project: "nowhere" })).code).toBe("project_not_found");
  const { job } = await server.call("flash", { port, timeout_ms: 0, wait_ms: 0 });
  await expect.poll(progressOf(server, job), SOON).toBe(`waiting for ${port}`);
  startDevice({ link: port });
  expect(await server.call("job", { job })).toMatchObject({ ok: true, hint: expect.stringContaining("press") });
});

test("a firmware that does not come up is not ok, and the reply says why", async () => {
  const server = await opened({ flash: lockingFlasher() });
  const failed = (hint) => ({ ok: false, stage: "boot", hint: expect.stringContaining(hint) });
  expect(await flashed(server, "E: no\n", { fail_on: "E:" })).toMatchObject({ ok: false, stop: "fail" });
  expect(await flashed(server, "hm\n", { until: "ready", idle_ms: 100 })).toMatchObject(failed("nothing matched"));
  expect(await flashed(server, onTheWire(ESP_DOWNLOAD), { idle_ms: 100 })).toMatchObject(failed("ROM loader"));
  const garbled = "\x80\xf8\x00\xfe\x78".repeat(20);
  expect(await flashed(server, garbled, { until: "ready", idle_ms: 100 })).toMatchObject(failed("baud"));
});

test("a build of 50,000 lines gives a short reply with its one error", async () => {
  skipOnWindows("sh");
  const build = ["sh", "-c", "seq 25000; echo 'a.c:3:1: error: x'; seq 24999; exit 1"];
  const { raw, logOf } = await startServer({ project: withFirmware({ build }) });
  const { structuredContent: built, content } = await raw("build");
  expect(built).toMatchObject({
    ok: false,
    diagnostics: [{ file: "a.c", line: 3, column: 1, severity: "error", message: "x" }],
  });
  expect(content[0].text.length).toBeLessThan(500);
  expect(logOf(built).split("\n").length).toBeGreaterThan(50_000);
});

test("a long build becomes a job, which has its result", async () => {
  skipOnWindows("sh");
  const server = await startServer({ project: withFirmware({ build: ["sh", "-c", `echo '[1/4] a.o'; ${UNTIL_GO}`] }) });
  const { state, job } = await server.call("build", { wait_ms: 50 });
  expect(state).toBe("running");
  await expect.poll(progressOf(server, job), SOON).toBe("[1/4] a.o");
  go(server);
  expect(await server.call("job", { job })).toMatchObject({ state: "done", ok: true, toolchain: "custom" });
});
