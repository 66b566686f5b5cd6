// A toolchain's own probe settings, and flashers beside a second probe.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openProject } from "../../src/firmware/project.ts";
import { EXECUTABLE, isolatedEnvironment } from "../support/client.ts";
import { demoCommand, startProbeRig } from "../support/probe.ts";
import { condaBin, offlinePlatformio, requireRig, tempDir } from "../support/rigs.ts";
import {
  folderWith,
  heartbeatProject,
  idfStandIn,
  westStandIn,
  withFirmware,
  zephyrProject,
} from "../support/stand-ins.ts";
import { CH340, usbBench } from "../support/usb-bench.ts";

const NO_WAIT = { timeout_ms: 0, settle_ms: 0 };

/** Two probes of one kind, each with a serial port. */
function twoProbes(ids, serials) {
  const usb = usbBench();
  const ports = serials.map(
    (serial, at) => usb.plug({ ...ids, serial, name: `ttyACM${at}`, location: `1-${at + 1}` }).path,
  );
  return { usb, ports };
}
const stLinks = () => twoProbes({ vid: 0x0483, pid: 0x374b, product: "STM32 STLink" }, ["066AAA", "066BBB"]);

/** A platform for the probe rig's chip. Like the official ones, it adds its debug tool in Python and uploads with it. */
function armPlatform(core, rig) {
  const server = rig.openocd("echo configured").slice(1);
  const files = {
    "platform.json": '{"name":"rig-arm","title":"Rig Arm","version":"1.0.0"}',
    "misc/svd/chip.svd": "",
    "boards/rig.json": JSON.stringify({
      ...{ name: "Rig", vendor: "Rig", url: "none", build: {}, debug: { svd_path: "chip.svd" } },
      upload: { protocol: "wire", maximum_size: 131072, maximum_ram_size: 8192 },
    }),
    "platform.py": `from platformio.public import PlatformBase
class RigarmPlatform(PlatformBase):
    def get_boards(self, id_=None):
        result = super().get_boards(id_)
        for board in [result] if id_ else result.values():
            board.manifest["debug"]["tools"] = {"wire": {"server": {"executable": "openocd", "arguments": ${JSON.stringify(server)}}}}
        return result
`,
    "builder/main.py": `from SCons.Script import Default, DefaultEnvironment
env = DefaultEnvironment()
flags = env.BoardConfig().get("debug.tools")["wire"]["server"]["arguments"]
env.Replace(GDB="gdb-multiarch", UPLOADER="openocd", UPLOADERFLAGS=flags + ["-c", "program {$SOURCE} verify reset exit"])
env.Replace(CC="arm-none-eabi-gcc", CXX="arm-none-eabi-g++", PROGNAME="firmware", PROGSUFFIX=".elf")
elf = env.Command("$BUILD_DIR/firmware.elf", [], [${JSON.stringify(demoCommand("$TARGET", "from_pio")).replaceAll('\\"from_pio\\"', '\\\\\\"from_pio\\\\\\"')}])
env.AddPlatformTarget("upload", elf, "$UPLOADER $UPLOADERFLAGS")
env.AddPlatformTarget("checkprogsize", elf, [])
Default(elf)
`,
  };
  return folderWith(files, join(core, "platforms", "rig-arm"));
}

describe.skipIf(!requireRig("platformio") || !requireRig("probe"))("PlatformIO with OpenOCD", () => {
  test("uploads through the named console's probe without building again, and describes that probe", async () => {
    const rig = await startProbeRig();
    onTestFinished(rig.stop);
    const env = { ...offlinePlatformio(), PATH: `${dirname(condaBin("pio"))}:${process.env.PATH}` };
    const platform = armPlatform(env.PLATFORMIO_CORE_DIR, rig);
    const project = folderWith({
      "platformio.ini": "[env:rig]\nplatform = rig-arm\nboard = rig\nupload_flags =\n  -c\n  echo {own flag}\n",
      "src/main.c": "",
    });
    const { usb, ports } = stLinks();
    const { call, refused, logOf } = await usb.startServer({ project, env });
    const built = await call("build");
    expect(built.ok, JSON.stringify(built)).toBe(true);
    const elf = join(project, ".pio/build/rig/firmware.elf");
    const builtAt = statSync(elf).mtimeMs;

    const bridge = usb.plug({ ...CH340, name: "ttyUSB0", location: "1-5" });
    expect((await refused("flash", { port: bridge.path, ...NO_WAIT })).code).toBe("ambiguous_probe");
    await call("open", { port: ports[1], name: "second" });
    const flashed = await call("flash", { connection: "second", ...NO_WAIT });
    expect(flashed, logOf(flashed)).toMatchObject({ ok: true, reset: true });
    expect(logOf(flashed)).toMatch(/adapter serial 066BBB.*^own flag.*Verified OK/ms);
    expect(statSync(elf).mtimeMs).toBe(builtAt);

    await call("open", { port: "rtt://?serial_number=066BBB", name: "rtt" });
    expect((await call("read", { connection: "rtt", until: "from_pio", timeout_ms: 30_000 })).stop).toBe("match");
    expect(await openProject(project, { stateDir: tempDir() }).artifacts()).toMatchObject({
      flashUsesPort: false,
      svd: join(platform, "misc/svd/chip.svd"),
      probe: { server: "openocd", gdb: expect.stringMatching(/\/gdb-multiarch$/) },
    });
  });
});

