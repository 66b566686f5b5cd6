import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { VERSION } from "../../src/base/package-root.ts";
import { EXECUTABLE, isolatedEnvironment, PROTOCOL_VERSIONS } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { requireRig, startUBoot } from "../support/rigs.ts";
import { tempDir } from "../support/scratch.ts";

const SOON = { timeout: 30_000 };
const toolNames = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);

/** Reads pages until `last` has come. */
async function readThrough({ call }, last, args = {}) {
  let text = "";
  while (!text.includes(last)) text += (await call("read", { until: last, max_bytes: 1 << 20, ...args })).text;
  return text;
}

/** A link to a server of the test's own, as a command of `version` makes it. */
function linkTo({ address }, request, version = VERSION) {
  const socket = connect(address).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(`${JSON.stringify({ ...request, version })}\n`);
  return socket;
}

describe.skipIf(!requireRig("u-boot"))("U-Boot in QEMU", () => {
  test("two clients and a person share one console, and a client that is killed misses nothing", async () => {
    const board = await startUBoot();
    onTestFinished(board.stop);
    const desk = startDesk();
    const [first, second] = await Promise.all([desk.client(["--shared"]), desk.client(["--shared"])]);
    expect(desk.listings()).toHaveLength(1);
    expect((first.stderr() + second.stderr()).match(/Started the shared bench/g)).toHaveLength(1);

    await first.call("open", { port: board.path, name: "uboot" });
    expect(await second.call("open", { port: board.path })).toMatchObject({ connection: "uboot", already_open: true });
    await first.call("send", { repeat: " ", until: "=> ", timeout_ms: 60_000 });
    const person = desk.terminal("attach", "uboot");
    await person.sees("=> ");
    person.type("echo by-$baudrate-hand\r");
    await person.sees("\nby-115200-hand\r");
    await person.sees("=> ");

    const all = { until: "by-115200-hand\n=> ", format: "text" };
    const [one, other] = [await first.call("read", { ...all, from: "start" }), await second.call("read", all)];
    expect(other).toMatchObject({ stop: "match", from: 0, next: one.next, text: one.text });
    expect(other.text).toMatch(/U-Boot 20[\s\S]*autoboot/);
    expect((await first.call("log", { events: true })).text).toMatch(/"by":"attach"/);

    const words = ["a", "b", "c", "d", "e", "f"].map((letter) => letter.repeat(8));
    const replies = await Promise.all(
      words.map((word, index) => [first, second][index % 2].call("exec", { command: `echo ${word}` })),
    );
    expect(replies.map(({ text }) => text)).toEqual(words.map((word) => `echo ${word}\n${word}\n=> `));

    const kept = { cursor: "agent" };
    await first.call("read", { ...kept, from: "now" });
    const numbers = Array.from({ length: 20 }, (_, index) => index + 10);
    const loop = `for n in ${numbers.join(" ")}; do echo tick-$n; sleep 0.05; done`;
    await first.call("send", { data: loop, enter: true });
    const before = await readThrough(first, "tick-12\n", kept);
    await first.kill();
    const again = await desk.client(["--shared"], { version: "2026-07-28" });
    const after = await readThrough(again, "tick-29\n", kept);
    expect((before + after).match(/^tick-\d+$/gm)).toEqual(numbers.map((number) => `tick-${number}`));
    expect(await readThrough(again, "tick-29\n")).toMatch(/U-Boot 20[\s\S]*by-115200-hand[\s\S]*tick-10\n/);
    await person.sees("tick-29");

    person.type("\x1d");
    expect(await person.exited).toBe(0);
    expect(await desk.run("stop")).toMatchObject({ code: 0, stderr: expect.stringContaining("closed uboot") });
    expect(desk.listings()).toEqual([]);
  });
});

test("each client keeps its own --tools and --read-only, and cannot upset the others", async () => {
  const [desk, device, spare] = [startDesk(), startDevice(), startDevice()];
  const listener = await desk.client(["--shared", "--read-only"]);
  const [full, narrow] = await Promise.all([desk.client(["--shared"]), desk.client(["--shared", "--tools", "log"])]);
  expect(await toolNames(narrow)).toEqual(["log"]);
  expect(await toolNames(listener)).not.toContain("send");
  await full.call("open", { port: device.path, name: "board", baud: 9600 });
  for (const { raw } of [narrow, listener]) await expect(raw("send", { data: "no" })).rejects.toThrow(/no tool/);

  expect(await listener.call("open", { port: device.path, baud: 9600 })).toMatchObject({ already_open: true });
  for (const args of [{ reset: true }, { baud: 57_600 }, { detect_baud: true }])
    expect(await listener.refused("open", { port: device.path, ...args })).toMatchObject({ code: "read_only" });
  expect(await listener.refused("close")).toMatchObject({ code: "read_only" });
  await listener.call("open", { port: spare.path, name: "own" });
  await listener.call("close", { connection: "own" });
  expect((await listener.call("status")).read_only).toBe(true);
  expect((await full.call("status")).read_only).toBeUndefined();

  await full.call("send", { data: "yes" });
  await device.sees("yes");
  expect(device.received().toString()).toBe("yes");
});

