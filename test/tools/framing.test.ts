import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";

const hex = (digits) => Buffer.from(digits.replaceAll(" ", ""), "hex");
const dataOf = ({ frames = [] }) => frames.map(({ data }) => data);

async function bench(settings = {}, options = {}) {
  const server = await startServer(options);
  const device = startDevice();
  await server.call("open", { port: device.path, ...settings });
  let printed = 0;
  /** Resolves once the server has it all. */
  const print = async (data) => {
    await device.write(data);
    printed += data.length;
    while ((await server.call("status")).connections[0].received_bytes < printed);
  };
  return { ...server, device, print };
}

test("each framing puts the right bytes on the wire, and reads them back", async () => {
  const { call, device } = await bench();
  device.onData(device.write);
  const binary = (data) => ({ data, encoding: "hex" });
  for (const [payload, choice, wire] of [
    [{ data: "hi" }, { framing: { type: "line", ending: "crlf" } }, "hi\r\n"],
    [{ data: "123456789" }, { framing: { type: "line", checksum: "crc16_xmodem" } }, "12345678931C3\n"],
    [{ data: "a" }, { framing: { type: "delimiter", delimiter: "ff00", delimiter_encoding: "hex" } }, "a\xff\0"],
    [{ data: "abc" }, { framing: { type: "length_prefixed", prefix_size: 2, endianness: "little" } }, "\x03\0abc"],
    [{ data: "go" }, { framing: '{"type": "start_end", "start": "<", "end": ">", "checksum": "xor"}' }, "<go\x08>"],
    [binary("c0db01"), { protocol: "slip" }, hex("c0 dbdc dbdd 01 c0")],
    [binary("010002"), { protocol: "cobs" }, hex("00 0201 0202 00")],
    [{ data: '{"t":1}' }, { protocol: "ndjson" }, '{"t":1}\n'],
    [{ data: "$GPGLL,3751.65,N,12226.54,W*7E" }, { protocol: "nmea0183" }, "$GPGLL,3751.65,N,12226.54,W*7E\r\n"],
  ]) {
    const before = device.received().length;
    const result = await call("send", { ...payload, ...choice, max_frames: 1 });
    expect(device.received().subarray(before)).toEqual(Buffer.from(wire, "latin1"));
    expect(result.frames).toMatchObject([payload]);
    expect(Math.abs(Date.parse(result.frames[0].at) - Date.now())).toBeLessThan(60_000);
  }
  expect(await call("checksum", { data: "123456789", algorithm: "CRC-16/MODBUS" })).toMatchObject({
    hex: "4B37",
    value: 0x4b37,
  });
});

describe("frames are a view of the journal", () => {
  test("a split frame arrives whole, damage is reported, and the bytes can be read another way", async () => {
    const { call, print } = await bench({ framing: { type: "slip", checksum: "xor" } });
    await print(hex("c0 414203 c0 c0 43"));
    expect(dataOf(await call("read"))).toEqual(["AB"]);
    expect(await call("read")).toMatchObject({ remaining: 1, hint: expect.stringContaining("no whole slip frame") });
    await print(hex("4407 c0 4546ff c0 db01 c0 4747 c0"));
    const second = await call("read");
    expect(dataOf(second)).toEqual(["CD", "G"]);
    expect(second.frames_skipped).toMatchObject([{ from: 10, to: 14, reason: "wrong checksum" }, { from: 14 }]);

    expect(dataOf(await call("read", { from: "start", protocol: "slip", max_frames: 1 }))).toEqual(["AB\x03"]);
    expect((await call("read", { from: "start", protocol: "none", format: "hex", max_bytes: 8 })).text).toMatch(/^c0/);
  });

  test("no wait ends before a final CR or a prompt has become a frame", async () => {
    const { call, device } = await bench({ framing: { type: "line", parser: "shell_prompt" } });
    for (const wait of [{}, { timeout_ms: 0 }, { idle_ms: 1 }]) {
      for (const [output, frames] of [
        ["one\rtwo\r", ["one", "two"]],
        ["board# ", ["board# "]],
      ]) {
        const arrived = call("read", { cursor: "watch", protocol: "none", until: output.trim() });
        await device.write(output);
        await arrived;
        expect(dataOf(await call("read", wait))).toEqual(frames);
      }
    }
  });

  test("pages of frames add up, and a line with no end is dropped at its limit", async () => {
    const { call, print } = await bench({ protocol: "json_lines" });
    const lines = Array.from({ length: 300 }, (_, n) => `{"n":${n}}\r\n`);
    await print(`${"x".repeat(2_500_000)}\n${lines.join("")}`);
    const pages = [await call("read", { max_bytes: 4000 })];
    while (pages.at(-1).remaining) pages.push(await call("read", { max_bytes: 4000 }));
    expect(pages.length).toBeGreaterThan(3);
    expect(pages[0].frames_skipped).toMatchObject([{ from: 0, to: 2_500_001 }]);
    expect(pages.flatMap(({ frames }) => frames.map(({ parsed }) => parsed.n))).toEqual(lines.map((_, n) => n));
  });
});

