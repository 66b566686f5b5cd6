import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { isVirtual } from "../../../src/board/drivers/table.ts";
import { chooseProbe } from "../../../src/board/probe/choice.ts";
import { checkProbeAllowed, guardsOfOtherWays } from "../../../src/board/probe/reach.ts";
import { addressOf } from "../../../src/connection/port/address.ts";
import { listProbes } from "../../../src/devices/probes.ts";
import { probesSection } from "../../../src/firmware/probe-settings.ts";
import { Allowlist } from "../../../src/guard/allowlist.ts";
import { guardsSection } from "../../../src/guard/section.ts";
import { guardsPort } from "../../../src/guard/targets.ts";
import { FakeSysfs } from "../../support/sysfs.ts";

const config = ["interface/stlink.cfg", "target/stm32f1x.cfg"];
let tree: FakeSysfs;
let [a, b, bridge] = ["", "", ""];

/** Two Nucleos, and an FTDI bridge that may be wired to anything. */
beforeEach(() => {
  tree = new FakeSysfs();
  for (const [name, value] of Object.entries(tree.env)) vi.stubEnv(name, value);
  a = tree.plug({ name: "ttyACM0", vid: 0x0483, pid: 0x374b, serial: "066AAA", location: "1-1" });
  b = tree.plug({ name: "ttyACM1", vid: 0x0483, pid: 0x374b, serial: "066bBB", location: "1-2" });
  bridge = tree.plug({ name: "ttyUSB0", vid: 0x0403, pid: 0x6001, serial: "A50285BI", location: "1-3" });
});
afterEach(() => {
  vi.unstubAllEnvs();
  tree.remove();
});

async function choose(port, tables, described?) {
  const facts = {
    sections: probesSection.parse(tables),
    described,
    attached: await listProbes(),
    projectDir: tree.root,
  };
  return chooseProbe(await addressOf(port, tree.root), facts);
}
const serialFor = async (port, tables) => {
  const choice = await choose(port, tables);
  return choice?.refusal?.code ?? choice?.settings.serial_number;
};

describe("the probe of a port", () => {
  test("is the one that provides the port, or that the URL names", async () => {
    expect(await serialFor(a, { config })).toBe("066AAA");
    expect(await serialFor(b, { config })).toBe("066bBB");
    expect(await serialFor("RTT://1?serial_number=066BBB", { config })).toBe("066bBB");
    expect((await choose("rtt://?serial_number=066aaa", { config })).key).toBe((await choose(a, { config })).key);
  });

  test("is never guessed among several of its kind", async () => {
    for (const port of [bridge, "rtt://", "probe://"])
      expect(await serialFor(port, { config })).toBe("ambiguous_probe");
    expect(await serialFor(b, { config, serial_number: "066AAA" })).toBe("ambiguous_probe");
    tree.unplug("ttyACM1");
    tree.plug({ name: "ttyACM2", vid: 0x303a, pid: 0x1001, serial: "F4:12", location: "1-4" });
    expect((await choose(bridge, { config })).refusal).toBeUndefined();
  });

  test("follows `port` among several tables", async () => {
    const tables = [
      { config, port: a },
      { server: "J-Link", chip: "nRF52840_xxAA", port: bridge, serial_number: "683000001" },
    ];
    expect((await choose(bridge, tables)).settings).toMatchObject({ server: "jlink", serial_number: "683000001" });
    expect((await choose("rtt://?serial_number=066AAA", tables)).settings).toMatchObject({ server: "openocd", config });
    expect((await choose("rtt://", tables)).refusal.hint).toContain("rtt://?serial_number=683000001");
    expect(await choose(b, tables)).toBeUndefined();
  });

  test("adds [probe] to the toolchain's settings, unless it names its own files", async () => {
    const described = { server: "openocd", program: "/sdk/openocd", config: ["board.cfg"], args: ["-s", "/sdk"] };
    expect((await choose(a, { commands: ["adapter speed 500"] }, described)).settings).toMatchObject(described);
    expect((await choose(a, { config }, described)).settings.args).toBeUndefined();
  });

  test.each([
    [{ serial_number: 66 }, "in quotes"],
    [{ server: "stlink" }, "{gdb_port}"],
    [{ address: "3333" }, "HOST:PORT"],
    [{ address: "127.0.0.1:3333", config }, "does not go with address"],
    [{ chip: "nRF52840_xxAA" }, "jlink"],
    [[{ config }, { config, port: "COM3" }], "tell several"],
  ])("is not read from %j", (tables, words) => {
    expect(probesSection.safeParse(tables).error.issues[0].message).toContain(words);
  });
});