test("a client outlives a bench that crashes, and is told", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  const agent = await desk.client(["--shared"]);
  await agent.call("open", { port: device.path });
  await device.write("last words\n");
  await agent.call("read", { until: "words" });
  const waiting = agent.raw("read", { until: "never", timeout_ms: 60_000 });
  const [crashed] = desk.listings();
  await agent.call("status");
  process.kill(crashed.pid, "SIGKILL");
  await expect(waiting).rejects.toThrow(/shared bench \(pid \d+\) has ended/);

  expect((await agent.call("log")).text).toBe("last words");
  expect(agent.stderr()).toContain(`(pid ${crashed.pid}) crashed or was killed`);
  expect(desk.listings().map(({ pid }) => pid === crashed.pid)).toEqual([false]);
  expect(existsSync(crashed.address)).toBe(false);
  expect(await agent.call("open", { port: device.path })).toMatchObject({ connection: "serial", state: "open" });
});

test("a bench that does not suit is explained while it is in use, and replaced when it is not", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  await desk.run("open", device.path);
  const [old] = desk.listings();
  const captures = ["--shared", "--capture-dir", tempDir()];
  expect(await desk.run(...captures)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/runs without --capture-dir.*It holds serial\.\nRun `benchwire stop`/),
  });
  const [refusal] = await once(linkTo(old, { type: "mcp", client: {} }, "0.0.1"), "data");
  expect(JSON.parse(refusal).error).toMatchObject({ code: "other_version", message: expect.stringContaining("0.0.1") });

  expect((await desk.run("close")).code).toBe(0);
  const agent = await desk.client(captures);
  expect(agent.stderr()).toMatch(/Nobody was using it, so it is replaced/);
  expect((await agent.call("export", { file: "all.txt" })).format).toBe("text");
});

test("a mistake that stops the bench's start reaches the client", async () => {
  const desk = startDesk();
  const stderr = expect.stringMatching(/gone.toml does not exist/);
  expect(await desk.run("--shared", "--config", "gone.toml")).toMatchObject({ code: 1, stdout: "", stderr });
  expect(desk.listings()).toEqual([]);
});

test("serve runs once, is its owner's alone under any length of path, and ends when idle", async () => {
  const home = join(tempDir(), "long-".repeat(20));
  mkdirSync(home);
  const [desk, device] = [startDesk({ home }), startDevice()];
  const bench = desk.start("serve", "--idle-exit", "2");
  await bench.stderr.sees("is the shared bench");
  const [listing] = desk.listings();
  const client = linkTo(listing, { type: "mcp", client: {} });
  const modes = [listing.address, dirname(listing.address), desk.runFolder()].map(
    (path) => statSync(path).mode & 0o777,
  );
  expect(modes).toEqual([0o600, 0o700, 0o700]);
  expect(await desk.run("serve")).toMatchObject({ code: 1, stderr: expect.stringContaining(`(pid ${listing.pid})`) });

  await desk.run("open", device.path);
  client.destroy();
  // A connection alone holds it for longer than the limit.
  await new Promise((resolve) => setTimeout(resolve, 2500));
  expect(bench.child.exitCode).toBe(null);
  await desk.run("close");
  expect(await bench.done).toMatchObject({ code: 0, stderr: expect.stringContaining("no connection and no client") });
  expect([desk.listings(), existsSync(dirname(listing.address))]).toEqual([[], false]);
});

