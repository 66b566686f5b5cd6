import { join } from "node:path";
import { expect, test } from "vitest";
import { WestRunners } from "../../../src/firmware/toolchains/west-runners.ts";
import { folderWith } from "../../support/stand-ins.ts";

/** A build folder whose runners.yaml is laid out as Zephyr's cmake/flash/CMakeLists.txt writes it. */
function runners(flash, debug, args = { [flash]: [] }, newline = "\n") {
  const board = folderWith({ "support/openocd.cfg": "" });
  const listed = Object.entries(args).flatMap(([name, words]) => [
    `  ${name}:`,
    ...(words.length > 0 ? words.map((word) => `    - ${word}`) : ["    []", ""]),
  ]);
  const lines = [
    ...["# comment", "runners:", ...Object.keys(args).map((name) => `- ${name}`), ""],
    ...[`flash-runner: ${flash}`, `debug-runner: ${debug}`, "", "config:", `  board_dir: ${board}`, "  # comment"],
    ...["  gdb: /sdk/arm-gdb", "  openocd: OPENOCD-NOTFOUND", "  openocd_search:", "    - /sdk/scripts", ""],
    ...["args:", ...listed],
  ];
  return { board, west: new WestRunners(folderWith({ "zephyr/runners.yaml": lines.join(newline) })) };
}

test.each(["\n", "\r\n"])("OpenOCD gets the board's file, folders and commands, with %j", (newline) => {
  const args = {
    stm32cubeprogrammer: ["--port=swd"],
    openocd: ["--cmd-load", "load", "--cmd-pre-init", "a b", "--cmd-pre-init=c"],
  };
  const { board, west } = runners("stm32cubeprogrammer", "stlink_gdbserver", args, newline);
  expect(west.probe()).toEqual({
    server: "openocd",
    gdb: "/sdk/arm-gdb",
    config: [join(board, "support", "openocd.cfg")],
    args: ["-s", join(board, "support"), "-s", "/sdk/scripts", "-c", "a b", "-c", "c"],
  });
  expect(west.flashUsesPort).toBe(false);
});

test("the debug runner is preferred, with its chip and speed", () => {
  const args = {
    nrfutil: [],
    pyocd: ["--target=nrf52840", "--frequency=4000000"],
    jlink: ["--device=nRF52840_xxAA", "--speed=4000"],
  };
  expect(runners("nrfutil", "jlink", args).west.probe()).toMatchObject({
    server: "jlink",
    chip: "nRF52840_xxAA",
    args: ["-speed", "4000"],
  });
  expect(runners("nrfutil", "pyocd", args).west.probe()).toMatchObject({
    server: "pyocd",
    chip: "nrf52840",
    args: ["-f", "4000000"],
  });
  expect(runners("uf2", "uf2").west.probe()).toBeUndefined();
});

const optionsOf = (runner, request) =>
  runners(runner, runner).west.flashOptions({ port: "COM3", hasTwinProbe: true, ...request }, { note() {} });

test.each([
  ["jlink", "000683123456", ["--dev-id=683123456"]],
  ["pyocd", "066DFF", ["--dev-id=066DFF"]],
  ["pyocd", "0240000032044", ["--dev-id=0240000032044"]],
  ["stm32cubeprogrammer", "066DFF", ["--tool-opt=sn=066DFF"]],
  ["linkserver", "AB12", ["--probe=AB12"]],
  ["openocd", "066DFF", ["--cmd-pre-init=adapter serial 066DFF"]],
  ["esp32", "AA:BB", ["--esp-device=COM3"]],
  ["dfu-util", "066DFF", []],
])("%s is told the probe %s", (runner, probeSerial, options) =>
  expect(optionsOf(runner, { probeSerial })).toEqual(options),
);

test("beside a second probe, a runner that cannot be told which is refused", () => {
  expect(() => optionsOf("probe-rs", { probeSerial: "066DFF" })).toThrow("could reach the other board");
  expect(() => optionsOf("jlink", {})).toThrow("could reach the other board");
  expect(optionsOf("probe-rs", { probeSerial: "066DFF", hasTwinProbe: false })).toEqual([]);
});

test.each(["a]; shutdown; [", "a b", "$(x)", "-x"])("the serial number %j reaches no flasher", (probeSerial) =>
  expect(() => optionsOf("openocd", { probeSerial })).toThrow("cannot be given to a flasher"),
);
