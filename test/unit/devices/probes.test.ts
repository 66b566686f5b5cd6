import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { listProbes } from "../../../src/devices/probes.ts";
import { FakeSysfs } from "../../support/sysfs.ts";

test("lists probes with and without a serial port, and no plain bridge", async () => {
  const tree = new FakeSysfs();
  for (const [name, value] of Object.entries(tree.env)) vi.stubEnv(name, value);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    tree.remove();
  });
  const port = tree.plug({ name: "ttyACM0", vid: 0x0483, pid: 0x374b, serial: "066DFF", location: "1-1" });
  tree.plugDevice({ vid: 0x1366, pid: 0x0101, serial: "000260112233", location: "1-2" });
  tree.plug({ name: "ttyUSB0", vid: 0x0403, pid: 0x6001, serial: "A50285BI", location: "1-3" });
  const dap = join(tree.plugDevice({ vid: 0x1234, pid: 0x5678, product: "Gadget", location: "1-4" }), "1-4:1.0");
  mkdirSync(dap);
  writeFileSync(join(dap, "interface"), "CMSIS-DAP v2\n");
  symlinkSync(dap, join(tree.sys, "bus/usb/devices/1-4:1.0"));

  expect(await listProbes()).toMatchObject([
    { name: "ST-Link", serial_number: "066DFF", ports: [port], node: join(tree.dev, "bus/usb/001/002") },
    { name: "J-Link", serial_number: "000260112233", ports: [] },
    { name: "CMSIS-DAP", ports: [] },
  ]);
  tree.unplug("ttyACM0");
  expect((await listProbes()).map(({ name }) => name)).toEqual(["J-Link", "CMSIS-DAP"]);
});
