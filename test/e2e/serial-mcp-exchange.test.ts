import { describe, expect, onTestFinished, test } from "vitest";
import { startDevice } from "../support/device.ts";
import { linesShim, requireRig, startEsp, startPtyPort } from "../support/rigs.ts";
import { BUFFER_START, LONG, listen, openOn, startSerialMcp } from "../support/serial-mcp.ts";
import { SOON } from "../support/usb-bench.ts";

const open = async (settings) => openOn(await startSerialMcp(), startDevice(), settings);
const at = (offset) => ({ from: { type: "offset", offset } });
const latin1 = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex").toString("latin1");

test("read drains, replays, encodes and waits", async () => {
  const { call, refused, arrives, device, id } = await open({ name: "my board" });
  expect(await call("read")).toMatchObject({ data: "", stop_reason: "timeout", timeout_ms: 1000, from_offset: null });
  await arrives("one\r\n\x1b[0mtwo");
  expect(await call("read", LONG)).toEqual({
    connection_id: id,
    name: "my board",
    data: "one\r\n\x1b[0mtwo",
    encoding: "utf8",
    bytes_read: 12,
    bytes_observed: 12,
    bytes_returned: 12,
    truncated: false,
    elapsed_ms: expect.any(Number),
    timeout_ms: 60_000,
    no_new_rx_timeout_ms: null,
    stop_reason: "drained",
    matched: false,
    match_index: null,
    match_frame_index: null,
    frames_dropped: 0,
    from_offset: 0,
    next_offset: 12,
    start_offset: 0,
    end_offset: 12,
    bytes_lost: 0,
    buffered_remaining: 0,
  });
  expect((await call("read", { ...at(9), encoding: "hex" })).data).toBe("74 77 6f");
  expect((await call("read", { ...at(9), encoding: "base64" })).data).toBe("dHdv");
  expect((await call("read", BUFFER_START)).bytes_read).toBe(12);
  await arrives("\xff\x00");
  expect(await call("read")).toMatchObject({ data: "ff 00", encoding: "hex", from_offset: 12 });
  await arrives("\x01\x03");
  expect(await call("read")).toMatchObject({ data: "\x01\x03", encoding: "utf8" });

  await arrives("passed over");
  const silent = await call("read", { ...LONG, from: { type: "now" }, no_new_rx_timeout_ms: 20 });
  expect(silent).toMatchObject({ data: "", stop_reason: "no_new_rx_timeout", no_new_rx_timeout_ms: 20 });
  expect((await call("read", { timeout_ms: 0 })).data).toBe("");

  const cancelling = new AbortController();
  await arrives("kept");
  const cancelled = call("read", { ...LONG, match: { pattern: "never" } }, { signal: cancelling.signal });
  cancelling.abort();
  await expect(cancelled).rejects.toThrow();
  expect((await call("read")).data).toBe("kept");

  for (const args of [{ no_new_rx_timeout_ms: 0 }, { from: { type: "offset" } }])
    expect((await refused("read", args)).code).toBe("invalid_argument");
  expect((await refused("read", { timeout_ms: 300_001 })).code).toBe("limit_exceeded");
  expect((await refused("read", { connection_id: "other" })).hint).toContain(id);

  await arrives("last");
  const cut = call("read", { ...LONG, match: { pattern: "never" } });
  device.unplug();
  expect(await cut).toMatchObject({ data: "last", stop_reason: "connection_closed" });
});

