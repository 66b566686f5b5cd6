import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { openOn, startSerialMcp } from "../support/serial-mcp.ts";

test("serial-mcp's reads ignore what the original ignores", async () => {
  const { call, arrives, refused } = await openOn(await startSerialMcp(), undefined, { poll_interval_ms: 0, old: 1 });
  await arrives("one\ntwo\n");
  const start = { type: "buffer_start", offset: 4, why: "again" };
  for (const args of [
    { max_buffered_bytes: 2 },
    { rx_parser: { type: "nmea" } },
    { match: { pattern: "two\n", config: { case: "any" }, old: true } },
  ])
    expect((await call("read", { from: start, ...args })).data).toBe("one\ntwo\n");
  const rx_framing = { type: "line", delimiter: ";", parser: { type: "raw" }, max_frames: 0 };
  const { frames } = await call("read", { from: start, rx_framing, rx_parser: { type: "raw", custom_prompt: "> " } });
  expect(frames.map(({ data }) => data)).toEqual(["one"]);
  expect((await refused("read", { timeout_ms: "soon" })).code).toBe("invalid_argument");
});

test("serial-mcp's writes send what the original sends", async () => {
  const { call, device } = await openOn(await startSerialMcp());
  await call("write", { data: "a\nb", tx_framing: { type: "line", ending: "lf", prefix_size: 2 } });
  await call("write", { data: "AT\r", protocol: { type: "at_command" } });
  await call("write", { data: "4 1 3e", encoding: "hex", tx_framing: { type: "start_end", start: ["<"], end: ">" } });
  await device.sees(">>");
  expect(device.received().toString()).toBe("a\nb\nAT\r\r<A>>");
});

test.each([
  ["expty", "list_sessions"],
  ["minimal", "list_devices"],
  ["esp32-ai-loop", "monitor_status"],
])("%s ignores an unknown argument", async (dialect, tool) => {
  const { call } = await startServer({ args: ["--dialect", dialect] });
  expect(await call(tool, { verbose: true })).toEqual(await call(tool));
});

test("a native tool still refuses one", async () => {
  expect((await (await startServer()).refused("status", { verbose: true })).message).toContain("no argument");
});
