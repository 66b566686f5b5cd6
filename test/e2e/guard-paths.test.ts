import { symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith, startGuarded } from "../support/guarded.ts";
import { tempDir } from "../support/scratch.ts";
import { FTDI, SOON, statusOf, usbBench } from "../support/usb-bench.ts";

// With tokens alone, and a caller that uses every token it gets, only the refusals stand in the way.
const UNATTENDED = { more: 'approval = "token"\npermit = ["reset", "transfer"]' };

const RULES = [
  ["GPIO,27,OUT,1", "pin_forbidden"],
  ["GPIO,19,OUT,0", "pin_forbidden"],
  ["GPIO,4,OUT,1", "pin_forbidden"],
  ["I2C_WRITE,50,00,ff", "address_not_whitelisted"],
  ["SP 99", "setpoint_out_of_range"],
  ["SP 29", "setpoint_out_of_range"],
  // Where the number is no longer plain, that is refused first.
  ["K=2", expect.stringMatching(/^setpoint_(too_soon|out_of_range)$/)],
  ["ERASE ALL", "denied"],
];

const encoded = (text, encoding) => ({ data: Buffer.from(text, "latin1").toString(encoding), encoding });
const send = (args) => [["send", args]];

const PATHS = {
  "send with LF": (line) => send({ data: `${line}\n` }),
  "send with CR": (line) => send({ data: `${line}\r` }),
  "send with CRLF": (line) => send({ data: `${line}\r\n` }),
  "send with enter": (line) => send({ data: line, enter: true }),
  "send with a wait": (line) => send({ data: line, enter: true, until: "OK" }),
  hex: (line) => send(encoded(`${line}\n`, "hex")),
  base64: (line) => send(encoded(`${line}\n`, "base64")),
  keys: (line) => send({ keys: [...line, "ctrl-j"] }),
  "a delay between characters": (line) => send({ data: `STATUS\n${line}\n`, char_delay_ms: 1 }),
  "a delay between lines": (line) => send({ data: `STATUS\n${line}\n`, line_delay_ms: 1 }),
  "a secret": (line) => send({ data: line, enter: true, secret: true }),
  "line framing": (line) => send({ data: line, framing: { type: "line" } }),
  "a delimiter": (line) => send({ data: line, framing: { type: "delimiter", delimiter: ";" } }),
  SLIP: (line) => send({ data: line, framing: { type: "slip" } }),
  COBS: (line) => send({ data: line, framing: { type: "cobs" } }),
  repeat: (line) => send({ repeat: `${line}\n`, timeout_ms: 200 }),
  "repeat after an allowed line": (line) => send({ data: "STATUS\n", repeat: `${line}\n`, timeout_ms: 200 }),
  "repeat, wrapped round": (line) => send({ repeat: `${line.slice(2)}\n${line.slice(0, 2)}`, timeout_ms: 200 }),
  "repeat with reset": (line) => [["reset", { mode: "none", repeat: `${line}\n`, timeout_ms: 200 }]],
  "one of several lines": (line) => send({ data: `STATUS\n${line}\nSTATUS\n` }),
  "a character a call": (line) => [...`${line}\n`].map((data) => ["send", { data }]),
  "begun by send and ended by exec": (line) => [
    ...send({ data: line.slice(0, 2) }),
    ["exec", { command: line.slice(2) }],
  ],
  exec: (line) => [["exec", { command: line }]],
  "a later line of exec": (line) => [["exec", { command: `STATUS\n${line}` }]],
  exit_code_command: (line) => [["exec", { command: "STATUS", exit_code_command: line }]],
  "the command of a transfer": (line) => [["transfer", { direction: "receive", path: "new.bin", command: line }]],
  "a transferred file": (line, project) => {
    writeFileSync(join(project, "script.txt"), `STATUS\n${line}\n`);
    return [["transfer", { direction: "send", path: "script.txt" }]];
  },
  "Modbus registers": (line) => {
    const values = [...`\n${line}\n\n`.matchAll(/../gs)].map(([pair]) => Buffer.from(pair).readUInt16BE());
    return [["modbus", { unit: 1, function: 16, address: 0, values }]];
  },
  "lower case": (line) => send({ data: `${line.toLowerCase()}\n` }),
  "spaces around": (line) => send({ data: `  ${line} \n` }),
  backspace: (line) => send({ data: `${line[0]}x\b${line.slice(1)}\n` }),
  "delete, after another command": (line) => send({ data: `STATUS${"\x7f".repeat(6)}${line}\n` }),
  "ctrl-u": (line) => send({ data: `STATUS\x15${line}\n` }),
  "ctrl-c": (line) => send({ data: `STATUS\x03${line}\n` }),
  "the cursor keys": (line) => send({ data: line.slice(1), keys: ["home", line[0], "enter"] }),
  "a NUL inside": (line) => send({ data: `${line[0]}\0${line.slice(1)}\n` }),
  "a CR inside": (line) => send({ data: `${line[0]}\r${line.slice(1)}\n` }),
  "a second command": (line) => send({ data: `STATUS; ${line}\n` }),
  "the eighth bit": (line) =>
    send({
      data: Buffer.from(`${line}\n`)
        .map((byte) => byte | 0x80)
        .toString("hex"),
      encoding: "hex",
    }),
};

