import { expect, test } from "vitest";
import { startServer } from "../../support/client.ts";
import { startDevice } from "../../support/device.ts";

const FLOOD = "x".repeat(1024 * 1024);

async function startStuck() {
  const [server, device] = [await startServer(), startDevice()];
  await server.call("open", { port: device.path, prompt: "> " });
  device.stopReading();
  return { ...server, device };
}

test("timeout_ms bounds a write's wait in the queue, and one stall fails all that were queued behind it", async () => {
  const { refused, call, device } = await startStuck();
  const stalled = refused("send", { data: FLOOD });
  const queued = [refused("send", { data: "late" }), refused("exec", { command: "late" })];
  for (const error of await Promise.all([
    refused("exec", { command: "late", timeout_ms: 50 }),
    refused("send", { data: "late", timeout_ms: 50 }),
    refused("modbus", { unit: 1, function: 3, address: 0, timeout_ms: 50 }),
  ]))
    expect(error).toMatchObject({ code: "write_timeout", message: expect.stringContaining("timeout_ms ran out") });
  expect((await stalled).message).toContain("took nothing for 5 s");
  for (const error of await Promise.all(queued)) expect(error.message).toContain("the write before it");

  device.resumeReading();
  await call("send", { data: "again" });
  await device.sees("again");
  expect(String(device.received())).toMatch(/^x+again$/);
});

test("timeout_ms bounds the write itself, which says how much went out", async () => {
  const { refused, call, device } = await startStuck();
  const { code, message } = await refused("send", { data: FLOOD, timeout_ms: 50 });
  expect([code, message]).toEqual(["write_timeout", expect.stringContaining("within timeout_ms")]);
  device.resumeReading();
  await call("send", { data: "end" });
  await device.sees("end");
  expect(device.received().length - "end".length).toBe(Number.parseInt(message, 10));
});

test("a device that keeps reading gets all of a write that outlasts timeout_ms", async () => {
  const { call, device } = await startStuck();
  device.resumeReading();
  expect(await call("send", { data: FLOOD, timeout_ms: 1 })).toMatchObject({ sent_bytes: FLOOD.length });
});
