import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { espBoot, onTheWire } from "../support/crash-dumps.ts";
import { linesShim, requireRig, startEsp, tempDir } from "../support/rigs.ts";
import { heartbeatProject, idfStandIn, westStandIn, zephyrProject } from "../support/stand-ins.ts";
import { CH340, USB_JTAG, usbBench } from "../support/usb-bench.ts";

const SLOW_BUILD = { wait_ms: 100_000 };
const SLOW = { ...SLOW_BUILD, timeout_ms: 60_000 };
const ROM = "ESP-ROM:esp32c3-stand-in\nrst:0x1 (POWERON),boot:0xc (SPI_FAST_FLASH_BOOT)\n";
const NOT_ACTIVATED = { IDF_PATH: undefined, IDF_PYTHON_ENV_PATH: undefined, IDF_TARGET: undefined };

async function esp(options = {}) {
  const port = await startEsp(options);
  onTestFinished(port.stop);
  return port;
}

describe.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("real esptool and an ESP32 stand-in", () => {
  test("ESP-IDF (stand-in): a program for this computer is not called flashed", async () => {
    const idf = idfStandIn("activated");
    const { call } = await startServer({ project: heartbeatProject(), env: { ...idf.env, ...linesShim() } });
    const flashed = await call("flash", { port: (await esp()).path, target: "linux", ...SLOW });
    expect(flashed).toMatchObject({ ok: false, stage: "flash", cause: expect.stringMatching(/^Nothing was flashed/) });
    expect(idf.calls().flat()).not.toContain("flash");
  });

  test("ESP-IDF (stand-in), not activated: one call builds the example, flashes it and returns its boot", async () => {
    const log = join(tempDir(), "boot.log");
    const app = `${espBoot().replace(/^[^I]*/, "")}I (260) heartbeat: tick=0\n`;
    writeFileSync(log, onTheWire(app, true));
    const [idf, project, usb] = [idfStandIn("folder"), heartbeatProject(), usbBench()];
    const board = await esp({ log, refuseBreak: true });
    const port = usb.sysfs.plug({ ...USB_JTAG, name: "ttyACM0", location: "1-1", target: board.path });
    usb.plug({ ...CH340, name: "ttyUSB0", location: "1-2" });
    const env = { ...NOT_ACTIVATED, ...idf.env, ...linesShim(), ESPPORT: port };
    const { call, logOf } = await usb.startServer({ project, env });

    const flashed = await call("flash", { target: "ESP32-C3", until: "tick=0\n", ...SLOW });
    const image = join(project, "build/hello_heartbeat.bin");
    expect(flashed).toMatchObject({
      ok: true,
      toolchain: "esp-idf",
      target: "esp32c3",
      reset: true,
      text: ROM + app,
      sizes: [{ region: "app", used_bytes: statSync(image).size, available_bytes: 2 ** 20 }],
    });
    expect(flashed.events).toBeUndefined();
    expect(logOf(flashed)).toContain("Hash of data verified");

    // Now with a connection open, and with no condition.
    writeFileSync(log, "I (260) heartbeat: second\r\n");
    const again = await call("flash", SLOW_BUILD);
    expect(again).toMatchObject({ ok: true, stop: "idle", text: `${ROM}I (260) heartbeat: second\n` });
    expect(again.events).toBeUndefined();
    expect((await call("log", { since: "boot-1", grep: "tick=0" })).matches).toBe(1);
    const flash = [
      ["idf.py", "build"],
      ["idf.py", "-p", port, "flash"],
    ];
    expect(idf.calls()).toEqual([
      ["idf_tools.py", "export", "--format", "key-value"],
      ["idf.py", "--preview", "set-target", "esp32c3"],
      ...flash,
      ...flash,
    ]);

    appendFileSync(join(project, "main/heartbeat.c"), "int broken = missing;\n");
    expect(await call("build", { clean: "outputs", ...SLOW_BUILD })).toMatchObject({
      ok: false,
      target: "esp32c3",
      diagnostics: [{ file: "main/heartbeat.c", line: 17, column: 14, severity: "error" }],
    });
    expect(existsSync(image)).toBe(false);

    const sdkconfig = join(project, "sdkconfig");
    appendFileSync(sdkconfig, "CONFIG_MINE=y\n");
    expect((await call("build", { target: "esp32s3", compile: false })).notes[0]).toContain("sdkconfig.esp32c3.saved");
    await call("build", { target: "esp32c3", compile: false });
    expect(readFileSync(sdkconfig, "utf8")).toContain("CONFIG_MINE=y");
  });

  test("west (stand-in) runs from its virtual environment, and keeps the board through a clean", async () => {
    const [west, project, board] = [westStandIn(), zephyrProject(), await esp()];
    const { call } = await startServer({ project, env: { ZEPHYR_BASE: undefined, ...west.env, ...linesShim() } });
    expect(await call("flash", { port: board.path, target: "esp32c3_devkitm", until: ROM, ...SLOW })).toMatchObject({
      ok: true,
      toolchain: "west",
      text: ROM,
      sizes: [{ region: "flash", available_bytes: 2 ** 20 }],
    });
    const elf = join(project, "build/zephyr/zephyr.elf");
    expect(existsSync(elf)).toBe(true);
    await call("build", { clean: "outputs", compile: false });
    expect(existsSync(elf)).toBe(false);
    expect(await call("build", { clean: "full", compile: false })).toMatchObject({ target: "esp32c3_devkitm" });
    expect(west.calls().at(-1)).toContain("--pristine=always");
  });
});

test("with no ESP-IDF, the error says how to install one", async () => {
  const { refused } = await startServer({ project: heartbeatProject(), env: { ...NOT_ACTIVATED, HOME: tempDir() } });
  expect(await refused("build")).toMatchObject({ code: "toolchain_missing", hint: expect.stringContaining("nstall") });
});
