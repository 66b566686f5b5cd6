import { BenchError } from "../base/errors.ts";
import { projectFolder } from "../bench/places.ts";
import { describeServers, pickServer } from "../ipc/choose.ts";
import { isListening, notAnswering, type Running, survey, titleOf } from "../ipc/client.ts";
import { listingsElsewhere } from "../ipc/registry.ts";
import type { CommandFlags } from "./flags.ts";
import { tellError } from "./output.ts";
import { explainCrash, stateOf } from "./shared-bench.ts";

/** The project's servers, or the one that --pid names. */
export async function runningServers(flags: CommandFlags): Promise<Running[]> {
  const found = await survey(stateOf(flags), ({ pid }) => (flags.pid ?? pid) === pid);
  explainCrash(found);
  const { running, silent } = found;
  if (running.length === 0 && silent[0]) throw notAnswering(silent[0]);
  for (const server of silent) tellError(notAnswering(server));
  if (running.length === 0 && flags.pid !== undefined)
    throw new BenchError("no_server", `No server of this project has pid ${flags.pid}.`, "Leave out --pid.");
  return running;
}

export async function chooseServer(
  flags: CommandFlags,
  connection?: string,
  needsConnection = true,
): Promise<Running | undefined> {
  return pickServer(await runningServers(flags), connection, needsConnection);
}

/** Most often the command was typed in another folder than the one the client gave its server. */
export async function otherProjects(flags: CommandFlags, onlyShared = false): Promise<string | undefined> {
  const projects = new Set<string>();
  for (const server of listingsElsewhere(stateOf(flags))) {
    if ((onlyShared && !server.shared) || !(await isListening(server))) continue;
    if (server.project === projectFolder(flags.project))
      return `The ${titleOf(server)} belongs to the folder that was here before. Use that folder's new path, or end the process.`;
    projects.add(server.project);
  }
  if (projects.size === 0) return undefined;
  return `One is running for ${[...projects].join(" and for ")}: give that folder with -C.`;
}

export async function noServer(flags: CommandFlags, connection?: string): Promise<BenchError> {
  const servers = await runningServers(flags);
  if (servers.length > 0) {
    const missing = connection === undefined ? "No connection is open" : `No connection named "${connection}" is open`;
    return new BenchError("unknown_connection", `${missing}.`, `Running now: ${describeServers(servers)}.`);
  }
  return new BenchError(
    "no_server",
    `No Benchwire server is running for ${projectFolder(flags.project)}.`,
    (await otherProjects(flags)) ??
      "Start your MCP client, or `benchwire open PORT`. If the server has --state-dir, give that here too.",
  );
}

/** For a command that makes no sense without a running server. */
export async function needServer(flags: CommandFlags, connection?: string): Promise<Running> {
  const server = await chooseServer(flags, connection);
  if (server) return server;
  throw await noServer(flags, connection);
}
