import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { linesShim, requireRig, rigFile, startEsp, startPtyPort, tempDir } from "../support/rigs.ts";
import { heartbeatProject, withFirmware } from "../support/stand-ins.ts";
import { CH340, usbBench } from "../support/usb-bench.ts";

const PATIENT = { timeout_ms: 30_000 };

async function plugged(starting, identity, project?: string) {
  const board = await starting;
  onTestFinished(board.stop);
  const usb = usbBench();
  usb.sysfs.plug({ ...identity, name: "ttyACM0", location: "1-1", target: board.path });
  return { board, ...(await usb.startServer({ project, env: linesShim() })) };
}

describe.skipIf(!requireRig("pty"))("Arduino's TinyUSB console (stand-in)", () => {
  const sketch = () => startPtyPort([process.execPath, rigFile("esp-tinyusb.mjs")]);
  const S2 = { vid: 0x303a, pid: 0x0002 };

  test.each([
    ["ESP32-S2", S2],
    ["ESP32-S3, which has the ids of USB-Serial/JTAG,", { vid: 0x303a, pid: 0x1001, product: "ESP32S3_DEV" }],
  ])("an %s still answers after a reset", async (_, identity) => {
    const { call } = await plugged(sketch(), identity);
    await call("open");
    await call("read", { until: "hello", ...PATIENT });
    expect(await call("reset", { until: "hello", ...PATIENT })).toMatchObject({ stop: "match" });
    expect(await call("send", { data: "?", until: "answer", ...PATIENT })).toMatchObject({ stop: "match" });
  });

  test("what the sketch prints when the port returns from esptool is its boot", async () => {
    // With hupcl, closing the port drops the lines, as a restart would.
    const flasher = `stty -F "$0" hupcl; echo "Hard resetting via RTS pin..."`;
    const project = withFirmware({ flash: ["sh", "-c", flasher, "{port}"] });
    const { call, board } = await plugged(sketch(), S2, project);
    await call("open");
    await call("read", { until: "hello", ...PATIENT });
    expect(await call("flash", { until: "hello", settle_ms: 0, ...PATIENT })).toMatchObject({ ok: true });
    await board.sync();
    expect(board.transitions.filter(({ dtr, rts }) => rts && !dtr)).toEqual([]);
  });
});

describe.skipIf(!requireRig("pty"))("an ESP32-CAM-MB (stand-in), whose RTS is wired straight to reset", () => {
  const camera = () => startEsp({ env: { DIRECT_WIRING: "1" } });
  const NORMAL_BOOT = { until: "SPI_FAST_FLASH_BOOT", ...PATIENT };

  test.each([
    ["ESP-IDF", () => heartbeatProject()],
    ["a command", () => withFirmware({ flash: "esptool -p {port} write-flash 0 app.bin" })],
  ])("boots at a reset, where %s flashes with esptool", async (_, project) => {
    const { call } = await plugged(camera(), CH340, project());
    await call("open");
    expect(await call("reset", NORMAL_BOOT)).toMatchObject({ stop: "match" });
  });

  test("boots after a script that turns out to run esptool, and at later resets", async () => {
    const project = withFirmware({ flash: ["sh", "-c", "echo esptool v5.1.0", "{port}"] });
    const { call } = await plugged(camera(), CH340, project);
    expect((await call("flash", { ...NORMAL_BOOT, settle_ms: 0 })).text).toContain(NORMAL_BOOT.until);
    expect(await call("reset", NORMAL_BOOT)).toMatchObject({ stop: "match" });
  });
});

describe("the port that a command gets", () => {
  const recorder = [process.execPath, "-e", "fs.appendFileSync('ports', process.argv[1] + '\\n')"];
  const QUICK = { timeout_ms: 0, settle_ms: 0 };

  test("is the device, where it was opened by a link", async () => {
    const usb = usbBench();
    const { path } = usb.plug({ vid: 0x2341, pid: 0x8036, name: "ttyACM0", location: "1-1" });
    const link = join(tempDir(), "usb-Arduino Leonardo-if00");
    symlinkSync(path, link);
    const project = withFirmware({ flash: [...recorder, "{port}"], reset: [...recorder, "{port}"] });
    await (await usb.startServer({ project })).call("flash", { port: link, ...QUICK });
    expect(readFileSync(join(project, "ports"), "utf8")).toBe(`${path}\n${path}\n`);
  });

  test("may hold a space, where it is an argument of its own", async () => {
    const { path } = startDevice({ link: join(tempDir(), "my board") });
    const project = withFirmware({ flash: [...recorder, "{port}"], reset: [...recorder, "{port}"] });
    await (await startServer({ project })).call("flash", { port: path, ...QUICK });
    expect(readFileSync(join(project, "ports"), "utf8")).toBe(`${path}\n${path}\n`);
  });
});

test.skipIf(process.platform !== "linux")(
  "a program that also has the port open is named, if it can read",
  async () => {
    const { path } = startDevice();
    const hold = (flags: number) => {
      const fd = openSync(path, flags | constants.O_NOCTTY);
      const child = spawn("sleep", ["600"], { stdio: [fd, "ignore", "ignore"] });
      closeSync(fd);
      onTestFinished(() => void child.kill());
      return child;
    };
    hold(constants.O_WRONLY);
    const reader = hold(constants.O_RDONLY);
    const { call } = await startServer();
    const named = `${path} is also open in sleep (pid ${reader.pid}). `;
    expect((await call("open", { port: path })).hint).toContain(named);
    const silent = { timeout_ms: 50 };
    expect((await call("exec", { command: "help", ...silent })).hint).toContain(named);
    expect((await call("send", { data: "?", until: "OK", ...silent })).hint).toContain(named);
    expect((await call("read", { until: "OK", ...silent })).hint).toContain(named);
    reader.kill();
    await once(reader, "exit");
    expect((await call("exec", { command: "help", ...silent })).hint).toContain("eol");
  },
);