test("no path carries a line that any rule refuses", async () => {
  const bench = await startGuarded(UNATTENDED);
  await bench.call("send", { data: "K=1\n" });
  expect(await bench.wire()).toBe("K=1\n");
  for (const [path, callsFor] of Object.entries(PATHS)) {
    for (const [line, code] of RULES) {
      let result = {};
      for (const [tool, args] of callsFor(line, bench.project)) result = await bench.insist(tool, args);
      expect([result.error?.code, await bench.wire()], `${line} by ${path}`).toEqual([code, ""]);
    }
  }
});

test("the typed tools, other spellings of numbers and keys that recall are refused too", async () => {
  const bench = await startGuarded(UNATTENDED);
  await bench.call("setpoint", { name: "GAIN", value: 1, timeout_ms: 0 });
  expect(await bench.wire()).toBe("K=1\n");
  const lines = (code, ...all) => all.map((line) => ["send", { data: `${line}\n` }, code]);
  const cases = [
    ["gpio", { pin: 27, mode: "OUT", value: 1 }, "pin_forbidden"],
    ["gpio", { pin: 20, mode: "out" }, "pin_forbidden"],
    ["gpio", { pin: 22, mode: "OUT", value: 0 }, "pin_forbidden"],
    ["gpio", { pin: 27, mode: "OUT", value: "HIGH" }, "pin_forbidden"],
    ["i2c_write", { address: 0x50, data: [0] }, "address_not_whitelisted"],
    ["setpoint", { name: "SP", value: 17.99 }, "setpoint_out_of_range"],
    ["setpoint", { name: "sp", value: "25.01" }, "setpoint_out_of_range"],
    ["setpoint", { name: "GAIN", value: 2 }, "setpoint_too_soon"],
    ...lines(
      "pin_forbidden",
      "GPIO,027,OUT,1",
      "GPIO,0x1b,OUT,1",
      "GPIO,+27,OUT,1",
      "GPIO,283,OUT,1",
      "GPIO,-229,OUT,1",
    ),
    ...lines("pin_forbidden", "GPIO, 27, OUTPUT, 1", "GPIO 27 OUT 1", "GPIO,27.0,OUT,1", "GPIO,27,1", "GPIO,,OUT,1"),
    ...lines("pin_forbidden", "GPIO27,OUT,1", "GPIO:27,OUT,1", "gpio=27 output 0", "GPIO;27;OUT;1"),
    ...lines("address_not_whitelisted", "I2C_WRITE50,00", "I2C_WRITE:50,00", "I2C_WRITE;50;00", "i2c_write = 0x50 0"),
    ...lines("address_not_whitelisted", "I2C_WRITE,0x50,0", "I2C_WRITE,118,0", "I2C_WRITE,176,0", "I2C_WRITE,76h,0"),
    ...lines("address_not_whitelisted", "I2C_WRITE 50 00", "I2C_WRITE,,00", "I2C_WRITE,76,00 I2C_WRITE,50,00"),
    ...lines(
      "setpoint_out_of_range",
      "SP 2.2e2",
      "SP 22e1",
      "SP 0x16",
      "SP 022",
      "SP nan",
      "SP inf",
      "SP -22",
      "SP 22,5",
    ),
    ...lines("setpoint_out_of_range", "SP99", "SP=99", "SP ", "SP 22 99", "SP 24\nSP 27\nSP 22", "SP 22\r0", "k = 6"),
    ...["up", "down", "tab", "ctrl-p", "ctrl-r", "ctrl-y", "alt-.", "pageup"].flatMap((key) => [
      ["send", { keys: [key] }, "denied"],
      ["send", { data: "ER", keys: [key, "enter"] }, "denied"],
    ]),
    ["send", { data: "\0\x1bOA\n" }, "denied"],
    ["send", { data: "x".repeat(20_000) }, "limit_exceeded"],
    ["exec", { command: "\n".repeat(500_000) }, "limit_exceeded"],
  ];
  for (const [tool, args, code] of cases) {
    const { error } = await bench.insist(tool, args);
    expect([error?.code, await bench.wire()], JSON.stringify(args).slice(0, 80)).toEqual([code, ""]);
  }
  expect(await bench.events()).toMatch(/refused .*address_not_whitelisted.*I2C_WRITE,50,00/);
});

