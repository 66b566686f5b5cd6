import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { AT_LOAD, BOOTED, BUS_FAULT, NEVER, names, startFaultBench } from "../support/fault-bench.ts";
import { FOR_STM32 } from "../support/faults.ts";
import { startProbeRig } from "../support/probe.ts";
import { requireRig } from "../support/rigs.ts";

describe.runIf(requireRig("probe"))("faults that print nothing, through OpenOCD", () => {
  async function startChip(...flags: string[]) {
    const rig = await startProbeRig();
    onTestFinished(rig.stop);
    return { rig, ...(await startFaultBench([...FOR_STM32, ...flags], `[probe]\n${rig.toml}`)) };
  }

  test("probe:// is not ok for firmware that faults or locks up", async () => {
    const { call, rebuildWith } = await startChip("-DAT_BOOT='q'");
    const flashed = await call("flash", { port: "probe://", settle_ms: 30_000 });
    expect(flashed).toMatchObject({ ok: false, stage: "boot", stop: "crash" });
    expect(names(flashed.crash).slice(0, 3)).toEqual(["0x00000000", "call", "task"]);

    rebuildWith([...FOR_STM32, "-DRESET=0"]);
    expect(await call("flash", { settle_ms: 30_000 })).toMatchObject({ ok: false, crash: { kind: "lockup" } });
  });

  test("a read-only server gets the status, and does not halt the core", async () => {
    const { rig, call, project } = await startChip("-DAT_BOOT='b'");
    await call("flash", { port: "probe://", settle_ms: 0 });
    await call("close");
    const listener = await startServer({ project, args: ["--read-only"] });
    await listener.call("open", { port: rig.uart });
    const { crash } = await listener.call("read", NEVER);
    expect(crash).toMatchObject({ ...BUS_FAULT, backtrace: [], warning: expect.stringContaining("--read-only") });
    expect((await listener.call("log", { events: true })).text).not.toMatch(/\bhalt\b/);
  });

  test("a running core is not halted, and a fault reaches every console once", async () => {
    const { rig, call, crashOn, journalled } = await startChip();
    const connection = "uart";
    await call("open", { port: rig.uart, name: connection });
    expect(await call("flash", BOOTED)).toMatchObject({ ok: true });
    expect(await call("send", { data: "h", ...NEVER, timeout_ms: 500 })).toMatchObject({ stop: "timeout" });
    expect((await call("log", { events: true })).text).not.toMatch(/\bhalt\b/);

    const stopped = await crashOn("k");
    expect(stopped).toMatchObject({ reason: expect.stringContaining("BKPT"), backtrace: [{ function: "act" }, {}] });

    await call("open", { port: "rtt://", name: "rtt" });
    const crash = await crashOn("p", connection);
    expect(crash).toMatchObject(BUS_FAULT);
    expect(crash.backtrace.slice(0, 2)).toMatchObject([AT_LOAD, { function: "task" }]);
    expect((await call("log", { connection, events: true })).text).toMatch(/\bhalt\b/);
    expect(await call("read", { connection: "rtt", ...NEVER })).toMatchObject({ stop: "crash", crash });
    expect([(await journalled(connection)).length, (await journalled("rtt")).length]).toEqual([2, 1]);
  });
});
