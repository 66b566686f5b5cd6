import { BenchError } from "../base/errors.ts";
import { projectFolder } from "../bench/places.ts";
import { describeServers, pickServer } from "../ipc/choose.ts";
import { findServers, isListening, notAnswering, type RunningServer, titleOf } from "../ipc/client.ts";
import { listingsElsewhere } from "../ipc/registry.ts";
import type { CommandFlags } from "./flags.ts";
import { printError } from "./output.ts";
import { explainCrash, stateFolderOf } from "./shared-bench.ts";

/** Returns the project's servers, or only the one that --pid names. */
export async function runningServers(flags: CommandFlags): Promise<RunningServer[]> {
  const found = await findServers(stateFolderOf(flags), ({ pid }) => (flags.pid ?? pid) === pid);
  explainCrash(found);
  const { running, unresponsive } = found;
  if (running.length === 0 && unresponsive[0]) throw notAnswering(unresponsive[0]);
  for (const server of unresponsive) printError(notAnswering(server));
  if (running.length === 0 && flags.pid !== undefined)
    throw new BenchError("no_server", `No server of this project has pid ${flags.pid}.`, "Leave out --pid.");
  return running;
}

export async function chooseServer(
  flags: CommandFlags,
  connection?: string,
  needsConnection = true,
): Promise<RunningServer | undefined> {
  return pickServer(await runningServers(flags), connection, needsConnection);
}

/**
 * A hint that names other projects with a running server, since the command was most likely typed in the wrong folder.
 */
export async function otherProjects(flags: CommandFlags, onlyShared = false): Promise<string | undefined> {
  const projects = new Set<string>();
  for (const server of listingsElsewhere(stateFolderOf(flags))) {
    if ((onlyShared && !server.shared) || !(await isListening(server))) continue;
    if (server.project === projectFolder(flags.project))
      return `The ${titleOf(server)} belongs to the folder that was here before. Use that folder's new path, or end the process.`;
    projects.add(server.project);
  }
  if (projects.size === 0) return undefined;
  return `One is running for ${[...projects].join(" and for ")}: give that folder with -C.`;
}

export async function noServerError(flags: CommandFlags, connection?: string): Promise<BenchError> {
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

/** Like `chooseServer`, but throws if no server is running. */
export async function requireServer(flags: CommandFlags, connection?: string): Promise<RunningServer> {
  const server = await chooseServer(flags, connection);
  if (server) return server;
  throw await noServerError(flags, connection);
}
