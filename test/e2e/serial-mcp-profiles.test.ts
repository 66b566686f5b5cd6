import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";
import { LONG, openOn, startSerialMcp } from "../support/serial-mcp.ts";
import { CH340, FTDI, SOON, usbBench } from "../support/usb-bench.ts";

const MODEM = { ...FTDI, name: "ttyUSB0", location: "1-1", serial: "A1" };
const stty = ({ pty }) => execFileSync("stty", ["-F", pty, "-a"], { encoding: "utf8" });

async function startOnUsb({ file, ...options } = {}) {
  const [usb, home] = [usbBench(), tempDir()];
  const path = join(home, "config", "serial-mcp", "profiles.toml");
  mkdirSync(dirname(path), { recursive: true });
  if (file) writeFileSync(path, file);
  const server = await startSerialMcp({ ...options, home, start: usb.startServer });
  return { usb, server, path, stored: () => parse(readFileSync(path, "utf8")) };
}

test("ports, connections and status have the original's fields, and settings reach the line", async () => {
  const { usb, server, path } = await startOnUsb();
  expect(await server.call("list_ports")).toEqual({ count: 0, ports: [], profile_matches: [] });
  expect(await server.call("list_connections")).toEqual({ count: 0, connections: [] });
  const device = usb.plug(MODEM);
  const info = {
    ...FTDI,
    name: device.path,
    display_name: "ttyUSB0",
    description: expect.stringContaining("FT232R"),
    hardware_id: expect.stringContaining("0403"),
    transport: "usb",
    serial_number: "A1",
    interface: 0,
  };
  expect(await server.call("list_ports")).toEqual({
    count: 1,
    ports: [info],
    profile_matches: [
      { port: device.path, confidence: "high", outcome: "none", selected_profile: null, candidates: [] },
    ],
  });

  const line = { baud_rate: 9600, data_bits: "8", stop_bits: "2", parity: "none", flow_control: "software" };
  const { id, opened, call, arrives } = await openOn(server, device, { ...line, name: "modem", profile_mode: "none" });
  const summary = { connection_id: id, name: "modem", port: device.path, baud_rate: 9600 };
  expect(opened).toMatchObject({
    ...summary,
    profile: { source: "disabled" },
    profile_persistence: { state: "transient" },
  });
  expect(stty(device)).toMatch(/speed 9600 .* cstopb .* ixon /s);
  expect((await server.refused("open", { port: device.path, baud_rate: 300 })).message).toContain(
    `open already, as ${id}`,
  );
  expect((await server.refused("open", { port: device.path, baud_rate: 4_000_001 })).code).toBe("limit_exceeded");
  expect((await server.call("list_connections")).connections).toEqual([
    { ...summary, flow_control: "software", profile: opened.profile },
  ]);
  const idle = { ...line, is_open: true, state: "open", port_info: info, last_activity_ms: null, last_error: null };
  expect(await call("get_status")).toMatchObject({ ...idle, rx_buffer_size: 262144 });
  const before = Date.now() - 5;
  await arrives("x");
  expect((await call("get_status")).last_activity_ms).toBeGreaterThan(before);

  expect((await call("set_flow_control", { flow_control: "hardware" })).flow_control).toBe("hardware");
  const changed = { ...line, flow_control: "hardware", baud_rate: 57600, stop_bits: "1" };
  expect(await call("reconfigure", { baud_rate: 57600, stop_bits: "1" })).toMatchObject(changed);
  expect(stty(device)).toMatch(/speed 57600 .* -cstopb .* crtscts/s);
  expect(await call("close")).toMatchObject({ name: "modem", profile_persistence: { operation: "close_snapshot" } });
  expect(existsSync(path)).toBe(false);

  const again = await openOn(server, device, { name: "modem", profile_mode: "none" });
  await again.arrives("new");
  expect(await again.call("read")).toMatchObject({ data: "new", from_offset: 0, next_offset: 3 });
  expect((await again.call("get_log")).events.map(({ event }) => event.event)).toEqual(["open", "rx_data"]);
});

