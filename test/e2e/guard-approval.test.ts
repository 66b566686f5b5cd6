import { copyFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROTOCOL_VERSIONS, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith, startGuarded } from "../support/guarded.ts";
import { SOON } from "../support/usb-bench.ts";

const WRITE = { address: 0x76, data: [0xf4, 0x27], timeout_ms: 0 };
const LINE = "I2C_WRITE,76,f4,27\n";

describe.each(PROTOCOL_VERSIONS)("protocol %s", (version) => {
  test("a person accepts, declines or dismisses, and a token works once and for its own bytes", async () => {
    const asked = [];
    let action = "accept";
    const bench = await startGuarded({
      version,
      capabilities: { elicitation: {} },
      beforeConnect: (client) =>
        client.setRequestHandler("elicitation/create", ({ params }) => {
          asked.push(params.message);
          return action === "accept" ? { action, content: { approve: true } } : { action };
        }),
    });
    const preview = await bench.call("i2c_write", WRITE);
    expect(preview).toMatchObject({ dry_run: true, would_send: LINE });
    const { token } = preview;
    const codeOf = async (args) => (await bench.refused("i2c_write", { ...WRITE, ...args })).code;

    expect(await codeOf({ token, data: [0xf4, 0x28] })).toBe("invalid_token");
    expect(await codeOf({ token, address: 0x50 })).toBe("address_not_whitelisted");
    expect(await codeOf({ token: preview.approval_id })).toBe("invalid_token");
    expect(asked).toEqual([]);
    action = "cancel";
    expect(await codeOf({ token })).toBe("approval_pending");
    expect(asked).toHaveLength(1);
    expect(await bench.wire()).toBe("");

    action = "accept";
    expect(await bench.call("i2c_write", { ...WRITE, token })).toMatchObject({ sent: LINE });
    for (const part of [bench.device.path, JSON.stringify(LINE), "49 32 43 5f", "32 37 0a"])
      expect(asked[1]).toContain(part);
    expect(await codeOf({ token })).toBe("invalid_token");
    expect(await bench.wire()).toBe(LINE);

    action = "decline";
    const second = { token: (await bench.call("i2c_write", WRITE)).token };
    expect(await codeOf(second)).toBe("approval_declined");
    action = "accept";
    expect(await codeOf(second)).toBe("approval_declined");
    expect(asked).toHaveLength(3);
    expect(await bench.wire()).toBe("");
    expect((await bench.events()).match(/(?<=-- )(preview|approved|declined|token_used|refused)/g).join(" ")).toBe(
      "preview refused refused refused approved token_used refused preview declined refused refused",
    );
  });

  test("a client that cannot ask waits, and an answer that nobody asked for counts for nothing", async () => {
    const bench = await startGuarded({ version });
    const { token, approval_id } = await bench.call("i2c_write", WRITE);
    const call = { name: "i2c_write", arguments: { ...WRITE, token } };
    const inputResponses = { approval: { action: "accept", content: { approve: true } } };
    for (const forged of [
      {},
      { inputResponses },
      { inputResponses, requestState: token },
      { inputResponses, requestState: approval_id },
    ]) {
      const { error } = (await bench.client.callTool({ ...call, ...forged })).structuredContent;
      expect(error).toMatchObject({ code: "approval_pending", hint: expect.stringContaining("benchwire approve") });
    }
    expect((await bench.call("status")).approvals).toMatchObject([{ id: approval_id }]);
    expect(await bench.wire()).toBe("");
  });
});

