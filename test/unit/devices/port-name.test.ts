import { describe, expect, test } from "vitest";
import { portGlob, portName } from "../../../src/devices/port-name.ts";
import { Allowlist } from "../../../src/guard/allowlist.ts";
import { guardsSection } from "../../../src/guard/section.ts";

const COM10 = [
  "COM10",
  "com10",
  "COM10:",
  "COM10::",
  "COM10:9600",
  "COM10.",
  "cOm10.. ..",
  "COM10 .txt",
  "\\\\.\\COM10",
  "\\\\.\\com10:",
  "\\\\.\\COM10\\",
  "\\\\?\\COM10",
  "\\??\\COM10",
  "//./COM10",
  "//?/com10",
  "\\\\.\\Global\\COM10",
  "\\\\?\\GLOBALROOT\\??\\COM10",
  "\\\\.\\COM3\\..\\COM10",
  ".\\COM10",
  "./COM10",
  "C:COM10",
  "C:\\work\\COM10.log",
  "c://proj/com10",
];

describe("on Windows", () => {
  test.each(COM10)("%s is COM10, to open, to allow and to guard", (spelling) => {
    expect(portName(spelling, "C:\\work", "win32")).toBe("COM10");
    expect(portGlob(spelling, "C:\\work", "win32")).toBe("COM10");
    const allowlist = new Allowlist([spelling], "C:\\work", "win32");
    expect([allowlist.allows(["COM10"]), allowlist.allows(["COM1"])]).toEqual([true, false]);
    expect(guardsSection.safeParse([{ port: spelling }]).error).toBeUndefined();
  });

  test.each([
    [" COM10 ", "COM10"],
    ["aux", "COM1"],
    ["\\\\.\\cnca0", "CNCA0"],
    ["COM10x", "COM10X"],
    ["COM10\\log", "COM10\\LOG"],
  ])("%s is %s", (given, name) => expect(portName(given, "C:\\work", "win32")).toBe(name));

  test("a glob keeps its wildcards", () => {
    const allowlist = new Allowlist(["\\\\.\\com1?:", "com[3-4]"], "C:\\work", "win32");
    expect(["COM1", "COM3", "COM5", "COM12"].filter((name) => allowlist.allows([name]))).toEqual(["COM3", "COM12"]);
  });
});

test.each([
  ["./tty", "/proj/tty"],
  ["tty", "/proj/tty"],
  ["//dev/../dev/ttyUSB0/", "/dev/ttyUSB0"],
  ["TCP://Board:04000/", "tcp://board:4000"],
  ["tcp://board:4000/.", "tcp://board:4000"],
  ["tcp://bo\tard:4000?#", "tcp://board:4000"],
  [" tcp://@board:4000\n", "tcp://board:4000"],
  ["tcp://[0:0::1]:4000", "tcp://[::1]:4000"],
  ["rfc2217://board:4000/?ign_set_control", "rfc2217://board:4000?ign_set_control"],
  ["SIM://Uno/", "sim://uno"],
  ["rtt://", "rtt://"],
])("%j is %s, and an allowlist of it allows it", (given, name) => {
  expect(portName(given, "/proj", "linux")).toBe(name);
  expect(new Allowlist([given], "/proj", "linux").allows([name])).toBe(true);
});

test("wildcards in the project's own path are letters", () => {
  const allowlist = new Allowlist(["./tty*"], "/proj/[a]*", "linux");
  expect([allowlist.allows(["/proj/[a]*/tty0"]), allowlist.allows(["/proj/ab/tty0"])]).toEqual([true, false]);
});
