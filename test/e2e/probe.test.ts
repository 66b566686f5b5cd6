import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { listProcesses } from "../../src/base/process-table.ts";
import { sha256Of } from "../../src/symbols/elf.ts";
import { startServer } from "../support/client.ts";
import { childrenOf, QUICK, RUNNING, startProbeBench } from "../support/probe-bench.ts";
import { requireRig, tempDir } from "../support/rigs.ts";

const openocdsOf = (pid) =>
  childrenOf(pid).filter((child) => {
    try {
      return readFileSync(`/proc/${child.pid}/comm`, "utf8") === "openocd\n";
    } catch {
      return false;
    }
  });
const count = (text, word) => text.split(word).length - 1;

describe.skipIf(!requireRig("probe"))("a Cortex-M behind OpenOCD", () => {
  it("flashes and resets with the UART open, and frees the probe in between", async () => {
    const project = join(tempDir(), "a {b} $c [exit]");
    mkdirSync(project);
    const { rig, call, edit, pid, logOf } = await startProbeBench({ project });
    const { connection } = await call("open", { port: rig.uart });
    await call("read", RUNNING);

    const boot = await call("flash", { until: ["beat 2"], ...QUICK });
    expect(boot).toMatchObject({ ok: true, stage: "boot", reset: true, connection });
    expect(boot.text).toMatch(/^first\nbeat 1\nbeat 2/);
    expect(logOf(boot)).toMatch(/verified \d+ bytes/);
    expect((await call("reset", { until: ["beat 1"] })).text).toMatch(/^first\nbeat 1/);
    await expect.poll(() => childrenOf(pid)).toEqual([]);

    // OpenOCD itself reports success for this image.
    edit("misplaced", { flags: ["-Wl,-Ttext=0"] });
    const misplaced = await call("flash", QUICK);
    expect(misplaced).toMatchObject({ ok: false, stage: "flash", hint: expect.stringContaining("linker script") });
    expect(misplaced.cause).toContain("linked for 0x00000000");
    expect((await call("read", RUNNING)).stop).toBe("match");

    edit("second", { probe: rig.toml.replace("stm32f1x", "stm32f4x") });
    expect(await call("flash", QUICK)).toMatchObject({ ok: false, cause: expect.stringContaining("is not the one") });
    expect((await call("read", RUNNING)).stop).toBe("match");
  });

  it("gives RTT and the UART of one board the same boot, without the old firmware's buffer", async () => {
    const { rig, call, edit, pid, home, project } = await startProbeBench({ old: ["-DRTT_LATE=1"] });
    // With no ELF yet, the control block is searched for. Opening does not restart the chip.
    await call("open", { port: rig.uart, name: "uart" });
    await call("read", { connection: "uart", ...RUNNING, until: ["beat ([3-9]|\\d\\d)"], match: "regex" });
    await call("open", { port: "rtt://", name: "rtt" });
    expect((await call("read", { connection: "rtt", until: ["beat 3"], timeout_ms: 30_000 })).text).toMatch(
      /^old firmware\nbeat 1/,
    );
    expect((await call("open", { port: "rtt://0" })).connection).toBe("rtt");

    // The new block is where the old one was, and is set up late.
    edit("late", { flags: ["-DRTT_LATE=30"] });
    const late = await call("flash", { connection: "uart", until: ["beat 1"], ...QUICK });
    expect(late.text).toMatch(/^late\nbeat 1/);
    const viaRtt = await call("read", { connection: "rtt", from: "boot", until: ["beat 1"], timeout_ms: 30_000 });
    expect(viaRtt.text).toMatch(/^late\nbeat 1/);
    expect(openocdsOf(pid)).toHaveLength(1);

    // This build has its block elsewhere. With no connection named, the two count as one board.
    edit("moved");
    expect((await call("flash", { until: ["beat 1"], ...QUICK })).text).toMatch(/^moved\nbeat 1/);
    expect((await call("reset", { connection: "rtt", until: ["beat 1"], timeout_ms: 30_000 })).text).toMatch(
      /^moved\nbeat 1/,
    );
    expect((await call("read", { connection: "uart", from: "boot", until: ["beat 1"] })).text).toMatch(
      /^moved\nbeat 1/,
    );

    // The firmware's input buffer holds 15 bytes.
    const keys = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const typed = await call("send", { connection: "rtt", data: keys, until: ["key Z"], timeout_ms: 30_000 });
    expect([...typed.text.matchAll(/key (.)/g)].map(([, key]) => key).join("")).toBe(keys);
    const restarted = await call("send", {
      connection: "rtt",
      data: "r",
      until: ["moved\nbeat 1"],
      timeout_ms: 30_000,
    });
    expect(count(restarted.text, "moved")).toBe(1);

    await call("close", { connection: "rtt" });
    expect(childrenOf(pid)).toEqual([]);

    // Each journal names its copy of the ELF, which resolves that firmware's crashes.
    await call("close", { connection: "uart" });
    const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile() && entry.parentPath.includes("journals"),
    );
    const journals = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")).join();
    const digest = await sha256Of(join(project, "app.elf"));
    for (const name of ["uart", "rtt"]) expect(journals).toContain(`/elf/${name}/${digest}.elf`);
  });

  it("flashes a blank chip with no port named: over RTT if the firmware has it, else with no console", async () => {
    const { call, refused, edit } = await startProbeBench({ blank: true });
    edit("plain", { flags: ["-D_SEGGER_RTT=other_name"] });
    expect(await call("flash")).toMatchObject({ ok: true, reset: true, hint: expect.stringContaining("no console") });
    expect((await refused("reset", { until: ["beat"] })).message).toContain("no console");
    expect((await refused("send", { data: "x" })).message).toContain("no console");
    expect((await call("read")).hint).toContain("no console");

    edit("with rtt");
    const boot = await call("flash", { until: ["beat 1"], ...QUICK });
    expect(boot).toMatchObject({ ok: true, text: expect.stringMatching(/^with rtt\nbeat 1/) });
  });

  it("steps aside for the project's own flash command, and comes back after the probe was lost", async () => {
    const { rig, call, edit } = await startProbeBench();
    const flash = rig.openocd("program app.elf verify reset exit");
    edit("by command", { firmware: `flash = ${JSON.stringify(flash)}` });
    await call("open", { port: "rtt://" });
    const boot = await call("flash", { until: ["beat 1"], ...QUICK });
    expect(boot).toMatchObject({ ok: true, text: expect.stringMatching(/^by command\nbeat 1/) });
    expect(boot.events).toBeUndefined();

    await rig.unplug();
    await expect.poll(async () => (await call("status")).connections[0].state).toBe("reconnecting");
    await rig.plug();
    expect((await call("read", RUNNING)).stop).toBe("match");
  });

  it("neither resets nor halts a running chip for a config file that does, and ends with a killed server", async () => {
    const { rig, call, edit, project, pid, kill, home } = await startProbeBench();
    const sources = rig.settings.config.map((file) => `source [find ${file}]`);
    writeFileSync(
      join(project, "openocd.cfg"),
      [...rig.settings.commands, ...sources, "init", "reset halt"].join("\n"),
    );
    edit("unused", { probe: "" });
    await call("open", { port: rig.uart, name: "uart" });
    const { next } = await call("read", { connection: "uart", ...RUNNING });
    await call("open", { port: "rtt://", name: "rtt" });
    await call("read", { connection: "uart", ...RUNNING });
    expect((await call("read", { connection: "uart", from: String(next), timeout_ms: 0 })).text).not.toContain(
      "old firmware",
    );

    const helpers = childrenOf(pid).map((child) => child.pid);
    expect(openocdsOf(pid)).toHaveLength(1);
    await kill();
    await expect.poll(() => listProcesses().filter((entry) => helpers.includes(entry.pid))).toEqual([]);
    const again = await startServer({ project, home });
    await again.call("open", { port: "rtt://" });
    expect((await again.call("read", RUNNING)).stop).toBe("match");
  });

  it("follows an edit of [probe] while RTT is open", async () => {
    const { rig, call, edit } = await startProbeBench();
    await call("open", { port: "rtt://" });
    edit("unused", { probe: 'config = ["missing.cfg"]' });
    await expect
      .poll(async () => (await call("status")).connections[0].last_error)
      .toContain("cannot find missing.cfg");
    edit("unused", { probe: rig.toml });
    expect((await call("reset", { until: ["beat 1"], timeout_ms: 30_000 })).text).toMatch(/^old firmware\nbeat 1/);
  });

  it("names what is missing", async () => {
    const { rig, call, refused, edit } = await startProbeBench();
    const failure = async (probe) => {
      edit("unused", { probe });
      return refused("open", { port: "probe://" });
    };
    expect(await failure("")).toMatchObject({ code: "probe_config", hint: expect.stringContaining("config =") });
    expect((await failure('config = ["interface/no[such].cfg"]')).message).toContain(
      "cannot find interface/no[such].cfg",
    );
    expect((await failure('config = ["target/stm32f1x.cfg"]')).message).toContain("which probe");
    expect((await failure(`${rig.toml}program = "no-openocd"`)).hint).toContain("Install OpenOCD");
    expect((await failure(`${rig.toml}args = ["-c", "init; stm32f1x lock 0"]`)).message).toContain("never be undone");
    const asleep = `${rig.toml}args = ["-c", "stm32f1x.cpu configure -defer-examine"]`;
    expect((await failure(asleep)).code).toBe("chip_not_responding");
    expect(await call("flash", { port: "rtt://" })).toMatchObject({
      ok: false,
      cause: expect.stringContaining("does not answer"),
    });
    await call("close");
    await rig.unplug();
    expect((await failure(rig.toml)).code).toBe("probe_not_found");
    expect(await call("flash", { port: "probe://" })).toMatchObject({
      ok: false,
      cause: expect.stringContaining("not attached"),
    });
  });
});

it("runs a flash command that needs no port when no board is attached", async () => {
  const project = tempDir();
  const flash = [process.execPath, "-e", "require('fs').writeFileSync('flashed', '')"];
  writeFileSync(join(project, "benchwire.toml"), `[firmware]\nflash = ${JSON.stringify(flash)}`);
  const { call, refused } = await startServer({ project });
  expect((await refused("flash", { port: "probe://", until: ["ready"] })).message).toContain("no console");
  await call("close");
  expect(existsSync(join(project, "flashed"))).toBe(false);
  expect(await call("flash")).toMatchObject({ ok: true, connection: "probe", reset: false });
  expect(existsSync(join(project, "flashed"))).toBe(true);
});
