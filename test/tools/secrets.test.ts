import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";
import { startGuarded } from "../support/guarded.ts";
import { skipOnWindows } from "../support/platform.ts";

const SECRET = "zq7#Kx-w9";
const MASKED = "*".repeat(SECRET.length);

async function expectNowhere(server, replies) {
  await server.call("close");
  const files = [server.home, server.project]
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile());
  const stored = files.map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1")).join("");
  expect(stored).toContain(MASKED);
  for (const form of [SECRET.slice(0, 4), SECRET.slice(-4), Buffer.from(SECRET).toString("hex")])
    expect(stored + JSON.stringify(replies)).not.toContain(form);
}

test("a secret reaches the device and nothing else, however its echo is split", async () => {
  const device = startDevice();
  const server = await startServer();
  await server.call("open", { port: device.path });
  device.onLine(async (line) => {
    await device.write(line.slice(0, 5));
    await pause(30);
    await device.write(`${line.slice(5)}\r\nwrong key ${line}\r\ndone\r\n`);
  });
  const sent = await server.call("send", { data: SECRET, enter: true, secret: true, char_delay_ms: 1, until: "done" });
  expect(String(device.received())).toBe(`${SECRET}\r`);
  expect(sent.text).toBe(`${MASKED}\nwrong key ${MASKED}\ndone`);
  await expectNowhere(server, [sent, await server.call("read", { from: "start", format: "hex" })]);
});

test("a password that follows the user's name in one write is masked unmarked", async () => {
  const device = startDevice();
  const server = await startServer();
  await server.call("open", { port: device.path });
  await device.write("box login: ");
  await server.call("read", { until: "login: " });
  device.onLine((line) => device.write(`${line}\r\n${line === "root" ? "Password: " : "box# "}`));
  const reply = await server.call("send", { data: `root\r${SECRET}\r`, until: "box# " });
  expect(String(device.received())).toBe(`root\r${SECRET}\r`);
  expect(reply.text).toBe(`root\nPassword: ${MASKED}\nbox# `);
  await expectNowhere(server, reply);
});

test("exec answers a program that echoes the password", async () => {
  skipOnWindows("bash");
  const server = await startServer();
  await server.call("spawn", { command: "bash --norc", env: { PS1: "box$ ", HISTFILE: "/dev/null" } });
  expect(
    await server.call("exec", { command: 'read -p "Password: " key; echo $(printf %s "$key" | wc -c) $key' }),
  ).toMatchObject({
    stop: "input",
  });
  const reply = await server.call("exec", { command: SECRET, secret: true });
  expect(reply).toMatchObject({ stop: "prompt", text: expect.stringContaining(`9 ${MASKED}`) });
  await expectNowhere(server, reply);
});

test("previews, held lines and refusals mask it too", async () => {
  const bench = await startGuarded({ more: 'approval = "token"' });
  const held = await bench.call("send", { data: SECRET, secret: true });
  const preview = await bench.call("send", { enter: true });
  expect([held.held, preview.would_send]).toEqual([MASKED, `${MASKED}\n`]);
  await bench.call("send", { enter: true, token: preview.token });
  expect(await bench.wire()).toBe(`${SECRET}\n`);
  const refusals = [
    await bench.refused("exec", { command: `ERASE ${SECRET}`, secret: true }),
    await bench.refused("exec", { command: `ERASE ${SECRET} now` }),
    await bench.call("transfer", { direction: "receive", path: "a.bin", command: `get ${SECRET}` }),
  ];
  for (const command of ["SP 97531864", "GPIO,97531864,OUT,1", "I2C_WRITE,97531864,00"]) {
    const error = await bench.refused("exec", { command, secret: true });
    expect(JSON.stringify(error) + (await bench.events())).not.toContain("97531864");
  }
  // The device keeps an unfinished line for longer than the connection keeps its secrets.
  await bench.insist("send", { data: SECRET, secret: true, framing: { type: "delimiter", delimiter: "%" } });
  await bench.device.sees(`${SECRET}%`);
  await bench.call("close");
  await bench.call("open", { port: bench.device.path });
  const next = await bench.call("send", { data: "STATUS\n" });
  expect(next.warnings).toEqual([expect.stringContaining("a secret")]);
  await expectNowhere(bench, [held, preview, refusals, next]);
});

test("a secret that framing spells differently is masked as it is sent", async () => {
  const bench = await startGuarded();
  const preview = await bench.call("send", { data: SECRET, secret: true, protocol: "modbus_ascii" });
  expect(preview.would_send).toMatch(/^\*+\r\n$/);
});
