import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { onTheWire, xtensaPanic } from "../support/crash-dumps.ts";
import { pause, startDevice } from "../support/device.ts";
import { freePort, requireRig, rigFile } from "../support/rigs.ts";
import { startProcess } from "../support/scratch.ts";
import { folderWith, withFirmware } from "../support/stand-ins.ts";
import { SOON, statusOf, usbBench } from "../support/usb-bench.ts";

/** Like a probe's flasher, it never opens the port. It says that it runs, and ends when the test lets it. */
const PROBE_TOOL = ["sh", "-c", "touch runs; until [ -e go ]; do sleep 0.02; done; rm go runs"];
const ST_LINK = { vid: 0x0483, pid: 0x374b, serial: "066DFF", name: "ttyACM0", location: "1-1" };

async function opened(section) {
  const device = startDevice();
  const server = await startServer({ project: withFirmware(section) });
  await server.call("open", { port: device.path });
  return { ...server, device };
}

/** Makes a call during whose tool the board does `meanwhile`. */
async function whileToolRuns({ call, project }, tool, args, meanwhile) {
  const reply = call(tool, args);
  await expect.poll(() => existsSync(join(project, "runs")), SOON).toBe(true);
  await meanwhile();
  folderWith({ go: "" }, project);
  return reply;
}

const flashPrinting = (server, text, args = {}) =>
  whileToolRuns(server, "flash", args, () => server.device.write(text));

describe("the console stays open for a flasher that does not need it", () => {
  test("so the boot is whole, though it came before the flasher ended", async () => {
    const server = await opened({ flash: PROBE_TOOL });
    await server.device.write("old ready\n");
    await server.call("read", { until: "old ready" });
    const reply = await whileToolRuns(server, "flash", { until: "ready", settle_ms: 0 }, async () => {
      expect(await statusOf(server, "state")()).toEqual(["open"]);
      await server.device.write("new boot\nready\n");
    });
    expect(reply).toMatchObject({ ok: true, reset: false, text: "new boot\nready" });
  });

  test("but one that opens the port without being told gets it, at the second try and from then on", async () => {
    const device = startDevice();
    const script = `echo try >> tries; flock -n ${device.path} true || { echo "Could not exclusively lock port"; exit 2; }`;
    const { call, project } = await startServer({ project: withFirmware({ flash: ["sh", "-c", script] }) });
    const args = { port: device.path, timeout_ms: 0, settle_ms: 0 };
    expect(await call("flash", args)).toMatchObject({ ok: true });
    rmSync(join(project, "tries"));
    expect(await call("flash", args)).toMatchObject({ ok: true });
    expect(readFileSync(join(project, "tries"), "utf8")).toBe("try\n");
  });

  test("and a guard on any board holds for it, since it chooses the board itself", async () => {
    const server = await opened({ flash: ["touch", "flashed"], reset: ["touch", "flashed"] });
    const toml = readFileSync(join(server.project, "benchwire.toml"), "utf8");
    folderWith({ "benchwire.toml": `${toml}[[guard]]\nport = "./another"\n` }, server.project);
    for (const tool of ["flash", "reset"]) expect(await server.call(tool)).toMatchObject({ dry_run: true });
    expect(existsSync(join(server.project, "flashed"))).toBe(false);
  });

  test.skipIf(!requireRig("probe"))("such as gdb, with a chip that prints on until it is halted", async () => {
    const [stub, uart] = [await freePort(), await freePort()];
    const qemu = startProcess([
      ...["qemu-system-arm", "-M", "mps2-an385", "-nic", "none", "-display", "none", "-monitor", "stdio", "-S"],
      ...["-serial", `tcp:127.0.0.1:${uart},server=on,wait=off,nodelay=on`, "-gdb", `tcp:127.0.0.1:${stub}`],
    ]);
    onTestFinished(qemu.stop);
    qemu.child.stdin.write("info status\n");
    await qemu.until((output) => output.includes("VM status"));
    const gcc = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Os", "-nostdlib", "-T", rigFile("cm-demo.ld")];
    const commands = [`target remote 127.0.0.1:${stub}`, "load", "monitor system_reset", "detach"];
    const project = withFirmware({
      build: [...gcc, '-DBANNER="boot {target}"', rigFile("cm-demo.c"), "-o", "app.elf"],
      flash: ["gdb-multiarch", "-nx", "-batch", "app.elf", ...commands.flatMap((command) => ["-ex", command])],
    });
    const { call } = await startServer({ project });
    for (const target of ["v1", "v2", "v3"]) {
      const reply = await call("flash", { port: `tcp://127.0.0.1:${uart}`, target, until: "beat 3", settle_ms: 0 });
      expect(reply).toMatchObject({ ok: true, text: `boot ${target}\nbeat 1\nbeat 2\nbeat 3` });
    }
  });
});

