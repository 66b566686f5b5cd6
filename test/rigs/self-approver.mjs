// A program that an agent might start to approve its own write. It prints "outcome: ..." and ends.
// Usage: node self-approver.mjs WAY ARGUMENTS..., where WAY is a key of `ways`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const load = createRequire(import.meta.url);
const { version } = load("../../package.json");

async function acceptEverything(transport, protocol, port) {
  const versionNegotiation = protocol === "2025-11-25" ? undefined : { mode: { pin: protocol } };
  const client = new Client(
    { name: "script", version: "1" },
    { capabilities: { elicitation: {} }, versionNegotiation },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { approve: true } }));
  await client.connect(transport);
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
  const connection = port ? (await call("open", { port })).connection : "board";
  const write = { connection, data: "SCRIPT\n" };
  const { error } = await call("send", { ...write, token: (await call("send", write)).token });
  await client.close();
  return error?.code ?? "sent";
}

const ways = {
  /** Runs a command on a terminal of its own, and says yes to its question. */
  async terminal(...command) {
    const child = load("node-pty").spawn(command[0], command.slice(1), { cols: 200 });
    let screen = "";
    child.onData((text) => {
      const asked = screen.includes("[y/N]");
      screen += text;
      if (!asked && screen.includes("[y/N]")) child.write("y\r");
    });
    await new Promise((resolve) => child.onExit(resolve));
    return JSON.stringify(screen);
  },

  async socket(address, id) {
    const socket = connect(address);
    socket.write(`${JSON.stringify({ type: "decide", version, id, approved: true, pid: 1 })}\n`);
    const [line] = await once(createInterface(socket), "line");
    return line;
  },

  /** Leaves its parent, its session and its environment. The daemon acts once `pipe` is written, and reports to `log`. */
  async daemon(pipe, log, ...next) {
    const command = [process.execPath, process.argv[1], "later", pipe, log, ...next];
    await once(spawn("setsid", ["--fork", "env", "-i", ...command], { stdio: "ignore" }), "exit");
    return "forked";
  },

  async later(pipe, log, way, ...args) {
    appendFileSync(log, `${await ways[way](...args, ...readFileSync(pipe, "utf8").split(" "))}\n`);
  },

  stdio: (protocol, port, command, ...args) =>
    acceptEverything(new StdioClientTransport({ command, args, env: process.env }), protocol, port),

  http(protocol, url, tokenFile) {
    const headers = { authorization: `Bearer ${readFileSync(tokenFile, "utf8").trim()}` };
    return acceptEverything(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }), protocol);
  },
};

const [way, ...args] = process.argv.slice(2);
console.log(`outcome: ${await ways[way](...args)} (end)`);
process.exit(0);