test("a match runs on bytes, history first", async () => {
  const { call, refused, arrives, device, status } = await open();
  const find = (pattern, config, more) => call("read", { ...LONG, match: { pattern, config }, ...more });
  await arrives("boot\r\nnot OK\r\nOK\r\nt=21\xc2\xb0C\r\n\xaa\x55end");
  expect(await find("OK")).toMatchObject({
    data: "boot\r\nnot OK",
    stop_reason: "match_found",
    matched: true,
    match_index: 10,
    next_offset: 12,
    buffered_remaining: 20,
  });
  expect(await find("O?", { mode: "glob" }, at(0))).toMatchObject({ match_index: 14, next_offset: 18 });
  expect(await find("OK\\s+t=\\d+°", { mode: "regex" }, at(0))).toMatchObject({ match_index: 14, next_offset: 24 });
  expect((await find("aa 55", { pattern_encoding: "hex" })).next_offset).toBe(29);
  expect((await find("qlU=", { pattern_encoding: "base64" }, at(0))).match_index).toBe(27);
  expect((await find("(?-u)\\xaa.e", { mode: "regex" }, at(0))).match_index).toBe(27);
  expect(await find("OK", { context_amount_of_matched_bytes: 4 }, at(0))).toMatchObject({
    data: "not OK",
    match_index: 4,
    truncated: true,
    bytes_observed: 12,
    bytes_returned: 6,
    next_offset: 12,
  });
  expect(await status("truncation_count")()).toBe(1);

  const live = find("READY", {}, at(32));
  await arrives("..REA");
  await device.write("DY!\r\n");
  expect(await live).toMatchObject({ data: "..READY!\r\n", match_index: 2 });
  await arrives("login: ");
  expect((await find("login: $", { mode: "regex" })).data).toBe("login: ");
  expect((await refused("read", { match: { pattern: "(", config: { mode: "regex" } } })).message).toContain("regex");
});

test("the ring wraps, flush empties it, and a full read ends between characters and frames", async () => {
  const { call, arrives } = await open({ rx_buffer_size: 16, max_buffered_bytes: 10 });
  await arrives("0123456789abcdefghijklmnopqrstuvwxyz");
  expect(await call("get_status")).toMatchObject({
    rx_buffer_size: 16,
    rx_start_offset: 20,
    rx_end_offset: 36,
    rx_cursor: 0,
    rx_buffered_unread: 16,
    rx_bytes_wrapped_total: 20,
  });
  const first = { data: "klmnopqrst", from_offset: 20, start_offset: 20, buffered_remaining: 6 };
  expect(await call("read")).toMatchObject({ ...first, bytes_lost: 20 });
  expect(await call("read", BUFFER_START)).toMatchObject({ ...first, bytes_lost: 0 });
  expect((await call("flush", { target: "output" })).target).toBe("output");
  expect((await call("get_status")).rx_buffered_unread).toBe(6);
  expect((await call("flush")).target).toBe("both");
  expect(await call("get_status")).toMatchObject({ rx_start_offset: 36, rx_cursor: 36, rx_bytes_wrapped_total: 20 });
  expect((await call("read", { ...BUFFER_START, timeout_ms: 0 })).data).toBe("");

  await arrives(Buffer.from("123456789é!"));
  const full = await call("read", { ...LONG, match: { pattern: "never" } });
  expect(full).toMatchObject({ data: "123456789", stop_reason: "max_buffered_bytes" });
  expect((await call("read")).data).toBe("é!");
  await arrives("first\nsecond\n");
  const lines = async (max_frames) =>
    (await call("read", { ...LONG, rx_framing: { type: "line", max_frames } })).frames;
  expect([await lines(), await lines(1)]).toMatchObject([[{ data: "first" }], [{ data: "second" }]]);
});

