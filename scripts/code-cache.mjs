// Starts the built server once, and saves the bytecode of all that it ran for its tool list and a first exchange.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const REQUESTS = [
  {
    id: 1,
    method: "initialize",
    params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "build", version: "1" } },
  },
  { method: "notifications/initialized" },
  { id: 2, method: "tools/list" },
  { id: 3, method: "tools/call", params: { name: "open", arguments: { port: "sim://uno" } } },
  { id: 4, method: "tools/call", params: { name: "send", arguments: { data: "help\r", until: "led" } } },
];

export async function saveCodeCache(executable) {
  const folder = mkdtempSync(join(tmpdir(), "benchwire-"));
  const program = `
    import { writeFileSync } from "node:fs";
    import { cacheFile, script } from ${JSON.stringify(pathToFileURL(executable))};
    process.on("exit", () => writeFileSync(cacheFile, script.createCachedData()));`;
  const server = spawn(process.execPath, ["--input-type=module", "--eval", program], {
    cwd: folder,
    env: { ...process.env, XDG_STATE_HOME: folder, XDG_CONFIG_HOME: folder },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
  for (const request of REQUESTS) {
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...request })}\n`);
    if (request.id && (await replies.next()).done) break;
  }
  server.stdin.end();
  const [code] = await exited;
  rmSync(folder, { recursive: true });
  if (code !== 0) throw new Error("The built server does not start.");
}
