import { existsSync, lstatSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "smol-toml";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { LIMITS } from "../../../src/base/limits.ts";
import { portInfoOf } from "../../../src/devices/discovery.ts";
import { Profiles } from "../../../src/devices/profiles/profiles.ts";
import { builtInDefaults } from "../../../src/devices/profiles/schema.ts";
import { settingsOf, withChanges, withSettings } from "../../../src/devices/profiles/settings.ts";
import { changeProfiles, defaultProfilesPath } from "../../../src/devices/profiles/store.ts";
import { skipOnWindows } from "../../support/platform.ts";
import { tempDir } from "../../support/scratch.ts";

const LINE = { baud: 115200, data_bits: 8, parity: "none", stop_bits: 1, flow_control: "none" };
const port = portInfoOf({ port: "/dev/ttyUSB0", transport: "usb", vid: 0x403, pid: 0x6001, serial_number: "FT1" });

const SERIAL_MCP_FILE = `schema_version = 2

[[profile]]
name = "modem"

[profile.selector]
vid = 1027
pid = 24577
serial_number = "FT1"
transport = "usb"

[profile.defaults]
baud_rate = 9600
data_bits = "7"
parity = "Even"
rx_buffer_size = 4096
tx_framing = { type = "line", ending = "cr" }
rx_framing = { type = "line", ending = "auto", skip_empty = true }
rx_parser = { type = "at_command", validate = false }
protocol = { type = "at_command" }
reconnect_policy = { enabled = true, backoff_multiplier = 1.5 }

[profile.metadata]
generated = false
revision = 3
use_count = 9
`;

let path: string;
let profiles: Profiles;
const stored = () => parse(readFileSync(path, "utf8"));

beforeEach(() => {
  path = join(tempDir(), "profiles.toml");
  profiles = new Profiles(path);
});
afterEach(() => vi.unstubAllEnvs());

test.each([
  ["as written", SERIAL_MCP_FILE],
  ["with a BOM and CRLF", `\ufeff${SERIAL_MCP_FILE.replaceAll("\n", "\r\n")}`],
  ["with a number for a string", SERIAL_MCP_FILE.replace('"7"', "7")],
])("serial-mcp's file opens %s, and what only it uses survives learning", async (_, text) => {
  writeFileSync(path, text);
  const binding = await profiles.bind({ port, path: port.port, attached: [port] });
  expect(binding.settings).toEqual({
    ...LINE,
    baud: 9600,
    data_bits: 7,
    parity: "even",
    protocol: "at_command",
    framing: {
      type: "line",
      ending: "auto",
      send_ending: "cr",
      skip_empty: true,
      parser: { type: "at_command", validate: false },
    },
  });
  expect(await binding.opened({ ...binding.settings, baud: 19200 })).toMatchObject({ revision: 4 });
  const before = {
    ...parse(SERIAL_MCP_FILE).profile[0].defaults,
    parity: "even",
    stop_bits: "1",
    flow_control: "none",
  };
  const [after] = stored().profile;
  expect(after.defaults).toEqual({ ...before, baud_rate: 19200 });
  expect(after.revisions).toMatchObject([{ revision: 3, defaults: before }]);
  expect(after.metadata.use_count).toBe(10);
});

test("a version 1 file gains the fields serial-mcp requires, and keeps unknown keys at every level", async () => {
  writeFileSync(path, 'owner = "lab"\n[[profile]]\nname = "old"\nnote = "x"\nselector = { rack = 2 }\n');
  await profiles.set("old", { baud: 300 }, { overwrite: true });
  expect(stored()).toMatchObject({
    schema_version: 2,
    owner: "lab",
    profile: [{ note: "x", selector: { rack: 2 }, metadata: { generated: false, revision: 1, use_count: 0 } }],
  });
});

test.each([
  [{ protocol: "slip" }, { protocol: { type: "slip" } }],
  [{ protocol: "none" }, {}],
  [{ protocol: "modbus_rtu", eol: "lf" }, { benchwire: { protocol: "modbus_rtu", eol: "lf" } }],
  [{ framing: { type: "line" } }, { rx_framing: { type: "line" } }],
  [{ framing: { parser: "nmea" } }, { rx_parser: { type: "nmea" } }],
  [
    { framing: { type: "start_end", start: "<", end: ">", include_markers: true } },
    {
      tx_framing: { type: "start_end", start: ["<"], end: ">" },
      rx_framing: { type: "start_end", start: ["<"], end: ">", include_markers: true },
    },
  ],
  [{ framing: { type: "cobs", checksum: "xor" } }, { benchwire: { framing: { type: "cobs", checksum: "xor" } } }],
  [{ framing: { type: "nmea" } }, { benchwire: { framing: { type: "nmea" } } }],
  [{ framing: { type: "delimiter" } }, { benchwire: { framing: { type: "delimiter" } } }],
])("%j is stored where serial-mcp can read or pass over it", async (settings, keys) => {
  await profiles.set("p", settings);
  expect(stored().profile[0].defaults).toEqual({ ...builtInDefaults(), ...keys });
});

test("any settings come back as they went in, whatever was there before", () => {
  const some = (fields) => fc.record(fields, { requiredKeys: ["type"], noNullPrototype: true });
  const common = {
    skip_empty: fc.boolean(),
    checksum: fc.constant({ algorithm: "xor" }),
    parser: some({ type: fc.constantFrom("nmea", "modbus_rtu"), validate: fc.boolean() }),
  };
  const framing = fc.oneof(
    some({
      ...common,
      type: fc.constant("line"),
      ending: fc.constantFrom("auto", "lf"),
      send_ending: fc.constant("cr"),
    }),
    some({ ...common, type: fc.constant("length_prefixed"), prefix_size: fc.constant(2), initial_offset: fc.nat() }),
    some({ ...common, type: fc.constantFrom("slip", "cobs", "nmea", "modbus_rtu") }),
  );
  const settings = fc.record(
    { framing, prompt: fc.string(), eol: fc.constant("crlf"), protocol: fc.constantFrom("cobs", "mine") },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(settings, settings, (first, second) => {
      const before = withChanges(builtInDefaults(), first);
      expect(settingsOf(withChanges(before, second))).toEqual({ ...LINE, ...first, ...second });
      expect(settingsOf(withSettings(before, second))).toEqual({ ...LINE, ...second });
    }),
  );
});

test("text that looks like TOML stays text", async () => {
  const text = '"""\n[[profile]]\r\\ \u001b\u007f\0 é';
  await profiles.set(text, { prompt: text });
  expect(profiles.list()).toMatchObject([{ name: text, settings: { prompt: text } }]);
});

test.each([
  ["broken syntax", "[[profile]\nname =", /line 1/],
  ["a newer version", "schema_version = 3\nprofile = 1", /newer than this Benchwire/],
  ["version 0", "schema_version = 0", /versions start at 1/],
  ["a bad value", '[[profile]]\nname = "p"\n[profile.defaults]\nparity = "mark"', /profile.defaults.parity/],
  ["bytes that are not text", "\xff\xfe", /UTF-8/],
])("a file with %s is reported and left alone, and the port still opens", async (_, text, problem) => {
  writeFileSync(path, text, "latin1");
  const message = expect.stringMatching(problem);
  const error = { code: "profiles_unreadable", message };
  const binding = await profiles.bind({ port, path: port.port, attached: [port] });
  expect(await binding.opened({ baud: 9600 })).toMatchObject({ state: "transient", error: message });
  expect(binding.report()).toMatchObject({ source: "transient", last_persistence_error: message });
  expect(await profiles.preview([port])).toMatchObject({ matches: [{ outcome: "none" }], error });
  expect(() => profiles.list()).toThrow(problem);
  await expect(profiles.set("p", {})).rejects.toMatchObject(error);
  await expect(profiles.bind({ port, path: port.port, attached: [], profile: "p" })).rejects.toMatchObject(error);
  expect(readFileSync(path, "latin1")).toBe(text);
});

test.each([
  ["p", { baud: 0 }, "invalid_argument"],
  ["none", {}, "invalid_argument"],
  [" ", {}, "invalid_argument"],
  ["p", { prompt: "x".repeat(LIMITS.configBytes) }, "limit_exceeded"],
])("what would spoil the file is refused (%#)", async (name, settings, code) => {
  await expect(profiles.set(name, settings)).rejects.toMatchObject({ code });
  expect(existsSync(path)).toBe(false);
});

test("a linked file stays a link", async () => {
  skipOnWindows("symbolic links");
  await profiles.set("first", {});
  const link = join(tempDir(), "link.toml");
  symlinkSync(path, link);
  await new Profiles(link).set("second", {});
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(profiles.list().map(({ name }) => name)).toEqual(["first", "second"]);
});

test("the default path follows an absolute XDG_CONFIG_HOME only", () => {
  vi.stubEnv("XDG_CONFIG_HOME", "/config");
  expect(defaultProfilesPath()).toBe(join("/config", "benchwire", "profiles.toml"));
  vi.stubEnv("XDG_CONFIG_HOME", "relative");
  expect(defaultProfilesPath()).not.toContain("relative");
});

test.each(["\n", "\r\n"])("comments stay at their keys when the file is rewritten, with line ends %j", async (eol) => {
  const text = `# My boards
schema_version = 2

# In the attic
[[profile]]
name = "old" # sold
[[profile]]
name = "gps # 2"
[profile.defaults]
# The module's default
baud_rate = 9600 # not 4800
protocol = { type = "nmea0183" } # talker GN
# parity = "even"
`;
  writeFileSync(path, text.replaceAll("\n", eol));
  const edit = (baud_rate: number) =>
    changeProfiles(path, (all) => {
      all.splice(0, all.length - 1);
      all[0].defaults.baud_rate = baud_rate;
    });
  await edit(19200);
  const once = readFileSync(path, "utf8");
  expect(once).toMatch(/^# My boards\nschema_version = 2\n/);
  expect(once).toContain("\n# The module's default\nbaud_rate = 19200 # not 4800\n");
  expect(once).toContain("\n[profile.defaults.protocol] # talker GN\n");
  expect(once).toMatch(/\n# In the attic\n# sold\n# parity = "even"\n$/);
  expect(stored().profile).toMatchObject([{ name: "gps # 2" }]);
  await edit(38400);
  expect(readFileSync(path, "utf8")).toBe(once.replace("19200", "38400"));
});
