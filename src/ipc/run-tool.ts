import type { Bench } from "../bench/bench.ts";
import { type CallOptions, Session, type SessionOptions } from "../bench/session.ts";
import type { Fields } from "../tools/tool.ts";
import type { ToolRequest } from "./protocol.ts";

/** All commands typed in a shell are one reader, so that a `read` goes on where the last command stopped. */
const SHELL_CURSOR = "command-line";
/** A crash is told once to each reader, so a command typed during a replay must not take it from the replay. */
const REPLAY_CURSOR = "replay";

/** Runs a tool for the command line, where nothing times out: it becomes a job only if `wait_ms` asks for that. */
export async function runTool(
  bench: Bench,
  { tool, args, client, replay }: ToolRequest,
  {
    grantedTools,
    ...options
  }: Pick<CallOptions, "signal" | "clientLeft" | "progress"> & Pick<SessionOptions, "grantedTools">,
): Promise<Fields> {
  const caller = bench.cursors.get(replay ? REPLAY_CURSOR : SHELL_CURSOR);
  const session = await Session.open(bench, { tools: client.tools, readOnly: client.readOnly, grantedTools, caller });
  return session.call(tool, args, { ...options, unrecorded: replay, neverJob: true });
}
