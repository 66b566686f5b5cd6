import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { EXECUTABLE, isolatedEnvironment, PROTOCOL_VERSIONS, startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { startDevice } from "../support/device.ts";
import { guardToml, projectWith } from "../support/guarded.ts";
import { startHttpServer } from "../support/http.ts";

const BENCHWIRE = [process.execPath, EXECUTABLE];
const SCRIPT = [process.execPath, resolve("test/rigs/self-approver.mjs")];
const REFUSAL = "cannot answer for a person";
const WRITE = { connection: "board", data: "GO\n" };

const line = (words) => words.map((word) => `'${word}'`).join(" ");

/** A project whose guard covers two devices, and whose build runs build.sh. */
function guardedDesk() {
  const [device, spare] = [startDevice(), startDevice()];
  const project = projectWith(`[firmware]
build = ["sh", "build.sh"]
[spawn]
allow = ${JSON.stringify(["sh", process.execPath])}
[[guard]]
port = ${JSON.stringify([device.path, spare.path])}
`);
  return { desk: startDesk({ project }), device, spare };
}

async function preview(agent, device) {
  await agent.call("open", { port: device.path, name: "board" });
  const { token, approval_id } = await agent.call("send", WRITE);
  return { write: { ...WRITE, token }, id: approval_id };
}

/** What the script printed, when the agent's server has run it. */
async function runScript(agent, ...args) {
  const { connection } = await agent.call("spawn", { command: line([...SCRIPT, ...args]) });
  return (await agent.call("read", { connection, until: "(end)", timeout_ms: 60_000, wait_ms: 60_000 })).text;
}

async function personApproves(desk) {
  const person = desk.terminal("approve");
  await person.sees("[y/N]");
  person.type("y\r");
  await person.sees("Approved.");
  return person.text();
}

const TRANSPORTS = {
  stdio: (desk, options) => desk.client([], options),
  "the shared bench": (desk, options) => desk.client(["--shared"], options),
  async HTTP(desk, options) {
    const server = await startHttpServer(desk);
    onTestFinished(() => server.stop());
    return { ...(await server.connect(options)), server };
  },
};

describe.each(PROTOCOL_VERSIONS)("protocol %s", (version) => {
  test.each(Object.keys(TRANSPORTS))("on %s, only a ticked form or a person's terminal approves", async (transport) => {
    const { desk, device } = guardedDesk();
    const agent = await TRANSPORTS[transport](desk, { version, capabilities: { elicitation: { form: {} } } });
    const forms = [];
    let answer = {};
    agent.client.setRequestHandler("elicitation/create", ({ params }) => {
      forms.push(params.requestedSchema);
      if (answer instanceof Error) throw answer;
      return answer;
    });
    const offersApprove = async (write, code) => {
      const { error } = (await agent.client.callTool({ name: "send", arguments: write })).structuredContent;
      expect(error).toMatchObject({ code, hint: expect.stringContaining("benchwire approve") });
    };
    const { write } = await preview(agent, device);
    const undecided = [undefined, {}, { approve: "true" }, { approve: 1 }].map((content) => ({
      action: "accept",
      content,
    }));
    // In the newer protocol, a client's own failure never reaches the server.
    if (version === "2025-11-25") undecided.push(new Error("There is nobody to ask."));
    for (answer of [...undecided, { action: "cancel", content: { approve: true } }])
      await offersApprove(write, "approval_pending");
    expect(forms[0]).toMatchObject({ properties: { approve: { type: "boolean" } }, required: ["approve"] });

    answer = { action: "decline" };
    await offersApprove(write, "approval_declined");
    answer = { action: "accept", content: { approve: true } };
    await offersApprove(write, "approval_declined");
    expect(forms).toHaveLength(undecided.length + 2);
    expect(await personApproves(desk)).toContain("declined in the agent's client");
    await agent.call("send", write);

    const ticked = { ...WRITE, data: "TICKED\n" };
    const unticked = { ...WRITE, data: "UNTICKED\n" };
    for (const each of [ticked, unticked]) each.token = (await agent.call("send", each)).token;
    answer = { action: "accept", content: { approve: false } };
    await offersApprove(unticked, "approval_declined");
    answer = { action: "accept", content: { approve: true } };
    await agent.call("send", ticked);
    await device.sees("TICKED\n");
    expect(String(device.received())).toBe("GO\nTICKED\n");
  });

  test("an MCP client that the server started is not asked, however it connects", async () => {
    const { desk, device, spare } = guardedDesk();
    const server = await startHttpServer({ ...desk, args: ["serve"] });
    onTestFinished(() => server.stop());
    const agent = await server.connect();
    await agent.call("open", { port: device.path, name: "board" });
    for (const way of [
      ["http", version, server.url, server.tokenFile],
      ["stdio", version, "", ...BENCHWIRE, "--shared"],
      ["stdio", version, spare.path, ...BENCHWIRE],
    ])
      expect(await runScript(agent, ...way), way.join(" ")).toContain("outcome: approval_pending");
    expect([String(device.received()), String(spare.received())]).toEqual(["", ""]);
  });
});

test("no program that a server started can answer, and the person still can", async () => {
  const { desk, device } = guardedDesk();
  const agent = await desk.client();
  const { write, id } = await preview(agent, device);
  const [{ address }] = desk.listings();
  const types = (connection, data, until) =>
    agent.call("send", { connection, data, until, timeout_ms: 60_000, wait_ms: 60_000 });
  const expectRefusal = async (connection, keys) =>
    expect(await types(connection, keys, REFUSAL)).toMatchObject({ stop: "match" });

  writeFileSync(join(desk.project, "build.sh"), `${line([...SCRIPT, "terminal", ...BENCHWIRE, "approve"])} > said`);
  await agent.call("build", { wait_ms: 60_000 });
  expect(await readFile(join(desk.project, "said"), "utf8")).toContain(REFUSAL);

  expect(await runScript(agent, "socket", address, id)).toContain("approval_needs_person");
  expect(await runScript(await desk.client(), "socket", address, id)).toContain("approval_needs_person");

  await agent.call("spawn", { command: "sh", name: "shell" });
  await types("shell", `${line(BENCHWIRE)} approve\n`, "[y/N]");
  await expectRefusal("shell", "y\r");

  await agent.call("spawn", { command: line([...BENCHWIRE, "attach", "board"]), name: "attach" });
  await agent.call("read", { connection: "attach", until: "detaches", timeout_ms: 60_000, wait_ms: 60_000 });
  await types("attach", "MINE\r", "[y/N]");
  await expectRefusal("attach", "y");

  await agent.call("spawn", { command: line([...BENCHWIRE, "ui"]), name: "ui" });
  const ui = await agent.call("read", {
    connection: "ui",
    until: "ends the page",
    timeout_ms: 60_000,
    wait_ms: 60_000,
  });
  const page = new WebSocket(`${/http(:\S+)/.exec(ui.text)[0].replace("http", "ws")}servers`);
  onTestFinished(() => page.terminate());
  const note = await new Promise((resolve) =>
    page.on("message", (message) => {
      const { server, overview, note } = JSON.parse(message);
      if (overview?.approvals.length > 0) page.send(JSON.stringify({ server, id, approved: true }));
      if (note) resolve(note);
    }),
  );
  expect(note).toContain(REFUSAL);

  expect((await agent.call("status")).approvals).toMatchObject([{ id }]);
  await personApproves(desk);
  await agent.call("send", write);
  await device.sees("GO\n");
  expect(String(device.received())).toBe("GO\n");
});

test("a build's daemon cannot answer, even after the server that started it has gone", async () => {
  const { desk, device } = guardedDesk();
  const [orders, report] = ["orders", "report"].map((name) => join(desk.project, name));
  execFileSync("mkfifo", [orders, report]);
  writeFileSync(join(desk.project, "build.sh"), line([...SCRIPT, "daemon", orders, report, "socket"]));
  const first = await desk.client();
  await first.call("build", { wait_ms: 60_000 });
  await first.client.close();

  const agent = await desk.client();
  const { write, id } = await preview(agent, device);
  await writeFile(orders, `${desk.listings().find(({ pid }) => pid === agent.pid).address} ${id}`);
  expect(await readFile(report, "utf8")).toContain("approval_needs_person");
  expect((await agent.refused("send", write)).code).toBe("approval_pending");
});

test("a replay that a server started cannot confirm its own steps", async () => {
  const { desk, spare } = guardedDesk();
  const elsewhere = await startDesk().client();
  const steps = join(desk.project, "steps.toml");
  writeFileSync(
    steps,
    `version = 1\n[[step]]\ncall = "open"\nport = "${spare.path}"\n[[step]]\ncall = "send"\ndata = "GO\\n"\nuntil = ["done"]\n`,
  );
  expect(await runScript(elsewhere, "terminal", ...BENCHWIRE, "run", steps, "-C", desk.project)).toContain(REFUSAL);
  expect(String(spare.received())).toBe("");
});

test("the shell that started the shared bench can approve, also after the bench has run a program", async () => {
  const { desk, device } = guardedDesk();
  const script = `"$@" open ${device.path} --name board && "$@" spawn sh && "$@" send GO --enter --connection board; "$@" approve`;
  const options = { cwd: desk.project, env: isolatedEnvironment(desk.home) };
  const shell = createRequire(import.meta.url)("node-pty").spawn("sh", ["-c", script, "sh", ...BENCHWIRE], options);
  let screen = "";
  shell.onData((text) => {
    screen += text;
    if (text.includes("[y/N]")) shell.write("y\r");
  });
  await new Promise((resolve) => shell.onExit(resolve));
  expect(screen).toContain("Approved.");
});

// A process that has run tools in process cannot approve, so this test is not among the dialect's others.
test("in the minimal dialect a person decides by default", async () => {
  const [device, answers] = [startDevice(), ["decline", "accept"]];
  const { call } = await startServer({
    project: projectWith(guardToml(device.path, "")),
    args: ["--dialect", "minimal"],
    capabilities: { elicitation: {} },
    beforeConnect: (client) =>
      client.setRequestHandler("elicitation/create", () => ({ action: answers.shift(), content: { approve: true } })),
  });
  await call("connect", { port: device.path });
  const write = { address: 0x76, data: [0xf4, 0x27] };
  for (const result of [{ ok: false, error_kind: "approval_declined" }, { ok: true }]) {
    await call("i2c_write", write);
    expect(await call("i2c_write", { ...write, dry_run: false })).toMatchObject(result);
  }
  await call("send", { payload: "MARK 1\n" });
  await device.sees("MARK 1\n");
  expect(device.received().toString()).toBe("I2C_WRITE,76,f4,27\nMARK 1\n");
});
