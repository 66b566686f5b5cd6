import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { SYSTEM_PYTHON } from "../rigs/table.mjs";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { linesShim, requireRig, startEsp, startPtyPort } from "../support/rigs.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";
import { CH340, SOON, statusOf, USB_JTAG, usbBench } from "../support/usb-bench.ts";

const levels = ({ dtr, rts }) => `${Number(dtr)}${Number(rts)}`;

async function started(board) {
  const port = await board;
  onTestFinished(port.stop);
  return port;
}

describe.skipIf(!requireRig("pty") || !requireRig("pyserial"))("control lines", () => {
  // DTR then RTS, from the open's 11. "01+100" lasts at least 100 ms.
  const DOWNLOAD = "01+100 10+50 00";
  const BOARDS = [
    [CH340, "run", "01+100 11"],
    [CH340, "bootloader", DOWNLOAD],
    [{ ...CH340, reset_style: "esp_classic" }, "run", "01+100 00"],
    [{ vid: 0x10c4, pid: 0xea64 }, "run", "01+100 11+100 10"],
    [USB_JTAG, "run", "10 00 01+100 00"],
    [USB_JTAG, "bootloader", "10 00+100 10+100 11 01+100 00"],
    [{ vid: 0x303a, pid: 0x0002 }, "run", "01+200 00+200 10 11"],
    [{ vid: 0x2341, pid: 0x0043 }, "run", "10 00+250 10 11"],
    [{ vid: 0x2341, pid: 0x8036 }, "bootloader", "11@1200 01@1200+500 01 11"],
  ];

  test("each board gets its own sequence, on a port that refuses BREAK", async () => {
    const port = await started(startPtyPort(["cat"], { refuseBreak: true }));
    const usb = usbBench();
    const { call } = await usb.startServer({ env: linesShim() });
    for (const [{ reset_style, ...identity }, mode, sequence] of BOARDS) {
      usb.sysfs.plug({ ...identity, name: "ttyACM0", location: "1-1", target: port.path });
      await call("open", { reset_style });
      await port.sync();
      const from = port.transitions.length;
      await call("reset", { mode, timeout_ms: 0 });
      await port.sync();
      const seen = port.transitions.slice(from);
      const steps = sequence.split(" ").map((step) => step.split("+"));
      expect(seen.map((at) => levels(at) + (at.baud === 115200 ? "" : `@${at.baud}`))).toEqual(steps.map(([at]) => at));
      for (const [index, [, ms]] of steps.entries()) {
        // A timer may be early by the time its turn of the event loop had already taken.
        if (ms) expect(seen[index + 1].ms - seen[index].ms).toBeGreaterThan(ms * 0.8);
      }
      await call("close");
      usb.sysfs.unplug("ttyACM0");
    }
  });

  test("a board that ignores the lines gets other ways to restart it", async () => {
    const port = await started(startPtyPort(["cat"]));
    const { call } = await startServer({ env: linesShim() });
    await call("open", { port: port.path });
    expect(await call("reset", { repeat: " ", until: "=> ", timeout_ms: 200 })).toMatchObject({
      stop: "timeout",
      hint: expect.stringContaining("reboot command"),
    });
  });

  test("USB-Serial/JTAG leaves the bus at a reset, and its boot comes from its new name", async () => {
    const port = await started(startPtyPort(["cat"]));
    const usb = usbBench();
    usb.sysfs.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-1", target: port.path });
    const server = await usb.startServer({ env: linesShim() });
    await server.call("open");
    const reset = server.call("reset", { until: "boot", timeout_ms: 30_000 });
    await port.waitFor((at) => levels(at) === "01");
    usb.sysfs.unplug("ttyACM0");
    await port.stop();
    const back = usb.plug({ ...USB_JTAG, name: "ttyACM1", location: "1-1" });
    await expect.poll(statusOf(server, "port"), SOON).toEqual([back.path]);
    await back.write("boot");
    expect(await reset).toMatchObject({ stop: "match", text: "boot" });
  });

  test("a cancelled reset puts the lines back", async () => {
    const port = await started(startPtyPort(["cat"]));
    const { call, raw } = await startServer({ env: linesShim() });
    await call("open", { port: port.path, reset_style: "usb_jtag" });
    await port.sync();
    const [from, cancel] = [port.transitions.length, new AbortController()];
    const reset = raw("reset", { mode: "bootloader" }, { signal: cancel.signal });
    await port.waitFor((at) => levels(at) === "00", from);
    cancel.abort();
    await expect(reset).rejects.toThrow();
    // This takes its turn after the reset.
    await call("send", { data: "x", until: "x" });
    await port.sync();
    expect(levels(port.transitions.at(-1))).toBe("11");
  });

  test("download mode is explained, a reset leaves it, and a cancelled flasher leaves no chip in it", async () => {
    const port = await started(startEsp());
    const flasher = `import serial, sys, time
port = serial.Serial(sys.argv[1], 115200)
port.dtr = False; time.sleep(0.1); port.rts = False; port.dtr = True
port.read_until(b"rst:"); print("in the loader"); time.sleep(600)`;
    const project = withFirmware({ flash: [SYSTEM_PYTHON, "-c", flasher, "{port}"] });
    const server = await startServer({ project, env: linesShim() });
    const { call } = server;
    expect(await call("open", { port: port.path, reset: true })).toMatchObject({
      reset: true,
      text: expect.stringMatching(/^ESP-ROM:.*SPI_FAST_FLASH_BOOT/s),
    });
    expect(await call("reset", { mode: "bootloader", until: "waiting for download\n" })).toMatchObject({
      stop: "match",
      events: [{ type: "download_mode", message: expect.stringContaining("Call reset") }],
    });
    expect((await call("reset", { until: "SPI_FAST_FLASH_BOOT" })).events).toBeUndefined();

    const { job } = await call("flash", { wait_ms: 0 });
    await expect.poll(async () => (await call("job", { job, wait_ms: 0 })).progress, SOON).toBe("in the loader");
    await call("job", { job, cancel: true });
    expect((await call("read", { from: "boot", until: "SPI_FAST_FLASH_BOOT" })).stop).toBe("match");
    expect((await call("log", { events: true })).text).toContain('"cause":"failed flash"');
  });
});

