import { createHash } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { stampNow } from "../../src/base/clock.ts";
import { JournalStore } from "../../src/journal/store.ts";
import { startDesk } from "../support/command-line.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";
import { FTDI, usbBench } from "../support/usb-bench.ts";

const FIXTURES = fileURLToPath(new URL("../fixtures/0.1.0", import.meta.url));
const WRITTEN_AT = "/tmp/example/blinky";

/** How 0.1.0 named a project's state folder. `install` fails if this differs from the fixture's folder. */
const stateName = (project) => `blinky-${createHash("sha256").update(project).digest("hex").slice(0, 12)}`;

/** Lays the fixtures out in a new home folder, as 0.1.0 would have left them there. */
function install() {
  const home = tempDir();
  cpSync(FIXTURES, home, { recursive: true });
  const project = join(home, "blinky");
  const state = join(home, "state", "benchwire", stateName(project));
  renameSync(join(home, "state", "benchwire", stateName(WRITTEN_AT)), state);
  const boards = join(state, "boards.json");
  writeFileSync(boards, readFileSync(boards, "utf8").replaceAll(WRITTEN_AT, project));
  return { home, project, state };
}

test("journals of 0.1.0 export as the same bytes, beside that release's captures", async () => {
  const { home, project } = install();
  const captures = join(home, "captures");
  const { call } = await usbBench().startServer({ home, project, args: ["--capture-dir", captures] });
  const files = readdirSync(captures).filter((file) => !file.endsWith(".toml"));
  expect(files).toHaveLength(5);
  for (const [index, file] of files.entries()) {
    const { path, files_used } = await call("export", { connection: file.split(".")[0], file: `new-${file}` });
    expect(readFileSync(path, "latin1"), file).toBe(readFileSync(join(captures, file), "latin1"));
    expect(files_used).toBe(7 + index);
  }
  const { path } = await call("export", { connection: "shell", file: "new.toml" });
  const callsIn = (file) => readFileSync(file, "utf8").match(/^(?:call|command|data) = .*$/gm);
  expect(callsIn(path)).toEqual(callsIn(join(captures, "shell.toml")));
});

