import { describe, expect, test } from "vitest";
import { connect } from "../../src/api/index.ts";
import { listProcesses } from "../../src/base/process-table.ts";
import { startServer } from "../support/client.ts";
import { bugsToml, STM32 } from "../support/debug.ts";
import { BOOT, onProbe, onQemu, PATIENT } from "../support/debug-bench.ts";
import { projectWith } from "../support/guarded.ts";
import { requireRig } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";

describe.runIf(requireRig("qemu") && requireRig("probe"))("debug", () => {
  test.each([
    ["holds the core", { hold: true }],
    ["waits at a breakpoint", { break: ["set_name"], watch: ["config.limit"] }],
  ])("a server that is killed while it %s leaves the chip running, and not reset", async (_name, args) => {
    const { debug, whileRunning, kill, pid, rig } = await onProbe();
    await debug({ set: ["gain = -1000"] });
    await ("hold" in args ? debug(args) : whileRunning(args));
    const helpers = listProcesses().filter(({ parent }) => parent === pid);
    await kill();
    await expect.poll(() => listProcesses().filter((each) => helpers.some(({ pid }) => pid === each.pid))).toEqual([]);

    const { call } = await startServer();
    await call("open", { port: rig.uart });
    await call("send", { data: "o" });
    expect((await call("read", { from: "now", until: ["negative\nnegative\nnegative"], ...PATIENT })).stop).toBe(
      "match",
    );
  });

  test("a cancel, a reset or a reboot at any moment of a call leaves the board running", async () => {
    const { call, raw, debug, expectRunning } = await onQemu();
    for (let round = 0; round < 45; round++) {
      const cancel = new AbortController();
      const args = { break: ["scale"], watch: ["config.limit"], reset: round % 2 === 0, ...PATIENT };
      const reply = raw("debug", args, { signal: cancel.signal }).catch(() => undefined);
      await new Promise((resolve) => setTimeout(resolve, round * 2));
      if (round % 3 === 0) cancel.abort();
      else if (round % 3 === 1) expect((await call("reset", { until: ["beat"], ...PATIENT })).stop).toBe("match");
      else await call("send", { data: "r" });
      expect([undefined, "interrupted"]).toContain((await reply)?.structuredContent.error?.code);
      await expectRunning();
    }
    expect((await debug()).state).toBe("running");
  });

  test("a core that nothing wakes can be halted through OpenOCD, and a wrong target file leaves it running", async () => {
    const { debug, refused, press, edit, rig, expectRunning } = await onProbe();
    edit(`[probe]\n${rig.toml.replace("stm32f1x", "stm32f4x")}`);
    expect((await refused("debug")).code).toBe("wrong_chip");
    await expectRunning();
    edit(`[probe]\n${rig.toml}`);
    await press("w", "sleep");
    expect((await debug()).backtrace[0].source).toContain("sleep");
  });

  test("OpenOCD as a plain gdb server, which leaves a core halted when gdb detaches, is told to resume it", async () => {
    const { debug, edit, rig, expectRunning } = await onProbe();
    const command = rig.openocd("init").map((word) => word.replace("gdb_port disabled", "gdb_port {gdb_port}"));
    edit(`[probe]\nserver = ${JSON.stringify(command)}\n`);
    const hit = await debug({ reset: true, break: ["scale"], condition: "raw == 1", print: ["beats"] });
    expect(hit).toMatchObject({ state: "running", stop: "break", values: { beats: "1" } });
    await expectRunning();
  });

  test("the library debugs too, and its hold ends with its client", async () => {
    const options = { project: projectWith(bugsToml()), stateDir: tempDir() };
    const [first, second] = [await connect(options), await connect(options)];
    try {
      await first.flash({ port: STM32, ...BOOT });
      expect(await second.debug({ break: "scale", print: "gain", hold: true, ...PATIENT })).toMatchObject({
        state: "halted",
        values: { gain: "1" },
      });
      await second.disconnect();
      expect((await first.read({ from: "now", until: "beat", ...PATIENT })).stop).toBe("match");
    } finally {
      await first.disconnect();
    }
  });
});