test("a device's settings are learned, saved, rolled back and deleted", async () => {
  const { usb, server, stored } = await startOnUsb();
  const device = usb.plug(MODEM);
  const auto = "auto-ft232r-usb-uart";
  const first = await openOn(server, device, { baud_rate: 9600, protocol: { type: "ndjson" }, log_capacity: 5 });
  expect(first.opened.profile).toMatchObject({ profile_name: auto, source: "generated", revision: 1, dirty: false });
  expect((await first.call("reconfigure", { baud_rate: 300 })).profile_persistence).toMatchObject({
    state: "persisted",
    revision: 2,
  });
  expect(await first.call("configure", { defaults: { max_buffered_bytes: 64, baud_rate: 1200 } })).toMatchObject({
    mode: "connection",
    defaults: { max_buffered_bytes: 64, baud_rate: 300, protocol: { type: "ndjson" }, log_capacity: 5 },
    profile: { revision: 3 },
  });
  expect(await first.call("save_profile", { profile_name: "slow" })).toMatchObject({
    name: "slow",
    created: true,
    selector: { vid: FTDI.vid, serial_number: "A1" },
    defaults: { baud_rate: 300, max_buffered_bytes: 64, protocol: { type: "ndjson" } },
  });
  expect((await first.refused("save_profile", { profile_name: "slow" })).code).toBe("profile_exists");
  await server.call("configure", { profile: "slow", overwrite: true, defaults: { rx_framing: { type: "slip" } } });
  const resaved = await first.call("save_profile", { profile_name: "slow", overwrite: true });
  expect(resaved).toMatchObject({ created: false, defaults: { rx_framing: null } });

  const rollback = { profile_name: auto, revision: 1, expected_revision: 3 };
  expect((await server.refused("rollback_profile", { ...rollback, expected_revision: 2 })).code).toBe(
    "revision_conflict",
  );
  expect((await server.refused("rollback_profile", { ...rollback, revision: 9 })).code).toBe("invalid_argument");
  expect(await server.call("rollback_profile", rollback)).toMatchObject({
    restored_from_revision: 1,
    previous_revision: 3,
    revision: 4,
    active_connections_unchanged: 1,
    defaults: { baud_rate: 9600, max_buffered_bytes: 32768 },
    metadata: { revision: 4 },
    persistence: { state: "persisted" },
  });
  expect(await first.call("get_status")).toMatchObject({ baud_rate: 300, profile: { stale: true } });
  expect((await server.refused("delete_profile", { profile_name: auto })).message).toContain(`by ${first.id}`);
  expect((await first.call("close")).profile_persistence.state).toBe("failed");

  expect((await server.call("list_ports")).profile_matches).toMatchObject([
    { outcome: "selected", selected_profile: auto },
  ]);
  const second = await openOn(server, device);
  expect(second.opened).toMatchObject({ baud_rate: 9600, profile: { source: "automatic" } });
  expect((await second.call("write", { data: "{}" })).bytes_written).toBe(3);
  await second.call("close");

  const overrides = { name: "bench", rx_buffer_size: 99, log_capacity: 7, log_enabled: false };
  const { connection_id, ...explicit } = await server.call("open_profile", { profile: "slow", ...overrides });
  expect(explicit).toMatchObject({ name: "bench", port: device.path, baud_rate: 300, profile: { source: "explicit" } });
  expect((await server.call("get_status", { connection_id })).rx_buffer_size).toBe(99);
  expect(await server.call("get_log", { connection_id })).toEqual({
    log_enabled: false,
    capacity: 7,
    total_events: 0,
    events: [],
  });
  expect(await server.call("delete_profile", { profile_name: auto })).toEqual({ profile_name: auto });
  expect(stored().profile.map(({ name }) => name)).toEqual(["slow"]);
  expect((await server.refused("open_profile", { profile: "none" })).code).toBe("unknown_profile");
});