test("a pty opens, says why it cannot reset, and can be reset by hand or by a power command", async () => {
  const device = startDevice();
  const power = { dut: ["touch", "cycled"], broken: ["sh", "-c", "echo no such hub; exit 3"] };
  const lines = Object.entries(power).map(([name, command]) => `${name} = ${JSON.stringify(command)}\n`);
  const server = await startServer({ project: folderWith({ "benchwire.toml": `[power]\n${lines.join("")}` }) });
  const { call, refused, project } = server;
  expect(await call("open", { port: device.path, name: "dut", reset: true })).toMatchObject({
    state: "open",
    reset: false,
    hint: expect.stringContaining("no DTR or RTS"),
  });
  expect(await refused("reset")).toMatchObject({ code: "unsupported", hint: expect.stringContaining('"none"') });

  await device.write("old boot\n");
  await call("read", { until: "\n" });
  const { job } = await call("reset", { mode: "none", until: "boot", wait_ms: 0 });
  await expect.poll(async () => (await call("job", { job, wait_ms: 0 })).progress, SOON).toBe("waiting for the boot");
  await device.write("button boot");
  expect(await call("job", { job })).toMatchObject({ state: "done", text: "button boot" });

  // The adapter loses power with its board.
  const cycling = call("reset", { mode: "power", until: "boot", timeout_ms: 30_000 });
  await expect.poll(() => existsSync(join(project, "cycled")), SOON).toBe(true);
  device.unplug();
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["reconnecting"]);
  const again = startDevice({ link: device.path });
  await expect.poll(statusOf(server, "state"), SOON).toEqual(["open"]);
  await again.write("power boot");
  expect(await cycling).toMatchObject({ stop: "match", text: "power boot" });

  await call("open", { port: startDevice().path, name: "broken" });
  expect(await refused("reset", { connection: "broken", mode: "power" })).toMatchObject({
    code: "power_failed",
    message: expect.stringMatching(/code 3.*no such hub/),
  });
  await call("open", { port: startDevice().path, name: "other" });
  expect((await refused("reset", { connection: "other", mode: "power" })).hint).toContain('"other" = [');
});