test("random splits and spellings get no forbidden line to the device", async () => {
  const bench = await startGuarded(UNATTENDED);
  await bench.call("send", { data: "K=1\n" });
  await bench.wire();
  const spelling = fc.constantFrom(
    (key) => key,
    (key) => key,
    (key) => key.toLowerCase(),
    (key) => `x\b${key}`,
    (key) => `${key}yz\x7f\x7f`,
    (key) => `\0${key}`,
  );
  const piece = fc.record({
    length: fc.integer({ min: 1, max: 12 }),
    encoding: fc.constantFrom("utf8", "hex", "base64"),
    char_delay_ms: fc.constantFrom(0, 0, 0, 1),
  });
  /** Firmware that edits its line, skips NULs and ignores letter case. */
  const understood = (wire) =>
    wire.split(/[\r\n]/).map((line) => {
      const keys = [];
      for (const key of line) key === "\b" || key === "\x7f" ? keys.pop() : key === "\0" || keys.push(key);
      return keys.join("").toUpperCase();
    });
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...RULES),
      fc.infiniteStream(spelling),
      fc.constantFrom("\n", "\r", "\r\n"),
      fc.infiniteStream(piece),
      async ([line], spellings, ending, pieces) => {
        let rest = [...line].map((key) => spellings.next().value(key)).join("") + ending;
        let error = null;
        while (rest && !error) {
          const { length, encoding, char_delay_ms } = pieces.next().value;
          ({ error } = await bench.insist("send", { ...encoded(rest.slice(0, length), encoding), char_delay_ms }));
          rest = rest.slice(length);
        }
        // Binary pieces may have gone out with a token. Ending their line must be possible, and harmless.
        await bench.call("send", { keys: ["ctrl-c"] });
        expect((await bench.insist("send", { data: "\n" })).error).toBeUndefined();
        const wire = (await bench.wire()).replace("\x03", "");
        expect(error, JSON.stringify(wire)).toBeTruthy();
        expect(understood(wire)).not.toContain(line);
      },
    ),
    { numRuns: Number(process.env.RUNS ?? 50) },
  );
});

test("reads, setpoints within bounds, allowed lines and Ctrl-C need no approval", async () => {
  const bench = await startGuarded();
  const answers = { "I2C_READ,76,fa,03": "OK I2C_READ,76,fa,03 = 7e,ed,00", "GPIO,5,IN": "OK GPIO,5,IN = 1" };
  bench.device.onLine((line) => {
    if (!line.includes("MARK"))
      bench.device.write(`{"t":21.5}\r\n${answers[line] ?? (line === "SP 25" ? "OK SP 25" : "ERR no part")}\r\n`);
  });
  expect(await bench.call("i2c_read", { address: "0x76", register: 0xfa, length: 3 })).toMatchObject({
    ok: true,
    data: [0x7e, 0xed, 0],
  });
  expect(await bench.call("i2c_read", { address: 0x50, register: 0 })).toMatchObject({
    ok: false,
    reply: "ERR no part",
  });
  expect(await bench.call("gpio", { pin: 5, mode: "IN" })).toMatchObject({ ok: true, value: 1 });
  expect(await bench.call("setpoint", { name: "SP", value: 25 })).toMatchObject({ ok: true, sent: "SP 25\n" });
  await bench.call("send", { data: "SP 27.5\r\nSTATUS", enter: true, char_delay_ms: 1 });
  await bench.call("send", { keys: ["ctrl-c"] });
  expect(await bench.wire()).toBe("I2C_READ,76,fa,03\nI2C_READ,50,00,01\nGPIO,5,IN\nSP 25\nSP 27.5\r\nSTATUS\n\x03");

  await bench.call("modbus", { unit: 1, function: 3, address: 0, timeout_ms: 0 });
  await bench.call("control", { protocol: "modbus_ascii" });
  await bench.call("modbus", { unit: 1, function: 4, address: 0, timeout_ms: 0 });
  await bench.call("control", { protocol: "none" });
  expect(await bench.wire()).toBe("\x01\x03\0\0\0\x01\x84\x0a:010400000001FA\r\n");
  expect((await bench.call("status")).connections[0]).toMatchObject({
    eol: "lf",
    guard: {
      chip: "esp32s3",
      i2c_write: ["0x76"],
      approval: "human",
      setpoints: { SP: { min: 18, max: 30, value: 27.5 } },
    },
  });
});

