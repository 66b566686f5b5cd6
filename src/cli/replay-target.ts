import { createInterface } from "node:readline/promises";
import { BenchError } from "../base/errors.ts";
import { killAllChildrenNow } from "../base/process-tree.ts";
import { Bench } from "../bench/bench.ts";
import { clientOptionsOf } from "../bench/options.ts";
import type { Approval } from "../guard/approvals.ts";
import { callOnServer, type RunningServer, ServerRequest } from "../ipc/client.ts";
import { parentPeer } from "../ipc/peer.ts";
import type { ToolRequest } from "../ipc/protocol.ts";
import { runTool } from "../ipc/run-tool.ts";
import type { Target } from "../steps/replay/replay.ts";
import type { Fields } from "../tools/tool.ts";
import { approvalText } from "./approve.ts";
import { noServerError } from "./choose-server.ts";
import type { CommandFlags } from "./flags.ts";
import { serverFor } from "./tools/run.ts";

interface ReplayHost {
  run(request: ToolRequest, signal: AbortSignal): Promise<Fields>;
  pending(): Promise<Approval[]>;
  decide(id: string, approved: boolean): Promise<unknown>;
  close(): Promise<void>;
}

function onServer(server: RunningServer): ReplayHost {
  return {
    run: (request, signal) => callOnServer(server, request, { signal }),
    pending: () => new ServerRequest(server, "pending", {}).result(),
    decide: (id, approved) => new ServerRequest(server, "decide", { id, approved }).result(),
    close: async () => {},
  };
}

function onTemporaryBench(flags: CommandFlags): ReplayHost {
  const bench = new Bench(flags);
  process.on("exit", killAllChildrenNow);
  return {
    run: (request, signal) => runTool(bench, request, { signal }),
    pending: async () => bench.workspace.approvals.pending(),
    async decide(id, approved) {
      await parentPeer(bench.workspace.stateDir).requirePerson();
      return bench.workspace.approvals.decide(id, approved, "terminal");
    },
    close: () => bench.close(),
  };
}

async function askPerson(host: ReplayHost, id: string, signal: AbortSignal): Promise<void> {
  const approval = (await host.pending()).find((each) => each.id === id);
  if (!approval) return;
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new BenchError(
      "approval_needs_terminal",
      `The guard wants a person to approve ${approval.actions.join(", ")}, and there is no terminal to ask in.`,
      'Run this in a terminal. For an unattended bench, the guard needs allow, permit or approval = "token".',
    );
  }
  const keyboard = createInterface({ input: process.stdin, output: process.stdout, historySize: 0 });
  const left = new Promise<string>((resolve) => keyboard.once("close", () => resolve("")));
  process.stdout.write(`\n${approvalText(approval)}`);
  const answer = await Promise.race([keyboard.question("Approve? [y/N] ", { signal }), left]).catch(() => "");
  keyboard.close();
  await host.decide(id, /^y(es)?$/i.test(answer.trim()));
}

/** Chooses where a replay runs: on the server that any other command would use, or else on a temporary bench. */
export async function replayTarget(
  flags: CommandFlags,
  connection?: string,
): Promise<Target & Pick<ReplayHost, "close">> {
  const client = clientOptionsOf(flags);
  const server = await serverFor({ tool: "run", args: { connection }, client }, flags);
  if (connection !== undefined && !server?.connections.includes(connection))
    throw await noServerError(flags, connection);
  const host = server ? onServer(server) : onTemporaryBench(flags);
  return {
    async call(tool, args, signal) {
      signal.throwIfAborted();
      return host.run({ tool, args, client, replay: true }, signal);
    },
    askPerson: (id, signal) => askPerson(host, id, signal),
    close: host.close,
  };
}
