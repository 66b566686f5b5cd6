import { Bench } from "../bench/bench.ts";
import { Session } from "../bench/session.ts";
import { Host } from "../ipc/host.ts";
import { listen } from "../ipc/listen.ts";
import { serveOnStdio } from "../mcp/streams.ts";
import type { ServerFlags } from "./flags.ts";
import { startHttp } from "./http-flags.ts";
import { runUntil } from "./lifetime.ts";
import { printError } from "./output.ts";

/** Runs a private bench. On stdio it ends with its client, and on HTTP with a signal. */
export async function runOwnServer(flags: ServerFlags): Promise<never> {
  const bench = new Bench(flags);
  if (bench.workspace.configError) printError(bench.workspace.configError);
  const session = await Session.open(bench, flags);
  const ended = (await startHttp(session, flags)) ? new Promise<void>(() => {}) : serveOnStdio(session);
  listen(new Host(bench)).catch(printError);
  return runUntil(bench, ended);
}