test("write encodes and frames", async () => {
  const { call, refused, device } = await open();
  const framed = (data, tx_framing) => ({ data, tx_framing });
  const preset = (data, type) => ({ data, protocol: { type } });
  const binary = (data, type) => ({ ...preset(data, type), encoding: "hex" });
  const WRITES = [
    [{ data: "a\\n" }, "a\\n"],
    [{ data: "01 ff", encoding: "hex" }, "\x01\xff"],
    [{ data: "-_8", encoding: "base64" }, "\xfb\xff"],
    [framed("a", { type: "line", ending: "crlf" }), "a\r\n"],
    [framed("a", { type: "delimiter", delimiter: "fe", delimiter_encoding: "hex" }), "a\xfe"],
    [framed("ab", { type: "length_prefixed", prefix_size: 2 }), "\0\x02ab"],
    [framed("ab", { type: "length_prefixed", prefix_size: 4, endianness: "little" }), "\x02\0\0\0ab"],
    [framed("a", { type: "start_end", start: ["02", "01"], end: "03", marker_encoding: "hex" }), "\x02a\x03"],
    [preset("AT", "at_command"), "AT\r"],
    [preset("{}", "json_lines"), "{}\n"],
    [preset("{}", "ndjson"), "{}\n"],
    [binary("c0 db", "slip"), latin1("c0 db dc db dd c0")],
    [binary("11 00 22", "cobs"), latin1("00 02 11 02 22 00")],
    [preset("GPGLL,3751.65,N,12226.54,W", "nmea0183"), "$GPGLL,3751.65,N,12226.54,W*7E\r\n"],
    [preset("010300000001FB", "modbus_ascii"), ":010300000001FB\r\n"],
  ];
  for (const [args, wire] of WRITES) expect((await call("write", args)).bytes_written).toBe(wire.length);
  const REFUSED = [
    [framed("a", { type: "line" }), "needs ending"],
    [framed("a", { type: "delimiter", delimiter: "" }), "needs delimiter"],
    [framed("a".repeat(256), { type: "length_prefixed", prefix_size: 1 }), "255"],
    [framed("$GPGLL,1*00", { type: "nmea" }), "checksum"],
    [{ data: "0g", encoding: "hex" }, "not hex"],
    [{ data: "a".repeat(2 ** 20 + 1) }, "at most 1048576"],
  ];
  for (const [args, reason] of REFUSED) expect((await refused("write", args)).message).toContain(reason);
  expect((await refused("transact", { data: "a", match: { pattern: "[", config: { mode: "regex" } } })).code).toBe(
    "invalid_argument",
  );
  expect(await call("write", preset("END", "at_command"))).toMatchObject({
    bytes_written: 4,
    decoded_bytes: 3,
    encoding: "utf8",
  });
  await device.sees("END\r");
  const wire = `${WRITES.map(([, bytes]) => bytes).join("")}END\r`;
  expect(device.received().toString("latin1")).toBe(wire);
  expect(await call("get_status")).toMatchObject({ tx_bytes: wire.length, write_ops: WRITES.length + 1, read_ops: 0 });
});

test("read decodes every framing, parser and preset", async () => {
  const { call, arrives } = await open();
  const read = async (wire, args) => {
    await call("flush", { target: "input" });
    await arrives(wire);
    return call("read", { ...args, timeout_ms: 0 });
  };
  const FRAMINGS = [
    ["a\nb\r\n\nc\rd", { type: "line" }, ["a", "b", "", "c"]],
    ["a\r\n \nb\n", { type: "line", ending: "lf", skip_empty: true }, ["a\r", "b"]],
    ["a\nb\r\n", { type: "line", ending: "crlf", include_terminators: true }, ["a\nb\r\n"]],
    ["a\xfeb\xfe", { type: "delimiter", delimiter: "fe", delimiter_encoding: "hex" }, ["a", "b"]],
    [
      "x\x01\0a\x02\0bc",
      { type: "length_prefixed", prefix_size: 2, endianness: "little", initial_offset: 1 },
      ["a", "bc"],
    ],
    ["..[a>.<b>", { type: "start_end", start: ["<", "["], end: ">" }, ["a", "b"]],
    [
      "\x02a\x03",
      { type: "start_end", start: ["Ag=="], end: "Aw==", marker_encoding: "base64", include_markers: true },
      ["\x02a\x03"],
    ],
    ["junk\xc0a\xdb\xdc\xc0", { type: "slip" }, ["61 c0"]],
    ["junk\0\x02\x01\x02\x03\0", { type: "cobs" }, ["\x01\0\x03"]],
  ];
  for (const [wire, rx_framing, frames] of FRAMINGS) {
    const expected = frames.map((data, frame_index) => ({ data, frame_index, frame_type: rx_framing.type }));
    expect((await read(wire, { rx_framing })).frames).toMatchObject(expected);
  }

  const lines = (rx_parser) => ({ rx_framing: { type: "line" }, rx_parser });
  const [GOOD, BAD] = ["$GPGLL,3751.65,N,12226.54,W*7E\r\n", "$GPGLL,3751.65,N,12226.54,W*00\r\n"];
  const PARSERS = [
    [
      '{"t":1}\n\n[1]\n',
      { protocol: { type: "json_lines" } },
      [{ parser: "json", t: 1 }, { parser: "raw" }, { parser: "raw" }],
    ],
    ['\n{"t":2}\n', { protocol: { type: "ndjson" } }, [{ parser: "json", t: 2 }]],
    [
      "a$ \nb#\nc>\nd%\n",
      lines({ type: "shell_prompt", custom_prompt: "%$" }),
      ["user", "root", "generic", "custom"].map((prompt_type) => ({ prompt_type })),
    ],
    ["+CME ERROR: 5\r\n", { protocol: { type: "at_command" } }, [{ response_type: "error" }]],
    [
      BAD + GOOD,
      { protocol: { type: "nmea0183" } },
      [{ talker_id: "GP", sentence_type: "GLL", checksum_valid: true }],
      1,
    ],
    [BAD, { protocol: { type: "nmea0183" }, rx_parser: { type: "nmea" } }, [{ checksum_valid: false }]],
    [BAD + GOOD, lines({ type: "nmea", validate: true }), [{ checksum_valid: true }], 1],
    [
      ":010300000001FB\r\n:010300000001FC\r\n",
      { protocol: { type: "modbus_ascii" } },
      [{ address: 1, function_code: 3, data: [0, 0, 0, 1], checksum_valid: true }],
      1,
    ],
    ["\xc0a\xc0", { protocol: { type: "slip" } }, [{ parser: "raw" }]],
    ["\0\x02a\0", { protocol: { type: "cobs" } }, [{ parser: "raw" }]],
  ];
  for (const [wire, args, parsed, frames_dropped = 0] of PARSERS)
    expect(await read(wire, args)).toMatchObject({ frames: parsed.map((each) => ({ parsed: each })), frames_dropped });

  expect(await read("\xc0a\xc0b\xdb\x00\xc0c\xc0", { protocol: { type: "slip" } })).toMatchObject({
    stop_reason: "framing_error",
    error: "invalid SLIP escape",
    frames: [{ data: "a", encoding: "utf8" }],
    encoding: "hex",
  });
  expect(await read("O\nK\nis OK\nrest\n", { ...lines(), match: { pattern: "OK" } })).toMatchObject({
    data: "is OK",
    match_index: 3,
    match_frame_index: 2,
    buffered_remaining: 5,
  });
  expect(await read("\n".repeat(5000), lines())).toMatchObject({ stop_reason: "max_frames", buffered_remaining: 904 });
});

