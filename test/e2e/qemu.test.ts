import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { pause } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { emulatorsOf } from "../support/qemu.ts";
import { requireRig, rigFile } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";
import { SOON } from "../support/usb-bench.ts";

const STM32 = "qemu://stm32vldiscovery";
const MPS2 = "qemu://mps2-an385";
const PATIENT = { timeout_ms: 30_000 };
const BOOT = { settle_ms: 0, ...PATIENT };

const cortexM = (...flags: string[]): string[] => [
  ...["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Os", "-g", "-nostdlib"],
  ...["-T", rigFile("cm-demo.ld"), rigFile("cm-demo.c"), ...flags, "-o", "app.elf"],
];
const riscV = (...flags: string[]): string[] => [
  ...[
    "riscv64-unknown-elf-gcc",
    "-march=rv32imc",
    "-mabi=ilp32",
    "-mcmodel=medany",
    "-ffreestanding",
    "-Os",
    "-nostdlib",
  ],
  ...["-Wl,-N,-Ttext=0x80000000", rigFile("rv-demo.c"), ...flags, "-o", "app.elf"],
];
const configFor = (build: string[], more = ""): string =>
  `[firmware]\nbuild = ${JSON.stringify(build)}\nelf = "app.elf"\n${more}`;

async function startProject(build: string[], more = "", options = {}) {
  const server = await startServer({ project: projectWith(configFor(build, more)), ...options });
  const rebuildWith = (next: string[], nextMore = ""): void =>
    writeFileSync(join(server.project, "benchwire.toml"), configFor(next, nextMore));
  return { ...server, rebuildWith };
}