test("an existing file opens, and only what the original can read is written to it", async () => {
  const file = `schema_version = 2

[[profile]]
name = "gps"
selector = { vid = 6790, description_pattern = "*Serial*" }

[profile.defaults]
baud_rate = 4800
name = "nav"
rx_buffer_size = 4096
retired_key = 1
tx_framing = { type = "delimiter", delimiter = ";", delimiter_encoding = "utf8" }
rx_framing = { type = "line", ending = "crlf", include_terminators = false, skip_empty = true, retired_key = 1 }
rx_parser = { type = "nmea", validate = false }
reconnect_policy = { enabled = true, max_attempts = 3, initial_delay_ms = 500, max_delay_ms = 30000, backoff_multiplier = 1.5 }

[[profile]]
name = "parser-only"
defaults = { rx_parser = { type = "json_lines" } }
`;
  const { usb, server, stored } = await startOnUsb({ file });
  const device = usb.plug({ ...CH340, name: "ttyUSB3", location: "1-2" });
  const { count, profiles } = await server.call("list_profiles");
  expect([count, profiles[0].defaults, profiles[0].revisions]).toMatchObject([
    2,
    { baud_rate: 4800, log_capacity: 1024, protocol: null },
    [],
  ]);
  expect((await server.call("list_ports")).profile_matches[0].outcome).toBe("ineligible");

  const { connection_id, name } = await server.call("open_profile", { profile: "gps" });
  expect([name, stty(device)]).toEqual(["nav-ttyUSB3", expect.stringContaining("speed 4800 ")]);
  device.onData(() => device.write("\r\n$GPTXT,hi\r\n"));
  const { read } = await server.call("transact", { ...LONG, connection_id, data: "go", match: { pattern: "hi" } });
  expect([`${device.received()}`, read.frames]).toMatchObject(["go;", [{ parsed: { sentence_type: "TXT" } }]]);
  await server.call("reconfigure", { connection_id, baud_rate: 9600 });
  await server.call("close", { connection_id });
  const kept = parse(file).profile[0].defaults;
  expect(stored().profile[0].defaults).toMatchObject({ ...kept, baud_rate: 9600, data_bits: "8" });
  await server.call("open_profile", { profile: "parser-only" });

  const defaults = {
    name: "x",
    data_bits: 7,
    parity: "Even",
    protocol: "cobs",
    tx_framing: { type: "length_prefixed", prefix_size: "2" },
  };
  expect(await server.call("configure", { profile: "new", defaults })).toMatchObject({
    mode: "profile",
    created: true,
  });
  expect((await server.refused("configure", { profile: "new", defaults: {} })).code).toBe("profile_exists");
  await server.call("configure", {
    profile: "new",
    overwrite: true,
    defaults: { protocol: "none", tx_framing: defaults.tx_framing, poll_interval_ms: 10 },
  });
  const UNREADABLE = [
    { tx_framing: { type: "line" } },
    { tx_framing: { type: "length_prefixed" } },
    { rx_framing: { type: "start_end", start: ["<"] } },
    { rx_framing: { type: "nmea" } },
    { protocol: { type: "modbus_rtu" } },
    { reconnect_policy: { max_attempts: -1 } },
    { poll_interval_ms: -1 },
  ];
  for (const defaults of UNREADABLE)
    expect((await server.refused("configure", { profile: "new", overwrite: true, defaults })).code).toBe(
      "invalid_argument",
    );
  expect((await server.refused("configure", { profile: "new", connection_id, defaults: {} })).message).toContain(
    "exactly one",
  );
  expect(JSON.parse(JSON.stringify(stored().profile[2].defaults))).toEqual({
    name: "x",
    baud_rate: 115200,
    data_bits: "7",
    stop_bits: "1",
    parity: "even",
    flow_control: "none",
    poll_interval_ms: 10,
    tx_framing: { type: "length_prefixed", prefix_size: 2 },
  });
});

