import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join, resolve } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { miString } from "../../src/board/gdb/mi.ts";
import { GdbSession } from "../../src/board/gdb/session.ts";
import { EXECUTABLE, isolatedEnvironment, startServer } from "../support/client.ts";
import { projectWith } from "../support/guarded.ts";
import { buildDemo, demoCommand, startProbeRig } from "../support/probe.ts";
import { freePort, requireRig } from "../support/rigs.ts";
import { startProcess, tempDir } from "../support/scratch.ts";
import { FakeSysfs } from "../support/sysfs.ts";

const BOOT = { until: ["beat 1"], timeout_ms: 30_000 };
const FLASH = { ...BOOT, settle_ms: 0 };
const RUNNING = { from: "now", until: ["beat"], timeout_ms: 30_000 };
const STAND_INS = { PATH: `${resolve("test/stand-ins/bin")}:${process.env.PATH}` };

/** A project whose `edit` writes benchwire.toml with the next build in it. The flashed ELF's path begins with it. */
async function bench(probe, { project = tempDir(), env = {} } = {}) {
  const edit = (banner, { flags = [], toml = probe } = {}) => {
    const build = JSON.stringify(demoCommand("app.elf", banner, ...flags));
    writeFileSync(join(project, "benchwire.toml"), `[firmware]\nbuild = ${build}\nelf = "app.elf"\n[probe]\n${toml}`);
  };
  edit("first");
  return { edit, ...(await startServer({ project, home: project, env })) };
}

/** A halted STM32F100 with QEMU's own gdb stub. */
async function startQemu(...more) {
  const [stub, uart] = [await freePort(), await freePort()];
  const qemu = startProcess([
    ...["qemu-system-arm", "-M", "stm32vldiscovery", "-nic", "none", "-display", "none", "-monitor", "stdio", "-S"],
    ...["-serial", `tcp:127.0.0.1:${uart},server=on,wait=off,nodelay=on`, "-gdb", `tcp:127.0.0.1:${stub}`, ...more],
  ]);
  onTestFinished(qemu.stop);
  qemu.child.stdin.write("info status\n");
  await qemu.until((output) => output.includes("VM status"));
  return { stub, uart, port: `tcp://127.0.0.1:${uart}`, toml: `address = "127.0.0.1:${stub}"\n` };
}

function twoProbes() {
  const tree = new FakeSysfs();
  onTestFinished(() => tree.remove());
  tree.plugDevice({ vid: 0x483, pid: 0x3748, serial: "AAA", location: "1-1" });
  tree.plugDevice({ vid: 0x1366, pid: 0x101, serial: "000683833660", location: "1-2" });
  return tree;
}

const failure = (cause, hint = "") => ({
  ok: false,
  cause: expect.stringContaining(cause),
  hint: expect.stringContaining(hint),
});
const expectNoChildren = (pid) => expect.poll(() => listProcesses().filter(({ parent }) => parent === pid)).toEqual([]);

it.skipIf(!requireRig("probe"))(
  "a gdb session keeps commands apart, survives an error, and ends on a cancel",
  async () => {
    const elf = buildDemo(join(tempDir(), "-x\nshell é.elf"));
    const gdb = await GdbSession.start({ program: "gdb-multiarch", cwd: tempDir(), elf });
    onTestFinished(() => gdb.close());
    const [failed, address, echoed, scripts] = await Promise.all([
      gdb.command(`-data-evaluate-expression ${miString("no_such")}`).catch((error) => error),
      gdb.command("-data-evaluate-expression &_SEGGER_RTT"),
      gdb.console('echo é "1^done"'),
      gdb.console("show auto-load"),
    ]);
    expect(failed).toMatchObject({ code: "gdb_failed", message: expect.stringContaining('No symbol "no_such"') });
    expect([address.values.value, echoed]).toEqual([expect.stringMatching(/^0x2000/), 'é "1^done"']);
    expect(scripts).toMatch(/canned sequences of commands scripts is off/);
    await expect(gdb.command("-gdb-version\n-gdb-exit")).rejects.toThrow("one line");
    await expect(
      gdb.command(`-target-select remote tcp:127.0.0.1:${await freePort()}`, AbortSignal.timeout(50)),
    ).rejects.toThrow("aborted");
    await gdb.ended;
  },
);