test("log shows the events and the crash in journals of 0.1.0, and offsets go on", async () => {
  const { call } = await usbBench().startServer(install());
  for (const connection of ["sensor", "Heater", "shell"]) {
    const capture = readFileSync(join(FIXTURES, "captures", `${connection}.jsonl`), "utf8");
    const { text, problems } = await call("log", { connection, events: true, lines: 1000 });
    expect(problems).toBeUndefined();
    expect(text.match(/(?<=^-- )\w+/gm).sort()).toEqual(capture.match(/(?<="event":")\w+/g).sort());
  }
  expect((await call("log", { connection: "sensor", crashes: true })).crashes).toMatchObject([
    { kind: "panic", reason: "Store access fault", from: 550, to: 1086 },
  ]);
  expect((await call("log", { connection: "sensor", since: "boot" })).text).toContain("RTC_SW_CPU_RST");
  await call("spawn", { command: "sh -c 'echo again'", name: "shell" });
  expect(await call("read", { until: "again" })).toMatchObject({ from: 99 });
});

test.skipIf(!requireRig("cross-compilers"))(
  "a crash of 0.1.0 is resolved against its kept ELF, or says that it is gone",
  async () => {
    const places = install();
    const { call } = await usbBench().startServer(places);
    const crash = async () => (await call("log", { connection: "sensor", crashes: true })).crashes[0];
    expect((await crash()).backtrace.map((frame) => frame.function)).toEqual([
      "store",
      "read_sensor",
      "poll_sensors",
      "app_main",
    ]);
    rmSync(join(places.state, "elf"), { recursive: true });
    expect((await crash()).warning).toContain("no longer kept");
  },
);

test("what 0.1.0 stored follows the project when it is renamed", async () => {
  const usb = usbBench();
  usb.plug({ ...FTDI, serial: "SENSOR1", name: "ttyUSB0", location: "1-1" });
  const { home, project } = install();
  await (await usb.startServer({ home, project })).kill("SIGTERM");
  renameSync(project, join(home, "renamed"));
  const { call } = await usb.startServer({ home, project: join(home, "renamed") });
  expect((await call("log", { connection: "shell" })).text).toContain("led is on");
  await call("open");
  expect((await call("flash", { timeout_ms: 0, settle_ms: 0 })).project).toBe(join(home, "renamed", "sensor"));
});

test("a board keeps the name, firmware and profile that 0.1.0 stored", async () => {
  const usb = usbBench();
  const board = usb.plug({ ...FTDI, serial: "SENSOR1", name: "ttyUSB3", location: "2-4" });
  const places = install();
  const { call } = await usb.startServer(places);
  expect(await call("open")).toMatchObject({ connection: "sensor", baud: 19200, eol: "crlf" });
  expect(await call("flash", { timeout_ms: 0 })).toMatchObject({ project: join(places.project, "sensor") });
  await board.sees("flashed v1");

  const { profiles } = await call("profile", { action: "list" });
  const named = Object.fromEntries(profiles.map((profile) => [profile.name, profile]));
  expect(Object.keys(named).sort()).toEqual(["auto-ft232r-usb-uart", "auto-ft232r-usb-uart-2", "gps", "meter"]);
  expect(named.gps).toMatchObject({
    selector: { vid: 0x1546, pid: 0x01a8 },
    settings: {
      baud: 38400,
      parity: "even",
      eol: "lf",
      prompt: "gps> $",
      protocol: "nmea0183",
      reset_style: "arduino",
    },
  });
  expect(named.meter.settings.framing).toEqual({ type: "cobs", checksum: { algorithm: "crc8" } });
  await call("profile", { action: "rollback", name: "gps", revision: 1 });
  const gps = usb.plug({ vid: 0x1546, pid: 0x01a8, name: "ttyACM0", location: "2-5" });
  expect(await call("open", { port: gps.path, profile: "gps" })).toMatchObject({ baud: 4800, parity: "none" });
});

test("a benchwire.toml with every key of 0.1.0 builds, guards and frames", async () => {
  const usb = usbBench();
  const heater = usb.plug({ ...FTDI, serial: "HEATER1", name: "ttyUSB0", location: "1-1" });
  heater.onLine((line) => line && heater.write("OK\r\n"));
  const { call, refused, logOf } = await usb.startServer(install());
  const built = await call("build", { clean: "outputs" });
  expect(built).toMatchObject({ ok: true, toolchain: "custom", target: "rev_b" });
  expect(logOf(built)).toMatch(/^cleaned$.*^built rev_b$/ms);

  expect(await call("open")).toMatchObject({ connection: "Heater", guarded: true, keep_alive: { line: "PING" } });
  expect((await refused("send", { data: "ERASE\n" })).code).toBe("denied");
  expect((await refused("setpoint", { name: "SP", value: 31 })).message).toContain("30");
  expect(await call("setpoint", { name: "SP", value: 23 })).toMatchObject({ ok: true, sent: "TEMP=23\n" });
  expect((await refused("spawn", { command: "cat" })).message).toContain("spawned: sh");

  const meter = usb.plug({ ...FTDI, serial: "METER1", name: "ttyUSB1", location: "1-2" });
  await call("open", { port: meter.path, name: "meter", protocol: "split" });
  await call("send", { connection: "meter", data: "AB" });
  await meter.sees("AB*03;");
});

test("a steps file of 0.1.0 replays", async () => {
  const desk = startDesk();
  mkdirSync(join(desk.project, "steps"));
  cpSync(join(FIXTURES, "captures", "shell.toml"), join(desk.project, "steps", "shell.toml"));
  const { code, stdout, stderr } = await desk.run("run", "steps/shell.toml", "--junit", "report.xml");
  expect(code, stdout + stderr).toBe(0);
  expect(readFileSync(join(desk.project, "report.xml"), "utf8").match(/<testcase /g)).toHaveLength(6);
});

test("events that this version does not know are shown and exported, and change nothing else", async () => {
  const { home, project, state } = install();
  const journal = new JournalStore(join(state, "journals"), 2 ** 30).openWriter("shell");
  journal.appendEvent("warp", { factor: 9 }, stampNow());
  journal.close();
  const { call } = await usbBench().startServer({ home, project, args: ["--capture-dir", tempDir()] });
  expect((await call("log", { connection: "shell", events: true })).text).toMatch(/-- warp at \d+ \{"factor":9\} --/);
  const { path } = await call("export", { connection: "shell", file: "all.jsonl" });
  expect(readFileSync(path, "utf8")).toContain('"event":"warp","detail":{"factor":9}');
  expect((await call("export", { connection: "shell", file: "steps.toml" })).steps).toBeGreaterThan(1);
});
