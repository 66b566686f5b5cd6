import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
import { PortConnection } from "../connection/port/port-connection.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { Workspace } from "../tools/tool.ts";
import { sendOnChange } from "./feed.ts";
import { jobView } from "./job-views.ts";
import type { Link } from "./link.ts";
import { crashTime, Stops } from "./stops.ts";
import { type ConnectionSummary, HEARTBEAT_MS, type Overview } from "./views.ts";

const PAUSE_MS = 200;

function latestCrash(connection: Connection): ConnectionSummary["crash"] {
  let latest: CrashSighting | undefined;
  for (let next = connection.crashAfter(connection.start); next; next = connection.crashAfter(next.to)) latest = next;
  if (connection instanceof PortConnection) latest = connection.standingCrash ?? latest;
  const at = latest && crashTime(connection, latest);
  return latest && at !== undefined ? { reason: latest.crash.reason, at } : undefined;
}

async function summaryOf(connection: Connection): Promise<ConnectionSummary> {
  const { name, openedMs, state, exitCode, journal, start, guard, sentBytes } = connection;
  // Avoid a port's `describe`, which would ask the device for its modem lines.
  const where =
    connection instanceof PortConnection
      ? { target: connection.address.port, baud: connection.settings.baud }
      : { target: String((await connection.describe()).command) };
  const counts = { received: journal.end - start, sent: sentBytes };
  return {
    name,
    openedMs,
    state,
    exitCode,
    guarded: guard.rules !== undefined,
    crash: latestCrash(connection),
    ...where,
    ...counts,
  };
}

function subscribeToAll({ connections, approvals, recentJobs }: Workspace, changed: () => void): () => void {
  let each: (() => void)[] = [];
  const renew = (): void => {
    for (const stop of each) stop();
    each = connections.all().map((connection) => connection.subscribe(changed));
    changed();
  };
  const lists = [connections.subscribe(renew), approvals.subscribe(changed), recentJobs.subscribe(changed)];
  const heartbeat = setInterval(changed, HEARTBEAT_MS);
  renew();
  return () => {
    clearInterval(heartbeat);
    for (const stop of [...lists, ...each]) stop();
  };
}

/** Sends the bench's connections, pending approvals, stops and jobs, and sends them again whenever they change. */
export function sendOverviews(bench: Bench, link: Link): Promise<void> {
  const { connections, approvals, recentJobs } = bench.workspace;
  const stops = new Stops(bench);
  const send = async (again: () => void): Promise<void> => {
    const event: Overview = {
      connections: await Promise.all(connections.all().map(summaryOf)),
      stops: await stops.list(again),
      approvals: approvals.pending(),
      jobs: recentJobs.list().map(jobView),
      readOnly: bench.readOnly,
    };
    link.send({ event });
  };
  return sendOnChange(link, PAUSE_MS, (changed) => subscribeToAll(bench.workspace, changed), send);
}
