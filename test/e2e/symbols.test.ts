import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { CrashDetector, type Finding } from "../../src/crash/detector.ts";
import type { Crash } from "../../src/journal/crash.ts";
import { keepElf, markCrashed } from "../../src/symbols/elf-store.ts";
import { resolveCrash } from "../../src/symbols/resolve.ts";
import { U_BOOT } from "../rigs/table.mjs";
import * as dumps from "../support/crash-dumps.ts";
import { requireRig, tempDir } from "../support/rigs.ts";

const { buildFirmware, hex, riscvPanic, xtensaPanic } = dumps;

function crashOf(dump: string): Crash {
  const detector = new CrashDetector();
  const [finding] = [...[...dump].flatMap((character) => detector.push(character, 0)), ...detector.settle()];
  if (finding?.type !== "crash") throw new Error(`No crash in:\n${dump}`);
  return finding.crash;
}

function where(program: string): string {
  return execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();
}

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!requireRig("cross-compilers"))("resolveCrash", () => {
  let riscv: dumps.Firmware;
  let xtensa: dumps.Firmware;
  beforeAll(() => {
    riscv = buildFirmware("riscv", tempDir());
    xtensa = buildFirmware("xtensa", tempDir());
  });

  /** A path that nothing has been resolved against yet. */
  function copyOf(elf: string): string {
    const copy = join(tempDir(), "my app.elf");
    fs.copyFileSync(elf, copy);
    return copy;
  }

  /** No tools on PATH and an empty home. */
  function bareMachine(): string {
    const home = tempDir();
    for (const name of ["PATH", "HOME"]) vi.stubEnv(name, home);
    for (const name of ["IDF_TOOLS_PATH", "PLATFORMIO_CORE_DIR"]) vi.stubEnv(name, undefined);
    return home;
  }

  test("an Xtensa panic, with its inlined frame", async () => {
    const [store, ...callers] = xtensa.backtrace;
    expect(await resolveCrash(crashOf(xtensaPanic(xtensa)), { elf: xtensa.elf })).toStrictEqual({
      kind: "panic",
      reason: "StoreProhibited",
      core: 1,
      fault_address: "0x00000010",
      backtrace: [
        { ...store, inlined: true },
        ...[xtensa.fault, ...xtensa.calls].map((address, depth) => ({ ...callers[depth], address: hex(address) })),
      ],
    });
  });

  test("return addresses point at the call's line", async () => {
    for (const dump of [riscvPanic(riscv, { backtrace: true }), dumps.zephyrRiscv(riscv)]) {
      const { backtrace, warning } = await resolveCrash(crashOf(dump), { elf: riscv.elf });
      expect(backtrace).toMatchObject(riscv.backtrace);
      expect(warning).toBeUndefined();
    }
  });

  test("a RISC-V stack gives guesses, and only return addresses", async () => {
    const { backtrace } = await resolveCrash(crashOf(riscvPanic(riscv)), { elf: riscv.elf });
    expect(backtrace).toMatchObject(riscv.backtrace);
    expect(backtrace.map((frame) => frame.guess)).toEqual([undefined, undefined, undefined, true]);
  });

  test("full-width RISC-V calls are recognised too", async () => {
    const wide = buildFirmware("riscv", tempDir(), ["-march=rv32im"]);
    expect((await resolveCrash(crashOf(riscvPanic(wide)), { elf: wide.elf })).backtrace).toMatchObject(wide.backtrace);
  });

  test("a link register left over from an earlier call is no frame", async () => {
    const dump = riscvPanic({ ...riscv, fault: riscv.returns[0] });
    const { backtrace } = await resolveCrash(crashOf(dump), { elf: riscv.elf });
    expect(backtrace.map((frame) => frame.function)).toEqual(["poll_sensors", "app_main"]);
  });

  test("a call through a null pointer keeps its address and names the caller", async () => {
    const { backtrace } = await resolveCrash(crashOf(riscvPanic({ ...riscv, fault: 0 })), { elf: riscv.elf });
    expect(backtrace).toMatchObject([{ address: "0x00000000" }, ...riscv.backtrace.slice(2)]);
  });

  test("an ESP8266 stack", async () => {
    const firmware = buildFirmware("esp8266", tempDir());
    const { backtrace } = await resolveCrash(crashOf(dumps.esp8266Crash(firmware)), { elf: firmware.elf });
    expect(backtrace).toMatchObject(firmware.backtrace);
    expect(backtrace.map((frame) => frame.guess)).toEqual([undefined, undefined, true, true]);
  });

  test("Linux frames stand as they are, and resolve against a vmlinux", async () => {
    const kernel = buildFirmware("riscv64", tempDir(), ["-Wl,--defsym=linux_banner=0"]);
    const offset = `0x${(kernel.returns[0] - kernel.functionPointer).toString(16)}`;
    const crash = crashOf(`Oops [#1]\nCall Trace:\n poll_sensors+${offset}/0x40\n app_main+0x4/0x20 [fan]\n`);
    const printed = [
      { function: "poll_sensors", offset },
      { function: "app_main", offset: "0x4", module: "fan" },
    ];
    for (const elf of [undefined, riscv.elf]) {
      expect(await resolveCrash(crash, { elf })).toEqual({ kind: "oops", reason: "Oops", backtrace: printed });
    }
    const { backtrace } = await resolveCrash(crash, { elf: kernel.elf });
    expect(backtrace).toEqual([{ ...kernel.backtrace[2], offset }, printed[1]]);
  });

  test("warns when the ELF is not the one running", async () => {
    const { elf, sha256 } = riscv;
    const stale = await resolveCrash(crashOf(riscvPanic({ ...riscv, sha256: "abcdef012" })), { elf });
    expect(stale.warning).toMatch(new RegExp(`not running this ELF.*abcdef012.*${sha256.slice(0, 9)}`));
    expect(stale.backtrace).toMatchObject(riscv.backtrace);
    const unhashed = crashOf(dumps.zephyrRiscv(riscv));
    expect((await resolveCrash(unhashed, { elf, runningHash: "abcdef012" })).warning).toMatch(/not running/);
    expect((await resolveCrash(unhashed, { elf, runningHash: sha256.slice(0, 16) })).warning).toBeUndefined();
    expect((await resolveCrash(crashOf(riscvPanic(riscv)), { elf, runningHash: "abcdef012" })).warning).toBeUndefined();
  });

  test("an unusable ELF gives the addresses and the cause", async () => {
    const [cut, stripped] = [copyOf(riscv.elf), copyOf(riscv.elf)];
    fs.truncateSync(cut, 200);
    execFileSync("riscv64-unknown-elf-strip", [stripped]);
    const causes = new Map([
      [undefined, /No ELF is known/],
      [join(tempDir(), "none.elf"), /does not exist/],
      [tempDir(), /not a file/],
      [riscv.backtrace[0].file, /not an ELF/],
      [cut, /cut short/],
      [stripped, /no line numbers/],
      [xtensa.elf, /None of the addresses/],
    ]);
    for (const [elf, cause] of causes) {
      const { backtrace, warning } = await resolveCrash(crashOf(riscvPanic(riscv)), { elf });
      expect(warning).toMatch(cause);
      expect(backtrace).toEqual([{ address: hex(riscv.fault) }, { address: hex(riscv.returns[0]) }]);
    }
  });

  test("a crash with no addresses needs no ELF", async () => {
    const resolved = await resolveCrash(crashOf("Brownout detector was triggered\n"), { elf: "none.elf" });
    expect(resolved).toEqual({ kind: "brownout", reason: "Brownout detector was triggered", backtrace: [] });
  });

  test.each([
    [
      ".espressif/tools/riscv32-esp-elf/esp-14.2.0/riscv32-esp-elf/bin/riscv32-esp-elf-addr2line",
      "riscv64-unknown-elf-",
    ],
    [".platformio/packages/toolchain-riscv32-esp/bin/riscv32-esp-elf-addr2line", "riscv64-unknown-elf-"],
    ["addr2line", ""],
  ])("finds ~/%s, also when it is installed after a failure", async (place, prefix) => {
    const program = where(`${prefix}addr2line`);
    const [crash, elf, link] = [crashOf(riscvPanic(riscv)), copyOf(riscv.elf), join(bareMachine(), place)];
    expect((await resolveCrash(crash, { elf })).warning).toMatch(/no addr2line was found/);
    fs.mkdirSync(dirname(link), { recursive: true });
    fs.symlinkSync(program, link);
    expect((await resolveCrash(crash, { elf })).backtrace).toMatchObject(riscv.backtrace);
  });

  test("a configured addr2line runs once for each crash and build", async () => {
    const [crash, elf, runs] = [crashOf(riscvPanic(riscv)), copyOf(riscv.elf), join(tempDir(), "runs")];
    const addr2line = [`${runs}.sh`];
    fs.writeFileSync(addr2line[0], `#!/bin/sh\necho >> "${runs}"; exec riscv64-unknown-elf-addr2line "$@"`, {
      mode: 0o755,
    });
    await Promise.all([resolveCrash(crash, { elf, addr2line }), resolveCrash(crash, { elf, addr2line })]);
    expect((await resolveCrash(crash, { elf, addr2line })).backtrace).toMatchObject(riscv.backtrace);
    expect(fs.readFileSync(runs, "utf8")).toBe("\n");
    fs.appendFileSync(elf, "rebuilt");
    expect((await resolveCrash(crash, { elf, addr2line })).warning).toMatch(/not running/);
    expect(fs.readFileSync(runs, "utf8")).toBe("\n\n");
  });

  test("a configured addr2line that fails is named, and another used", async () => {
    for (const program of ["no-such-addr2line", "false", "true"]) {
      const resolved = await resolveCrash(crashOf(riscvPanic(riscv)), { elf: riscv.elf, addr2line: [program] });
      expect(resolved.warning).toMatch(new RegExp(`^${program} .*another addr2line`));
      expect(resolved.backtrace).toMatchObject(riscv.backtrace);
    }
  });

  test("of a toolchain's several candidates, the first that works is used without a warning", async () => {
    const addr2line = ["no-such-addr2line", "riscv64-unknown-elf-addr2line", "false"];
    const resolved = await resolveCrash(crashOf(riscvPanic(riscv)), { elf: riscv.elf, addr2line });
    expect(resolved.warning).toBeUndefined();
    expect(resolved.backtrace).toMatchObject(riscv.backtrace);
  });

  test("endless recursion is bounded", async () => {
    const dump = xtensaPanic(xtensa).replace("Backtrace:", `$&${` ${hex(xtensa.fault)}:0x3ffb0000`.repeat(100)}`);
    expect((await resolveCrash(crashOf(dump), { elf: xtensa.elf })).backtrace).toHaveLength(48);
  });

  test("a kept ELF outlives the build", async () => {
    const built = copyOf(riscv.elf);
    const elf = await keepElf(built, join(tempDir(), "elf"));
    fs.writeFileSync(built, "rebuilt");
    expect(basename(elf)).toBe(`${riscv.sha256}.elf`);
    expect(fs.statSync(elf).mode & 0o777).toBe(0o600);
    expect((await resolveCrash(crashOf(riscvPanic(riscv)), { elf })).backtrace).toMatchObject(riscv.backtrace);
  });
});