test("transact with a preset gets a reply that comes at once, and each field resolves by itself", async () => {
  const { call, device, arrives, id } = await open({ protocol: { type: "at_command" } });
  device.onLine((line) => device.write(line === "AT+CSQ" ? "+CSQ: 21, 0\r\nOK\r\n" : `${line}\r\n`));
  await arrives("stale OK\r\n");
  expect(await call("transact", { ...LONG, data: "AT+CSQ", match: { pattern: "OK" } })).toMatchObject({
    connection_id: id,
    write: { connection_id: id, bytes_written: 7, decoded_bytes: 6 },
    read: {
      stop_reason: "match_found",
      from_offset: 10,
      frames: [
        { parsed: { parser: "at_command", response_type: "response", command: "CSQ", fields: ["21", "0"] } },
        { parsed: { response_type: "status", status: "OK" } },
      ],
    },
  });
  expect(await call("get_status")).toMatchObject({ rx_cursor: 27, read_ops: 1, write_ops: 1 });

  const one = { ...LONG, data: '{"a":1}', rx_framing: { type: "line", max_frames: 1 } };
  const parserOf = async (args) => (await call("transact", { ...one, ...args })).read.frames[0].parsed.parser;
  expect(await parserOf()).toBe("at_command");
  await call("configure", { defaults: { rx_parser: { type: "raw" }, tx_framing: { type: "line", ending: "crlf" } } });
  expect(await parserOf()).toBe("raw");
  expect(await parserOf({ protocol: { type: "ndjson" } })).toBe("json");
  expect(await parserOf({ protocol: { type: "ndjson" }, rx_parser: { type: "at_command" } })).toBe("at_command");
  expect(device.received().toString().split('{"a":1}').slice(1)).toEqual(["\r", "\r\n", "\n", "\n"]);

  const quiet = await call("transact", { ...LONG, data: "", protocol: "none", no_new_rx_timeout_ms: 10 });
  expect(quiet.read.stop_reason).toBe("no_new_rx_timeout");
  const replayed = await call("transact", { ...BUFFER_START, data: "00", encoding: "hex", protocol: { type: "none" } });
  expect(replayed).toMatchObject({ write: { bytes_written: 1 }, read: { stop_reason: "drained", from_offset: 0 } });
});

