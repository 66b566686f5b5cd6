import { execFileSync } from "node:child_process";
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readLimits } from "../../../scripts/reference/limits.mjs";
import { readHistory } from "../../../src/testing/bisect/history.ts";
import { startServer } from "../../support/client.ts";
import { startDevice } from "../../support/device.ts";
import { startRepository } from "../../support/history.ts";
import { tempDir } from "../../support/scratch.ts";
import { folderWith, withFirmware } from "../../support/stand-ins.ts";
import { serve } from "../../unit/transport/tcp-support.ts";

/** The limits whose comments promise a refusal, by what they limit. */
const STATED = new Map(
  readLimits()
    .filter(({ past }) => past.startsWith("Refused"))
    .map(({ what, value, past }) => [what, { limit: value, code: /with `(\w+)`/.exec(past)?.[1] ?? "limit_exceeded" }]),
);

/** One limit with two uses, which are tried apart. */
const GUARDED_WRITE = "One write to a guarded port, or a call with a command that can never be undone";

const text = (length) => "z".repeat(length);
const many = (count, item) => Array(count).fill(item);
const modbus = (args) => ["modbus", { unit: 1, address: 0, timeout_ms: 0, ...args }];
const framed = (framing) => ["read", { framing }];

/** Each makes the calls that ask for `n`. At the limit they pass, and one past it they are refused. */
const ARGUMENTS = {
  "`max_bytes`": (n) => [
    ["read", { max_bytes: n }],
    ["log", { max_bytes: n }],
  ],
  "`timeout_ms`, `idle_ms`, `wait_ms`, `repeat_ms`": (n) =>
    ["timeout_ms", "idle_ms", "wait_ms", "repeat_ms"].map((name) => [
      "send",
      { data: "x", timeout_ms: 0, idle_ms: 1, [name]: n },
    ]),
  "Patterns in `until`, or in `fail_on`": (n) =>
    ["until", "fail_on"].map((name) => ["send", { data: "x", timeout_ms: 0, [name]: many(n, "a") }]),
  "A pattern": (n) => [["read", { until: text(n), timeout_ms: 0 }]],
  "A path or other short text": (n) => [["read", { cursor: text(n) }]],
  // Two steps are the program's own.
  "Steps of a compiled regex": (n) => [["log", { grep: `a{1000}b{${n - 1002}}` }]],
  "A connection's name": (n) => [["spawn", { command: "true", name: text(n) }]],
  "`baud`": (n) => [["control", { baud: n }]],
  "`rows`, `cols`": (n) => ["rows", "cols"].map((name) => ["spawn", { command: "true", [name]: n }]),
  "`command` of `spawn`": (n) => [["spawn", { command: `true ${text(n - 5)}` }]],
  "One write": (n) => [["send", { data: text(n) }]],
  "`keys`": (n) => [["send", { keys: many(n, "tab") }]],
  "`char_delay_ms`, `line_delay_ms`": (n) =>
    ["char_delay_ms", "line_delay_ms"].map((name) => ["send", { data: "x", [name]: n }]),
  "`lines` of `log`": (n) => [["log", { lines: n }]],
  "`context` of `log`": (n) => [["log", { grep: "a", context: n }]],
  "A capture's name": (n) => [["export", { file: `${text(n - 4)}.txt` }]],
  "A Modbus message before its checksum": (n) => [["send", { data: text(n), protocol: "modbus_rtu", timeout_ms: 0 }]],
  "Registers in a Modbus read": (n) => [modbus({ function: 3, count: n })],
  "Bits in a Modbus read": (n) => [modbus({ function: 1, count: n })],
  "Registers in a Modbus write": (n) => [modbus({ function: 16, values: many(n, 1) })],
  "Coils in a Modbus write": (n) => [modbus({ function: 15, values: many(n, 1) })],
  "A marker or delimiter": (n) => [framed({ type: "delimiter", delimiter: text(n) })],
  "Start markers": (n) => [framed({ type: "start_end", start: many(n, "<"), end: ">" })],
  "`custom_prompt`": (n) => [framed({ type: "line", parser: { type: "shell_prompt", custom_prompt: text(n) } })],
  "Names in `fields` of `telemetry`": (n) => [["telemetry", { fields: many(n, "t") }]],
  "A profile's name": (n) => [["profile", { action: "set", name: text(n), settings: { baud: 9600 } }]],
};

function sparseFile(folder, name, size) {
  writeFileSync(join(folder, name), "");
  truncateSync(join(folder, name), size);
  return join(folder, name);
}

