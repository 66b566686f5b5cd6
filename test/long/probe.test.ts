import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { startServer } from "../support/client.ts";
import { childrenOf, QUICK, RUNNING, startProbeBench } from "../support/probe-bench.ts";
import { requireRig } from "../support/rigs.ts";

/** Starts a flash, and resolves once OpenOCD is writing. */
async function midFlash({ raw, project }, args = {}) {
  const logs = () =>
    readdirSync(project, { recursive: true, encoding: "utf8" }).filter((name) => /flash-\d+\.log$/.test(name));
  const earlier = logs();
  const controller = new AbortController();
  const result = raw("flash", { until: ["beat"], ...QUICK, ...args }, { signal: controller.signal }).catch(
    (error) => error,
  );
  const log = () =>
    logs()
      .flatMap((name) => (earlier.includes(name) ? [] : readFileSync(join(project, name), "utf8")))
      .join();
  await expect.poll(log, { interval: 10 }).toContain("erase range");
  return { result, cancel: () => controller.abort() };
}

describe.skipIf(!requireRig("probe"))("a Cortex-M behind OpenOCD", () => {
  it("runs again, with the probe free, when the server is killed in the middle of a flash", async () => {
    const bench = await startProbeBench();
    await bench.call("open", { port: bench.rig.uart });
    await midFlash(bench);
    const helpers = childrenOf(bench.pid).map(({ pid }) => pid);
    expect(helpers).not.toEqual([]);
    await bench.kill();
    await expect.poll(() => listProcesses().filter(({ pid }) => helpers.includes(pid))).toEqual([]);
    const { call } = await startServer({ project: bench.project });
    await call("open", { port: "rtt://" });
    expect((await call("read", RUNNING)).stop).toBe("match");
  });

  it("runs again after a cancelled flash, and is flashed whole though its consoles are closed meanwhile", async () => {
    const bench = await startProbeBench();
    const { call, rig, edit, pid } = bench;
    await call("open", { port: rig.uart, name: "uart" });
    await call("open", { port: "rtt://" });
    (await midFlash(bench, { connection: "uart" })).cancel();
    expect((await call("reset", { connection: "rtt", until: ["beat 1"], timeout_ms: 30_000 })).stop).toBe("match");

    edit("unwatched");
    const { result } = await midFlash(bench, { connection: "uart" });
    await Promise.all(["uart", "rtt"].map((connection) => call("close", { connection })));
    await result;
    await expect.poll(() => childrenOf(pid)).toEqual([]);
    await call("open", { port: "rtt://" });
    expect((await call("read", { until: ["beat 1"], timeout_ms: 30_000 })).text).toMatch(/^unwatched\nbeat 1/);
  });

  it("carries 64 kB over RTT whole", async () => {
    const { call } = await startProbeBench();
    await call("open", { port: "rtt://" });
    await call("read", RUNNING);
    const line = String.fromCharCode(...Array.from({ length: 63 }, (_, index) => 48 + index));
    const { from } = await call("send", { data: "fZ", until: ["key Z"], timeout_ms: 100_000 });
    let text = "";
    for (let page = { next: from, remaining: 1 }; page.remaining; text += page.text)
      page = await call("read", { from: String(page.next), max_bytes: 16_384 });
    expect(text.split(line)).toHaveLength(1025);
  });

  it("takes a reset command and a flash command beside the probe, on the UART", async () => {
    const { rig, call, edit } = await startProbeBench();
    await call("open", { port: rig.uart, name: "uart" });
    await call("open", { port: "rtt://" });
    const boots = async (banner) => {
      const { text } = await call("read", { connection: "rtt", from: "boot", until: ["beat 1"], timeout_ms: 30_000 });
      expect(text).toMatch(new RegExp(`^${banner}\nbeat 1`));
    };
    edit("by command", { firmware: `flash = ${JSON.stringify(rig.openocd("program app.elf verify exit"))}` });
    const boot = await call("flash", { connection: "uart", until: ["beat 2"], ...QUICK });
    expect(boot).toMatchObject({ ok: true, reset: true, text: expect.stringMatching(/^by command\nbeat 1\nbeat 2/) });
    await boots("by command");

    edit("unused", { firmware: `reset = ${JSON.stringify(rig.openocd("init; reset run; exit"))}` });
    for (const connection of ["uart", "rtt"]) {
      expect((await call("reset", { connection, until: ["by command"], timeout_ms: 30_000 })).stop).toBe("match");
      await boots("by command");
    }
  });

  it("runs the example from edit to boot, with exec over RTT", async () => {
    const { rig, call, project } = await startProbeBench({ blank: true });
    cpSync("examples/cortex-m", project, { recursive: true, filter: (path) => !path.endsWith("build") });
    writeFileSync(join(project, "benchwire.toml"), `[probe]\n${rig.toml}`);
    const main = join(project, "main.c");
    writeFileSync(main, readFileSync(main, "utf8").replace("example ready", "example edited"));
    const boot = await call("flash", { until: ["> "], ...QUICK });
    expect(boot).toMatchObject({
      ok: true,
      connection: "rtt",
      text: expect.stringMatching(/^cortex-m example edited/),
    });
    expect(await call("exec", { command: "ticks", timeout_ms: 30_000 })).toMatchObject({
      stop: "prompt",
      text: expect.stringMatching(/\d/),
    });
  });
});