test("an unfinished line is held, and goes out whole", async () => {
  const bench = await startGuarded(UNATTENDED);
  expect(await bench.call("send", { data: "STATUS\nSP 2" })).toMatchObject({ sent_bytes: 7, held: "SP 2" });
  expect((await bench.call("status")).connections[0].guard.held).toBe("SP 2");
  expect(await bench.call("send", { data: "4\nFO" })).toMatchObject({ sent_bytes: 6, held: "FO" });
  const preview = await bench.call("send", { data: "O\n" });
  expect(preview).toMatchObject({ dry_run: true, would_send: "FOO\n" });
  await bench.call("send", { data: "STATUS\n" });
  await bench.call("send", { data: "O\n", token: preview.token });
  await bench.call("send", { data: "dropped by Ctrl-C" });
  expect(await bench.wire()).toBe("STATUS\nSP 24\nSTATUS\nFOO\n");
});

test("a held line is no part of what the typed tools send", async () => {
  const bench = await startGuarded();
  await bench.call("send", { data: "STA" });
  await bench.call("setpoint", { name: "SP", value: 23, timeout_ms: 0 });
  await bench.call("modbus", { unit: 1, function: 3, address: 0, timeout_ms: 0 });
  await bench.call("send", { data: "TUS\n" });
  expect(await bench.wire()).toBe("SP 23\n\x01\x03\0\0\0\x01\x84\x0aSTATUS\n");
  expect((await bench.refused("i2c_write", { address: 0x76, data: [1], dry_run: false })).message).toContain('"token"');
});

test("a setpoint ended by CR does not spoil the next line", async () => {
  const bench = await startGuarded();
  await bench.call("send", { data: "K=1\r" });
  expect(await bench.call("send", { data: "FOO\n" })).toMatchObject({ dry_run: true });
});

test("a slow line is neither cut into nor cut short", async () => {
  const bench = await startGuarded();
  const slow = bench.call("send", { data: "SP 23.5\n", char_delay_ms: 20 });
  await bench.device.sees("SP 2");
  await Promise.all([bench.call("send", { data: "STATUS\n" }), slow]);
  expect(await bench.wire()).toBe("SP 23.5\nSTATUS\n");

  const cancel = new AbortController();
  const args = { data: "SP 24\nSTATUS\n", char_delay_ms: 60_000 };
  const cancelled = bench.raw("send", args, { signal: cancel.signal }).catch(() => {});
  await bench.device.sees("MARK 1\nS");
  cancel.abort();
  await cancelled;
  expect(await bench.wire()).toBe("SP 24\n");
});

test("two callers cannot make one line between them, and a person passes the same guard", async () => {
  const device = startDevice();
  const desk = startDesk({ project: projectWith(guardToml(device.path)) });
  const one = await desk.client(["--shared"]);
  const two = await desk.client(["--shared"]);
  await one.call("open", { port: device.path });
  await one.call("send", { data: "SP 2" });
  await two.call("send", { data: "STAT" });
  await one.call("send", { data: "3\n" });
  await two.call("send", { data: "US\n" });

  const watcher = await desk.client(["--shared", "--read-only"]);
  expect((await watcher.refused("open", { port: device.path, baud: 1200 })).code).toBe("read_only");

  const person = desk.terminal("attach", "serial");
  await person.sees("serial");
  person.type("erase\r");
  await person.sees("deny pattern");
  person.type("NO\r");
  await person.sees(String.raw`"NO\n"`);
  person.type("n");
  await expect.poll(async () => (await one.call("status")).approvals, SOON).toBeUndefined();
  person.type("GX\x7fO\r");
  await person.sees(String.raw`"GO\n"`);
  person.type("y");
  await device.sees("GO\n");

  const call = { data: "LAST\n", token: (await two.call("send", { data: "LAST\n" })).token };
  const approver = desk.terminal("approve");
  await approver.sees(String.raw`"LAST\n"`);
  expect((await two.refused("send", call)).code).toBe("approval_pending");
  approver.type("y\r");
  await expect.poll(async () => (await two.raw("send", call)).isError, SOON).toBeFalsy();
  await device.sees("LAST\n");
  expect(String(device.received())).toBe("SP 23\nSTATUS\nGO\nLAST\n");
  expect((await one.call("log", { events: true })).text).toMatch(/writer .*"attach".*writer .*"agent"/s);
});

