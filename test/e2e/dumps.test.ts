import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findProgram } from "../../src/base/find-program.ts";
import { coreOf, parsePanic } from "../../src/debug/dump/panic.ts";
import { startServer } from "../support/client.ts";
import { bugsCommand, bugsToml, STM32 } from "../support/debug.ts";
import { startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { espImage, printedCore, type RealPanic, RV_QEMU, realPanic, withEspParts } from "../support/panics.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { withFirmware } from "../support/stand-ins.ts";

const REBOOT = "Rebooting...\r\n";
const PATIENT = { timeout_ms: 30_000 };
const TRUE_FRAMES = ["fetch", "read_sensor", "filter", "filter", "filter", "forward", "poll", "app_main", "_start"];
const addressOfCalls = (elf: string): number =>
  Number(`0x${/(\w+) . calls$/m.exec(execFileSync("riscv64-unknown-elf-nm", [elf], { encoding: "utf8" }))[1]}`);

const namesOf = ({ backtrace }): string[] =>
  backtrace.flatMap((frame) =>
    Array(frame.repeats ?? 1).fill(`${frame.function ?? frame.address}${frame.guess ? "?" : ""}`),
  );

async function board(elf: string, options = {}) {
  const device = startDevice();
  const server = await startServer({ project: withFirmware({ elf }), ...options });
  await server.call("open", { port: device.path });
  const print = async (text: string, wait = {}) => {
    const reply = server.call("read", { until: "never", ...PATIENT, ...wait });
    await device.write(text);
    return reply;
  };
  return { ...server, device, print };
}

describe.skipIf(!requireRig("panics"))("a RISC-V panic", () => {
  let panic: RealPanic;
  /** As the panic, and also with `calls` and 60 kB of other tasks' stacks. */
  let image: Buffer;
  beforeAll(() => {
    panic = realPanic();
    const memory = [
      [addressOfCalls(panic.elf), Buffer.of(15, 0, 0, 0)],
      [0x3fcb0000, Buffer.alloc(60_000, "stack")],
    ];
    image = espImage(withEspParts(coreOf(parsePanic(panic.text)), panic.hash, "abort() was called", memory));
  });

  test("has the frames that gdb sees on the live core, in every reply and after a restart", async () => {
    const qemu = ["qemu-system-riscv32", ...RV_QEMU, "-S -gdb stdio -device", `loader,file=${panic.elf},cpu-num=0`];
    const commands = [
      `target remote | exec ${qemu.join(" ")}`,
      "break fetch",
      "continue",
      "backtrace",
      "print calls",
      "kill",
    ];
    // gdb may report a broken pipe as it kills QEMU, so its exit code says nothing.
    const { stdout: live } = spawnSync(
      "gdb-multiarch",
      ["-nx", "-batch", panic.elf, ...commands.flatMap((line) => ["-ex", line])],
      { encoding: "utf8", stdio: "pipe" },
    );
    expect([...live.matchAll(/^#\d+ +(?:0x\w+ in )?(\w+)/gm)].map((match) => match[1])).toEqual(TRUE_FRAMES);
    expect(live).toContain("$1 = 15");

    const server = await board(panic.elf);
    const { crash } = await server.print(`${panic.text}ELF file SHA256: ${panic.hash}\r\n\r\n${REBOOT}`);
    expect(namesOf(crash)).toEqual(TRUE_FRAMES);
    expect(crash.backtrace[0]).toEqual({
      function: "fetch",
      file: expect.any(String),
      line: expect.any(Number),
      inlined: true,
    });
    expect(crash.warning).toBeUndefined();
    const { events } = await server.print(`${panic.text}${REBOOT}up\r\n`, { until: "up\n", on_crash: "ignore" });
    expect(events[0].crash).toEqual(crash);

    await server.kill();
    const { call, refused } = await startServer({ ...server, args: ["--read-only"] });
    expect((await refused("debug")).code).toBe("read_only");
    expect((await refused("debug", { dump: true, commands: ["shell true"] })).code).toBe("denied");
    expect((await call("log", { crashes: true, lines: 0 })).crashes).toMatchObject([crash, crash]);
    const dump = await call("debug", { dump: true, print: ["scale", "calls", "*s", "version"], commands: ["up"] });
    expect(dump).toMatchObject({ state: "dump", crash: { reason: "Load access fault", fault_address: "0x7f000000" } });
    expect(namesOf(dump.crash)).toEqual(TRUE_FRAMES);
    expect(dump.crash.backtrace[2].args).toMatchObject({ depth: "0" });
    const notHeld = expect.stringMatching(/^error: the dump does not hold the memory at/);
    expect(dump.values).toEqual({ scale: "10", calls: notHeld, "*s": notHeld, version: '"version 1.2.3"' });
    expect(dump.warning).toBeUndefined();
    expect((await refused("debug", { dump: true, set: ["calls = 1"] })).message).toContain("needs a live board");
  });

  test.each([
    ["-DDEEP", TRUE_FRAMES.slice(0, 7), "The dump ends here"],
    ["-DCALL=0", ["0x00000000", ...TRUE_FRAMES.slice(2)], undefined],
    ["-DCALL=0x7f000000", ["0x7f000000", ...TRUE_FRAMES.slice(2)], undefined],
    ["-DSMASH", TRUE_FRAMES.slice(0, 3), "the stack is corrupt"],
    ["-DIN_ROM", ["0x40001008", "rom"], "outside the ELF"],
    ["-DVIA_ROM", ["fetch", "read_sensor", "0x4000100c"], "outside the ELF"],
  ])("%s: only true frames are given as certain", async (flag, certain, warning) => {
    const { elf, text } = realPanic(flag);
    const { crash } = await (await board(elf)).print(text + REBOOT);
    expect(namesOf(crash).filter((name) => !name.endsWith("?"))).toEqual(certain);
    expect(crash.warning).toEqual(warning && expect.stringContaining(warning));
    if (flag.includes("ROM")) expect(namesOf(crash)).toContain("app_main?");
  });

  test("a row lost on the wire ends the stack, and another firmware's ELF is said to be so", async () => {
    const { print, call } = await board(panic.elf);
    const lost = await print(panic.text.replace(/(Stack memory:\r\n.*\r\n).{20}/, "$1") + REBOOT);
    expect(namesOf(lost.crash)).toEqual(TRUE_FRAMES.slice(0, 5));
    expect(lost.crash.warning).toContain("The dump ends here");
    const other = await print(`${panic.text}ELF file SHA256: 123456789\r\n${REBOOT}`);
    expect(other.crash.warning).toContain("not running this ELF");
    expect((await call("debug", { dump: true })).warning).toContain("app.elf is not the ELF of the dumped firmware");
  });

  test("without gdb the guesses stay, with what to install", async () => {
    const bin = tempDir();
    symlinkSync(findProgram("riscv64-unknown-elf-addr2line", { cwd: bin }), join(bin, "addr2line"));
    const { print, refused } = await board(panic.elf, { env: { PATH: bin } });
    const { crash } = await print(panic.text + REBOOT);
    expect(namesOf(crash)).toEqual(expect.arrayContaining(["read_sensor", "earlier?", "app_main?"]));
    expect(crash.warning).toContain("Install riscv32-esp-elf-gdb or gdb-multiarch");
    expect((await refused("debug", { dump: true })).code).toBe("toolchain_missing");
  });

  test("a core dump on the UART is waited for and read, and floods no reply", async () => {
    const { print, call, device, refused } = await board(panic.elf);
    expect((await refused("debug", { dump: true })).code).toBe("no_crash");
    const printed = printedCore(image);
    const { crash, next } = await print(panic.text + printed.slice(0, 3001));
    expect(namesOf(crash)).toEqual(TRUE_FRAMES);
    const dump = call("debug", { dump: true, print: ["calls"] });
    await device.write(`${printed.slice(3001)}${REBOOT}up\r\n`);
    expect(await dump).toMatchObject({ values: { calls: "15" } });

    const folded = /^(?:=+ CORE DUMP START =+\n)?\[\.\.\. core dump: .*\]\n/;
    for (const from of [next, next + 20_001]) {
      const { text } = await call("read", { from, until: "up\n", ...PATIENT, on_crash: "ignore" });
      expect(text.length).toBeLessThan(400);
      const first = await call("read", { from });
      expect(first.text.trimStart()).toMatch(folded);
      expect((await call("read", { from: first.next })).text).toMatch(/^=+ CORE DUMP END =+\nRebooting...\nup\n$/);
    }

    await print(`${panic.text}${printed.replace("c3Rh", "c3Ri")}${REBOOT}`, {
      from: "now",
      until: "Rebooting",
      on_crash: "ignore",
    });
    const damaged = await call("debug", { dump: true, print: ["calls"] });
    expect(damaged.warning).toContain("its checksum is wrong");
    expect([namesOf(damaged.crash), damaged.values.calls]).toEqual([
      TRUE_FRAMES,
      expect.stringContaining("does not hold"),
    ]);
  });

  test("core opens ESP-IDF's dump in each form, runs no script of the ELF, and stays in the project", async () => {
    const project = withFirmware({ elf: "app.elf" });
    const marker = join(project, "ran");
    copyFileSync(panic.elf, join(project, "app.elf"));
    for (const name of ["app.elf-gdb.gdb", ".gdbinit"]) writeFileSync(join(project, name), `shell touch ${marker}\n`);
    mkdirSync(join(project, "my dumps"));
    const files = { "raw.bin": image, "my dumps/-a 'log'.txt": printedCore(image), "core.elf": image.subarray(24, -4) };
    const { call, refused, home } = await startServer({ project });
    writeFileSync(join(home, ".gdbinit"), "set auto-load safe-path /\n");
    for (const [core, contents] of Object.entries(files)) {
      writeFileSync(join(project, core), contents);
      const result = await call("debug", { core, print: ["calls"] });
      expect(result).toMatchObject({ state: "dump", reason: "abort() was called", values: { calls: "15" } });
      expect([namesOf(result), result.warning]).toEqual([TRUE_FRAMES, undefined]);
    }
    expect(existsSync(marker)).toBe(false);

    writeFileSync(join(project, "short.elf"), coreOf(parsePanic(panic.text)).subarray(0, -100));
    symlinkSync(panic.elf, join(project, "link"));
    for (const [core, message] of [
      ["short.elf", "cut short"],
      ["app.elf", "not a core file"],
      ["benchwire.toml", "neither an ELF core file"],
      ["absent", "is not a file"],
      ["link", "leads outside"],
      ["../core", "leads outside"],
    ])
      expect((await refused("debug", { core })).message).toContain(message);
  });
});

describe.skipIf(!requireRig("probe"))("gcore's file", () => {
  test("has the variables, and is not taken for another build's", async () => {
    const { call, project } = await startServer({ project: projectWith(bugsToml()) });
    await call("flash", { port: STM32, until: ["beat"], settle_ms: 0, ...PATIENT });
    await call("debug", { break: ["scale"], set: ["gain = 9"], commands: ["gcore saved.core"], ...PATIENT });
    const look = { core: "saved.core", print: ["gain", "table[299]", "*(int *) 0x40013800"] };
    const result = await call("debug", look);
    expect(namesOf(result)).toEqual(["scale", "heartbeat", "main"]);
    expect(result.warning ?? "").not.toContain("app.elf");
    expect(Object.values(result.values)).toEqual(["9", "4", expect.stringContaining("does not hold")]);

    const [compiler, ...args] = bugsCommand(join(project, "app.elf"), "-O0");
    execFileSync(compiler, args);
    expect((await call("debug", look)).warning).toContain("app.elf is not the ELF of the dumped firmware");
  });

  test("of a fault with FPU state says that it cannot be unwound", async () => {
    const [source, script] = ["c", "ld"].map((ending) => resolve(`test/rigs/cm-demo.${ending}`));
    const flags = "-mthumb -Os -g -nostdlib -mcpu=cortex-m4 -mfloat-abi=hard -o app.elf".split(" ");
    const project = withFirmware({ elf: "app.elf", build: ["arm-none-eabi-gcc", ...flags, "-T", script, source] });
    const { call } = await startServer({ project });
    await call("flash", { port: "qemu://mps2-an386", until: ["beat"], settle_ms: 0, ...PATIENT });
    await call("send", { data: "b", until: "never", ...PATIENT });
    await call("debug", { commands: ["gcore saved.core"], ...PATIENT });
    expect((await call("debug", { core: "saved.core" })).warning).toContain("unwind past the exception");
  });
});
