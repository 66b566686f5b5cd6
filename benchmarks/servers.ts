import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { tempDir } from "../test/support/scratch.ts";

const EXECUTABLE = resolve(process.env.BENCHWIRE_DIST ?? "dist", "benchwire.js");
const CALL_TIMEOUT_MS = 600_000;

export type Server = Awaited<ReturnType<typeof connect>>;

/** Subject and floor get the same client and the same small environment, which has no NODE_EXTRA_CA_CERTS. */
async function connect(args: string[], folder: string, stderr: "inherit" | "pipe" = "inherit") {
  const home = join(folder, ".home");
  const env = { XDG_STATE_HOME: home, XDG_CONFIG_HOME: home, BENCHWIRE_SYSFS: home, BENCHWIRE_DEV: home };
  const nodeFlags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [...nodeFlags, ...args],
    cwd: folder,
    env,
    stderr,
  });
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  const proc = `/proc/${transport.pid}`;
  const statusMiB = (field: string): number =>
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`${proc}/status`, "utf8"))?.[1]) / 1024;
  return {
    client,
    stderr: transport.stderr,
    pid: transport.pid as number,
    async call(name: string, args: Record<string, unknown> = {}) {
      const result = await client.callTool({ name, arguments: args }, { timeout: CALL_TIMEOUT_MS });
      if (result.isError) throw new Error(`${name}: ${JSON.stringify(result.structuredContent)}`);
      return result.structuredContent as Record<string, unknown>;
    },
    residentMiB: () => statusMiB("VmRSS"),
    peakMiB: () => statusMiB("VmHWM"),
    cpuMs: () =>
      readdirSync(`${proc}/task`).reduce(
        (sum, thread) => sum + Number.parseInt(readFileSync(`${proc}/task/${thread}/schedstat`, "utf8"), 10) / 1e6,
        0,
      ),
    close: () => client.close(),
  };
}

export const startBenchwire = (args: string[] = [], project = tempDir()): Promise<Server> =>
  connect([EXECUTABLE, ...args], project);

/** On SIGUSR2 this server collects its garbage, and prints on `stderr` how many bytes are still reachable. */
export const startWithHeapProbe = (args: string[], project: string): Promise<Server> =>
  connect(["--expose-gc", "--require", resolve("test/rigs/heap-probe.cjs"), EXECUTABLE, ...args], project, "pipe");

export const startEchoServer = (folder = tempDir()): Promise<Server> =>
  connect([resolve("benchmarks/floors/echo-server.mjs")], folder);
