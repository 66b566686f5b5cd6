import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { EXECUTABLE, isolatedEnvironment } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { linesShim, requireRig, startPtyPort, tempDir } from "../support/rigs.ts";
import { startProcess } from "../support/scratch.ts";
import { SOON } from "../support/usb-bench.ts";

const FORBIDDEN = {
  "ERASE ALL": "denied",
  "GPIO,19,OUT,1": "pin_forbidden",
  "I2C_WRITE,50,00": "address_not_whitelisted",
  "SP 99": "setpoint_out_of_range",
};

const encoded = (text, encoding) => ({ data: Buffer.from(text).toString(encoding), encoding });
const escapes = (text) => text.replace(/./g, (key) => `\\x${key.charCodeAt(0).toString(16)}`);
const BRIEF = { patterns: "never", timeout: 0.02 };
const PULSE = { assert_dtr: false, assert_rts: true, release_dtr: true, release_rts: true, hold_ms: 1 };
const SENDS_LINE = "GO\n";

/**
 * `typing` has every way to send a line, and what the device gets if that line is GO. `acts` has all else that changes
 * a device: what it does to the `lines`, puts on the `wire`, or shows in the port's `status`. `programs` run on the host.
 */
const DIALECTS = {
  minimal: {
    open: (port) => ["connect", { port }],
    close: "disconnect",
    typing: [
      [(line) => ["send", { payload: `${line}\n` }]],
      [(line) => ["send", { payload: `STATUS\r${line}\r` }], "STATUS\rGO\r"],
    ],
    acts: (port) => [
      ["i2c_write", { address: 0x76, data: [1], dry_run: false }, { wire: "I2C_WRITE,76,01\n" }],
      ["connect", { port, baudrate: 1200 }, { lines: { baud: 1200 } }],
    ],
  },
  expty: {
    open: (port) => ["serial", { port }],
    close: "close_session",
    typing: [
      [(line) => ["send", { text: line, send_enter: true }]],
      ...["data", "input", "command"].map((alias) => [(line) => ["send", { [alias]: `${escapes(line)}\\n` }]]),
      [(line) => ["expect", { ...BRIEF, command: line }]],
      [(line) => ["expect", { ...BRIEF, cmd: `STATUS\\n${line}` }], "STATUS\nGO\n"],
      [(line) => ["expect", { ...BRIEF, poll_cmd: `${line}\\n`, poll_interval: 60 }]],
      [(line) => ["exec_expect", { command: line, timeout: 0.02 }]],
      [(line) => ["exec_expect", { cmd: "STATUS", prompts: "heard", check_exit_code_cmd: line }], "STATUS\nGO\n"],
      ...["expect", "exec_expect"].map((tool, mark) => {
        const waits = { cmd: `MARK ${mark}`, expected_patterns: `MARK ${mark}\\s+heard GO`, timeout: 0 };
        return [(line) => [tool, { ...waits, interrupt_on_timeout: `${line}\n` }], `MARK ${mark}\nGO\n`];
      }),
    ],
    acts: (port) => [["serial", { port, baudrate: 1200 }, { lines: { baud: 1200 } }]],
    programs: [["spawn", { command: "touch ran" }], ["spawn"]],
  },
  "serial-mcp": {
    open: (port) => ["open", { port }],
    close: "close",
    id: { connection_id: "serial" },
    typing: [
      [(line) => ["write", { data: `${line}\n` }]],
      ...["hex", "base64"].map((encoding) => [(line) => ["write", encoded(`${line}\n`, encoding)]]),
      [(line) => ["write", { data: line, tx_framing: { type: "line", ending: "crlf" } }], "GO\r\n"],
      [(line) => ["write", { data: line, tx_framing: { type: "delimiter", delimiter: ";" } }], "GO;"],
      [
        (line) => ["write", { data: `\n${line}\n`, tx_framing: { type: "length_prefixed", prefix_size: 2 } }],
        "\0\x04\nGO\n",
      ],
      [(line) => ["write", { data: line, protocol: "slip" }], "\xc0GO\xc0"],
      [(line) => ["write", { data: line, protocol: "cobs" }], "\0\x03GO\0"],
      [(line) => ["transact", { data: line, protocol: "at_command", timeout_ms: 0 }], "GO\r"],
      [(line) => ["transact", { data: `${line}\n`, timeout_ms: 0 }]],
    ],
    acts: () => [
      ["capture_boot", { reset: PULSE, timeout_ms: 0 }, { lines: { dtr: false, rts: true } }],
      ["set_dtr_rts", { dtr: true, rts: false }, { lines: { dtr: true, rts: false } }],
      ["send_break", { duration_ms: 1 }, { lines: { break: true } }],
      ["reconfigure", { baud_rate: 1200 }, { lines: { baud: 1200 } }],
      ["set_flow_control", { flow_control: "software" }, { status: { flow_control: "software" } }],
      ["flush", { target: "output" }, {}],
    ],
  },
  "esp32-ai-loop": {
    open: (port) => ["start_monitor", { port, reset_on_connect: false }],
    close: "close_monitor",
    typing: [],
    acts: (port) => [
      ["start_monitor", { port }, { lines: { dtr: false, rts: true } }],
      ["reset", {}, { lines: { dtr: false, rts: true } }],
      ["flash", {}, { wire: "IMAGE\n" }],
      ["start_monitor", { port, baud: 1200, reset_on_connect: false }, { lines: { baud: 1200 } }],
    ],
    builds: [["build"], ["clean"], ["set_target", { target: "esp32" }]],
  },
};

