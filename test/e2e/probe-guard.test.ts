import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { buildDemo, startProbeRig } from "../support/probe.ts";
import { requireRig } from "../support/rigs.ts";
import { FakeSysfs } from "../support/sysfs.ts";

const WAIT = { timeout_ms: 30_000 };

async function bench(toml, options = {}) {
  const elf = buildDemo();
  const rig = await startProbeRig(elf);
  onTestFinished(rig.stop);
  const project = projectWith(`[firmware]\nelf = "app.elf"\n${toml(rig)}`);
  copyFileSync(elf, join(project, "app.elf"));
  return { rig, ...(await startServer({ project, ...options })) };
}

describe.skipIf(!requireRig("probe"))("a board with a probe", () => {
  it("has its UART's guard on rtt:// and probe://, whatever [probe] is edited to say", async () => {
    const guard = (rig) => `[[guard]]\nport = "${rig.uart}"\napproval = "token"\ndeny = ['^b']\n`;
    const { rig, call, refused, project } = await bench((rig) => `${guard(rig)}[probe]\n${rig.toml}`);
    writeFileSync(
      join(project, "benchwire.toml"),
      `[firmware]\nelf = "app.elf"\n[probe]\nport = "./elsewhere"\n${rig.toml}`,
    );
    expect(await call("open", { port: "rtt://" })).toMatchObject({ guarded: true });
    expect((await refused("send", { data: "b\n" })).code).toBe("denied");
    expect(await call("flash", { port: "probe://" })).toMatchObject({ dry_run: true });
    expect(await call("reset", { connection: "rtt" })).toMatchObject({ dry_run: true });

    const line = { connection: "rtt", data: "X\n", until: ["key X"], ...WAIT };
    const { token } = await call("send", line);
    await call("send", { ...line, token });
    const { text } = await call("log", { connection: "rtt", lines: 1000 });
    expect([text.match(/demo boot/g), text.match(/key \w/g)]).toEqual([["demo boot"], ["key X"]]);
  });

  it("measures a setpoint's step from the last value on either console", async () => {
    const setpoint = "[guard.setpoints.SP]\nmin = 0\nmax = 99\nmax_step = 5\ninitial = 20\n";
    const { rig, call, refused } = await bench(
      (rig) => `[probe]\n${rig.toml}[[guard]]\nport = "${rig.uart}"\n${setpoint}`,
    );
    await call("open", { port: rig.uart, name: "uart" });
    await call("open", { port: "rtt://" });
    await call("send", { connection: "uart", data: "SP 25\n" });
    expect((await refused("send", { connection: "rtt", data: "SP 15\n" })).message).toContain("25");
    expect((await call("send", { connection: "rtt", data: "SP 30\n" })).dry_run).toBeUndefined();
    expect((await refused("send", { connection: "uart", data: "SP 21\n" })).message).toContain("30");
  });

  it("asks before another port's probe resets a board that may be the guarded one", async () => {
    const [heater, other] = [startDevice(), startDevice()];
    const { call } = await bench((rig) => `[[guard]]\nport = "${heater.path}"\n[probe]\n${rig.toml}`);
    expect((await call("open", { port: other.path })).guarded).toBeUndefined();
    expect(await call("reset")).toMatchObject({ dry_run: true });
    expect(await call("flash")).toMatchObject({ dry_run: true });
  });

  it("is only listened to under --read-only, and not reached past --allowlist", async () => {
    const { rig, call, raw, project, client } = await bench((rig) => `[probe]\n${rig.toml}`, { args: ["--read-only"] });
    await call("open", { port: "rtt://" });
    expect((await call("read", { until: ["demo boot"], ...WAIT })).stop).toBe("match");
    expect((await raw("open", { port: "probe://", reset: true })).structuredContent.error.code).toBe("read_only");
    await call("close");
    await client.close();

    const device = startDevice();
    const limited = await startServer({ project, args: ["--allowlist", device.path] });
    for (const port of ["rtt://", "probe://", rig.uart])
      expect((await limited.refused("open", { port })).code).toBe("port_not_allowed");
    await limited.call("open", { port: device.path });
    for (const tool of ["flash", "reset"]) expect((await limited.refused(tool)).code).toBe("port_not_allowed");
  });

  it("is flashed through the probe of the named console, with two attached", async () => {
    const tree = new FakeSysfs();
    onTestFinished(() => tree.remove());
    const [, b] = ["066AAA", '06"[b]$B'].map((serial, index) =>
      tree.plug({
        name: `ttyACM${index}`,
        target: startDevice().path,
        vid: 0x483,
        pid: 0x374b,
        serial,
        location: `1-${index + 1}`,
      }),
    );
    // The stand-in has no serial number, so this reports the one that OpenOCD is given.
    const spy =
      "rename adapter real; proc adapter args { if {[lindex $args 0] eq {serial}} { echo asked:[lindex $args 1] } else { real {*}$args } }";
    const { call, refused, logOf } = await bench((rig) => `[probe]\n${rig.toml}args = ["-c", '${spy}']`, {
      env: tree.env,
    });
    expect((await refused("flash")).code).toBe("ambiguous_probe");
    expect((await refused("flash", { port: "probe://" })).code).toBe("ambiguous_probe");
    const { ok, log_path, hint } = await call("flash", { port: b, settle_ms: 0, timeout_ms: 100 });
    expect({ ok, hint }).toEqual({ ok: true, hint: expect.stringContaining("rtt://") });
    expect(logOf({ log_path }).match(/asked:.*/g)).toEqual(['asked:06"[b]$B']);
  });
});
