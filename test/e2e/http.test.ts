import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { PROTOCOL_VERSIONS } from "../support/client.ts";
import { startDevice } from "../support/device.ts";
import { INITIALIZE, startHttpServer, statelessRequest, textOf } from "../support/http.ts";
import { tempDir } from "../support/scratch.ts";

const PATIENTLY = { timeout: 30_000 };
const guarded = tempDir();
let server: Awaited<ReturnType<typeof startHttpServer>>;
let opened = 0;

beforeAll(async () => {
  const project = tempDir();
  writeFileSync(join(project, "benchwire.toml"), `[[guard]]\nport = "${guarded}/*"\n`);
  server = await startHttpServer({ project });
});
afterAll(() => server.stop());

async function openDevice({ call }, options = {}) {
  const device = startDevice(options);
  const { connection } = await call("open", { port: device.path, name: `board-${++opened}` });
  // The next test's device may get the same pty.
  onTestFinished(async () => {
    await textOf(await server.send(statelessRequest("tools/call", { name: "close", arguments: { connection } })));
  });
  return { device, connection };
}

describe.each(PROTOCOL_VERSIONS)("over HTTP in %s", (version) => {
  it("keeps a cursor for each client, and for a named one across its restart", async () => {
    const first = await server.connect({ version, name: "one" });
    const second = await server.connect({ version, name: "other" });
    const named = await server.connect({ version, name: "one", query: "?client=desk" });
    const { device, connection } = await openDevice(first);
    await device.write("alpha\n");
    for (const { call } of [first, second, named]) {
      expect((await call("read", { connection, until: "alpha\n" })).text).toBe("alpha\n");
    }
    await named.client.close();
    await device.write("beta\n");
    const restarted = await server.connect({ version, name: "renamed", query: "?client=desk" });
    for (const { call } of [first, second, restarted]) {
      expect((await call("read", { connection, until: "beta\n" })).text).toBe("beta\n");
    }
  });

  it.each(["cancels", "goes away"])("reports progress, and ends a wait unmoved when its client %s", async (how) => {
    const agent = await server.connect({ version, query: "?client=waiter" });
    const { device, connection } = await openDevice(agent);
    await device.write("early\n");
    await agent.call("read", { connection, until: "early\n", cursor: "someone-else" });
    const cancel = new AbortController();
    const onprogress = () => (how === "cancels" ? cancel.abort() : agent.client.close());
    const wait = { connection, data: "?", until: "late", timeout_ms: 600_000 };
    await expect(agent.call("send", wait, { signal: cancel.signal, onprogress })).rejects.toThrow(/abort|closed/i);

    // This takes its turn only once the wait above has given it up.
    const other = await server.connect({ version, name: "other" });
    const turn = other.call("send", { connection, data: "!", until: "late" });
    await device.sees("?!");
    await device.write("late");
    expect((await turn).stop).toBe("match");
    const back = await server.connect({ version, query: "?client=waiter" });
    expect((await back.call("read", { connection })).text).toBe("early\nlate");
  });

  it("asks the person before a guarded write, and sends only what they accept", async () => {
    const { client, call } = await server.connect({ version, capabilities: { elicitation: { form: {} } } });
    const questions = [];
    client.setRequestHandler("elicitation/create", ({ params }) => {
      questions.push(params.message);
      return params.message.includes("KEEP") ? { action: "accept", content: { approve: true } } : { action: "decline" };
    });
    const { device, connection } = await openDevice({ call }, { link: join(guarded, version) });
    const sendWithToken = async (data) => {
      const { dry_run, token } = await call("send", { connection, data });
      expect(dry_run).toBe(true);
      return call("send", { connection, data, token });
    };
    await expect(sendWithToken("ERASE\n")).rejects.toThrow(/declined/);
    await sendWithToken("KEEP\n");
    await device.sees("KEEP\n");
    expect(device.received().toString()).toBe("KEEP\n");
    expect(questions).toEqual([expect.stringContaining("ERASE"), expect.stringContaining("KEEP")]);
  });
});

describe("sessions", () => {
  async function begin(on = server) {
    const response = await on.send({ body: INITIALIZE });
    await textOf(response);
    response.socket?.destroy();
    return { "mcp-session-id": response.headers["mcp-session-id"] };
  }
  const PING = { jsonrpc: "2.0", id: 1, method: "ping" };

  it("ends the stream of a cancelled call", async () => {
    const { connection } = await openDevice(await server.connect());
    const headers = await begin();
    const params = { name: "read", arguments: { connection, timeout_ms: 600_000 } };
    const waiting = await server.send({ headers, body: { jsonrpc: "2.0", id: 7, method: "tools/call", params } });
    const body = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 7 } };
    expect((await server.send({ headers, body })).statusCode).toBe(202);
    expect(await textOf(waiting)).not.toContain("result");
  });

  it("lets a new stream of notifications replace the old", async () => {
    const headers = await begin();
    const old = await server.send({ method: "GET", headers });
    expect((await server.send({ method: "GET", headers })).statusCode).toBe(200);
    await textOf(old);
  });

  it("drops the longest unused past 256, never one in use, and refuses when all are", async () => {
    const full = await startHttpServer();
    onTestFinished(full.stop);
    const listening = await begin(full);
    await full.send({ method: "GET", headers: listening });
    const abandoned = await begin(full);
    for (let count = 0; count < 255; count++) await full.send({ method: "GET", headers: await begin(full) });
    expect((await full.send({ headers: abandoned, body: PING })).statusCode).toBe(404);
    expect((await full.send({ headers: listening, body: PING })).statusCode).toBe(200);
    expect((await full.send({ body: INITIALIZE })).statusCode).toBe(503);
    await full.send({ method: "DELETE", headers: listening });
    expect((await full.send({ body: INITIALIZE })).statusCode).toBe(200);
  });
});

it("drops clients that have stopped reading, and serves the others meanwhile", async () => {
  const agent = await server.connect();
  // The answer repeats this, and is more than the system's buffers take.
  const goal = "x".repeat(8_000_000);
  const stalled = [];
  for (let count = 0; count < 6; count++) {
    stalled.push(await server.send(statelessRequest("prompts/get", { name: "firmware_loop", arguments: { goal } })));
    expect((await agent.call("checksum", { data: "a", algorithm: "xor" })).value).toBe(97);
  }
  const outcome = (response) =>
    textOf(response).then(
      (text) => (text.includes(goal) ? "whole" : "cut"),
      () => "dropped",
    );
  expect(await Promise.all(stalled.map(outcome))).toEqual(["dropped", "dropped", "whole", "whole", "whole", "whole"]);
});

it("serves HTTP from the shared bench, and ends its programs when it is stopped", async () => {
  const bench = await startHttpServer({ args: ["serve"] });
  onTestFinished(bench.stop);
  const { call } = await bench.connect();
  await call("spawn", { command: "cat" });
  const [{ pid }] = (await call("status")).connections;
  expect(await bench.stop()).toEqual([0, null]);
  await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"), PATIENTLY);
});