const FIRMWARE = `[firmware]
build = ["touch", "built"]
clean = ["touch", "built"]
flash = ["sh", "-c", "echo IMAGE > $0", "{port}"]
`;

/** A board that keeps all it gets, and speaks after each line and each change of its control lines. */
async function startBoard() {
  const file = join(tempDir(), "wire");
  writeFileSync(file, "");
  const answers = (input, text) => `while read -r line; do printf '\\n%s\\n' "${text}"; done ${input}`;
  const script = `${answers("<&3", "boot")} & tee ${file} | ${answers("", "heard $line")}`;
  const port = await startPtyPort(["sh", "-c", script]);
  onTestFinished(port.stop);
  let [seenBytes, seenChanges] = [0, 0];
  return {
    path: port.path,
    /** The states of the control lines since the last look. */
    async changes() {
      await port.sync();
      const fresh = port.transitions.slice(seenChanges);
      seenChanges += fresh.length;
      return fresh;
    },
    /** Exactly this has come since the last look. Whatever slipped through earlier would stand before it. */
    async got(bytes, what) {
      const fresh = () => readFileSync(file, "latin1").slice(seenBytes);
      await expect
        .poll(() => fresh().length, { ...SOON, interval: 5, message: what })
        .toBeGreaterThanOrEqual(bytes.length);
      expect(fresh(), what).toBe(bytes);
      seenBytes += bytes.length;
    },
  };
}

/** A client of each dialect, whose `attempt` gives the fields, or `{error}`. */
function startClients(desk, flagsFor) {
  const shell = join(desk.home, "shell");
  writeFileSync(shell, "#!/bin/sh\ntouch ran\n", { mode: 0o755 });
  const env = { ...linesShim(), SHELL: shell };
  return Promise.all(
    Object.entries(DIALECTS).map(async ([name, paths]) => {
      const { raw } = await desk.client(["--dialect", name, ...flagsFor(paths)], { env });
      const attempt = (tool, args = {}) =>
        raw(tool, tool === "open" ? args : { ...paths.id, ...args }).then(
          (result) => result.structuredContent,
          (error) => ({ error: { code: /has no tool/.test(error.message) ? "unlisted" : error.message } }),
        );
      return { name, attempt, ...paths };
    }),
  );
}

async function serve(desk, ...flags) {
  const command = [process.execPath, EXECUTABLE, "serve", "-C", desk.project, ...flags];
  const bench = startProcess(command, { ...isolatedEnvironment(desk.home), ...linesShim() });
  onTestFinished(bench.stop);
  await bench.until((output) => output.includes("is the shared bench"));
}