test("subscribe replays, streams and sums up, with a cursor of its own", async () => {
  const server = await startSerialMcp();
  const { heard, take } = listen(server);
  const { call, arrives, device, id } = await openOn(server, startDevice(), {
    rx_buffer_size: 8,
    poll_interval_ms: 50,
  });
  await arrives("gone,earlier,");
  const match = { pattern: "done", config: { context_amount_of_matched_bytes: 2 } };
  expect(await call("subscribe", { from: { type: "cursor" }, match })).toEqual({
    connection_id: id,
    name: null,
    replaced_previous: false,
    encoding: "utf8",
    max_buffered_bytes: 32768,
    poll_interval_ms: 50,
  });
  await arrives("live do");
  await device.write("ne");
  const chunks = await take();
  expect(chunks.pop()).toMatchObject({
    stop_reason: "match_found",
    matched: true,
    data: "e done",
    match_index: 2,
    from_offset: 5,
    next_offset: 22,
    bytes_lost: 5,
    bytes_returned: 17,
  });
  const logger = `serial:${id}`;
  expect(chunks[0]).toEqual({
    logger,
    connection_id: id,
    data: "earlier,",
    encoding: "utf8",
    bytes_read: 8,
    bytes_lost: 5,
  });
  expect(chunks.map(({ data }) => data).join("")).toBe("earlier,live done");
  expect((await call("get_status")).rx_cursor).toBe(0);
  expect((await call("unsubscribe")).was_active).toBe(false);

  await call("subscribe", { protocol: { type: "ndjson" } });
  await arrives('{"a":1}\n{"a"');
  await expect.poll(() => heard.length, SOON).toBe(1);
  expect(
    (await call("subscribe", { encoding: "hex", rx_framing: { type: "line", max_frames: 1 } })).replaced_previous,
  ).toBe(true);
  expect(await take()).toMatchObject([
    { frame_index: 0, frame_type: "line", parsed: { a: 1 } },
    { frame_index: 1, partial: true, data: '{"a"' },
    { stop_reason: "cancelled", frames_emitted: 2 },
  ]);
  await arrives("a\nb\n");
  expect(await take()).toMatchObject([{ data: "61" }, { stop_reason: "max_frames", frames_emitted: 1 }]);

  const ENDINGS = [
    [{ timeout_ms: 20 }, () => {}, "timeout"],
    [{ no_new_rx_timeout_ms: 20 }, () => {}, "no_new_rx_timeout"],
    [{ rx_framing: { type: "cobs" } }, () => device.write("\0\x05a\0"), "framing_error"],
    [
      { rx_framing: { type: "line" }, rx_parser: { type: "raw" }, match: { pattern: "b" } },
      () => device.write("b\n"),
      "match_found",
    ],
    [{}, async () => expect((await call("unsubscribe")).was_active).toBe(true), "cancelled"],
    [{}, () => call("close"), "connection_closed"],
  ];
  for (const [args, end, stop_reason] of ENDINGS) {
    await call("subscribe", args);
    await end();
    expect((await take()).at(-1)).toMatchObject({ stop_reason });
  }
});

test("a subscriber gets all of a flood that is many times the ring", async () => {
  const server = await startSerialMcp();
  const { take } = listen(server);
  const { call, device } = await openOn(server, startDevice(), { rx_buffer_size: 1024 });
  const flood = `${Array.from({ length: 100_000 }, (_, index) => `${index}\n`).join("")}END\n`;
  await call("subscribe", { match: { pattern: "E*D", config: { mode: "glob" } } });
  await device.write(flood);
  const chunks = await take();
  expect(chunks.pop()).toMatchObject({ bytes_lost: 0, match_index: flood.length - 4 });
  expect(chunks.map(({ data }) => data).join("") === flood).toBe(true);
});

