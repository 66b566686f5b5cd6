import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { holdersOf } from "../../src/transport/holders.ts";
import { EXECUTABLE, isolatedEnvironment, PROTOCOL_VERSIONS, startServer } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { tempDir } from "../support/scratch.ts";

const toolNames = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);

describe.each(PROTOCOL_VERSIONS)("protocol %s", (version) => {
  test("lists tools that every client accepts, at most 22 in 19,850 bytes", async () => {
    const { client } = await startServer({ version });
    expect(client.getNegotiatedProtocolVersion()).toBe(version);
    expect(Buffer.byteLength(client.getInstructions())).toBeLessThan(2000);
    const { tools } = await client.listTools();
    expect(Buffer.byteLength(JSON.stringify({ tools }))).toBeLessThanOrEqual(20_000);
    expect(tools.length).toBeLessThanOrEqual(22);
    expect(JSON.stringify(tools)).not.toMatch(
      /"(anyOf|oneOf|allOf|\$ref|exclusiveMinimum|additionalProperties|outputSchema)"|"type":\[/,
    );
    const annotations = Object.fromEntries(tools.map((tool) => [tool.name, tool.annotations]));
    for (const name of ["list_ports", "status", "read", "log"]) expect(annotations[name].readOnlyHint).toBe(true);
    for (const name of ["send", "exec", "flash", "reset", "spawn"]) {
      expect(annotations[name]).toEqual({ readOnlyHint: false, destructiveHint: true });
    }
    expect(annotations.close).toEqual({ destructiveHint: true });
  });

  test("a result and an error say the same in text as in fields", async () => {
    const { raw } = await startServer({ version });
    await raw("spawn", { command: "echo 'a \"b\"'" });
    const { content, structuredContent } = await raw("read", { timeout_ms: 10_000 });
    const [fields, ...lines] = content[0].text.split("\n");
    expect({ ...JSON.parse(fields), text: lines.join("\n") }).toEqual({ ...structuredContent, text: 'a "b"\n' });

    const failed = await raw("read", { connection: "nope" });
    const { code, message, hint } = failed.structuredContent.error;
    expect([failed.isError, code, failed.content[0].text]).toEqual([
      true,
      "unknown_connection",
      `${code}: ${message}\n${hint}`,
    ]);
  });

  test("a long call sends progress and becomes a job, which can be awaited or cancelled", async () => {
    const { call, refused } = await startServer({ version });
    const device = startDevice();
    await call("open", { port: device.path });
    const running = await call("read", { until: "late", timeout_ms: 60_000, wait_ms: 20 });
    expect(running).toMatchObject({ state: "running", job: expect.any(String) });
    expect((await call("status")).jobs).toMatchObject([{ job: running.job, state: "running" }]);
    const finished = await call("job", { job: running.job }, { onprogress: () => device.write("late\n") });
    expect(finished).toMatchObject({ state: "done", stop: "match", text: "late" });
    expect((await call("read", { until: "\n" })).text).toBe("\n");
    await call("job", { job: running.job });
    expect((await call("read")).text).toBe("");

    const { job } = await call("send", { data: "x", until: "never", timeout_ms: 60_000, wait_ms: 20 });
    expect(await call("job", { job, cancel: true })).toEqual({ job, state: "cancelled" });
    expect((await call("send", { data: "y", timeout_ms: 1 })).stop).toBe("timeout");
    expect((await refused("job", { job: "build-9" })).code).toBe("unknown_job");
  });
});

test("arguments are taken as clients send them, and a wrong one is named", async () => {
  const { call, refused } = await startServer();
  const device = startDevice();
  const opened = await call("open", {
    port: device.path,
    baud: "9600",
    reset: "false",
    name: null,
    stop_bits: "2",
    eol: "CRLF",
  });
  expect(opened).toMatchObject({ connection: "serial", baud: 9600, stop_bits: 2, eol: "crlf" });
  expect(opened.reset).toBeUndefined();
  expect(await call("open", { port: device.pty })).toMatchObject({
    connection: "serial",
    already_open: true,
    baud: 9600,
  });
  await device.write("[1] b\n");
  expect((await call("read", { until: "[1]" })).matched).toBe("[1]");
  expect((await call("read", { until: '["x", "b"]', connection: "" })).matched).toBe("b");

  const message = async (tool, args) => Object.values(await refused(tool, args)).join(" ");
  expect(await message("open", { port: device.path, baud: "fast" })).toMatch(
    /^invalid_argument baud must be a whole number/,
  );
  expect(await message("open", { baud_rate: 9600 })).toContain('Did you mean "baud"');
  expect(await message("read", { timeout: 5 })).toContain('Did you mean "timeout_ms"');
  expect(await message("read", { framing: { type: "delimiter", delimeter: ";" } })).toContain('mean "delimiter"');
  expect(await message("read", { until: "(?=x)", match: "regex" })).toMatch(
    /^invalid_argument until is not a valid regex/,
  );
  expect(await message("read", { max_bytes: 2 ** 20 + 1 })).toMatch(/^limit_exceeded max_bytes/);
  expect(await message("send", { data: "x".repeat(2 ** 20 + 1) })).toMatch(/^limit_exceeded/);
  expect(await message("send", { data: "x", keys: ["contrl-c"] })).toContain('"ctrl-c"');
  expect(await message("send", { data: "x", until: "(", match: "regex" })).toMatch(/^invalid_argument/);
  expect(await message("open", { port: "/nowhere/tty" })).toMatch(/^port_not_found/);
  expect(await message("open", { port: EXECUTABLE })).toMatch(/^invalid_argument/);
  expect(device.received()).toHaveLength(0);
});

test("--tools, --read-only and --allowlist narrow what a server does", async () => {
  expect(await toolNames(await startServer({ args: ["--tools", "read, open"] }))).toEqual(["open", "read"]);

  const [allowed, other] = [startDevice(), startDevice()];
  const server = await startServer({ args: ["--read-only", "--allowlist", `${join(allowed.path, "..")}/*,sim://*`] });
  const names = await toolNames(server);
  expect(names).toEqual(expect.arrayContaining(["open", "read", "log", "status"]));
  for (const name of ["send", "exec", "spawn", "reset", "flash", "build", "control"]) expect(names).not.toContain(name);
  await expect(server.raw("send", { data: "x" })).rejects.toThrow('no tool "send"');
  for (const port of [other.path, `${allowed.path}/../../..${other.path}`]) {
    expect((await server.refused("open", { port })).code).toBe("port_not_allowed");
  }
  expect((await server.refused("open", { port: allowed.path, reset: true })).code).toBe("read_only");
  await server.call("open", { port: allowed.path });
  await allowed.write("heard\n");
  expect((await server.call("read", { until: "heard" })).stop).toBe("match");
});

test.each([
  [["--tools", "raed"], 'Did you mean "read"'],
  [["--capture-dir", "captures"], "not an absolute path"],
])("a mistake in %j stops the start", (args, message) => {
  const { status, stdout, stderr } = spawnSync(process.execPath, [EXECUTABLE, "-C", tempDir(), ...args], {
    env: isolatedEnvironment(),
    encoding: "utf8",
  });
  expect([status, stdout, stderr]).toEqual([1, "", expect.stringContaining(message)]);
});

test.each(["stdin", "SIGTERM", "SIGINT"])(
  "ending by %s leaves no child and no held port, and stdout had only protocol",
  async (ending) => {
    const project = tempDir();
    const stubborn = 'trap "" HUP TERM INT; sleep 300 & echo $$ $! > $0; echo up; wait';
    writeFileSync(join(project, "benchwire.toml"), `[firmware]\nbuild = ["sh", "-c", '${stubborn}', "build.pids"]\n`);
    const device = startDevice();
    const server = spawn(process.execPath, [EXECUTABLE, "-C", project], { env: isolatedEnvironment() });
    const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
    let id = 0;
    const request = async (method, params) => {
      server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`);
      expect(JSON.parse((await replies.next()).value)).toMatchObject({
        jsonrpc: "2.0",
        id,
        result: expect.not.objectContaining({ isError: true }),
      });
    };
    const call = (name, args) => request("tools/call", { name, arguments: args });
    await request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "raw", version: "1" },
    });
    await call("open", { port: device.path });
    await call("spawn", { command: `bash -m -c '${stubborn}' spawn.pids` });
    await call("read", { connection: "bash", until: "up" });
    await call("build", { wait_ms: 0 });
    const pids = () =>
      ["spawn.pids", "build.pids"].flatMap((file) => readFileSync(join(project, file), "utf8").trim().split(" "));
    await expect.poll(pids, { timeout: 10_000 }).toHaveLength(4);

    if (ending === "stdin") server.stdin.end();
    else server.kill(ending);
    expect(await once(server, "exit")).toEqual([0, null]);
    expect((await replies.next()).done).toBe(true);
    const states = spawnSync("ps", ["-o", "stat=", "-p", pids().join()], { encoding: "utf8" }).stdout;
    expect(states.replace(/Z\S*/g, "").trim()).toBe("");
    expect((await holdersOf([device.path])).get(device.path).map(({ pid }) => pid)).toEqual([process.pid]);
  },
);