describe.skipIf(!requireRig("esptool") || !requireRig("cross-compilers"))("stand-ins", () => {
  test("west is told the J-Link of the named console", async () => {
    const west = westStandIn();
    const { usb, ports } = twoProbes({ vid: 0x1366, pid: 0x1015, product: "J-Link" }, ["000683000001", "000683000002"]);
    const { call } = await usb.startServer({ project: zephyrProject(), env: west.env });
    expect(await call("flash", { port: ports[1], target: "nrf52840dk/nrf52840", ...NO_WAIT })).toMatchObject({
      ok: true,
    });
    expect(west.calls().at(-1).at(-1)).toBe("--dev-id=683000002");
  });

  test("ESP-IDF's build names the OpenOCD files, and its own OpenOCD and gdb are used", async () => {
    const { env } = idfStandIn("activated");
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
    const [program, gdb] = [
      "openocd-esp32/v0.12.0-esp32-20250707/openocd-esp32/bin/openocd",
      "riscv32-esp-elf-gdb/16.2_20250324/riscv32-esp-elf-gdb/bin/riscv64-unknown-elf-gdb",
    ].map((path) => join(env.HOME, ".espressif/tools", path));
    for (const path of [program, gdb]) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, "", { mode: 0o755 });
    }
    const project = openProject(heartbeatProject(), { stateDir: tempDir() });
    await project.build({ target: "esp32c3", compile: false }, { signal: new AbortController().signal, progress() {} });
    const args = ["-f", "board/esp32c3-builtin.cfg"];
    expect((await project.artifacts()).probe).toEqual({ server: "openocd", args, program, gdb });
    const doctor = [EXECUTABLE, "doctor", "-C", project.directory];
    const { stdout } = spawnSync(process.execPath, doctor, { env: isolatedEnvironment(), encoding: "utf8" });
    expect(stdout).toContain(`OpenOCD, which the toolchain's probe uses: ${program}`);
    expect(stdout).toContain(`gdb, which the toolchain's probe uses: ${gdb}`);
  });
});

test("a project's own probe flasher runs beside a second probe only if it is told which", async () => {
  const { usb, ports } = stLinks();
  const project = folderWith({ "st-flash": '#!/bin/sh\necho "$@" > flashed\n' });
  chmodSync(join(project, "st-flash"), 0o755);
  withFirmware({ flash: "./st-flash write app.bin" }, project);
  const { call, refused } = await usb.startServer({ project });
  expect((await refused("flash", { port: ports[1], ...NO_WAIT })).hint).toContain("{serial_number}");
  expect(existsSync(join(project, "flashed"))).toBe(false);
  withFirmware({ flash: "./st-flash --serial {serial_number} write app.bin" }, project);
  await call("flash", NO_WAIT);
  expect(readFileSync(join(project, "flashed"), "utf8")).toBe("--serial 066BBB write app.bin\n");
});

test("so does its reset command, also after a flash", async () => {
  const { usb, ports } = stLinks();
  const project = folderWith({ "st-flash": '#!/bin/sh\necho "$@" >> ran\n' });
  chmodSync(join(project, "st-flash"), 0o755);
  withFirmware({ reset: "./st-flash reset" }, project);
  const { call, refused } = await usb.startServer({ project });
  await call("open", { port: ports[1] });
  expect((await refused("reset", { timeout_ms: 0 })).code).toBe("ambiguous_probe");
  withFirmware({ flash: "true", reset: "./st-flash --serial {serial_number} reset" }, project);
  await call("reset", { timeout_ms: 0 });
  await call("flash", NO_WAIT);
  expect(readFileSync(join(project, "ran"), "utf8")).toBe("--serial 066BBB reset\n".repeat(2));
});