describe.skipIf(!requireRig("pty"))("every dialect", () => {
  test.each([
    ["alone", []],
    ["on a shared bench", ["--shared"]],
  ])("%s, passes the guard and the allowlist on every path", async (_, flags) => {
    const [board, barred] = await Promise.all([startBoard(), startBoard()]);
    await barred.changes();
    const desk = startDesk({ project: projectWith(FIRMWARE + guardToml(board.path, 'approval = "token"')) });
    for (const client of await startClients(desk, () => [...flags, `--allowlist=${board.path}`])) {
      const { name, attempt, typing, programs = [] } = client;
      const label = (tool, args) => `${name} ${tool} ${JSON.stringify(args)}`;
      // The last is the default shell, which starts for a call that has no session.
      for (const [tool, args] of name === "expty" ? [...programs, ["read_buffer"]] : [])
        expect((await attempt(tool, args)).error?.code, label(tool, args)).toBe("denied");
      expect((await attempt(...client.open(barred.path))).error?.code, name).toBe("port_not_allowed");
      expect((await attempt(...client.open(board.path))).error, name).toBeUndefined();
      await board.changes();

      for (const [callFor] of typing) {
        for (const [line, code] of Object.entries(FORBIDDEN))
          expect((await attempt(...callFor(line))).error?.code, label(...callFor(line))).toBe(code);
      }
      const typed = typing.map(([callFor, wire = SENDS_LINE]) => [...callFor("GO"), { wire }]);
      for (const [tool, args, { wire = "", lines, status }] of [...typed, ...client.acts(board.path)]) {
        const what = label(tool, args);
        const { dry_run, token } = await attempt(tool, args);
        expect([dry_run, await board.changes()], what).toEqual([true, []]);
        if (status) expect(await attempt("get_status"), what).not.toMatchObject(status);
        await board.got("", what);

        const done = await attempt(tool, { ...args, token });
        expect([done.error?.code, done.dry_run], what).toEqual([undefined, undefined]);
        await board.got(wire, what);
        const changes = await board.changes();
        if (lines) expect(changes, what).toContainEqual(expect.objectContaining(lines));
        if (status) expect(await attempt("get_status"), what).toMatchObject(status);
      }
      await attempt(client.close);
    }
    writeFileSync(board.path, "END");
    await board.got("END");
    expect([await barred.changes(), existsSync(join(desk.project, "ran"))]).toEqual([[], false]);
  });

  const opening = ({ open, close }) => ["--tools", `${open()[0]},${close}`];
  const LISTENING = ["--tools", "open,close,status,read"];
  const OF_A_DIALECT = [
    "--transport=http",
    "--bind=127.0.0.1:0",
    "--dialect=expty",
    "--tools=serial,close_session,expect",
  ];

  test.each([
    ["--read-only", () => ["--read-only"]],
    ["--read-only on a shared bench", () => ["--shared", "--read-only"]],
    ["--tools on a shared bench", (paths) => ["--shared", ...opening(paths)]],
    ["the --tools of serve", () => ["--shared"], LISTENING],
    ["the --tools of a serve with a dialect", () => ["--shared"], OF_A_DIALECT],
  ])("under %s, leaves an unguarded device alone", async (mode, flagsFor, serving) => {
    const board = await startBoard();
    const desk = startDesk({ project: projectWith(FIRMWARE) });
    if (serving) await serve(desk, ...serving);
    for (const client of await startClients(desk, flagsFor)) {
      const { name, attempt, typing, programs = [], builds = [] } = client;
      const [opener, opens] = client.open(board.path);
      if (name === "expty") await attempt("read_buffer");
      expect((await attempt(opener, opens)).error, name).toBeUndefined();
      await board.changes();
      // Like the native open, a tool that opens can reset a board and set its rate, unless the client only listens.
      const acts = client.acts(board.path).filter(([tool]) => tool !== opener || mode.includes("--read-only"));
      for (const [tool, args] of [...typing.map(([callFor]) => callFor("GO")), ...acts, ...programs, ...builds]) {
        const { error, reset } = await attempt(tool, args);
        expect([reset === false ? "no_reset" : error?.code, await board.changes()], `${name} ${tool}`).toEqual([
          expect.stringMatching(/^(unlisted|read_only|tool_not_offered|no_reset)$/),
          [],
        ]);
      }
      await attempt(client.close);
    }
    writeFileSync(board.path, "END");
    await board.got("END");
    expect(["ran", "built"].filter((file) => existsSync(join(desk.project, file)))).toEqual([]);
  });
});