test("a token belongs to one connection, and expires", async () => {
  const [first, second, brief] = [startDevice(), startDevice(), startDevice()];
  const toml =
    guardToml([first.path, second.path], 'approval = "token"') +
    guardToml(brief.path, 'approval = "token"\ntoken_life_ms = 1');
  const server = await startServer({ project: projectWith(toml) });
  for (const [name, { path }] of Object.entries({ first, second, brief }))
    await server.call("open", { port: path, name });
  const preview = async (connection) => (await server.call("send", { connection, data: "GO\n" })).token;
  const codeOf = async (connection, token) => (await server.refused("send", { connection, data: "GO\n", token })).code;

  const token = await preview("first");
  expect(await codeOf("second", token)).toBe("invalid_token");
  await server.call("close", { connection: "first" });
  await server.call("open", { port: first.path, name: "first" });
  expect(await codeOf("first", token)).toBe("invalid_token");
  const expiring = await preview("brief");
  await expect
    .poll(async () => (await server.call("log", { connection: "brief", events: true })).text, SOON)
    .toContain("expired");
  expect(await codeOf("brief", expiring)).toBe("invalid_token");

  const racing = { connection: "second", data: "GO\n", token: await preview("second") };
  const results = await Promise.all([server.raw("send", racing), server.raw("send", racing)]);
  expect(results.filter(({ isError }) => isError)).toHaveLength(1);
  await second.sees("GO\n");
  expect([first, second, brief].map((device) => String(device.received()))).toEqual(["", "GO\n", ""]);
});

test("everything else is previewed whole, and its token sends exactly that", async () => {
  const bench = await startGuarded({ more: 'approval = "token"' });
  bench.device.onLine((line) => bench.device.write(`${line}\r\n${line === "echo $?" ? "3\r\n" : ""}dev> `));
  await bench.device.write("dev> ");
  const cases = [
    ["exec", { command: "STATUS\nmount", exit_code: true }, "STATUS\nmount\necho $?\n"],
    ["send", { data: "status\n" }, "status\n"],
    ["send", { data: "sp 23\n" }, "sp 23\n"],
    ["send", { enter: true }, "\n"],
    ["send", { data: "STATUS\nGO\n", line_delay_ms: 1 }, "STATUS\nGO\n"],
    ["send", { data: "00ff09100a", encoding: "hex" }, "\0\xff\t\x10\n"],
    ["gpio", { pin: 5, mode: "OUT", value: "1", timeout_ms: 0 }, "GPIO,5,OUT,1\n"],
    ["modbus", { unit: 1, function: 6, address: 1, values: [3], timeout_ms: 0 }, "\x01\x06\0\x01\0\x03\x98\x0b"],
  ];
  for (const [tool, args, bytes] of cases) {
    const { would_send, encoding, token } = await bench.call(tool, args);
    expect(Buffer.from(would_send, encoding).toString("latin1")).toBe(bytes);
    expect(await bench.wire()).toBe("");
    await bench.call(tool, { ...args, token });
    expect(await bench.wire()).toBe(bytes);
  }
  expect((await bench.call("gpio", { pin: 0, mode: "OUT", value: 0 })).warnings).toEqual([
    expect.stringContaining("strapping"),
  ]);
  expect(await bench.insist("send", { repeat: " ", repeat_ms: 1, timeout_ms: 50 })).toMatchObject({ stop: "timeout" });
  expect(await bench.wire()).toMatch(/^ +$/);

  await bench.insist("send", { data: "rm ", framing: { type: "delimiter", delimiter: "-" } });
  expect((await bench.call("send", { data: "STATUS\n" })).warnings).toEqual([expect.stringContaining('"rm -"')]);
});