describe.runIf(requireRig("qemu"))("qemu://", () => {
  test("the example is edited, flashed and debugged with no configuration", async () => {
    const project = tempDir();
    cpSync("examples/cortex-m", project, { recursive: true, filter: (path) => !/(?:build|\.toml)$/.test(path) });
    const { call, refused, home } = await startServer({ project });
    expect((await call("open", { port: STM32 })).hint).toContain("no firmware yet");
    expect((await refused("send", { data: "x" })).hint).toContain("flash");
    expect(await call("flash", { until: ["> "], ...BOOT })).toMatchObject({
      ok: true,
      reset: true,
      text: "cortex-m example ready\n> ",
    });

    const main = join(project, "main.c");
    writeFileSync(main, readFileSync(main, "utf8").replace("example ready", "edited"));
    expect(await call("flash", { until: ["> "], ...BOOT })).toMatchObject({ ok: true, text: "cortex-m edited\n> " });
    expect((await call("exec", { command: "ticks", ...PATIENT })).text).toMatch(/^ticks=\d+$/m);
    expect(emulatorsOf(home)).toHaveLength(1);

    for (let round = 0; round < 3; round++) {
      const { stop, events } = await call("send", { data: "reboot\r", until: ["edited\n> "], ...PATIENT });
      expect({ stop, events }).toMatchObject({ stop: "match", events: [{ type: "reboot", reason: "software reset" }] });
    }
    expect((await call("log", { since: "boot" })).text).toMatch(/^[^\n]*cortex-m edited\n[^\n]*$/);

    const { stop, crash } = await call("send", { data: "lockup\r", until: ["> "], ...PATIENT });
    expect([stop, crash.kind]).toEqual(["crash", "lockup"]);
    expect(crash.backtrace.slice(0, 2)).toMatchObject([
      { function: "lock_up", file: expect.stringContaining("main.c") },
      { function: "run" },
    ]);
    expect(await call("read", { until: ["never"], ...PATIENT })).toMatchObject({ stop: "exit" });
    expect((await refused("send", { data: "x" })).hint).toContain("reset");

    // A board holds what was flashed, whatever has been built since.
    execFileSync("make", ["clean"], { cwd: project });
    expect(await call("reset", { until: ["> "], ...PATIENT })).toMatchObject({
      stop: "match",
      text: "cortex-m edited\n> ",
    });
    await call("close");
    expect(emulatorsOf(home)).toEqual([]);
  });

  test("open runs the built ELF, a guard covers it, and kill -9 leaves nothing", async () => {
    const project = projectWith(configFor(cortexM(), `[[guard]]\nport = "qemu://mps2*"\ndeny = ['^l']`));
    const [compiler, ...args] = cortexM();
    execFileSync(compiler, args, { cwd: project });
    const temporary = tempDir();
    const { call, refused, kill, home } = await startServer({ project, env: { TMPDIR: temporary } });
    expect(await call("open", { port: "QEMU://MPS2-AN385/" })).toMatchObject({ port: MPS2, guarded: true });
    expect((await call("read", { until: ["beat 1"], ...PATIENT })).text).toBe("demo boot\nbeat 1");
    expect((await refused("send", { data: "l\n" })).code).toBe("denied");
    for (const tool of ["reset", "flash"]) expect(await call(tool)).toMatchObject({ dry_run: true });

    expect(emulatorsOf(home)).toHaveLength(1);
    await kill();
    await expect.poll(() => emulatorsOf(home), SOON).toEqual([]);
    expect(readdirSync(temporary).filter((name) => name.includes("qemu"))).toEqual([]);
  });

  test("a flash to the wrong machine leaves no connection behind once another is named", async () => {
    const { call } = await startProject(cortexM());
    expect(await call("flash", { port: "qemu://sifive_e" })).toMatchObject({ ok: false, stage: "flash" });
    expect(await call("flash", { port: MPS2, until: ["boot"], ...BOOT })).toMatchObject({ ok: true });
    expect((await call("status")).connections).toMatchObject([{ connection: "serial", port: MPS2 }]);
  });

  test("doctor finds a guard for a mistyped machine", async () => {
    const { code, stdout } = await startDesk({ project: projectWith('[[guard]]\nport = "qemu://microbi"') }).run(
      "doctor",
    );
    expect([code, stdout]).toEqual([1, expect.stringContaining("matches no port. The nearest is qemu://microbit")]);
  });

  test("every byte passes, a flood is whole, and a reset leaves nothing of the old run", async () => {
    const { call, pid } = await startProject(riscV("-DSIFIVE_E", "-Wl,-Ttext=0x20010000"));
    expect(await call("flash", { port: "qemu://sifive_e", until: ["boot\n"], ...BOOT })).toMatchObject({ ok: true });
    const bytes = Buffer.from(Array.from({ length: 0xf0 }, (_, byte) => byte)).toString("hex");
    const echo = await call("send", {
      data: bytes,
      encoding: "hex",
      format: "hex",
      until: ["eeef"],
      match: "hex",
      ...PATIENT,
    });
    expect(echo.text.replaceAll(/\s/g, "")).toBe(bytes);

    // This UART drops what QEMU cannot pass on at once.
    await call("send", { data: "f024", encoding: "hex" });
    process.kill(pid, "SIGSTOP");
    await pause();
    process.kill(pid, "SIGCONT");
    expect((await call("read", { until: ["$"], ...PATIENT })).next).toBe(echo.next + 200_001);

    await call("send", { data: `f1${"41".repeat(100)}`, encoding: "hex", until: ["!"], ...PATIENT });
    expect((await call("reset", { until: ["boot\n"], ...PATIENT })).text).toBe("rv boot\n");
    expect((await call("send", { data: "fresh", until: ["fresh"], ...PATIENT })).text).toBe("fresh");
  });

  test("firmware that exits gives its code, and only 0 is ok", async () => {
    const rv64 = ["-march=rv64imac", "-mabi=lp64"];
    const { call, rebuildWith } = await startProject(riscV(...rv64, "-DFINISH=0x33333"));
    expect(await call("flash", { port: "qemu://virt", ...PATIENT, idle_ms: 30_000 })).toMatchObject({
      ok: false,
      stop: "exit",
      exit_code: 3,
      text: "rv boot\n",
    });
    expect(await call("flash", { until: ["boot"], settle_ms: 30_000, ...PATIENT })).toMatchObject({
      ok: false,
      hint: expect.stringContaining("code 3"),
    });
    rebuildWith(riscV("-DFINISH=0x5555"));
    expect(await call("flash", { until: ["boot"], settle_ms: 30_000, ...PATIENT })).toMatchObject({ ok: true });
    expect(await call("flash", { until: ["passed"], ...PATIENT })).toMatchObject({
      ok: false,
      stop: "exit",
      exit_code: 0,
    });
  });

  test("firmware that resets itself for ever is a boot loop", async () => {
    const { call } = await startProject(riscV("-DFINISH=0x7777"));
    const flashed = await call("flash", { port: "qemu://virt", until: ["boot"], settle_ms: 30_000, ...PATIENT });
    expect(flashed).toMatchObject({ ok: false, crash: { kind: "boot_loop" } });
    for (let round = 0; round < 5; round++)
      expect((await call("reset", { until: ["boot\n"], ...PATIENT })).text).toBe("rv boot\n");
  });

  test("a watchdog's resets are crashes, a stack outside RAM is noted, and semihosting prints and exits", async () => {
    const build = (...flags: string[]): string[] => [
      ...["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Os", "-nostdlib", "-T", rigFile("cm-demo.ld")],
      ...[rigFile("cm-ends.c"), ...flags, "-o", "app.elf"],
    ];
    const { call, rebuildWith } = await startProject(build("-DWATCHDOG"));
    expect((await call("flash", { port: MPS2, until: ["never"], ...PATIENT })).crash.kind).toBe("watchdog");
    await expect
      .poll(async () => (await call("log", { crashes: true })).crashes.at(-1).reason, SOON)
      .toMatch(/^Booted 3 .* watchdog/);
    rebuildWith(build("-DSTACK=0x60000000"), '[qemu]\nargs = "-semihosting"');
    expect(await call("flash", { until: ["never"], ...PATIENT })).toMatchObject({
      stop: "exit",
      exit_code: 7,
      text: "semihosted\n",
      notes: [expect.stringContaining("stack pointer, 0x60000000")],
    });
  });

  test("what cannot run gets its cause and the next step, and the old firmware is kept", async () => {
    const { call, refused, rebuildWith, home } = await startProject(cortexM());
    expect((await refused("open", { port: "qemu://" })).hint).toContain("qemu://mps2-an385");
    expect((await refused("flash", { port: "qemu://mps2-an358" })).message).toMatch(/no machine.*qemu:\/\/mps2-an3/);
    await call("flash", { port: MPS2, until: ["boot"], ...BOOT });
    const failures: [string[], string, string?][] = [
      [riscV(), "is built for 32-bit RISC-V, and mps2-an385 is a 32-bit Arm machine"],
      [["cp", "/bin/true", "app.elf"], "is built for"],
      [["cp", "benchwire.toml", "app.elf"], "not an ELF"],
      [cortexM("-Wl,-Ttext=0x08000000"), "where mps2-an385 has no memory for them. Its memory is at 0x00000000"],
      [cortexM("-Wl,-Ttext=0x8000"), "has no vector table"],
      [cortexM(), "-no-such-flag: invalid option", '[qemu]\nargs = "-no-such-flag"'],
      [cortexM(), "/nowhere/qemu was not found", '[qemu]\nprogram = "/nowhere/qemu"'],
    ];
    for (const [build, cause, more] of failures) {
      rebuildWith(build, more);
      expect(await call("flash")).toMatchObject({
        ok: false,
        stage: "flash",
        cause: expect.stringContaining(cause),
        hint: expect.any(String),
      });
    }
    expect(emulatorsOf(home)).toEqual([]);
    rebuildWith(cortexM());
    expect((await call("reset", { until: ["boot"], ...PATIENT })).text).toBe("demo boot");
  });
});

test("without QEMU, open says what to install", async () => {
  const { refused } = await startServer({ env: { PATH: tempDir() } });
  expect(await refused("open", { port: MPS2 })).toMatchObject({
    code: "toolchain_missing",
    hint: expect.stringContaining("qemu-system-arm"),
  });
});
