import { Mutex } from "../../base/mutex.ts";
import type { Connections } from "../../connection/connections.ts";
import { logFileIn } from "../../connection/log-mirror.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { DryRun } from "../../guard/approvals.ts";
import { flag, text, withDefault } from "../../tools/arguments.ts";
import type { Call, Fields, SessionRights } from "../../tools/tool.ts";
import { type DialectCall, dialectTool } from "../dialect.ts";
import { baudRate } from "../python-server.ts";
import { dropLogStart, writableLogSize } from "./log-file.ts";
import { connectionOn, detectPort, freeBorrowed } from "./ports.ts";
import { resetOnReturn } from "./reset-on-return.ts";

const DEFAULT_LOG = "logs/serial.log";

/** The background monitor. All clients of a shared bench share one. */
interface Monitor {
  port?: PortConnection;
  logFile?: string;
  startedMs: number;
  startedBy?: SessionRights;
  stopResetting?(): void;
  readonly mutex: Mutex;
}

const monitors = new WeakMap<Connections, Monitor>();

function monitorOf({ workspace: { connections } }: Call): Monitor {
  const monitor = monitors.get(connections) ?? { startedMs: 0, mutex: new Mutex() };
  monitors.set(connections, monitor);
  return monitor;
}

export function monitoredPort(call: Call): PortConnection | undefined {
  const { port } = monitorOf(call);
  return port?.state === "closed" ? undefined : port;
}

/** Resolves a log's path. The default is the file that the monitor writes or last wrote. */
export function logFileFor(path: string | undefined, call: Call): string {
  return logFileIn(call.workspace.projectDir, path ?? monitorOf(call).logFile ?? DEFAULT_LOG);
}

export async function portFor(given: string | undefined, call: Call): Promise<string> {
  return given ?? monitoredPort(call)?.address.port ?? detectPort(call);
}

async function stop(call: DialectCall): Promise<void> {
  const monitor = monitorOf(call);
  const port = monitoredPort(call);
  if (port) await call.native("close", { connection: port.name });
  monitor.stopResetting?.();
  monitor.port = monitor.stopResetting = undefined;
}

function statusOf(call: Call): Fields {
  const port = monitoredPort(call);
  const { startedMs, stopResetting } = monitorOf(call);
  return {
    running: port !== undefined,
    port: port?.address.port ?? null,
    ...(port && { state: port.state, baud: port.settings.baud, reset_on_connect: stopResetting !== undefined }),
    log_path: logFileFor(undefined, call),
    uptime_s: port ? Math.round(performance.now() - startedMs) / 1000 : 0,
    last_error: port?.lastError ?? null,
  };
}

/** Resets the board if it can. Otherwise returns why not, since the monitor runs either way. */
async function tryReset(port: PortConnection, { workspace, session, signal }: Call): Promise<Fields> {
  if (session.readOnly) return { reset: false, hint: "--read-only is in force, so the board was not reset." };
  try {
    const mark = await workspace.boards.get(port.name, "be reset").resetIfPossible("reset", signal);
    return typeof mark === "number" ? { reset: true } : { reset: false, hint: mark.message };
  } catch (error) {
    if (error instanceof DryRun) return { reset: false, ...error.fields };
    throw error;
  }
}

export const startMonitor = dialectTool({
  name: "start_monitor",
  description:
    "Record the board's output to a log file in the background. It reconnects by itself, and need not be closed for flash or reset. There is one monitor: starting again replaces it.",
  effect: "bench",
  destructive: true,
  takesToken: true,
  needs: ["open", "close"],
  input: {
    port: text("Default: the only ESP board"),
    baud: baudRate,
    log_path: text(`A .log file in the project. Default ${DEFAULT_LOG}`),
    truncate: withDefault(false, flag("Empty the log first")),
    reset_on_connect: withDefault(true, flag("Reset the board on every connect, so that the log has its whole boot")),
  },
  run(args, call) {
    const { workspace, session, signal } = call;
    const monitor = monitorOf(call);
    return monitor.mutex.runExclusive(signal, async () => {
      if (args.truncate) workspace.policy.requireWritable("write");
      const logFile = logFileFor(args.log_path ?? DEFAULT_LOG, call);
      const path = await portFor(args.port, call);
      const open = await connectionOn(path, call);
      const onlyJoins = session.ownConnections !== undefined && monitor.startedBy !== session;
      // A read-only client may not stop another's monitor. Let that refusal come now, before a second port writes to
      // the log.
      if (onlyJoins && open !== monitoredPort(call)) await stop(call);
      for (const each of workspace.ports.ports()) each.flushLog();
      const oldBytes = writableLogSize(logFile);
      const log_path = open?.logPath === logFile ? undefined : logFile;
      const { about } = await call.native("open", { port: path, baud: args.baud, log_path, profile: "none" });
      const port = about as PortConnection;
      if (port !== monitor.port) await stop(call);
      // Truncate the log only now, so that a start that fails loses nothing.
      if (args.truncate) dropLogStart(logFile, oldBytes);
      if (!session.readOnly) {
        monitor.stopResetting?.();
        monitor.stopResetting = args.reset_on_connect
          ? resetOnReturn(workspace.boards.get(port.name, "be reset"))
          : undefined;
      }
      if (!onlyJoins || port !== monitor.port)
        Object.assign(monitor, { port, logFile, startedMs: performance.now(), startedBy: session });
      const reset = args.reset_on_connect ? await tryReset(port, call) : { reset: false };
      return { fields: { ok: true, ...statusOf(call), ...reset } };
    });
  },
});

export const closeMonitor = dialectTool({
  name: "close_monitor",
  description: "Stop the monitor and free its port. The log stays searchable.",
  effect: "bench",
  destructive: true,
  needs: ["close"],
  input: {},
  async run(_, call) {
    await monitorOf(call).mutex.runExclusive(call.signal, () => stop(call));
    if (!call.session.readOnly) await freeBorrowed(call, monitoredPort(call));
    return { fields: { ok: true, running: false } };
  },
});

export const monitorStatus = dialectTool({
  name: "monitor_status",
  description: "Show whether the monitor runs, its port and log file, its uptime and its last error.",
  effect: "none",
  needs: ["status"],
  input: {},
  run: async (_, call) => ({ fields: statusOf(call) }),
});
