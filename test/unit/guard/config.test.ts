import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readConfig } from "../../../src/bench/config.ts";
import { guardToml, projectWith } from "../../support/guarded.ts";
import { skipOnWindows } from "../../support/platform.ts";
import { tempDir } from "../../support/scratch.ts";

const CLEAN = guardToml("/dev/ttyACM*");
const read = (toml) => readConfig(join(projectWith(toml), "benchwire.toml"));

test.each([
  ["never_drive", "never_driv", "line 4: unknown key guard.never_driv"],
  ["deny", "Deny", "line 6: unknown key guard.Deny"],
  ["max_step", "maxstep", "line 13: unknown key guard.setpoints.SP.maxstep"],
  ["[[guard]]", "[[guards]]", "line 1: unknown key guards"],
  ["[[guard]]", "[guard]", "two pairs of brackets"],
  ["guard.setpoints.SP", "guard.setpoint.SP", "unknown key guard.setpoint"],
  ["initial = 22", "deny = ['^X']", "unknown key guard.setpoints.SP.deny"],
  ['port = "/dev/ttyACM*"', "", "names no device"],
  ["/dev/ttyACM*", "ttyACM0", "line 2: guard.port: must be a path"],
  ["/dev/ttyACM*", "/dev/ttyACM0 ", "line 2: guard.port: must be a path"],
  ["/dev/ttyACM*", "tcp://bench", "line 2: guard.port: must be a path"],
  ["esp32s3", "esp32s9", "line 3: guard.chip"],
  ["0x76", "0xEC", "7-bit address"],
  ["'^ERASE'", "'^(ERASE'", "line 6: guard.deny: is not an RE2 regex"],
  ["'^ERASE'", '"\\bERASE"', "single quotes"],
  ["min = 18", "min = 31", "line 11: guard.setpoints.SP.min: is above max"],
  ["max = 30", "max = nan", "line 12: guard.setpoints.SP.max"],
  ["K={value}", "K={val}", "{value} once"],
  ["chip =", 'keep_alive = { line = "ERASE" }\nchip =', "line 3: guard.keep_alive: this guard refuses the line"],
])("%s written as %s stops the start", (right, wrong, message) => {
  expect(() => read(CLEAN.replace(right, wrong))).toThrow(message);
});

test("a file saved on Windows, with the chip named as on its package, means the same", () => {
  expect(read(`\ufeff${CLEAN.replace("esp32s3", "ESP32-S3").replaceAll("\n", "\r\n")}`)).toEqual(read(CLEAN));
});

test.each([
  ['"2341"', [0x2341]],
  ["'303A'", [0x303a]],
  ['"0x2341"', [0x2341]],
  ["0x2341", [0x2341]],
  ["0043", [0x43]],
  ["0403 # FTDI", [0x403]],
  ["303a", [0x303a]],
  ["1e10", [0x1e10]],
  ["0b05", [0xb05]],
  ["2341", [0x2341, 2341]],
  ["9025", [0x9025, 9025]],
  ["43", [0x43, 43]],
  ["12346", [12346]],
  ["[0043, 6001]", [0x43, 0x6001, 6001]],
])("the USB id %s guards %j", (typed, ids) => {
  for (const toml of [`[[guard]]\r\nvid = ${typed}\r\n`, `[[guard]]\nvid=${typed}`])
    expect([read(toml).guard[0].vid].flat()).toEqual(ids);
});

test("ids and serial numbers need no quotes in an inline table, and strings stay as they are", () => {
  const toml = `# it's\nguard = [{ vid = 0403, serial_number = 0001, deny = ['a, pid = 12, b'], pid = ea60 }]`;
  expect(read(toml).guard).toMatchObject([
    { vid: 0x403, pid: 0xea60, serial_number: "0001", deny: ["a, pid = 12, b"] },
  ]);
  expect(() => read('[[guard]]\nvid = "2341:0043"')).toThrow("line 2: guard.vid: must be four hex digits");
});

test.each([
  String.raw`elf = "build\firmware.elf"`,
  String.raw`elf = "build\new\test.elf"`,
  String.raw`image = "out\esp.bin"`,
  String.raw`elf = "build\app.elf"`,
  String.raw`elf = "C:\Users\me\app.elf"`,
  String.raw`build = ["scripts\build.bat"]`,
  String.raw`build = "cmake --build out\release"`,
  String.raw`flash = "avrdude -U flash:w:build\test.hex:i"`,
  String.raw`flash = ["nrfjprog", "--program", "build\nrf52.hex"]`,
])("%s is refused, and the same in single quotes is read", (line) => {
  expect(() => read(`[firmware]\n${line}`)).toThrow(/line 2: .*single quotes/s);
  expect(JSON.stringify(read(`[firmware]\n${line.replaceAll('"', "'")}`))).not.toMatch(/[^\\]\\[^\\]/);
});

test.each([
  String.raw`firmware.build = ["python3", "-c", "import sys\nsys.exit(0)\n"]`,
  String.raw`firmware.build = ["awk", "-F", "\t", "{ print }"]`,
  'firmware.build = ["sh", "-c", """\nmake\npost.sh"""]',
  String.raw`firmware.build = ["printf", "a\u0008b"]`,
  String.raw`protocols.mine = { type = "delimiter", delimiter = "\f" }`,
])("%s means its control characters", (toml) => expect(read(toml)).toBeDefined());

test.each([
  ["Benchwire.toml", true],
  ["BENCHWIRE.TOML", true],
  ["benchwire.toml.txt", true],
  ["benchwire.toml.toml", true],
  ["benchwire.toml ", true],
  ["benchwire.tml", true],
  [".benchwire.toml", true],
  ["bench-wire.toml", true],
  ["benchwrie.toml", true],
  ["benchwire.toml.example", false],
  ["benchwire.toml~", false],
  ["benchwire.ci.toml", false],
  ["benchwire-b.toml", false],
  ["benchmark.toml", false],
  ["benchwire.log", false],
  ["benchwire", false],
  [".benchwire", false],
])("%j in place of benchwire.toml is a mistake: %s", (name, mistake) => {
  const path = join(tempDir(), "benchwire.toml");
  writeFileSync(join(path, "..", name), CLEAN);
  // Where names ignore letter case, the file is simply read.
  if (existsSync(path)) return expect(readConfig(path)).toEqual(read(CLEAN));
  if (!mistake) return expect(readConfig(path)).toBeUndefined();
  expect(() => readConfig(path)).toThrow(JSON.stringify(name));
  writeFileSync(path, "");
  expect(readConfig(path)).toEqual({});
});

test("a link to a file that has gone is a mistake", () => {
  skipOnWindows("symbolic links");
  const path = join(tempDir(), "benchwire.toml");
  symlinkSync("../shared/bench.toml", path);
  expect(() => readConfig(path)).toThrow("is a link to ../shared/bench.toml, which does not exist");
});