describe("a guard", () => {
  /** Those of `ports` on which it holds. */
  async function covered(guard, atStart, ports, now = atStart) {
    const guards = guardsSection.parse([guard]);
    const wiring = {
      projectDir: tree.root,
      atStart: probesSection.parse(atStart),
      now: probesSection.parse(now),
      isVirtual,
    };
    const found = [];
    for (const port of ports) {
      const address = await addressOf(port, tree.root);
      const holds =
        (await guardsPort(guards[0], address, tree.root)) ||
        (await guardsOfOtherWays(address, guards, wiring)).length > 0;
      if (holds) found.push(port);
    }
    return found;
  }
  const [rttA, rttB, probeA] = [
    "rtt://1?serial_number=066AAA",
    "rtt://?serial_number=066BBB",
    "probe://?serial_number=066AAA",
  ];

  test("on a probe's port or serial number holds on that probe alone", async () => {
    for (const guard of [{ port: a }, { serial_number: "066AAA" }, { port: "rtt://", serial_number: "066AAA" }])
      expect(await covered(guard, { config }, [a, b, rttA, rttB, probeA, "sim://uno"])).toEqual([a, rttA, probeA]);
  });

  test("on a bridge holds on every probe, until [probe] says at the start whose board it is", async () => {
    expect(await covered({ port: bridge }, { config }, [rttA, rttB])).toEqual([rttA, rttB]);
    const tables = [
      { config, port: bridge, serial_number: "066AAA" },
      { config, port: b },
    ];
    expect(await covered({ port: bridge }, tables, [a, b, rttA, rttB])).toEqual([a, rttA]);
    expect(await covered({ port: bridge }, { config }, [rttB], tables)).toEqual([rttB]);
  });

  test("on rtt:// or on a probe with no port holds on the UART, also after [probe] is deleted", async () => {
    tree.plugDevice({ vid: 0x0483, pid: 0x3748, serial: "V2", location: "1-5" });
    const table = { config, port: bridge, serial_number: "V2" };
    for (const guard of [{ port: "rtt://" }, { port: "probe://" }, { serial_number: "V2" }])
      expect(await covered(guard, table, [a, bridge], [])).toEqual([bridge]);
  });

  test("on a virtual board holds on no probe, and none spreads in a project without one", async () => {
    expect(await covered({ port: "sim://uno" }, { config }, [rttA])).toEqual([]);
    expect(await covered({ port: a }, [], [a, b, bridge])).toEqual([a]);
  });
});

test("an allowed port opens the way to its own board's probe only", async () => {
  const allowed = async (port, table, globs, atStart = table) => {
    const wiring = { projectDir: tree.root, atStart: probesSection.parse(atStart), now: [] };
    const [address, choice] = [await addressOf(port, tree.root), await choose(port, table)];
    return () => checkProbeAllowed(address, choice, new Allowlist(globs, tree.root), wiring);
  };
  const other = { config, serial_number: "066BBB" };
  expect(await allowed(a, { config }, [a])).not.toThrow();
  expect(await allowed(bridge, other, [bridge])).toThrow(/allowlist/);
  expect(await allowed(bridge, other, [bridge, "probe://"])).not.toThrow();
  expect(await allowed(bridge, { ...other, port: bridge }, [bridge])).not.toThrow();
  expect(await allowed(a, { ...other, port: a }, [a], { config })).toThrow(/allowlist/);
});