describe.skipIf(!requireRig("probe"))("a gdb server", () => {
  it("that already runs is flashed and reset, and gdb runs none of the project's scripts", async () => {
    const qemu = await startQemu();
    const project = join(tempDir(), `é "a" 'b' \\ $(c); d`);
    mkdirSync(project);
    const ran = join(tempDir(), "ran");
    writeFileSync(join(project, ".gdbinit"), `shell touch ${ran}\n`);
    const { call, edit, pid, logOf } = await bench(qemu.toml, { project, env: { HOME: project } });
    await call("open", { port: qemu.port });
    const boot = await call("flash", FLASH);
    expect(boot).toMatchObject({ ok: true, reset: true, text: expect.stringMatching(/^first\nbeat 1/) });
    expect(logOf(boot)).toMatch(/Section \.text.*: matched/);
    edit("second");
    expect((await call("flash", FLASH)).text).toMatch(/^second\nbeat 1/);
    expect((await call("reset", BOOT)).text).toMatch(/^second\nbeat 1/);
    await expectNoChildren(pid);
    expect(existsSync(ran)).toBe(false);

    edit("misplaced", { flags: ["-Wl,-Ttext=0x30000000"] });
    expect(await call("flash", FLASH)).toMatchObject(failure("the image", "linker script"));
    expect((await call("read", RUNNING)).stop).toBe("match");
  });

  it("that is absent, taken, or undoes the flash gives its cause", async () => {
    const flags = ["-USTM32", "-Wl,-Ttext=0"];
    const qemu = await startQemu("-M", "mps2-an385", "-kernel", buildDemo(undefined, "old firmware", ...flags));
    const { call, refused, edit, project } = await bench(qemu.toml);
    edit("first", { flags });
    await call("open", { port: qemu.port });
    expect(await call("flash", FLASH)).toMatchObject(failure("does not hold the image", "-kernel"));
    expect((await call("read", RUNNING)).stop).toBe("match");

    const forRiscv = readFileSync(join(project, "app.elf")).fill(243, 18, 19);
    writeFileSync(join(project, "riscv.elf"), forRiscv);
    writeFileSync(
      join(project, "benchwire.toml"),
      `[firmware]\nbuild = "true"\nelf = "riscv.elf"\n[probe]\n${qemu.toml}`,
    );
    expect(await call("flash", FLASH)).toMatchObject(failure("architecture"));
    expect((await call("read", RUNNING)).stop).toBe("match");

    edit("first");
    const debuggerOfUser = connect(qemu.stub, "127.0.0.1");
    onTestFinished(() => void debuggerOfUser.destroy());
    await once(debuggerOfUser, "data");
    expect((await refused("reset")).code).toBe("probe_busy");
    edit("first", { toml: `address = "127.0.0.1:${await freePort()}"` });
    expect((await refused("reset")).code).toBe("probe_not_found");
    edit("first", { toml: `${qemu.toml}gdb = "no-such-gdb"` });
    expect((await refused("reset")).code).toBe("toolchain_missing");
  });

  it("that is a command is started for each flash, and leaves the chip running", async () => {
    const rig = await startProbeRig(buildDemo(undefined, "old firmware"));
    onTestFinished(rig.stop);
    const { commands, config } = rig.settings;
    const ports = "gdb_port {gdb_port}; tcl_port disabled; telnet_port disabled";
    const server = [
      "openocd",
      ...[...commands, ports].flatMap((each) => ["-c", each]),
      ...config.flatMap((each) => ["-f", each]),
    ];
    const { call, edit, pid } = await bench(`server = ${JSON.stringify(server)}`);
    await call("open", { port: rig.uart });
    expect(await call("flash", FLASH)).toMatchObject({ ok: true, text: expect.stringMatching(/^first\nbeat 1/) });
    await expectNoChildren(pid);
    expect((await call("reset", BOOT)).text).toMatch(/^first\nbeat 1/);

    edit("misplaced", { flags: ["-Wl,-Ttext=0"] });
    expect(await call("flash", FLASH)).toMatchObject(failure("has no flash", "linker script"));
    expect((await call("read", RUNNING)).stop).toBe("match");
    edit("first", { toml: `server = "openocd -c 'gdb_port {gdb_port}' -f missing.cfg"` });
    expect(await call("flash", FLASH)).toMatchObject(failure("missing.cfg"));
  });

  it("that is a command must name its probe when another is attached", async () => {
    const toml = (option) =>
      `server = ["sh", "-c", "echo started with $0 $1", "{gdb_port}", "${option}"]\nserial_number = "AAA"`;
    const { call, edit } = await bench(toml(""), { env: twoProbes().env });
    expect(await call("flash")).toMatchObject(failure("Another probe", "{serial_number}"));
    edit("first", { toml: toml("--serial={serial_number}") });
    expect((await call("flash")).cause).toMatch(/started with \d+ --serial=AAA/);
  });

  it("of J-Link, as a stand-in, flashes, resets and carries RTT", async () => {
    const qemu = await startQemu();
    const toml = (chip, serial) =>
      `server = "jlink"\nchip = "${chip}"\nserial_number = "${serial}"\nargs = ["-if", "JTAG"]`;
    const env = { ...STAND_INS, STUB_PORT: `${qemu.stub}`, UART_PORT: `${qemu.uart}` };
    const { call, edit, pid, logOf } = await bench(toml("STM32F100RB", "000683833660"), { env });
    const boot = await call("flash", { port: "rtt://", ...FLASH });
    expect(boot).toMatchObject({ ok: true, text: expect.stringMatching(/^first\nbeat 1/) });
    const log = logOf(boot);
    expect(log).toMatch(
      /-device STM32F100RB -speed auto -select USB=683833660 .* -localhostonly 1 .*-nohalt .*-if JTAG/,
    );
    edit("second");
    const again = await call("flash", FLASH);
    expect(again.text).toMatch(/^second\nbeat 1/);
    expect(logOf(again)).toContain("exec SetRTTAddr 0x2000");
    expect((await call("send", { data: "X", until: ["key X"], timeout_ms: 30_000 })).stop).toBe("match");
    expect((await call("reset", BOOT)).text).toMatch(/^second\nbeat 1/);
    const hit = await call("debug", { reset: true, break: ["heartbeat"], print: ["beats"], timeout_ms: 30_000 });
    expect(hit).toMatchObject({ state: "running", stop: "break", values: { beats: "0" } });
    expect((await call("read", RUNNING)).stop).toBe("match");
    expect((await call("log", { lines: 1000 })).text).not.toContain("SEGGER");
    await call("close");
    await expectNoChildren(pid);

    edit("first", { toml: toml("STM32F1", "683833660") });
    expect(await call("flash", { port: "probe://" })).toMatchObject(failure("does not know this chip", "`chip`"));
    edit("first", { toml: toml("STM32F100RB", "1") });
    expect(await call("flash", { port: "probe://" })).toMatchObject(failure("is not attached", "serial_number"));
  });
});

