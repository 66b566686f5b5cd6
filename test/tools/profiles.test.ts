import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/scratch.ts";
import { CH340, FTDI, usbBench } from "../support/usb-bench.ts";

const GPS = { ...FTDI, serial: "FT8K2Q", name: "ttyUSB0", location: "1-1" };

test("a board's settings are learned, previewed, used under a new path, and rolled back", async () => {
  const usb = usbBench();
  const device = usb.plug(GPS);
  const { call, refused } = await usb.startServer();
  const name = "auto-ft232r-usb-uart";
  expect(await call("open", { baud: 9600 })).toMatchObject({
    profile: { profile_name: name, source: "generated", confidence: "high" },
    profile_persistence: { state: "persisted" },
  });
  const { revision } = (await call("control", { baud: 4800 })).profile;
  expect((await refused("profile", { action: "delete", name })).message).toContain(name);
  await call("close");
  device.unplug();

  usb.plug({ ...GPS, name: "ttyUSB3", location: "1-4" });
  expect((await call("list_ports")).ports).toMatchObject([{ profile: name, profile_match: { outcome: "selected" } }]);
  expect(await call("open")).toMatchObject({ baud: 4800, profile: { source: "automatic" } });
  const rollback = { action: "rollback", name, revision: revision - 1 };
  await refused("profile", { ...rollback, expected_revision: revision + 1 });
  expect(await call("profile", { ...rollback, expected_revision: revision })).toMatchObject({ revision: revision + 1 });
  expect((await call("status")).connections).toMatchObject([{ baud: 4800, profile: { stale: true } }]);
  await call("close");
  expect(await call("open")).toMatchObject({ baud: 9600 });
  expect((await refused("open", { profile: "none", baud: 300 })).hint).toContain("Close it first");
  expect(await call("open", { profile: name })).toMatchObject({ already_open: true, baud: 9600 });
  await call("close");
  expect(await call("open", { profile: "none" })).toMatchObject({ baud: 115200, profile: { source: "disabled" } });
});

test("an adapter without a serial number gets a profile only by name, selected as list_ports shows it", async () => {
  const usb = usbBench();
  usb.plug(GPS);
  const meter = usb.plug({ ...CH340, name: "ttyUSB1", location: "1-2" });
  const { call } = await usb.startServer();
  const { vid, pid } = (await call("list_ports")).ports[1];
  await call("profile", { action: "set", name: "meter", settings: { baud: 2400 }, selector: { vid, pid } });
  expect(await call("open", { port: meter.path })).toMatchObject({ baud: 115200, profile: { source: "transient" } });
  await call("profile", { action: "save", name: "fast" });
  await call("close");
  expect(await call("open", { profile: "meter" })).toMatchObject({ port: meter.path, baud: 2400 });
  await call("profile", { action: "delete", name: "fast" });
  expect(await call("profile", { action: "list" })).toMatchObject({ count: 1, profiles: [{ name: "meter" }] });
});

test("two servers lose no update, and a corrupt or newer file is reported and left untouched", async () => {
  const [usb, file] = [usbBench(), join(tempDir(), "profiles.toml")];
  usb.plug(GPS);
  const servers = await Promise.all([0, 1].map(() => usb.startServer({ args: ["--profiles-path", file] })));
  const updates = Array.from({ length: 30 }, (_, n) => ({ action: "set", name: `p${n}`, settings: { baud: n + 1 } }));
  await Promise.all(updates.map((update, n) => servers[n % 2].call("profile", update)));
  const [{ call, refused }] = servers;
  expect((await call("profile", { action: "list" })).count).toBe(30);

  for (const content of ["[[profile", "schema_version = 3\n"]) {
    writeFileSync(file, content);
    expect((await refused("profile", updates[0])).message).toContain(file);
    expect((await call("list_ports")).profiles_error.message).toContain(file);
    expect((await call("open", { baud: 9600 })).profile.last_persistence_error).toContain(file);
    await call("close");
    expect(readFileSync(file, "utf8")).toBe(content);
  }
});
