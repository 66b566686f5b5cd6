import type { Job } from "../base/jobs.ts";
import type { FirmwareChoice } from "../board/board-names.ts";
import type { Connection, ConnectionDetails, ProfileFields } from "../connection/connection.ts";
import type { State } from "../connection/output.ts";
import type { PortSettings } from "../connection/settings.ts";
import { isHeld } from "../debug/holds.ts";
import type { GuardSection } from "../guard/section.ts";
import { compact, type NewEvents, takeNewEvents } from "./results.ts";
import { connection } from "./shared-arguments.ts";
import { type Call, defineTool, type Reply } from "./tool.ts";

export interface ConnectionStatus
  extends ConnectionDetails,
    Partial<FirmwareChoice>,
    Partial<PortSettings>,
    ProfileFields,
    Partial<NewEvents> {
  connection: string;
  state: State;
  /** Set while `debug` holds the board's core. */
  halted?: true;
  /** The bounds that its guards set. */
  guard?: Record<string, unknown>;
  received_bytes: number;
  sent_bytes: number;
  unread_bytes: number;
  /** The journal offsets of this opening's output. */
  start: number;
  end: number;
  uptime_ms: number;
  silent_ms: number;
  log_path?: string;
  last_error?: string;
}

export interface StatusResult {
  connections: ConnectionStatus[];
  jobs: { job: string; state: Job<Reply>["state"]; progress?: string; elapsed_ms: number }[];
  project: { directory: string; toolchain?: string };
  config_error?: string;
  guards: Pick<GuardSection, "port" | "vid" | "pid" | "serial_number">[];
  spawn_allow?: readonly string[];
  approvals: { id: string; connection: string; action: string }[];
  read_only?: true;
}

/** How much of a pending action `status` shows: enough to recognise it. The person who approves sees all of it. */
const ACTION_CHARACTERS = 100;

async function statusOf(connection: Connection, call: Call): Promise<ConnectionStatus> {
  const { journal, name, state } = connection;
  const { events, events_omitted } = await takeNewEvents(connection, call);
  const guard = connection.guard.describe(call.caller);
  return compact({
    connection: name,
    state,
    halted: (await isHeld(call.workspace.boards.of(connection))) || undefined,
    ...(await connection.describe()),
    ...call.workspace.boards.of(connection)?.firmware,
    ...connection.settings,
    ...connection.profileFields(),
    guard: guard && compact(guard),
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
  description: "Show connections (settings, lines, guard bounds), jobs and the project.",
  effect: "none",
  input: { connection },
  async run(args, call): Promise<Reply<StatusResult>> {
    const { connections, jobs, projectDir, policy, configError } = call.workspace;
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
        guards: policy.guards.map(({ port, vid, pid, serial_number }) => ({ port, vid, pid, serial_number })),
        spawn_allow: policy.spawnable,
        approvals: policy.approvals.pending().map(({ id, connection, actions }) => ({
          id,
          connection,
          action: actions.join(", ").slice(0, ACTION_CHARACTERS),
        })),
        read_only: call.session.readOnly || undefined,
      },
    };
  },
});
