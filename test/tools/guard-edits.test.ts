import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith, startGuarded } from "../support/guarded.ts";

const edit = ({ project }, toml) => writeFileSync(join(project, "benchwire.toml"), toml);
const RESTART = expect.stringContaining("restarts");

test("a new guard takes hold of an open port and its unfinished line, and lets go of a held line when it is removed", async () => {
  const [server, device] = [await startServer(), startDevice()];
  await server.call("open", { port: device.path });
  await server.call("send", { data: "ERA" });
  edit(server, guardToml(device.path));
  expect((await server.refused("send", { data: "SE\n" })).code).toBe("denied");
  expect(await server.refused("spawn", { command: "true" })).toMatchObject({
    code: "denied",
    message: expect.stringContaining("so none can be spawned."),
  });
  expect((await server.call("send", { data: "ST" })).held).toBe("ST");
  edit(server, "");
  await server.call("send", { data: "OP\n" });
  await device.sees("\n");
  expect(device.received().toString()).toBe("ERASTOP\n");
});

test("an edit loosens nothing, and the reply says that a restart would", async () => {
  const bench = await startGuarded();
  const { path } = bench.device;
  const loose = `[[guard]]\nport = "${path}"\nallow = ['.*']\npermit = ["control"]\napproval = "token"\n[spawn]\nallow = ["true"]\n`;
  for (const toml of [loose, guardToml(path).replace("^ERASE", "^WIPE") + loose, ""]) {
    edit(bench, toml);
    expect(await bench.refused("send", { data: "ERASE\n" })).toMatchObject({ code: "denied", hint: RESTART });
    expect(await bench.refused("spawn", { command: "true" })).toMatchObject({ code: "denied", hint: RESTART });
    for (const [tool, args] of [
      ["send", { data: "GO\n" }],
      ["control", { baud: 9600 }],
    ])
      expect(await bench.call(tool, args)).toMatchObject({ approval_id: expect.any(String), warnings: [RESTART] });
  }
  edit(bench, guardToml(path, 'permit = ["flash"]'));
  expect((await bench.refused("send", { data: "ERASE\n" })).hint).not.toEqual(RESTART);
  expect(await bench.wire()).toBe("");
});

test("a token from before an edit meets the new refusals, and the person that the edit asks for", async () => {
  const bench = await startGuarded({ more: 'approval = "token"' });
  const [go, stop] = [await bench.call("send", { data: "GO\n" }), await bench.call("send", { data: "STOP\n" })];
  edit(bench, guardToml(bench.device.path).replace("^ERASE", "^GO"));
  expect((await bench.refused("send", { data: "GO\n", token: go.token })).code).toBe("denied");
  const again = await bench.call("send", { data: "STOP\n", token: stop.token });
  expect(again).toMatchObject({ dry_run: true, approval_id: expect.any(String) });
  expect(await bench.wire()).toBe("");
});

test("a keep-alive follows edits, but only to a line that needs no approval", async () => {
  const bench = await startGuarded();
  const started = async (line) => {
    edit(bench, guardToml(bench.device.path, `keep_alive = { line = "${line}", interval_ms = 20 }`));
    return (await bench.events()).includes("keep_alive");
  };
  expect(await started("GO")).toBe(false);
  expect(await started("STATUS")).toBe(true);
  await bench.device.sees("STATUS\n");
  expect(bench.device.received().toString()).not.toContain("GO");
});

test("a guard that an edit adds for a port does not free its power command from the other guards", async () => {
  const device = startDevice();
  const rest = `${guardToml("/dev/absent")}[power]\nserial = "true"\n`;
  const server = await startServer({ project: projectWith(rest) });
  await server.call("open", { port: device.path });
  expect((await server.call("reset", { mode: "power" })).warnings).toBeUndefined();
  edit(server, `[[guard]]\nport = "${device.path}"\npermit = ["reset"]\n${rest}`);
  expect(await server.call("reset", { mode: "power" })).toMatchObject({ dry_run: true, warnings: [RESTART] });
});