describe("keepElf", () => {
  test("keeps the eight flashed last, and other files", async () => {
    const [built, store] = [join(tempDir(), "app.elf"), tempDir()];
    fs.writeFileSync(join(store, "notes"), "");
    const kept: string[] = [];
    for (const [turn, build] of [0, 1, 2, 3, 4, 5, 6, 7, 0, 8].entries()) {
      fs.writeFileSync(built, `build ${build}`);
      kept[build] = basename(await keepElf(built, store));
      fs.utimesSync(join(store, kept[build]), turn, turn);
    }
    expect(fs.readdirSync(store).sort()).toEqual([...kept.toSpliced(1, 1), "notes"].sort());
  });

  test("a run of flashes spares the ELF that crashed and the one that runs", async () => {
    const [built, store] = [join(tempDir(), "app.elf"), tempDir()];
    const kept: string[] = [];
    for (let build = 0; build < 12; build++) {
      fs.writeFileSync(built, `build ${build}`);
      kept.push(await keepElf(built, store, kept[1]));
      fs.utimesSync(kept[build], build, build);
      if (build === 0) await markCrashed(kept[0]);
    }
    expect(kept.slice(0, 4).map((path) => fs.existsSync(path))).toEqual([true, true, false, false]);
  });

  test("names a missing file and leaves nothing behind", async () => {
    const store = tempDir();
    await expect(keepElf(join(store, "none.elf"), store)).rejects.toMatchObject({ code: "elf_not_kept" });
    expect(fs.readdirSync(store)).toEqual([]);
  });
});

