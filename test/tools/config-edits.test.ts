import { readFileSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { BROKEN, fileOf, guardOn, MISTAKE, wireOf } from "../support/config-edits.ts";
import { startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { skipOnWindows } from "../support/platform.ts";
import { tempDir } from "../support/scratch.ts";

test("the next call runs the command that is in the file now, however the file was changed", async () => {
  skipOnWindows("sh");
  const server = await startServer();
  const file = fileOf(server);
  const building = (word) => `[firmware]\nbuild = "sh -c 'echo a.c:1:1: warning: ${word}'"\n`;
  const built = async () => (await server.call("build")).diagnostics[0].message;
  expect((await server.refused("build")).code).toBe("project_not_found");
  for (const word of ["one", "two"]) {
    // The same size and the same timestamp.
    writeFileSync(file, building(word));
    utimesSync(file, 1, 1);
    expect(await built()).toBe(word);
  }
  writeFileSync(`${file}.new`, building("six"));
  renameSync(`${file}.new`, file);
  expect(await built()).toBe("six");
  rmSync(file);
  expect((await server.refused("build")).code).toBe("project_not_found");
});

test("a protocol and a power command can be added for a port that is open", async () => {
  const [server, device] = [await startServer(), startDevice()];
  await server.call("open", { port: device.path });
  expect((await server.refused("reset", { mode: "power" })).hint).not.toMatch(/restart/i);
  const power = `[power]\nserial = "sh -c 'echo cycled > power.txt'"\n`;
  writeFileSync(fileOf(server), `${power}[protocols.mine]\ntype = "delimiter"\ndelimiter = ";"\n`);
  await server.call("open", { port: device.path, protocol: "mine" });
  await device.write("a;");
  expect((await server.call("read", { max_frames: 1, timeout_ms: 30_000 })).frames).toHaveLength(1);
  await server.call("reset", { mode: "power", timeout_ms: 1 });
  expect(readFileSync(join(server.project, "power.txt"), "utf8")).toBe("cycled\n");
});

test("while the file is broken only looking and closing go on, and mending it loosens nothing", async () => {
  const device = startDevice();
  const server = await startServer({ project: projectWith(guardOn(device)) });
  await server.call("open", { port: device.path });
  const { job } = await server.call("read", { until: "late", timeout_ms: 60_000, wait_ms: 0 });
  writeFileSync(fileOf(server), BROKEN);
  for (const [tool, args] of [
    ["send", { data: "ERASE\n" }],
    ["open", { port: "sim://uno" }],
    ["spawn", { command: "true" }],
    ["build", {}],
    ["flash", {}],
  ])
    expect(await server.refused(tool, args), tool).toMatchObject(MISTAKE);
  await device.write("late\n");
  expect((await server.call("job", { job })).stop).toBe("match");
  expect((await server.call("read", { from: 0 })).text).toBe("late\n");
  expect((await server.call("log")).text).toContain("late");
  expect((await server.call("status")).config_error).toEqual(MISTAKE.message);
  await server.call("close");

  writeFileSync(fileOf(server), "");
  await server.call("open", { port: device.path });
  expect((await server.refused("send", { data: "ERASE\n" })).code).toBe("denied");
  expect((await server.call("status")).config_error).toBeUndefined();
  expect(await wireOf(device, server)).toBe("END\n");
});

test("a server starts with a broken file, and the mended file gives it its start-up guards", async () => {
  const device = startDevice();
  const server = await startServer({ project: projectWith(BROKEN) });
  expect(await server.refused("open", { port: device.path })).toMatchObject(MISTAKE);
  expect(await server.refused("setpoint", { name: "SP", value: 1 })).toMatchObject(MISTAKE);
  for (const version of ["", guardOn(device), ""]) {
    writeFileSync(fileOf(server), version);
    await server.call("status");
  }
  await server.call("open", { port: device.path });
  expect((await server.refused("send", { data: "ERASE\n" })).code).toBe("denied");
  expect(await wireOf(device, server)).toBe("END\n");
});

test("each mistake comes with its line", async () => {
  const server = await startServer();
  for (const [config, message] of [
    ['\ufeff[firmware]\r\nbuild = [\r\n  "make",\r\n]\r\n\r\nflsh = ["x"]\r\n', "line 6: unknown key firmware.flsh"],
    ['[power]\nrouter = "off && on"\n', "line 2: power.router: The command has && outside quotes"],
    ["\n[firmware\n", "line 2"],
  ]) {
    writeFileSync(fileOf(server), config);
    expect((await server.refused("build")).message).toContain(message);
  }
  rmSync(fileOf(server));
  writeFileSync(`${fileOf(server)}.txt`, "");
  expect((await server.refused("build")).message).toContain("benchwire.toml.txt");
});

test("the file that --config names is followed through a link, and is a mistake while it is gone", async () => {
  skipOnWindows("symbolic links");
  const [folder, link] = [tempDir(), join(tempDir(), "ci.toml")];
  const target = join(folder, "real.toml");
  writeFileSync(target, "");
  symlinkSync(target, link);
  const server = await startServer({ args: ["--config", link] });
  const announced = new Promise((heard) =>
    server.client.setNotificationHandler("notifications/tools/list_changed", heard),
  );
  writeFileSync(target, guardOn({ path: "sim://uno" }));
  await announced;
  rmSync(link);
  expect((await server.refused("open", { port: "sim://uno" })).message).toMatch(/--config names, is gone/);
});

test.each([
  ["serial-mcp", "open", { port: "sim://uno" }],
  ["minimal", "connect", { port: "sim://uno" }],
  ["esp32-ai-loop", "start_monitor", { port: "sim://uno" }],
  ["expty", "expect", { patterns: ["x"] }],
])("with a broken file, %s's %s opens nothing", async (dialect, tool, args) => {
  const server = await startServer({ project: projectWith(BROKEN), args: ["--dialect", dialect] });
  expect(await server.refused(tool, args)).toMatchObject(MISTAKE);
});

test("a dialect's tools take a token once a guard is added", async () => {
  const [server, device] = [await startServer({ args: ["--dialect", "serial-mcp"] }), startDevice()];
  const { connection_id } = await server.call("open", { port: device.path });
  writeFileSync(fileOf(server), guardOn(device));
  expect((await server.refused("write", { connection_id, data: "ERASE\n" })).code).toBe("denied");
  const { tools } = await server.client.listTools();
  expect(tools.find(({ name }) => name === "write").inputSchema.properties).toHaveProperty("token");
});