test("an AT command waits for its natural end, and unsolicited lines are labelled", async () => {
  const { call, device } = await bench({ protocol: "at_command" });
  const replies = {
    "AT+CSQ\r": "AT+CSQ\r\r\n+CREG: 5\r\n\r\n+CSQ: 21,0\r\n\r\nOK\r\n",
    "AT+CPIN?\r": "\r\n+CME ERROR: 10\r\n",
    'AT+CMGS="123"\r': "\r\n> ",
    "hello\x1a": "\r\n+CMGS: 7\r\n\r\nOK\r\n",
  };
  device.onData((request) => device.write(replies[request] ?? ""));
  const parsed = async (args) => {
    const { stop, frames } = await call("send", args);
    expect(stop).toBe(frames.at(-1).parsed.response_type === "error" ? "fail" : "match");
    return frames.map((frame) => frame.parsed);
  };
  const signal = await parsed({ data: "AT+CSQ" });
  expect(signal).toMatchObject([
    { response_type: "echo" },
    { command: "CREG", unsolicited: true },
    { command: "CSQ", fields: ["21", "0"] },
    { status: "OK" },
  ]);
  expect(signal[2].unsolicited).toBeUndefined();
  expect(await parsed({ data: "AT+CPIN?", enter: true })).toMatchObject([{ response_type: "error", fields: ["10"] }]);
  expect(await parsed({ data: 'AT+CMGS="123"' })).toMatchObject([{ response_type: "prompt" }]);
  expect(await parsed({ data: "hello\x1a" })).toMatchObject([{ command: "CMGS" }, { status: "OK" }]);
  await call("send", { data: 'AT+CMGS="123"' });
  expect(await parsed({ data: "hello", keys: "ctrl-z" })).toMatchObject([{ command: "CMGS" }, { status: "OK" }]);
  expect(await call("send", { data: "AT+NOTHING", timeout_ms: 50 })).toMatchObject({
    stop: "timeout",
    hint: expect.stringContaining("No reply to the at_command frame"),
  });
});

test("exec sends a modem nothing unless its wait can end, and names the tool that fits", async () => {
  const { call, refused, device } = await bench({ protocol: "at_command" });
  const requests = [];
  device.onData((request) => {
    requests.push(String(request));
    device.write("\r\nOK\r\n");
  });
  expect((await refused("exec", { command: "AT+CSQ" })).hint).toContain("send");
  expect(await call("exec", { command: "AT", until: "OK" })).toMatchObject({ stop: "match" });
  expect(requests.join("")).toBe("AT\r");
});

test("a project names its own protocols, and a call outranks the connection", async () => {
  const project = tempDir();
  const config = `[protocols.meter]
type = "length_prefixed"
prefix_size = 1
checksum = { algorithm = "sum8", include_header = true }
awaits_reply = true

[protocols.esp_at]
preset = "at_command"
ending = "crlf"
`;
  writeFileSync(join(project, "benchwire.toml"), `\ufeff${config.replaceAll("\n", "\r\n")}`);
  const { call, refused, device } = await bench({ protocol: "meter" }, { project });
  const replies = { "\x02AC": "\x03ok\xdd", "AT\r\n": "OK\r\n", "AT\n": "OK\r\n", "\x01A": "\x01z" };
  device.onData((request) => device.write(replies[request] ?? ""));
  expect(dataOf(await call("send", { data: "A" }))).toEqual(["ok"]);
  expect(dataOf(await call("send", { data: "A", framing: { checksum: "none" } }))).toEqual(["z"]);
  expect(dataOf(await call("send", { data: "AT", protocol: "esp_at" }))).toEqual(["OK"]);
  expect(dataOf(await call("send", { data: "AT", protocol: "esp_at", framing: { send_ending: "lf" } }))).toEqual([
    "OK",
  ]);

  const sent = device.received().length;
  expect((await refused("control", { protocol: "metre" })).hint).toContain("meter, esp_at");
  expect((await refused("send", { data: "x".repeat(300) })).message).toContain("255");
  expect((await refused("send", { data: "x", framing: { type: "line", checksum: "crc16" } })).message).toMatch(/crc16/);
  await call("control", { protocol: "none" });
  await call("send", { data: "raw" });
  await device.sees("raw");
  expect(device.received().subarray(sent).toString()).toBe("raw");
});
