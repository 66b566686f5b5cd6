import type { Connection } from "../connection/connection.ts";
import { PortConnection } from "../connection/port/port-connection.ts";
import { newsOf, tidy } from "./call-tool.ts";
import { profileFields } from "./port-settings.ts";
import { connection } from "./shared-arguments.ts";
import { type Call, defineTool, type Fields } from "./tool.ts";

/** Enough to recognise a preview by. The person who approves it sees all of it. */
const ACTION_CHARACTERS = 100;

async function statusOf(connection: Connection, call: Call): Promise<Fields> {
  const { journal, name, state } = connection;
  const { events, events_omitted } = await newsOf(connection, call);
  const guard = connection.gate.describe(call.caller);
  return tidy({
    connection: name,
    state,
    ...(await connection.describe()),
    ...call.workspace.boards.of(connection)?.firmware,
    ...connection.settings,
    ...(connection instanceof PortConnection && profileFields(connection)),
    guard: guard && tidy(guard),
    received_bytes: journal.end - connection.start,
    sent_bytes: connection.sentBytes,
    unread_bytes: journal.end - call.caller.cursor(connection),
    start: connection.start,
    end: journal.end,
    uptime_ms: Math.round(performance.now() - connection.openedMs),
    silent_ms: Math.round(performance.now() - connection.lastHeardMs),
    log_path: connection.logPath,
    last_error: connection.lastError,
    problems: journal.problems,
    events,
    events_omitted,
  });
}

export const statusTool = defineTool({
  name: "status",
  description:
    "Show connections (state, settings, counters, modem lines, guard bounds, last error), jobs and the project.",
  effect: "none",
  input: { connection },
  async run(args, call) {
    const { connections, jobs, projectDir, gate, configError } = call.workspace;
    const shown = args.connection === undefined ? connections.all() : [connections.get(args.connection)];
    const firmware = await call.workspace.firmware().catch(() => undefined);
    return {
      fields: {
        connections: await Promise.all(shown.map((each) => statusOf(each, call))),
        jobs: jobs.list().map(([job, { state, progress, elapsedMs }]) => ({
          job,
          state,
          progress: state === "running" ? progress?.message : undefined,
          elapsed_ms: elapsedMs,
        })),
        project: { directory: projectDir, toolchain: firmware?.toolchain },
        config_error: configError?.message,
        guards: gate.guards.map(({ port, vid, pid, serial_number }) => ({ port, vid, pid, serial_number })),
        spawn_allow: gate.spawnable,
        approvals: gate.approvals.pending().map(({ id, connection, actions }) => ({
          id,
          connection,
          action: actions.join(", ").slice(0, ACTION_CHARACTERS),
        })),
        read_only: call.session.readOnly || undefined,
      },
    };
  },
});