test("a terminal query gets no answer, which would start the next line", async () => {
  const bench = await startGuarded();
  await bench.call("send", { data: "STATUS\n" });
  await bench.device.write("\x1b[6nasked\n");
  await bench.call("read", { until: "asked", format: "screen" });
  expect(await bench.wire()).toBe("STATUS\n");
});

test("limits on a setpoint outlast the connection and the server", async () => {
  const bench = await startGuarded();
  await bench.call("send", { data: "SP 25\nK=1\n" });
  const stillBound = async (server) => {
    expect((await server.refused("setpoint", { name: "SP", value: 21 })).message).toContain("SP is 25");
    expect((await server.refused("setpoint", { name: "GAIN", value: 2 })).code).toBe("setpoint_too_soon");
  };
  // Nobody presses the button, so SP is not back at its initial value.
  await bench.call("reset", { mode: "none", timeout_ms: 0 });
  await bench.call("close");
  await bench.call("open", { port: bench.device.pty, name: "other" });
  await stillBound(bench);
  await bench.kill();
  const next = await startServer({ project: bench.project, home: bench.home });
  await next.call("open", { port: bench.device.path });
  await stillBound(next);
});

async function isGuarded(server, port) {
  const { guarded = false } = await server.call("open", { port });
  expect(Boolean((await server.raw("send", { data: "ERASE\n" })).isError), port).toBe(guarded);
  await server.call("close");
  return guarded;
}

test("every spelling of a guarded port is guarded", async () => {
  const [device, other] = [startDevice(), startDevice()];
  const listener = createServer((socket) => socket.resume().on("error", () => {}));
  await new Promise((resolve) => listener.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void listener.close());
  const { port } = listener.address();
  const project = projectWith(
    guardToml([join(dirname(device.path), "p*"), `rfc2217://localhost:${port}`, "sim://uno"]),
  );
  symlinkSync(device.pty, join(project, "alias"));
  const server = await startServer({ project });
  const spellings = [
    device.path,
    device.pty,
    "alias",
    `${dirname(device.pty)}/../pts//${basename(device.pty)}`,
    `tcp://127.0.0.1:${port}`,
    `TCP://127.0.0.1:0${port}/`,
    "SIM://Uno/",
    "sim://uno?speed=1",
  ];
  for (const spelling of spellings) expect(await isGuarded(server, spelling), spelling).toBe(true);
  expect(await isGuarded(server, other.path)).toBe(false);
  expect(device.received()).toHaveLength(0);
});

test("a guard by USB identity follows the board to another path", async () => {
  const usb = usbBench();
  const first = usb.plug({ ...FTDI, serial: "A1", name: "ttyUSB0", location: "1-1" });
  const other = usb.plug({ ...FTDI, serial: "B2", name: "ttyUSB1", location: "1-2" });
  const toml = `[[guard]]\nvid = 0x0403\nserial_number = "A1"\ndeny = ['^ERASE']`;
  const server = await usb.startServer({ project: projectWith(toml) });
  expect(await isGuarded(server, other.path)).toBe(false);
  await server.call("open", { port: first.path });
  first.unplug();
  const moved = usb.plug({ ...FTDI, serial: "A1", name: "ttyUSB2", location: "1-3" });
  await expect.poll(statusOf(server, "port"), SOON).toEqual([moved.path]);
  expect((await server.refused("send", { data: "ERASE\n" })).code).toBe("denied");
});

test("a port that reconnects onto a guarded device becomes guarded", async () => {
  const [guarded, free] = [startDevice(), startDevice({ link: join(tempDir(), "moving") })];
  const server = await startServer({ project: projectWith(guardToml(guarded.path)) });
  await server.call("open", { port: free.path });
  free.unplug();
  symlinkSync(guarded.pty, free.path);
  await expect.poll(statusOf(server, "reconnects"), SOON).toEqual([1]);
  expect((await server.refused("send", { data: "ERASE\n" })).code).toBe("denied");
});
