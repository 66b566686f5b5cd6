import { randomBytes } from "node:crypto";
import { chmodSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { condaBin, requireRig, rigFile, tempDir } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";
import { statusOf } from "../support/usb-bench.ts";
import { bootGuest } from "../support/usb-guest.ts";

const FT232 = { chip: "ft232", ids: "0403:6001", serial: "A50285BI" };
const CH340 = { chip: "ch340", ids: "1a86:7523" };
const CP2102 = { chip: "cp2102", ids: "10c4:ea60", serial: "0001" };
const PICO = { chip: "acm", ids: "2e8a:000a", serial: "E6614103E7452D2F" };
const PATIENT = { timeout_ms: 60_000 };

/** Asks seldom, since each call costs the guest a tenth of a second or more. */
const eventually = <T>(read: () => T) => expect.poll(read, { interval: 250, timeout: 120_000 });

/** DTR then RTS in each state, without repeats. */
const levelsOf = (states) =>
  states.map(({ dtr, rts }) => `${Number(dtr)}${Number(rts)}`).filter((levels, at, all) => levels !== all[at - 1]);

describe.skipIf(!requireRig("usb-guest"))("Linux's USB serial drivers", { timeout: 300_000 }, () => {
  let guest: Awaited<ReturnType<typeof bootGuest>>;
  let server: Awaited<ReturnType<typeof guest.startServer>>;
  let files: string;

  const call = (name: string, args = {}) => server.call(name, args);
  // Without a profile, no test inherits another's settings.
  const open = (port: string, args = {}) => call("open", { port, profile: "none", ...args });
  const echoes = async (data: string, connection?: string) =>
    expect(await call("send", { connection, data, until: data, ...PATIENT })).toMatchObject({ text: data });

  beforeAll(async () => {
    files = tempDir();
    chmodSync(files, 0o755);
    writeFileSync(join(files, "app.bin"), Buffer.concat([Buffer.of(0xe9), randomBytes(8191)]));
    writeFileSync(join(files, "boot.log"), "app started\r\n");
    // esptool's own deadlines are too short for a board that shares the guest's one slow core.
    writeFileSync(join(files, "esptool.cfg"), "[esptool]\ntimeout = 60\nsync_timeout = 2\nreset_delay = 1\n");
    const esptool = `${realpathSync(condaBin("esptool"))} --chip esp32c3 -p {port} --no-stub write-flash 0x10000 app.bin`;
    withFirmware({ flash: esptool }, files);
    guest = await bootGuest([files]);
    server = await guest.startServer();
  }, 300_000);
  afterAll(() => guest?.stop());
  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") console.error(guest.consoleText());
    for (const { connection } of (await call("status")).connections ?? []) await call("close", { connection });
  });

  test("list_ports gives each port's identity and link, and opens none", async () => {
    const chips = [];
    for (const [at, chip] of [PICO, FT232, CH340, CP2102].entries())
      chips.push(await guest.plug({ ...chip, socket: at + 1 }));
    const { ports } = await call("list_ports");
    const usb = ports.filter(({ transport }) => transport === "usb");
    expect(usb).toMatchObject([
      { port: "/dev/ttyACM0", vid: "2e8a", serial_number: PICO.serial, board: "RP2040 (Pico SDK)", location: "1-1" },
      { port: "/dev/ttyUSB0", vid: "0403", serial_number: FT232.serial, board: "FTDI bridge", location: "1-2" },
      { port: "/dev/ttyUSB1", vid: "1a86", pid: "7523", board: "CH340 bridge", location: "1-3" },
      { port: "/dev/ttyUSB2", vid: "10c4", serial_number: "0001", board: "CP210x bridge", location: "1-4" },
    ]);
    const targets = await guest.sh(`realpath ${usb.map(({ stable_path }) => stable_path).join(" ")}`);
    expect(targets.split("\n")).toEqual(chips.map(({ path }) => path));
    expect(chips.flatMap(({ states }) => states.filter(({ dtr, rts }) => dtr || rts))).toEqual([]);
    expect((await server.refused("open")).code).toBe("ambiguous_port");
  });

  test.each([
    ["ftdi_sio", FT232],
    ["ch341", CH340],
    ["cp210x", CP2102],
    ["cdc_acm", { chip: "acm", ids: "1a86:55d4" }],
  ])("%s carries every byte, the format, the lines and BREAK", async (driver, identity) => {
    const { path, states } = await guest.plug(identity);
    expect(await guest.sh("realpath /sys/bus/usb/devices/1-1:1.0/driver")).toContain(driver);
    const chipHas = (state) => eventually(() => states.at(-1)).toMatchObject(state);
    await open(path, { baud: 19200, data_bits: 7, parity: "even" });
    await chipHas({ dtr: true, rts: true, baud: expect.closeTo(19200, -2), data_bits: 7, parity: "even" });
    const opened = states.length - 1;
    await call("control", { baud: 250_000, data_bits: 8, parity: "odd", stop_bits: 2 });
    await chipHas({ baud: 250_000, data_bits: 8, parity: "odd", stop_bits: 2 });

    const hex = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString("hex");
    const sent = await call("send", {
      data: hex,
      encoding: "hex",
      format: "hex",
      until: "feff",
      match: "hex",
      ...PATIENT,
    });
    expect(sent.text.replace(/\s/g, "")).toBe(hex);

    await call("control", { break_ms: 10 });
    await eventually(() => states.some((state) => state.break)).toBe(true);
    await chipHas({ break: false });
    await call("control", { rts: false });
    expect(await statusOf(server, "modem")()).toMatchObject([{ dtr: true, rts: false }]);
    await call("control", { rts: true });
    await call("reset", { timeout_ms: 0 });
    await call("close");
    // Neither a change of format nor the close moves a line.
    await eventually(() => levelsOf(states.slice(opened))).toEqual(["11", "10", "11", "01", "11"]);
  });

  test("a setting that the driver replaces is refused, and the old one stays", async () => {
    const { path, states } = await guest.plug(FT232);
    await open(path);
    for (const setting of [{ data_bits: 6 }, { baud: 12_000_000 }])
      expect((await server.refused("control", setting)).code).toBe("unsupported");
    await echoes("still here");
    expect(states.at(-1)).toMatchObject({ data_bits: 8, baud: expect.closeTo(115200, -3) });
  });

  test("a board is followed to another socket and name, and the one that took its name is left alone", async () => {
    const first = await guest.plug(FT232);
    await open(first.path, { baud: 9600 });
    await first.unplug();
    await eventually(statusOf(server, "state")).toEqual(["reconnecting"]);
    const other = await guest.plug({ ...FT232, serial: "B77301CD" });
    const moved = await guest.plug({ ...FT232, socket: 2 });
    expect(other.path).toBe(first.path);
    await eventually(statusOf(server, "port")).toEqual([moved.path]);
    await echoes("back");
    expect(moved.states.at(-1)).toMatchObject({ dtr: true, baud: 9600 });
    expect(other.states.filter(({ dtr }) => dtr)).toEqual([]);
  });

  test("twins without serial numbers stay with their sockets when their names swap", async () => {
    const before = [await guest.plug({ ...CH340, socket: 1 }), await guest.plug({ ...CH340, socket: 2 })];
    await open(before[0].path, { name: "left" });
    await open(before[1].path, { name: "right" });
    for (const chip of before) await chip.unplug();
    await eventually(statusOf(server, "state")).toEqual(["reconnecting", "reconnecting"]);
    const right = await guest.plug({ ...CH340, socket: 2 });
    const left = await guest.plug({ ...CH340, socket: 1 });
    expect([right.path, left.path]).toEqual(before.map(({ path }) => path));
    await eventually(statusOf(server, "port")).toEqual([before[1].path, before[0].path]);
    await echoes("L", "left");
    await echoes("R", "right");
    expect([left.received(), right.received()]).toEqual(["L", "R"]);
  });

  test("a user outside dialout is told how to join it, and --read-only listens without a byte or a reset", async () => {
    const chip = await guest.plug({ ...PICO, board: "until [ -e /tmp/go ]; do sleep 0.1; done; echo up; exec cat" });
    const outsider = await guest.startServer({ args: "--read-only", dialout: false });
    // The group goes by its number when looking up its name takes too long.
    const remedy = expect.stringMatching(/usermod -aG (dialout|20) /);
    expect((await outsider.call("list_ports")).ports).toContainEqual(expect.objectContaining({ problem: remedy }));
    expect(await outsider.refused("open")).toMatchObject({ code: "permission_denied", hint: remedy });

    await guest.sh(`chmod 666 ${chip.path}`);
    await outsider.call("open");
    await guest.sh("touch /tmp/go");
    expect((await outsider.call("read", { until: "up\n", ...PATIENT })).text).toBe("up\n");
    expect(await server.refused("open")).toMatchObject({ code: "port_busy" });
    await outsider.call("close");
    outsider.stop();
    await chip.unplug();
    expect([chip.received(), levelsOf(chip.states).filter((levels) => levels !== "00")]).toEqual(["", ["11"]]);
  });

  test("a program that was already reading the port is named", async () => {
    const { path, states } = await guest.plug(CH340);
    guest.start(`exec setpriv --reuid 1000 --regid 1000 --groups 20 cat ${path}`);
    await eventually(() => states.at(-1)?.dtr).toBe(true);
    const named = expect.stringMatching(/is also open in cat \(pid \d+\)/);
    await eventually(async () => (await open(path)).hint).toEqual(named);
    expect(await call("exec", { command: "help", prompt: "> $", timeout_ms: 100 })).toMatchObject({ hint: named });
  });

  test.each([
    ["cdc_acm", PICO],
    ["cp210x", CP2102],
  ])("%s: a byte that a hung board never takes does not outlast the close", async (_, identity) => {
    const { path } = await guest.plug({ ...identity, hung: true });
    await open(path);
    await call("send", { data: "x" });
    expect((await server.refused("control", { flush: "output" })).hint).toContain("Close the connection");
    await call("close");
    expect(await guest.sh("grep -l tty_wait_until_sent /proc/[0-9]*/task/*/wchan 2>/dev/null")).toBe("");
    await open(path);
    await call("control", { flush: "output" });
  });

  test("esptool flashes through a CH340, is given the device and not its link, and the boot is returned", async () => {
    const board = `EN_RISE_MS=0 exec ${process.execPath} ${rigFile("esp-rom.mjs")} --log ${files}/boot.log`;
    const { path, states } = await guest.plug({ ...CH340, board });
    const port = await guest.sh("ls /dev/serial/by-id/*");
    await open(port);
    let flashed = await call("flash", { project: files, until: "app started\n", ...PATIENT });
    while (flashed.state === "running") flashed = await call("job", { job: flashed.job });
    expect(flashed, flashed.tail).toMatchObject({
      ok: true,
      reset: true,
      text: expect.stringContaining("SPI_FAST_FLASH_BOOT"),
    });
    const log = await guest.sh(`cat ${flashed.log_path}`);
    expect(log).toContain("Hash of data verified");
    expect(log).toContain(`on ${path}`);
    expect(levelsOf(states).slice(-3)).toEqual(["11", "01", "00"]);
  });
});