test("line changes, loans, transfers and power wait for approval", async () => {
  const device = startDevice();
  const free = startDevice();
  const project = projectWith(
    `[power]\nserial = ["touch", "cycled"]\nfree = ["touch", "cycled"]\n${guardToml(device.path, 'approval = "token"')}`,
  );
  const bench = await startGuarded({ device, project });
  await bench.call("open", { port: free.path, name: "free" });
  writeFileSync(join(project, "app.bin"), "first");
  const connection = "serial";
  const upload = { connection, direction: "send", path: "app.bin", command: "loady" };
  const calls = [
    ...[{ dtr: false }, { break_ms: 1 }, { baud: 1200 }, { lend: true }, { detect_baud: true }].map((args) => [
      "control",
      { connection, ...args },
    ]),
    ["open", { port: device.pty, baud: 1200 }],
    ["open", { port: device.pty, detect_baud: true }],
    ["reset", { connection, mode: "power" }],
    ["reset", { connection: "free", mode: "power" }],
    ["transfer", upload],
  ];
  for (const [tool, args] of calls)
    expect(await bench.call(tool, args), JSON.stringify(args)).toMatchObject({ dry_run: true });
  expect((await bench.call("status", { connection })).connections).toMatchObject([{ state: "open", baud: 115200 }]);
  expect([existsSync(join(project, "cycled")), await bench.wire(connection)]).toEqual([false, ""]);

  const forBaud = (await bench.call("control", { connection, baud: 9600 })).token;
  expect((await bench.refused("control", { connection, baud: 1200, token: forBaud })).code).toBe("invalid_token");
  expect(await bench.call("control", { token: forBaud, baud: "9600", connection })).toMatchObject({ baud: 9600 });
  await bench.insist("reset", { connection, mode: "power", timeout_ms: 0 });
  expect(existsSync(join(project, "cycled"))).toBe(true);

  const forFirst = (await bench.call("transfer", upload)).token;
  writeFileSync(join(project, "app.bin"), "other");
  expect((await bench.refused("transfer", { ...upload, token: forFirst })).code).toBe("invalid_token");
  device.onData((bytes) => device.write(bytes.includes("loady") ? "C" : "\x06"));
  expect(await bench.insist("transfer", { ...upload, method: "xmodem" })).toMatchObject({ ok: true, bytes: 5 });
  expect(String(device.received())).toMatch(/loady\n.*other/s);
});

