import { BenchError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { Bench } from "../bench/bench.ts";
import { viewFor } from "../bench/client-view.ts";
import { callTool, type Request } from "../tools/call-tool.ts";
import type { Fields } from "../tools/tool.ts";
import type { ToolRequest } from "./protocol.ts";

/** All commands typed in a shell are one reader, so that a `read` goes on where the last command stopped. */
const SHELL_CURSOR = "command-line";
/** A crash is told once to each reader, so a command typed during a replay must not take it from the replay. */
const REPLAY_CURSOR = "replay";

/** Runs a tool for the command line, where nothing times out: it becomes a job only if `wait_ms` asks for that. */
export async function runTool(
  bench: Bench,
  { tool: name, args, client, replay }: ToolRequest,
  request: Pick<Request, "signal" | "progress">,
): Promise<Fields> {
  const workspace = viewFor(bench, client);
  const tool = workspace.tools.find((each) => each.name === name);
  if (!tool) {
    const readOnly = workspace.gate.readOnly;
    throw new BenchError(
      readOnly ? "read_only" : "tool_not_offered",
      `${name} is not offered: ${readOnly ? "--read-only is in force" : "--tools leaves it out, or it needs a [[guard]] in benchwire.toml"}.`,
      "Check the flags of this command and of the running server.",
    );
  }
  const caller = bench.cursors.get(replay ? REPLAY_CURSOR : SHELL_CURSOR);
  const call = { ...request, workspace, caller, unrecorded: replay };
  if ("wait_ms" in tool.input) return callTool(tool, { wait_ms: LIMITS.timeoutMs, ...args }, call);
  return callTool({ ...tool, neverJob: true }, args, call);
}