it.skipIf(!requireRig("pyelftools"))("pyOCD, as a stand-in, serves gdb only during a debug call", async () => {
  const project = tempDir();
  const qemu = await startQemu("-kernel", buildDemo(join(project, "app.elf")));
  const env = { ...STAND_INS, PROBES: "A1", STUB_PORT: `${qemu.stub}` };
  const { call } = await bench('server = "pyocd"', { project, env });
  await call("open", { port: qemu.port });
  expect((await call("debug", { break: ["heartbeat"], timeout_ms: 30_000 })).stop).toBe("break");
  expect(readFileSync(join(project, "chip.log"), "utf8")).toBe("A1 gdb server started\nA1 gdb server stopped\n");
  expect((await call("read", RUNNING)).stop).toBe("match");
});

it.skipIf(!requireRig("pyelftools"))(
  "pyOCD, as a stand-in, verifies, and is never left halted or unlocked",
  async () => {
    const project = join(tempDir(), `é "a" \\ b`);
    mkdirSync(project);
    const toml = (more) => `server = "pyocd"\n${more}`;
    const chosen = toml('chip = "stm32f100rb"\nserial_number = "B2"');
    const { call, edit, pid } = await bench(chosen, { project, env: { ...STAND_INS, PROBES: "A1 B2" } });
    const flash = () => call("flash", { port: "probe://" });
    const chipLog = join(project, "chip.log");
    expect(await flash()).toMatchObject({ ok: true, reset: true });
    const image = join(tempDir(), "image.bin");
    execFileSync("arm-none-eabi-objcopy", ["-O", "binary", join(project, "app.elf"), image]);
    const written = `B2 halt\nB2 sector erase, ${readFileSync(image).length} bytes\nB2 halt\n`;
    expect(readFileSync(chipLog, "utf8")).toBe(`${written}B2 halt\nB2 run\n`);

    rmSync(chipLog);
    writeFileSync(join(project, "worn"), "");
    expect(await flash()).toMatchObject(failure("does not hold the image"));
    await expectNoChildren(pid);
    expect(readFileSync(chipLog, "utf8")).toBe(`${written}B2 halt\nB2 run\n`);

    rmSync(chipLog);
    for (const [change, cause] of [
      [{ flags: ["-Wl,-Ttext=0"] }, "no flash at 0x00000000"],
      [{ toml: toml('chip = "stm32f100rb"') }, "Several probes"],
      [{ toml: toml('serial_number = "C3"') }, "is not attached"],
      [{ toml: toml('serial_number = "B2"') }, "which chip"],
      [{ toml: chosen.replace("f100rb", "") }, "does not know this chip"],
    ]) {
      edit("first", change);
      expect(await flash()).toMatchObject(failure(cause));
    }
    edit("first");
    writeFileSync(join(project, "locked"), "");
    expect(await flash()).toMatchObject(failure("protected", "ask the user"));
    expect(existsSync(chipLog)).toBe(false);
  },
);

