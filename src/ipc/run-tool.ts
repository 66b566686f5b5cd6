import type { Bench } from "../bench/bench.ts";
import { type CallOptions, Session, type SessionOptions } from "../bench/session.ts";
import type { Fields } from "../tools/tool.ts";
import type { ToolRequest } from "./protocol.ts";

/** All shell commands share one cursor, so that `read` continues where the last command stopped. */
const SHELL_CURSOR = "command-line";
/**
 * A replay has its own cursor, because each cursor hears of a crash only once and a shell command could take the
 * report.
 */
const REPLAY_CURSOR = "replay";

/**
 * Runs a tool for the command line. No client times out there, so the call becomes a job only if `wait_ms` asks for
 * one.
 */
export async function runTool(
  bench: Bench,
  { tool, args, client, replay }: ToolRequest,
  {
    grantedTools,
    ...options
  }: Pick<CallOptions, "signal" | "clientLeft" | "progress"> & Pick<SessionOptions, "grantedTools">,
): Promise<Fields> {
  const caller = bench.workspace.cursors.get(replay ? REPLAY_CURSOR : SHELL_CURSOR);
  const session = await Session.open(bench, { tools: client.tools, readOnly: client.readOnly, grantedTools, caller });
  return session.call(tool, args, { ...options, unrecorded: replay, neverJob: true });
}