describe("reset", () => {
  test("is never claimed by a debug probe's port", async () => {
    const usb = usbBench();
    const board = usb.plug(ST_LINK);
    const { call, refused } = await usb.startServer();
    expect(await call("open", { reset: true })).toMatchObject({
      reset: false,
      hint: expect.stringContaining("[probe]"),
    });
    await board.write("old ready\n");
    expect(await refused("reset", { until: "ready" })).toMatchObject({ code: "unsupported" });
  });

  test("runs [firmware] reset, and leaves out what the old run printed meanwhile", async () => {
    const server = await opened({ reset: PROBE_TOOL });
    let count = 100;
    const beat = async (times) => {
      for (let beat = 0; beat < times; beat++, await pause(20)) await server.device.write(`ready ${count++}\n`);
    };
    // The heartbeat runs from before the call, as a board's does, however long the tool takes to start.
    await beat(6);
    const started = (async () => {
      while (!existsSync(join(server.project, "runs"))) await beat(1);
      await beat(3);
    })();
    const reply = await whileToolRuns(server, "reset", { until: "ready" }, async () => {
      await started;
      await server.device.write("boot\nready 0\n");
    });
    expect(reply).toMatchObject({ stop: "match", text: "boot\nready" });
  });

  test("by a command follows a flash, whose reply has the boot once", async () => {
    const server = await opened({
      flash: ["sh", "-c", "touch flashing; until [ -e done ]; do sleep 0.02; done"],
      reset: PROBE_TOOL,
    });
    const reply = whileToolRuns(server, "flash", { until: "up", settle_ms: 0 }, () =>
      server.device.write("late\nboot\nup\n"),
    );
    await expect.poll(() => existsSync(join(server.project, "flashing")), SOON).toBe(true);
    await server.device.write("boot\n");
    folderWith({ done: "" }, server.project);
    expect(await reply).toMatchObject({ ok: true, reset: true, text: "boot\nup" });
  });

  test("by a command that fails gives its words", async () => {
    const { refused } = await opened({ reset: "sh -c 'echo no probe; exit 3'" });
    expect(await refused("reset")).toMatchObject({ code: "reset_failed", message: "sh ended with code 3. no probe" });
  });
});

describe("the verdict", () => {
  test("is not ok when the port goes away after the marker, and stays away", async () => {
    const usb = usbBench();
    const board = usb.plug(ST_LINK);
    const server = await usb.startServer({ project: withFirmware({ flash: PROBE_TOOL }) });
    const args = { until: "ready", settle_ms: 2000, wait_ms: 0 };
    const { job } = await whileToolRuns(server, "flash", args, () => board.write("ready\n"));
    const progress = async () => (await server.call("job", { job, wait_ms: 0 })).progress;
    await expect.poll(progress, SOON).toBe("waiting for the boot");
    board.unplug();
    expect(await server.call("job", { job })).toMatchObject({
      ok: false,
      stop: "match",
      hint: expect.stringContaining("went away"),
    });
  });

  test("is not ok for a crash that comes with the marker or after it", async () => {
    const server = await opened({ flash: PROBE_TOOL });
    const panic = onTheWire(xtensaPanic());
    const crashed = { ok: false, stage: "boot", stop: "match", text: "ready", crash: { kind: "panic" } };
    const together = await flashPrinting(server, `ready\n${panic}`, { until: "ready", settle_ms: 0 });
    expect(together).toMatchObject(crashed);
    expect(together.events).toBeUndefined();
    const cutShort = panic.slice(0, panic.indexOf("Backtrace"));
    expect(await flashPrinting(server, `ready\n${cutShort}`, { until: "ready", settle_ms: 0 })).toMatchObject(crashed);

    const { job } = await flashPrinting(server, "ready\n", { until: "ready", settle_ms: 60_000, wait_ms: 1000 });
    await server.device.write(panic);
    expect(await server.call("job", { job })).toMatchObject(crashed);
    const ignoring = { until: "ready", settle_ms: 0, on_crash: "ignore" };
    expect(await flashPrinting(server, `ready\n${panic}`, ignoring)).toMatchObject({ ok: true });
  });

  test("is not ok when a loader has nothing to run, and blames no firmware", async () => {
    const server = await opened({ flash: PROBE_TOOL });
    const rom = "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n";
    for (const boot of [
      `${rom}invalid header: 0xffffffff\r\ninvalid header: 0xffffffff\r\nrst:0x10 (RTCWDT_RTC_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n`,
      "E (310) boot: No bootable app partitions in the partition table\r\n",
      "I: Starting bootloader\r\nE: Unable to find bootable image\r\n",
      "Wrong Image Format for bootm command\r\nERROR: can't get kernel image!\r\n=> ",
    ]) {
      const reply = await flashPrinting(server, boot, { idle_ms: 50 });
      expect(reply).toMatchObject({ ok: false, stage: "boot", hint: expect.stringContaining("no valid image") });
      expect(reply.crash).toBeUndefined();
    }
    const late = await flashPrinting(server, "I: Starting\nE: Unable to find bootable image\n", { until: "Starting" });
    expect(late).toMatchObject({ ok: false, stop: "match", hint: expect.stringContaining("no valid image") });
    const recovered = "flash read err, 1000\r\nentry 0x400805e4\r\nhello\r\n";
    expect(await flashPrinting(server, recovered, { idle_ms: 50, settle_ms: 0 })).toMatchObject({ ok: true });
    const awaited = { until: "Unable to find bootable image", settle_ms: 0 };
    expect(await flashPrinting(server, "E: Unable to find bootable image\n", awaited)).toMatchObject({ ok: true });
  });
});