describe.skipIf(!requireRig("probe"))("doctor", () => {
  /** Root could open any file. */
  const asUser = process.getuid?.() === 0 ? ["/usr/bin/setpriv", "--bounding-set=-dac_override"] : [];
  function doctor(toml, env = {}) {
    const [program, ...args] = [...asUser, process.execPath, EXECUTABLE, "doctor", "-C", projectWith(toml)];
    return spawnSync(program, args, { env: { ...isolatedEnvironment(), ...env }, encoding: "utf8" }).stdout;
  }

  it("lists the programs, and probes that have no serial port, with a rule for one that may not be opened", () => {
    const tree = twoProbes();
    for (const [number, mode] of [
      ["002", 0o444],
      ["003", 0o666],
    ]) {
      const node = join(tree.dev, "bus/usb/001", number);
      mkdirSync(dirname(node), { recursive: true });
      writeFileSync(node, "", { mode });
    }
    const output = doctor('[probe]\nserial_number = "BBB"', tree.env);
    expect(output).toMatch(/problem +ST-Link AAA, no serial port: you may not open .*\n.*udev.*\n.*"0483".*"3748"/);
    expect(output).toMatch(/ok +J-Link 000683833660, no serial port\n +note +\[probe\] names BBB/);
    expect(output).toMatch(/ok +OpenOCD, which \[probe\] uses: 0\.\d+[\s\S]*ok +gdb: \d+\.\d[\s\S]*ok +QEMU: \d+\.\d/);
  });

  it("flags a QEMU that is too old", () => {
    const PATH = tempDir();
    writeFileSync(join(PATH, "qemu-system-arm"), "#!/bin/sh\necho QEMU emulator version 5.2.0", { mode: 0o755 });
    expect(doctor("[qemu]", { PATH })).toMatch(
      /problem +QEMU, which \[qemu\] uses: 5\.2\.0 .* too old\n +Install 6\.0/,
    );
  });

  it("misses a program only when the project needs it", () => {
    const bare = { PATH: tempDir() };
    expect(doctor("", bare)).toMatch(/No debug probe[\s\S]*note +OpenOCD: not found[\s\S]*No problems/);
    const output = doctor('[probe]\nserver = "st-util -p {gdb_port}"\n[qemu]', bare);
    expect(output.match(/(?<=problem +)\S+(?=, which)/g)).toEqual(["st-util", "gdb", "QEMU"]);
  });
});