test("a name is a label: any text, and not the only one of its kind", async () => {
  const server = await startSerialMcp();
  const names = [undefined, "温度", "serial", "my board", "my-board", "my board"];
  for (const name of names) await openOn(server, startDevice(), { name });
  const { connections } = await server.call("list_connections");
  expect(connections.map(({ name }) => name ?? undefined)).toEqual(names);
  expect(new Set(connections.map(({ connection_id }) => connection_id)).size).toBe(names.length);
});

test("protocol none removes the framings that a connection and its profile have", async () => {
  const { usb, server, stored } = await startOnUsb();
  const framed = { tx_framing: { type: "slip" }, rx_framing: { type: "line" }, rx_parser: { type: "json_lines" } };
  const { call, arrives } = await openOn(server, usb.plug(MODEM), { ...framed, protocol: "cobs" });
  await arrives('{"a":1}\n');
  const replay = async () => (await call("read", { from: "buffer_start", timeout_ms: 0 })).frames;
  expect([(await call("write", { data: "a" })).bytes_written, await replay()]).toMatchObject([
    3,
    [{ parsed: { a: 1 } }],
  ]);
  await call("configure", { defaults: { protocol: "none", tx_framing: { type: "line", ending: "lf" } } });
  expect([(await call("write", { data: "a" })).bytes_written, await replay()]).toEqual([2, undefined]);
  expect(
    Object.keys(stored().profile[0].defaults).filter((key) => /^(.x_(framing|parser)|protocol)$/.test(key)),
  ).toEqual(["tx_framing"]);
  const line = { data_bits: "7", parity: "odd" };
  expect(await call("reconfigure", line)).toMatchObject(line);
  expect(stored().profile[0].defaults).toMatchObject(line);
});

test("a port comes back only as its policy says", async () => {
  const server = await startSerialMcp();
  const { call, refused, device, status, arrives } = await openOn(server);
  const plug = () => startDevice({ link: device.path });
  const events = async () => (await call("get_log")).events.map(({ event }) => event);
  expect((await call("reconnect")).state).toBe("open");
  await arrives("before,");
  device.unplug();
  await expect.poll(status("state"), SOON).toBe("disconnected");
  expect((await refused("write", { data: "a" })).code).toBe("disconnected");
  expect((await refused("reconnect")).code).toBe("port_not_found");
  const second = plug();
  expect(await call("get_status")).toMatchObject({
    is_open: false,
    reconnect_attempts: 1,
    last_error: expect.any(String),
  });
  expect((await call("reconnect")).state).toBe("open");

  const policy = { enabled: true, max_attempts: 0, initial_delay_ms: 10, max_delay_ms: 20 };
  await call("configure", { defaults: { reconnect_policy: policy } });
  const through = call("read", { ...LONG, match: { pattern: "after" } });
  second.unplug();
  await expect.poll(status("reconnect_attempts"), SOON).toBeGreaterThan(4);
  expect((await call("read", { from: { type: "now" }, timeout_ms: 1 })).stop_reason).toBe("timeout");
  const third = plug();
  await expect.poll(status("state"), SOON).toBe("open");
  await third.write("after");
  expect((await through).data).toBe("before,after");
  expect(await events()).toContainEqual({ event: "reconnect_success" });

  const bounded = { enabled: true, max_attempts: 2, initial_delay_ms: 30, backoff_multiplier: 4 };
  await call("configure", { defaults: { reconnect_policy: bounded } });
  await call("clear_log");
  third.unplug();
  expect((await call("read", LONG)).stop_reason).toBe("connection_closed");
  const { events: log } = await call("get_log");
  const tried = [
    { event: "reconnect_start", attempt: expect.any(Number) },
    { event: "reconnect_failed", error: expect.any(String) },
  ];
  expect(await events()).toMatchObject([
    { event: "disconnect", error: expect.any(String) },
    ...tried,
    ...tried,
    { event: "reconnect_exhausted" },
  ]);
  expect(log[3].timestamp_ms - log[2].timestamp_ms).toBeGreaterThan(100);
});
