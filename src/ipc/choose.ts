// Which of a project's running servers a client uses, and whether that server suits the client's flags.
import { BenchError } from "../base/errors.ts";
import { VERSION } from "../base/package-root.ts";
import { type BenchOptions, benchSettingsOf } from "../bench/options.ts";
import { isSameFolder, projectFolder } from "../bench/places.ts";
import { type RunningServer, titleOf } from "./client.ts";
import type { ServerInfo } from "./protocol.ts";

export function describeServers(servers: RunningServer[]): string {
  return servers
    .map((each) => `the ${titleOf(each)} with ${each.connections.join(", ") || "no connection"}`)
    .join("; ");
}

/**
 * Picks the server that holds the connection, or else the only one in use. Among several, the shared bench gets only
 * the calls that need no connection, since otherwise who opened a board would decide which board is written to.
 */
export function pickServer(
  servers: RunningServer[],
  connection: string | undefined,
  needsConnection: boolean,
): RunningServer | undefined {
  const holder = servers.find(({ connections }) => connection !== undefined && connections.includes(connection));
  if (holder) return holder;
  const inUse = servers.filter(({ connections }) => connections.length > 0);
  const candidates = inUse.length > 0 ? inUse : servers;
  const [first] = candidates;
  const unclear = needsConnection && connection === undefined && inUse.length > 1;
  if (candidates.length === 1 || (first?.shared && !unclear)) return first;
  // No server is needed for a connection that none of them holds.
  if (inUse.length === 0 || connection !== undefined) return undefined;
  throw new BenchError(
    "ambiguous_server",
    `Several servers run in this project: ${describeServers(inUse)}.`,
    "Name a connection, or choose with --pid.",
  );
}

/**
 * Returns why a running server does not suit these flags, if it does not. A flag that is not given matches any value.
 */
export function mismatchOf(
  server: ServerInfo & Pick<RunningServer, "project">,
  flags: BenchOptions,
): string | undefined {
  if (server.version !== VERSION) return `is Benchwire ${server.version}, and this is ${VERSION}`;
  if (!isSameFolder(server.project, projectFolder(flags.project)))
    return `was started in ${server.project}, and that folder has been moved`;
  for (const [flag, value] of Object.entries(benchSettingsOf(flags))) {
    const its = server.settings[flag];
    if (its !== value)
      return `runs ${its ? `with ${flag} ${its}` : `without ${flag}`}, and this asks for ${flag} ${value}`;
  }
  return undefined;
}

export function mismatchError(server: RunningServer, mismatch: string): BenchError {
  const holds = server.connections.length > 0 ? ` It holds ${server.connections.join(", ")}.` : "";
  return new BenchError(
    "bench_differs",
    `The ${titleOf(server)} ${mismatch}.${holds}`,
    server.shared
      ? "Run `benchwire stop`, which closes its connections, and try again."
      : "Restart the client that started it, and try again.",
  );
}
