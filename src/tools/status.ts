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
  /** Its name. */
  connection: string;
  /** `lent`: a flasher or another program has the port. An `exited` program stays readable. */
  state: State;
  /** Set while `debug` holds the board's core. */
  halted?: true;
  /**
   * What its guards come to, under the keys of `[[guard]]`. A setpoint also has its last `value`, `held` is your
   * unfinished line, and `note` says when a restart is needed.
   */
  guard?: Record<string, unknown>;
  /** Bytes received since it was opened. */
  received_bytes: number;
  /** Bytes sent since it was opened. */
  sent_bytes: number;
  /** Bytes after your cursor. */
  unread_bytes: number;
  /** The offset at which this opening's output begins. */
  start: number;
  /** The offset after its newest byte. */
  end: number;
  /** Time since it was opened. */
  uptime_ms: number;
  /** Time since it last printed. */
  silent_ms: number;
  /** The file that its text is copied to. */
  log_path?: string;
  /** The port's newest error. */
  last_error?: string;
}

export interface StatusResult {
  /** The connections, or the one that was named. */
  connections: ConnectionStatus[];
  /** The running jobs, and the newest finished ones. */
  jobs: {
    /** Its id. */
    job: string;
    /** Whether it still runs. */
    state: Job<Reply>["state"];
    /** Its newest progress message. */
    progress?: string;
    /** How long it has run. */
    elapsed_ms: number;
  }[];
  /** The server's project. */
  project: {
    /** Its folder. */
    directory: string;
    /** The toolchain that builds it. */
    toolchain?: string;
  };
  /** The mistake in `benchwire.toml`. */
  config_error?: string;
  /** What each guard matches. */
  guards: Pick<GuardSection, "port" | "vid" | "pid" | "serial_number">[];
  /** What `spawn` may run. */
  spawn_allow?: readonly string[];
  /** The dry runs that wait for a person. */
  approvals: {
    /** Its `approval_id`. */
    id: string;
    /** The connection that it is for. */
    connection: string;
    /** The start of what it would do. */
    action: string;
  }[];
  /** This client may only look. */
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
  input: {
    /** Show only this one. */
    connection,
  },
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
