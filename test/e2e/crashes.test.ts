import { copyFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import * as dumps from "../support/crash-dumps.ts";
import { pause, startDevice } from "../support/device.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { SOON } from "../support/usb-bench.ts";

const { buildFirmware, espBoot, onTheWire } = dumps;

async function opened(project = tempDir()) {
  const device = startDevice();
  const server = await startServer({ project });
  await server.call("open", { port: device.path });
  return { ...server, device };
}

describe.skipIf(!requireRig("cross-compilers"))("a crash points at its line", () => {
  test.each([
    ["riscv", dumps.riscvPanic, "Store access fault"],
    ["xtensa", dumps.xtensaPanic, "StoreProhibited"],
  ])("%s: in the project's ELF, however the dump is cut or coloured", async (target, panic, reason) => {
    const project = withFirmware({ elf: `${target}.elf` });
    const firmware = buildFirmware(target, project);
    const { call, device } = await opened(project);
    for (const [coloured, piece] of [
      [false, 10_000],
      [true, 37],
    ]) {
      const waiting = call("read", { until: "ready", timeout_ms: 30_000 });
      const wire = onTheWire(panic(firmware), coloured);
      for (let at = 0; at < wire.length; at += piece)
        await device.write(wire.slice(at, at + piece)).then(() => pause(1));
      const reply = await waiting;
      expect(reply).toMatchObject({ stop: "crash", crash: { kind: "panic", reason, backtrace: firmware.backtrace } });
      expect([reply.crash.warning, reply.events]).toEqual([undefined, undefined]);
    }
  });

  test("in the ELF that was flashed: in flash's reply, between calls, and after a restart", async () => {
    const project = withFirmware({ flash: ["true"], elf: "riscv.elf" });
    const firmware = buildFirmware("riscv", project);
    const crash = { kind: "panic", backtrace: firmware.backtrace };
    const server = await opened(project);
    const { call, device } = server;
    const { job } = await call("flash", { until: "tick=", wait_ms: 0 });
    await expect.poll(async () => (await call("job", { job, wait_ms: 0 })).progress, SOON).toBe("waiting for the boot");
    await device.write(onTheWire(espBoot(undefined, firmware) + dumps.riscvPanic(firmware)));
    expect(await call("job", { job })).toMatchObject({ ok: false, stage: "boot", stop: "crash", crash });

    expect((await call("log", { events: true, lines: 200 })).text).toMatch(
      /^-- flash at 0 \{"ok":true,[^[]*"from":0\} --$/m,
    );

    copyFileSync(buildFirmware("xtensa", tempDir()).elf, firmware.elf);
    const other = { ...firmware, sha256: "abcdef012" };
    await device.write(onTheWire(`${espBoot("0xc (RTC_SW_CPU_RST)", other)}${dumps.riscvPanic(other)}done\n`));
    const mismatched = { ...crash, warning: expect.stringContaining("not running this ELF") };
    expect((await call("read", { until: "done", on_crash: "ignore" })).events).toMatchObject([
      { type: "reboot" },
      { type: "crash", crash: mismatched },
    ]);

    await server.kill();
    const restarted = await startServer(server);
    expect(await restarted.call("log", { crashes: true, lines: 0 })).toMatchObject({ crashes: [crash, mismatched] });
    expect((await restarted.call("log", { crashes: true, lines: 0, since: "boot" })).crash_count).toBe(1);
  });
});

test("healthy boots raise nothing, and log filters them by level and by boot", async () => {
  const { call, device } = await opened();
  const wake = (n) => `${espBoot("0x5 (DSLEEP)")}W (300) app: wake ${n}\n`;
  const healthy = `${espBoot()}${[1, 2, 3, 4].map(wake).join("")}E (310) app: last\n`;
  await device.write(onTheWire(healthy, true));
  const { stop, events } = await call("read", { until: "last\n" });
  expect(stop).toBe("match");
  expect(events.map(({ type }) => type)).toEqual(["reboot"]);
  const text = async (args) => (await call("log", args)).text;
  expect(await text({ level: "warn", since: "boot" })).toBe("W (300) app: wake 4\nE (310) app: last");
  expect(await text({ level: "warn", since: "boot-1", before: "boot" })).toBe("W (300) app: wake 3");
  expect(await text({ level: "error", since: "boot-2" })).toBe("E (310) app: last");
  expect(await call("log", { crashes: true, lines: 0 })).toMatchObject({ crash_count: 0 });
});

test.each([
  ["a power-on as the port opens", espBoot(), []],
  ["a power-on after other output", `tick=9\n${espBoot()}`, ["reboot"]],
  ["a first boot with another cause", espBoot("0xc (SW_CPU_RESET)"), ["reboot"]],
])("whether the board has rebooted: %s", async (_, output, types) => {
  const { call, device } = await opened();
  await device.write(onTheWire(`${output}up\n`));
  const { events = [] } = await call("read", { until: "\nup\n" });
  expect(events.map(({ type }) => type)).toEqual(types);
  for (const event of events) expect(event).not.toHaveProperty("first");
  expect((await call("log", { events: true })).text).toContain("-- boot");
});

test("each kind of dump ends a wait, and a boot loop is one short event", async () => {
  const { call, device } = await opened();
  for (const [dump, kind] of [
    [dumps.xtensaAbort("abort() was called at PC 0x400d1234 on core 0"), "abort"],
    [dumps.xtensaAbort("assert failed: f main.c:3 (x)"), "assert"],
    [dumps.xtensaAbort("***ERROR*** A stack overflow in task main has been detected."), "stack_overflow"],
    [dumps.ESP_WATCHDOG_FATAL, "watchdog"],
    ["Brownout detector was triggered\n", "brownout"],
    [dumps.esp8266Crash(), "panic"],
    [dumps.ZEPHYR_ARM, "panic"],
    [dumps.LINUX_X86, "oops"],
    [dumps.LINUX_PANIC, "panic"],
  ]) {
    await device.write(onTheWire(dump));
    expect(await call("read", { timeout_ms: 30_000 })).toMatchObject({ stop: "crash", crash: { kind } });
  }

  await device.write(onTheWire(`${(espBoot("0xc (SW_CPU_RESET)") + dumps.xtensaPanic()).repeat(40)}end\n`));
  const { events } = await call("read", { until: "end\n", on_crash: "ignore", max_bytes: 100 });
  expect(events).toMatchObject([{ crash: { kind: "boot_loop" } }, { type: "reboot" }, { type: "crash", count: 40 }]);
});
