import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { STM32 } from "../support/debug.ts";
import { AT_LOAD, BOOTED, BUS_FAULT, NEVER, names, PATIENT, startFaultBench } from "../support/fault-bench.ts";
import { FOR_STM32, faultLine } from "../support/faults.ts";
import { projectWith } from "../support/guarded.ts";
import { requireRig, rigFile } from "../support/rigs.ts";

describe.runIf(requireRig("qemu") && requireRig("probe"))("faults that print nothing, on QEMU", () => {
  test("flash returns the faulting line, every later wait ends too, and it is journalled once", async () => {
    const { call, journalled } = await startFaultBench([...FOR_STM32, "-DAT_BOOT='b'"]);
    // The banner matches before the fault, which only the settling time sees.
    const flashed = await call("flash", { port: STM32, ...BOOTED });
    expect(flashed).toMatchObject({ ok: false, stage: "boot", crash: BUS_FAULT });
    expect(flashed.crash.backtrace[0]).toMatchObject(AT_LOAD);
    expect(names(flashed.crash)).toEqual(["load", "act", "main"]);
    expect(flashed.crash.warning).toBeUndefined();

    for (const [tool, args] of [
      ["read", NEVER],
      ["exec", { command: "x", ...PATIENT }],
    ])
      expect(await call(tool, args), tool).toMatchObject({ stop: "crash", crash: flashed.crash });
    expect((await call("read", { ...NEVER, timeout_ms: 300, on_crash: "ignore" })).stop).toBe("timeout");
    const looked = await call("debug", { print: ["address"] });
    expect(looked).toMatchObject({ state: "faulted", stop: "crash", crash: flashed.crash });
    expect(looked.values).toEqual({ address: `${0x6000f000}` });
    expect(await journalled()).toMatchObject([flashed.crash]);

    expect(await call("reset")).toMatchObject({ stop: "crash", text: "faults boot\n", crash: BUS_FAULT });
    expect(await journalled()).toHaveLength(2);
    expect((await call("log", { crashes: true, since: "boot" })).crash_count).toBe(1);
  });

  test("the backtrace starts at the fault, whatever lies between it and the handler", async () => {
    const { call, crashOn } = await startFaultBench(FOR_STM32);
    await call("flash", { port: STM32, settle_ms: 0, ...BOOTED });

    const called = await crashOn("n");
    expect(called).toMatchObject({ reason: expect.stringContaining("INVSTATE") });
    expect(names(called)).toEqual(["0x00000000", "call", "act", "main"]);
    expect(called.backtrace[1].line).toBe(faultLine("// the call"));
    expect([called.fault_address, called.warning]).toEqual([undefined, undefined]);

    expect(names(await crashOn("i"))).toEqual(expect.arrayContaining(["load", "tick", "main"]));

    const smashed = await crashOn("c");
    expect(smashed.backtrace[0]).toEqual({ address: "0x61616160" });
    expect(smashed.warning).toContain("overwritten");

    const overflowed = await crashOn("s");
    expect(overflowed).toMatchObject({ kind: "stack_overflow", warning: expect.stringContaining("is lost") });
    expect(overflowed.backtrace).toMatchObject([{ function: "recurse", guess: true }]);
  });

  test("a handler that recovers is no crash, and the status that it leaves is not blamed later", async () => {
    const { call, journalled } = await startFaultBench(FOR_STM32);
    await call("flash", { port: STM32, settle_ms: 0, ...BOOTED });
    await call("send", { data: "r", until: ["done"], ...PATIENT });
    expect((await call("read", { ...NEVER, timeout_ms: 300 })).stop).toBe("timeout");
    expect((await call("debug")).state).toBe("running");
    expect(await journalled()).toEqual([]);
    const { crash } = await call("send", { data: "B", ...NEVER });
    expect(crash).toMatchObject({ ...BUS_FAULT, reason: "BusFault: bus error on a data access (PRECISERR)" });
    expect(names(crash)).toEqual(["load", "act", "main"]);

    await call("reset", BOOTED);
    expect((await call("send", { data: "R", ...NEVER, timeout_ms: 800 })).stop).toBe("timeout");
  });

  test("the process stack is unwound with FPU state, though QEMU's stub has no psp", async () => {
    const { call, crashOn } = await startFaultBench(["-mcpu=cortex-m4", "-mfloat-abi=hard", "-O0"]);
    await call("flash", { port: "qemu://mps2-an386", settle_ms: 0, ...BOOTED });
    expect(names(await crashOn("b"))).toEqual(["load", "act", "main"]);
    expect(names(await crashOn("q")).slice(0, 3)).toEqual(["0x00000000", "call", "task"]);
    expect(names(await crashOn("p")).slice(0, 2)).toEqual(["load", "task"]);
    // The registers that gdb was shown have been put back.
    const { values, output } = await call("debug", { print: ["address"], commands: ["backtrace 1"] });
    expect(values).toEqual({ address: `${0x6000f000}` });
    expect(output).toContain("give_up");
  });

  test("a Cortex-M0 gives the line, and no cause or address", async () => {
    const { call } = await startFaultBench(["-mcpu=cortex-m0", "-DNRF51", "-DAT_BOOT='b'"]);
    const { ok, crash } = await call("flash", { port: "qemu://microbit", ...NEVER });
    expect({ ok, ...crash }).toMatchObject({ ok: false, reason: expect.stringContaining("neither a cause") });
    expect(crash.fault_address).toBeUndefined();
    expect(crash.backtrace[0]).toMatchObject(AT_LOAD);
    // The old run's fault does not cut short the wait for the reset button.
    expect((await call("reset", { mode: "none", ...NEVER, timeout_ms: 1000 })).elapsed_ms).toBeGreaterThanOrEqual(1000);
  });

  test("a fault that the handler also prints is one crash", async () => {
    const { call, journalled } = await startFaultBench([...FOR_STM32, "-DPRINTS", "-DAT_BOOT='b'"]);
    const { crash } = await call("flash", { port: STM32, ...NEVER });
    await call("read", { from: "start", until: ["Halting system\n"], on_crash: "ignore", ...PATIENT });
    expect(await call("read", NEVER)).toMatchObject({ stop: "crash", crash });
    expect((await call("debug")).crash).toMatchObject(BUS_FAULT);
    expect(await journalled()).toHaveLength(1);
  });

  test("a boot that times out says where it is, and a fault ends a run to a breakpoint", async () => {
    const { call, rebuildWith } = await startFaultBench([...FOR_STM32, "-DAT_BOOT='h'"]);
    // The core may be caught in SysTick, above the hang.
    const frame = expect.objectContaining({ function: "hang", line: faultLine("// the hang") });
    const hang = { stop: "timeout", backtrace: expect.arrayContaining([frame]) };
    expect(await call("flash", { port: STM32, ...NEVER, timeout_ms: 1000 })).toMatchObject({ ok: false, ...hang });
    expect(await call("reset", { ...NEVER, timeout_ms: 500 })).toMatchObject(hang);

    rebuildWith([...FOR_STM32, "-DAT_BOOT='b'"]);
    await call("flash", { settle_ms: 0, ...BOOTED });
    const looked = await call("debug", { reset: true, break: ["hang"], timeout_ms: 600_000 });
    expect(looked).toMatchObject({ state: "faulted", stop: "crash", crash: BUS_FAULT });
  });

  test("without leave to halt, or without gdb, the status is still reported", async () => {
    const guard = (permit: string) => `[[guard]]\nport = "${STM32}"\npermit = ["flash", "reset"${permit}]\n`;
    const flags = [...FOR_STM32, "-DAT_BOOT='b'"];
    const guarded = await startFaultBench(flags, guard(""));
    const { crash } = await guarded.call("flash", { port: STM32, ...NEVER });
    expect(crash).toMatchObject({ ...BUS_FAULT, backtrace: [], warning: expect.stringContaining("guard") });

    const { call } = await startFaultBench(flags, `${guard(', "debug"')}[probe]\ngdb = "no-such-gdb"\n`);
    expect((await call("flash", { port: STM32, ...NEVER })).crash).toMatchObject({
      ...BUS_FAULT,
      warning: expect.stringContaining("no-such-gdb"),
    });
  });

  test("a RISC-V trap is decoded", async () => {
    const compiler = ["riscv64-unknown-elf-gcc", "-march=rv32imc_zicsr", "-mabi=ilp32", "-mcmodel=medany", "-Og", "-g"];
    const build = [...compiler, "-nostdlib", "-Wl,-N,-Ttext=0x80000000", rigFile("rv-trap.c"), "-o", "app.elf"];
    const project = projectWith(`[firmware]\nbuild = ${JSON.stringify(build)}\nelf = "app.elf"\n`);
    const { call } = await startServer({ project });
    const crash = { kind: "fault", reason: "Store access fault (mcause 7)", fault_address: "0x00f00010" };
    const flashed = await call("flash", { port: "qemu://virt", timeout_ms: 500 });
    expect(flashed).toMatchObject({ ok: false, stop: "crash", crash });
    const looked = await call("debug");
    expect(looked).toMatchObject({ state: "faulted", crash });
    expect(names(looked.crash)).toEqual(["store", "run"]);
  });
});