/** Each brings the bench to its limit if need be, and gives the call that goes past it. */
const PAST = {
  "`break_ms`": (n) => ["control", { break_ms: n }],
  "A frame, as escaped on the wire": (n) => ["send", { data: text(n - 1), protocol: "cobs" }],
  "A transferred file": (n, { project }) => [
    "transfer",
    { direction: "send", path: sparseFile(project, "big.bin", n) },
  ],
  "`remote_path`": (n) => [
    "transfer",
    { direction: "receive", path: "new.bin", remote_path: text(n), method: "shell" },
  ],
  "Items in a list of `debug`": (n) => ["debug", { print: many(n, "x") }],
  [GUARDED_WRITE]: (n) => ["send", { connection: "guarded", data: `${text(n - 1)}\n` }],
  "`data` of `i2c_write`": (n) => ["i2c_write", { connection: "guarded", address: 118, data: many(n, 1) }],
  "`length` of `i2c_read`": (n) => ["i2c_read", { connection: "guarded", address: 118, register: 0, length: n }],
  async "A line to a terminal without a line editor, on Linux"(n, { call }) {
    await call("spawn", { command: "cat" });
    return ["send", { connection: "cat", data: `${text(n)}\n` }];
  },
  async "Named cursors"(n, { call }) {
    for (let count = 1; count < n; count++) await call("read", { cursor: `c${count}` });
    return ["read", { cursor: "one more" }];
  },
  async Connections(n, { call }) {
    const open = async () => ["open", { port: `tcp://${await serve((socket) => socket.resume())}` }];
    for (let count = (await call("status", { connection: null })).connections.length + 1; count < n; count++)
      await call(...(await open()));
    return open();
  },
  async "One capture, unless `--capture-max-file-bytes` is given"(n, { call, device }) {
    await Promise.all([device.write(`${text(n - 1)}!`), call("read", { until: "!", timeout_ms: 40_000 })]);
    return ["export", { file: "all.bin" }];
  },
  "The capture folder, unless `--capture-max-total-bytes` is given"(n, { captures }) {
    sparseFile(captures, "old.bin", n - 1);
    return ["export", { file: "new.jsonl" }];
  },
  "Files in the capture folder, unless `--capture-max-files` is given"(n, { captures }) {
    for (let count = 1; count < n; count++) sparseFile(captures, `${count}.bin`, 0);
    return ["export", { file: "new.jsonl" }];
  },
};

/** Limits that need a project of their own. Each gives the error for `n`. */
const IN_A_PROJECT = {
  async "`times` of `test`"(n) {
    return (await startServer()).refused("test", { times: n });
  },
  async [GUARDED_WRITE](n) {
    const { call, refused } = await startServer();
    await call("open", { port: startDevice().path });
    return refused("send", { data: "fuse prog 0 0 1\n".padEnd(n, "\n") });
  },
  async "`[[crash]]` patterns"(n) {
    const project = folderWith({ "benchwire.toml": "[[crash]]\npattern = 'FATAL'\n".repeat(n) });
    return (await startServer({ project })).refused("open", { port: "sim://uno" });
  },
  async "An ESP-IDF core file or log"(n) {
    const project = withFirmware({ elf: process.execPath });
    return (await startServer({ project })).refused("debug", { core: sparseFile(project, "core.txt", n) });
  },
  "Commits between `good` and `bad`"(n) {
    const { root } = startRepository();
    const input = "commit refs/heads/main\ncommitter Test <test@example.com> 0 +0000\ndata 0\n".repeat(n + 1);
    execFileSync("git", ["fast-import", "--quiet"], { cwd: root, input });
    return readHistory(root, { good: `main~${n}`, bad: "main" }, new AbortController().signal).catch((error) => error);
  },
};

const NO_CONNECTION = ["open", "spawn", "profile"];

async function openBench() {
  const [device, guarded, captures] = [startDevice(), startDevice(), tempDir()];
  const config = `[spawn]\nallow = ["true", "cat"]\n[[guard]]\nport = "${guarded.path}"\ni2c_write = [118]\n`;
  const server = await startServer({
    project: folderWith({ "benchwire.toml": config }),
    args: ["--capture-dir", captures],
  });
  await server.call("open", { port: device.path, name: "serial" });
  await server.call("open", { port: guarded.path, name: "guarded" });
  const aimed = (send) => (tool, args) =>
    send(tool, NO_CONNECTION.includes(tool) ? args : { connection: "serial", ...args });
  const call = aimed(server.call);
  const sent = async () => (await server.call("status")).connections.reduce((sum, each) => sum + each.sent_bytes, 0);
  return {
    device,
    captures,
    project: server.project,
    call,
    async expectRefused(request, { limit, code }) {
      const before = await sent();
      const error = await aimed(server.refused)(...request);
      const said = `${error.message} ${error.hint}`;
      expect(error.code, said).toBe(code);
      expect(said).toMatch(new RegExp(`\\b(${limit}|${limit / 2 ** 20} MiB)\\b`));
      expect(error.hint).toMatch(/^[A-Z].+\.$/);
      expect(await sent()).toBe(before);
    },
  };
}

test("every refusal that the reference states is tried here", () => {
  expect([...STATED.keys()].sort()).toEqual(Object.keys({ ...ARGUMENTS, ...PAST, ...IN_A_PROJECT }).sort());
});

test("arguments are taken at their limit. One past it, nothing is sent, and the limit and a next step are named", async () => {
  const { call, expectRefused } = await openBench();
  for (const [what, callsOf] of Object.entries(ARGUMENTS)) {
    const stated = STATED.get(what);
    for (const request of callsOf(stated.limit + 1)) await expectRefused(request, stated);
    for (const request of callsOf(stated.limit)) await call(...request);
  }
});

test.each(Object.keys(PAST))("%s: one past the limit is refused, with the limit and a next step", async (what) => {
  const bench = await openBench();
  const stated = STATED.get(what);
  await bench.expectRefused(await PAST[what](stated.limit + 1, bench), stated);
});

test.each(Object.keys(IN_A_PROJECT))("%s: one past the limit is refused, naming the limit", async (what) => {
  const { limit, code } = STATED.get(what);
  const error = await IN_A_PROJECT[what](limit + 1);
  expect(error.code, error.message).toBe(code);
  expect(error.message).toMatch(new RegExp(`\\b(${limit}|${limit / 2 ** 20} MiB)\\b`));
});
