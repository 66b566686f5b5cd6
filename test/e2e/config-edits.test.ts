import { writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { PROTOCOL_VERSIONS, startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { BROKEN, fileOf, guardOn, MISTAKE, wireOf } from "../support/config-edits.ts";
import { startDevice } from "../support/device.ts";
import { startHttpServer } from "../support/http.ts";

describe.each(PROTOCOL_VERSIONS)("in %s", (version) => {
  async function overHttp() {
    const server = await startHttpServer();
    onTestFinished(server.stop);
    const agent = await server.connect({ version });
    // A 2025 client opens its stream of notifications after it has connected.
    await agent.call("status");
    return { ...agent, project: server.project };
  }

  test.each([
    ["stdio", () => startServer({ version })],
    ["the shared bench", () => startDesk().client(["--shared"], { version })],
    ["HTTP", overHttp],
  ])("on %s, a new guard's tools are announced with no call, and it guards an open port", async (_, start) => {
    const [agent, device] = [await start(), startDevice()];
    const { client } = agent;
    const names = async () => (await client.listTools()).tools.map(({ name }) => name);
    await agent.call("open", { port: device.path });
    expect(await names()).not.toContain("setpoint");
    const announced = new Promise((heard) => client.setNotificationHandler("notifications/tools/list_changed", heard));
    if (version !== "2025-11-25") await client.listen({ toolsListChanged: true });
    writeFileSync(fileOf(agent), guardOn(device));
    await announced;
    expect(await names()).toContain("setpoint");
    await expect(agent.call("send", { data: "ERASE\n" })).rejects.toThrow(/denied/);
    writeFileSync(fileOf(agent), guardOn(device, "^WIPE"));
    await expect(agent.call("send", { data: "WIPE\n" })).rejects.toThrow(/denied/);
    expect(await wireOf(device, agent)).toBe("END\n");
  });

  test("a client is told to list its tools again when its shared bench is replaced", async () => {
    const desk = startDesk();
    const { client, call } = await desk.client(["--shared"], { version });
    const announced = new Promise((heard) => client.setNotificationHandler("notifications/tools/list_changed", heard));
    if (version !== "2025-11-25") await client.listen({ toolsListChanged: true });
    await desk.run("stop");
    writeFileSync(fileOf(desk), guardOn({ path: "sim://uno" }));
    await call("status");
    await announced;
  });
});

test("the command line and a person's keys follow the file too", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  await desk.run("open", device.path);
  const person = desk.terminal("attach");
  await person.sees("Attached");
  writeFileSync(fileOf(desk), BROKEN);
  person.type("A");
  await person.sees("unknown key firmwear");
  expect(await desk.run("send", "B\n")).toMatchObject({ code: 5, stderr: MISTAKE.message });
  expect((await desk.run("log")).code).toBe(0);
  writeFileSync(fileOf(desk), guardOn(device));
  person.type("ERASE\r");
  await person.sees("Not sent");
  expect((await desk.run("send", "END\n")).code).toBe(0);
  await device.sees("END\n");
  expect(device.received().toString()).toBe("END\n");
});