test.skipIf(!requireRig("u-boot"))("real U-Boot: `version` is no boot, and an abort is one crash", async () => {
  const machine = "-M virt -cpu cortex-a57 -m 128 -nic none -display none -monitor none -serial stdio";
  const qemu = spawn("qemu-system-aarch64", [...machine.split(" "), "-bios", U_BOOT]);
  onTestFinished(() => void qemu.kill());
  const detector = new CrashDetector();
  const found: Finding[] = [];
  let text = "";
  qemu.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const clean = chunk.replaceAll("\r", "");
    text += clean;
    found.push(...detector.push(clean, 0));
  });
  const exchange = async (input: string, awaited: string) => {
    const from = text.length;
    qemu.stdin.write(input);
    while (!text.includes(awaited, from)) await once(qemu.stdout, "data");
  };
  await exchange("", "autoboot");
  await exchange(" ", "\n=> ");
  await exchange("version\r", "\n=> ");
  await exchange("\r", "\n=> ");
  await exchange("md 0xdead00000000 1\r", "autoboot");

  const [, pc, lr] = /elr: (\w+) lr : (\w+) \(reloc\)/.exec(text) ?? [];
  const reason = expect.stringContaining("Synchronous Abort");
  expect(found).toMatchObject([
    { type: "boot", from: text.indexOf("U-Boot 20") },
    { type: "crash", crash: { kind: "panic", reason, frames: [{ address: `0x${pc}` }, { address: `0x${lr}` }] } },
    { type: "boot", from: text.lastIndexOf("U-Boot 20") },
  ]);
  expect(text.slice(found[1].from, found[1].to)).toMatch(/^"Synchronous Abort".*Resetting CPU \.\.\.\n$/s);
});