test.skipIf(process.platform !== "linux")(
  "clients that stop reading cost the bench little, and lose nothing",
  async () => {
    const [desk, device] = [startDesk(), startDevice()];
    const agent = await desk.client(["--shared"]);
    await agent.call("open", { port: device.path });
    const [bench] = desk.listings();
    const block = `${"x".repeat(63)}\n`.repeat(16 * 1024);
    await device.write(`${block}first\n`);
    await agent.call("read", { until: "first" });

    const stalled = [
      linkTo(bench, { type: "attach", readOnly: true }),
      linkTo(bench, { type: "follow", args: { lines: 1 } }),
      linkTo(bench, { type: "mcp", client: {} }),
    ];
    await Promise.all(stalled.map((socket) => once(socket, "readable")));
    const params = { name: "read", arguments: { from: "start", max_bytes: 1 << 20 } };
    for (let id = 0; id < 1000; id++)
      stalled[2].write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`);
    for (let round = 0; round < 16; round++) await device.write(block);
    await device.write("second\n");
    expect((await agent.call("read", { until: "second", timeout_ms: 30_000 })).stop).toBe("match");
    // Answering the thousand reads alone would take 2 GB.
    const peakKb = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${bench.pid}/status`, "utf8"))[1]);
    expect(peakKb).toBeLessThan(300_000);

    let followed = "";
    stalled[1].setEncoding("utf8").on("data", (text) => {
      followed += text;
    });
    await vi.waitFor(() => expect(followed.slice(-20)).toContain("second"), SOON);
    const lines = followed.trimEnd().split("\n");
    expect(lines.map((line) => JSON.parse(line).event).join("") === `first\n${block.repeat(16)}second\n`).toBe(true);
  },
);

test("a listener starts no keep-alive, and the first client that may write does", async () => {
  const [desk, device] = [startDesk(), startDevice()];
  const guard = `[[guard]]\nport = "${device.path}"\nallow = ['^(PING|GO)$']\n`;
  writeFileSync(join(desk.project, "benchwire.toml"), `${guard}keep_alive = { line = "PING", interval_ms = 100 }\n`);
  const [listener, full] = [await desk.client(["--shared", "--read-only"]), await desk.client(["--shared"])];
  await listener.call("open", { port: device.path });
  await listener.call("read", { until: "nothing", timeout_ms: 400 });
  expect(device.received()).toHaveLength(0);
  await full.call("send", { data: "GO", enter: true });
  await device.sees("PING\nPING\n");
});

test.each(PROTOCOL_VERSIONS)("stop ends a call with the reason, and subscriptions go on in %s", async (version) => {
  const [desk, device] = [startDesk(), startDevice()];
  const { client, call, raw } = await desk.client(["--shared"], { version });
  const uri = "serial://connections";
  await (version === "2025-11-25"
    ? client.subscribeResource({ uri })
    : client.listen({ resourceSubscriptions: [uri] }));
  await call("open", { port: device.path });
  const waiting = raw("read", { until: "never", timeout_ms: 60_000 }).then(JSON.stringify, String);
  await call("status");
  await desk.run("stop");
  expect(await waiting).toMatch(/was stopped during this call/);

  await call("status");
  const heard = new Promise((resolve) => client.setNotificationHandler("notifications/resources/updated", resolve));
  await call("open", { port: device.path });
  expect((await heard).params.uri).toBe(uri);
});

test("a command that names no connection is not sent to the bench's board while another server has one", async () => {
  const [desk, shared, own] = [startDesk(), startDevice(), startDevice()];
  await desk.run("open", shared.path, "--name", "left");
  await (await desk.client()).call("open", { port: own.path, name: "right" });
  expect(await desk.run("send", "hello")).toMatchObject({ code: 2, stderr: expect.stringMatching(/left.*right/s) });
  expect(shared.received()).toHaveLength(0);
  expect(await desk.run("status")).toMatchObject({ code: 0, stdout: expect.stringContaining("left") });
  expect((await desk.run("profile", "--action", "list")).code).toBe(0);
  expect((await desk.run("profile", "--action", "save", "--name", "which")).code).toBe(2);
  await desk.run("stop");
  expect((await desk.run("stop")).stderr).toMatch(/No shared bench.*own server \(pid \d+\) has right/s);
});

test("the bench goes on after its project's folder is made anew", async () => {
  const desk = startDesk();
  const { call } = await desk.client(["--shared"]);
  rmSync(desk.project, { recursive: true });
  mkdirSync(desk.project);
  await call("spawn", { command: "pwd" });
  expect((await call("read", { from: "start", until: "\n" })).text).toBe(`${realpathSync(desk.project)}\n`);
});

test("serve keeps relative paths under a process manager that gives it an IPC channel", async () => {
  const desk = startDesk();
  writeFileSync(join(desk.project, "other.toml"), "");
  const paths = ["--config", "other.toml", "--profiles-path", "profiles.toml", "--capture-dir", tempDir()];
  const options = { cwd: desk.project, env: isolatedEnvironment(desk.home), execArgv: [], silent: true };
  const bench = fork(EXECUTABLE, ["serve", ...paths], options);
  await once(bench, "message");
  expect((await desk.run("spawn", "cat", ...paths)).code).toBe(0);
  expect(desk.listings()).toMatchObject([{ pid: bench.pid }]);
});