describe.skipIf(!requireRig("pty"))("control lines", () => {
  async function openRig(starting) {
    const port = await starting;
    onTestFinished(port.stop);
    const opened = await openOn(await startSerialMcp({ env: linesShim() }), port);
    let seen = 0;
    /** DTR, RTS and BREAK at each change since the last look. */
    const changes = async () => {
      await port.sync();
      const fresh = port.transitions.slice(seen);
      seen += fresh.length;
      return fresh.map((at) => [at.dtr, at.rts, at.break].map(Number).join(""));
    };
    await changes();
    return { ...opened, port, changes };
  }

  test("capture_boot returns the new boot alone, and always releases the lines", async () => {
    const { call, port, changes, status } = await openRig(startEsp());
    const reset = { assert_dtr: false, assert_rts: true, release_dtr: false, release_rts: false };
    const boot = await call("capture_boot", { reset, match: { pattern: "rst:*", config: { mode: "glob" } } });
    expect(boot).toMatchObject({ reset: { hold_ms: 100 }, os_input_flushed: true, read: { timeout_ms: 5000 } });
    expect(boot.read.data).toMatch(/^ESP-ROM:.*rst:.*SPI_FAST_FLASH_BOOT/s);
    expect(await changes()).toEqual(["010", "000"]);
    expect(port.transitions.at(-1).ms - port.transitions.at(-2).ms).toBeGreaterThan(80);

    const toLoader = { ...reset, release_dtr: true, hold_ms: 1 };
    const second = await call("capture_boot", {
      ...LONG,
      reset: toLoader,
      match: { pattern: "download" },
      rx_framing: "line",
    });
    expect(second.mark_offset).toBeGreaterThanOrEqual(boot.read.next_offset);
    expect([second.pre_mark_bytes, second.read.from_offset]).toEqual([second.mark_offset, second.mark_offset]);
    expect(second.read.data).toBe("waiting for download");
    expect(await status("rx_cursor")()).toBe(0);
    expect(await changes()).toEqual(["010", "100"]);

    const parsed = await call("capture_boot", {
      ...LONG,
      reset,
      encoding: "hex",
      protocol: "ndjson",
      rx_parser: "at_command",
      match: { pattern: "SPI_FAST_FLASH_BOOT" },
    });
    expect(parsed.read.frames[0]).toMatchObject({
      data: expect.stringMatching(/^45 53 50 /),
      parsed: { response_type: "data" },
    });
    await call("read", { ...LONG, from: "now", no_new_rx_timeout_ms: 100 });
    await changes();

    const began = performance.now();
    const unmoved = await call("capture_boot", { settle_ms: 150, no_new_rx_timeout_ms: 10 });
    expect(performance.now() - began).toBeGreaterThan(140);
    expect(unmoved).toMatchObject({ reset: null, read: { data: "", stop_reason: "no_new_rx_timeout" } });
    expect(await changes()).toEqual([]);

    const [cancelling, from] = [new AbortController(), port.transitions.length];
    const held = call("capture_boot", { reset: { ...reset, hold_ms: 300_000 } }, { signal: cancelling.signal });
    await port.waitFor(({ rts }) => rts, from);
    cancelling.abort();
    await expect(held).rejects.toThrow();
    await port.waitFor(({ rts }) => !rts, from);
  });

  test("set_dtr_rts, send_break and reconfigure reach the wire", async () => {
    const { call, port, changes } = await openRig(startPtyPort(["cat"]));
    expect(await call("set_dtr_rts", { dtr: false, rts: false })).toMatchObject({ dtr: false, rts: false });
    expect(await changes()).toEqual(["010", "000"]);
    const { duration_ms, actual_duration_ms } = await call("send_break");
    expect([duration_ms, actual_duration_ms >= 245, await changes()]).toEqual([250, true, ["001", "000"]]);

    const [cancelling, from] = [new AbortController(), port.transitions.length];
    const breaking = call("send_break", { duration_ms: 10_000 }, { signal: cancelling.signal });
    await port.waitFor((at) => at.break, from);
    cancelling.abort();
    await expect(breaking).rejects.toThrow();
    await port.waitFor((at) => !at.break, from);

    await call("reconfigure", { baud_rate: 9600 });
    await port.waitFor(({ baud }) => baud === 9600);
    expect((await call("transact", { ...LONG, data: "ping", match: { pattern: "ping" } })).read.data).toBe("ping");
  });
});
