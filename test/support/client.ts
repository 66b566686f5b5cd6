import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { tempDir } from "./scratch.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** The built executable. BENCHWIRE_DIST moves the build and the tests to another folder of the checkout. */
export const EXECUTABLE = resolve(ROOT, process.env.BENCHWIRE_DIST ?? "dist", "benchwire.js");

export const PROTOCOL_VERSIONS = ["2025-11-25", "2026-07-28"];

/** Keeps a server away from this user's state and profiles, and from this machine's serial ports. */
export function isolatedEnvironment(home = tempDir()) {
  return {
    ...process.env,
    XDG_STATE_HOME: join(home, "state"),
    XDG_CONFIG_HOME: join(home, "config"),
    BENCHWIRE_SYSFS: join(home, "sys"),
    BENCHWIRE_DEV: join(home, "dev"),
  };
}

function spawnServer([command, ...nodeArgs], args, env) {
  const transport = new StdioClientTransport({
    command,
    args: [...nodeArgs, EXECUTABLE, ...args],
    env,
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr.on("data", (bytes) => {
    stderr += bytes;
  });
  return {
    transport,
    stderr: () => stderr,
    async kill(signal = "SIGKILL") {
      const gone = once(transport.stderr, "end");
      process.kill(transport.pid, signal);
      await gone;
    },
  };
}

/**
 * Starts a server under the official client, until the test ends. `home` holds its state: give an earlier server's
 * `home` and `project` to restart it. `node` is the command that runs the executable.
 *
 * In test/tools the server runs in this process, unless `ownProcess` is set. Only a server in its own process has
 * `kill`, `stderr` and a local socket.
 */
export async function startServer({
  project = tempDir(),
  home = tempDir(),
  args = [],
  env = {},
  node = [process.execPath],
  ownProcess = !process.env.SERVERS_IN_PROCESS,
  version = "2025-11-25",
  capabilities = {},
  beforeConnect = (_client) => {},
} = {}) {
  const flags = ["-C", project, ...args];
  const environment = { ...isolatedEnvironment(home), ...env };
  const { transport, ...control } = ownProcess
    ? spawnServer(node, flags, environment)
    : await (await import("./in-process.ts")).serveInProcess(flags, environment);
  const versionNegotiation = version === "2025-11-25" ? undefined : { mode: { pin: version } };
  const client = new Client({ name: "tests", version: "1" }, { capabilities, versionNegotiation });
  beforeConnect(client);
  await client.connect(transport);
  onTestFinished(() => client.close());

  const logOf = ({ log_path }) => readFileSync(log_path, "utf8");
  return { client, project, home, logOf, pid: transport.pid, ...control, ...callsOf(client) };
}

export function callsOf(client) {
  const raw = (name, args = {}, options = {}) =>
    client.callTool({ name, arguments: args }, { timeout: 110_000, ...options });
  return {
    raw,
    /** The result's fields. An error fails the test. */
    async call(name, args = {}, options = {}) {
      const result = await raw(name, args, options);
      if (result.isError) throw new Error(`${name} failed: ${result.content[0].text}`);
      return result.structuredContent;
    },
    /** The error that the call must give. */
    async refused(name, args = {}) {
      const result = await raw(name, args);
      expect(result.isError, JSON.stringify(result.structuredContent)).toBe(true);
      return result.structuredContent.error;
    },
  };
}