test("a guarded board is reset and flashed only with a token, or a permit", async () => {
  const firmware = '[firmware]\nbuild = ["true"]\nflash = ["false"]\nimage = "app.hex"\n';
  const project = projectWith(firmware + guardToml("sim://uno", 'approval = "token"'));
  const image = join(project, "app.hex");
  copyFileSync("examples/uno-hello/uno-hello.hex", image);
  const server = await startServer({ project });
  const done = async () => (await server.call("log", { events: true })).text.match(/(?<=-- )flash|(?<="cause":")\w+/g);
  expect(await server.call("open", { port: "sim://uno", reset: true })).toMatchObject({
    dry_run: true,
    connection: "serial",
  });
  const [reset, stale] = [await server.call("reset"), await server.call("flash")];
  expect((await server.refused("flash", { token: reset.token })).code).toBe("invalid_token");
  expect((await server.refused("reset", { mode: "bootloader", token: reset.token })).code).toBe("invalid_token");
  writeFileSync(image, `${readFileSync(image, "utf8")}\n`);
  expect((await server.refused("flash", { token: stale.token })).code).toBe("invalid_token");
  expect(await done()).toBeNull();
  await server.call("reset", { token: reset.token, until: "\n" });
  expect(await server.call("flash", { token: (await server.call("flash")).token, until: "\n" })).toMatchObject({
    ok: true,
  });
  expect(await done()).toEqual(["reset", "flash", "flash"]);

  const permitted = await startServer({ project: projectWith(guardToml("sim://uno", 'permit = ["reset"]')) });
  await permitted.call("open", { port: "sim://uno" });
  expect(await permitted.call("reset", { until: "\n" })).toMatchObject({ stop: "match" });
  expect(await permitted.call("control", { dtr: false })).toMatchObject({ dry_run: true });
  expect(await permitted.call("reset", { repeat: " " })).toMatchObject({ dry_run: true });
});

test("a flasher gets a guarded port only with a token, and the port comes back guarded", async () => {
  const device = startDevice();
  const firmware = '[firmware]\nbuild = ["true"]\nflash = ["sh", "-c", "printf image > $0", "{port}"]\n';
  const project = projectWith(firmware + guardToml(device.path, 'approval = "token"'));
  const bench = await startGuarded({ device, project });
  const { token } = await bench.call("flash");
  expect(await bench.wire()).toBe("");
  expect((await bench.refused("flash", { token, repeat: "ERASE\n" })).code).toBe("denied");
  await bench.call("flash", { token, timeout_ms: 0 });
  expect((await bench.refused("send", { data: "ERASE\n" })).code).toBe("denied");
  expect(await bench.wire()).toBe("image");
});

test("a flash whose build outlasts the call is asked about before it becomes a job", async () => {
  const device = startDevice();
  const firmware = '[firmware]\nbuild = ["sleep", "0.1"]\nflash = ["sh", "-c", "printf image > $0", "{port}"]\n';
  const asked = [];
  const bench = await startGuarded({
    device,
    project: projectWith(firmware + guardToml(device.path)),
    capabilities: { elicitation: {} },
    beforeConnect: (client) =>
      client.setRequestHandler("elicitation/create", ({ params }) => {
        asked.push(params.message);
        return { action: "accept", content: { approve: true } };
      }),
  });
  const started = async (args) => ({ job: (await bench.call("flash", { wait_ms: 0, timeout_ms: 0, ...args })).job });
  const { token } = await bench.call("job", await started({ project: "." }));
  const otherwise = await bench.refused("job", await started({ token }));
  expect([otherwise.code, asked, await bench.wire()]).toEqual(["invalid_token", [], ""]);
  const job = await started({ project: ".", token });
  expect(asked).toEqual([expect.stringContaining('\nflash project="." (')]);
  expect(await bench.call("job", job)).toMatchObject({ stage: "boot" });
  expect(await bench.wire()).toBe("image");
});

test("a job that ended unapproved says which call to repeat", async () => {
  const bench = await startGuarded();
  const { token } = await bench.call("i2c_write", WRITE);
  const ahead = bench.call("send", { data: "STATUS\n", until: "done" });
  await bench.device.sees("STATUS\n");
  const { job } = await bench.call("send", { data: LINE, until: "OK", wait_ms: 0, token });
  await bench.device.write("done\n");
  await ahead;
  expect(await bench.refused("job", { job })).toMatchObject({
    code: "approval_pending",
    hint: expect.stringContaining("Repeat the send call"),
  });
});

test("once a guard exists, spawn runs only what is allowed", async () => {
  const project = projectWith(`[spawn]\nallow = ["cat", "echo hello"]\nenv = ["LANG"]\n${guardToml("sim://uno")}`);
  symlinkSync("/bin/sh", join(project, "cat"));
  const server = await startServer({ project });
  const refused = [
    { command: "sh" },
    { command: "./cat" },
    { command: "env cat" },
    { command: "echo other" },
    { command: "cat", env: { PATH: project } },
  ];
  for (const args of refused) expect((await server.refused("spawn", args)).code, args.command).toBe("denied");
  await server.call("spawn", { command: "echo hello there", env: { LANG: "C" } });
  expect(await server.call("read", { until: "hello there" })).toMatchObject({ stop: "match" });
  expect((await server.refused("gpio", { pin: 5, mode: "OUT", value: 1 })).code).toBe("unsupported");

  const bare = await startServer({ project: projectWith(guardToml("sim://uno")) });
  expect((await bare.refused("spawn", { command: "cat" })).code).toBe("denied");
  const takingTokens = async ({ client }) =>
    (await client.listTools()).tools.filter(({ inputSchema }) => inputSchema.properties.token).map(({ name }) => name);
  expect((await takingTokens(bare)).sort().join(" ")).toBe(
    "build control debug exec flash gpio i2c_read i2c_write modbus open reset send setpoint spawn test transfer",
  );
  expect(await takingTokens(await startServer())).toEqual(["spawn", "send", "exec", "reset", "build", "flash", "test"]);
});
