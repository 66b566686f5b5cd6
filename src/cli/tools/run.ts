import { BenchError } from "../../base/errors.ts";
import { cancelled } from "../../base/jobs.ts";
import { killAllChildrenNow } from "../../base/process-tree.ts";
import { Bench } from "../../bench/bench.ts";
import { clientOptionsOf } from "../../bench/options.ts";
import { mismatchError, mismatchOf } from "../../ipc/choose.ts";
import { type CallWatch, callOnServer, type RunningServer } from "../../ipc/client.ts";
import type { ToolRequest } from "../../ipc/protocol.ts";
import { runTool } from "../../ipc/run-tool.ts";
import { GUARDED_TOOLS } from "../../tools/table.ts";
import type { Fields } from "../../tools/tool.ts";
import { chooseServer, noServerError, runningServers } from "../choose-server.ts";
import type { CommandFlags } from "../flags.ts";
import { untilSignal } from "../lifetime.ts";
import { printError } from "../output.ts";
import { joinShared } from "../shared-bench.ts";
import { ProgressBar } from "./render.ts";

export function connectionIn({ connection, connections }: Fields): string | undefined {
  const [name] = [connection ?? connections ?? []].flat();
  return name === undefined ? undefined : String(name);
}

/** Whether a call that names no connection falls back on the open one. */
function needsConnection(tool: string, args: Fields): boolean {
  if (tool === "status") return false;
  if (tool === "profile") return args.action === "save";
  if (tool === "flash" || tool === "test") return args.port === undefined;
  return GUARDED_TOOLS.some(({ name, input }) => name === tool && input.connection);
}

export async function serverFor({ tool, args }: ToolRequest, flags: CommandFlags): Promise<RunningServer | undefined> {
  const opens = GUARDED_TOOLS.some(({ name, opens }) => name === tool && opens);
  const server = await chooseServer(flags, connectionIn(args), needsConnection(tool, args));
  if (opens && (!server || server.shared)) return joinShared(flags);
  const mismatch = server && mismatchOf(server, flags);
  if (!mismatch) return server;
  if (server.connections.length > 0) throw mismatchError(server, mismatch);
  return opens ? joinShared(flags) : undefined;
}

/** Runs a call on a temporary bench. `wait_ms` is dropped, because a job would end with that bench. */
async function runOnTemporaryBench(flags: CommandFlags, request: ToolRequest, watch: CallWatch): Promise<Fields> {
  const { wait_ms: _, ...args } = request.args;
  const bench = new Bench(flags);
  process.on("exit", killAllChildrenNow);
  try {
    return await runTool(bench, { ...request, args }, watch);
  } catch (error) {
    const wantsConnection = error instanceof BenchError && /^No connection/.test(error.message);
    throw wantsConnection && error.code === "unknown_connection"
      ? await noServerError(flags, connectionIn(args))
      : error;
  } finally {
    await bench.close();
  }
}

export async function runToolCommand(tool: string, args: Fields, flags: CommandFlags): Promise<Fields> {
  const request = { tool, args, client: clientOptionsOf(flags) };
  const server = await serverFor(request, flags);
  if (!server && tool === "status" && (await runningServers(flags)).length === 0)
    printError(await noServerError(flags));
  const [bar, interruption] = [new ProgressBar(), new AbortController()];
  let ending: string | undefined;
  void untilSignal().then((signal) => {
    ending = signal;
    interruption.abort(cancelled(tool));
  });
  // Ctrl-C is a person's cancel. Other signals come from a closed terminal or a time limit, which no flasher should feel.
  const clientLeft = (): boolean => ending !== "SIGINT";
  const watch: CallWatch = { signal: interruption.signal, clientLeft, progress: (progress) => bar.show(progress) };
  try {
    return await (server ? callOnServer(server, request, watch) : runOnTemporaryBench(flags, request, watch));
  } finally {
    bar.clear();
  }
}
