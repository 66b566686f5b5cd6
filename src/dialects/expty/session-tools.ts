import { basename } from "node:path";
import { LIMITS } from "../../base/limits.ts";
import type { Connection } from "../../connection/connection.ts";
import { localTime } from "../../connection/log/entries.ts";
import { PortConnection } from "../../connection/port/port-connection.ts";
import { listPorts } from "../../devices/discovery.ts";
import { dictionary, required, text, verbatim, withDefault } from "../../tools/arguments.ts";
import { terminalSide } from "../../tools/shared-arguments.ts";
import type { Fields, Reply } from "../../tools/tool.ts";
import { dialectTool } from "../dialect.ts";
import { bareResult, baudRate, portLabels, usbId } from "../python-server.ts";
import {
  activate,
  activateNext,
  activeSession,
  allSessions,
  DEFAULT_SIZE,
  existingSession,
  orError,
  sessionOf,
  spawnSession,
} from "./sessions.ts";

export const errorText = (error: string): Reply => bareResult(`Error: ${error}`);

/** Describes a connection's port or program, as fields and in words. */
export async function describeTarget(
  connection: Connection,
): Promise<{ facts: Fields; label: string; display: string }> {
  if (connection instanceof PortConnection) {
    const [port, baudrate] = [connection.address.port, connection.settings.baud];
    const label = `${port}@${baudrate}`;
    return { facts: { type: "serial", port, baudrate }, label, display: `Serial ${label} (${connection.state})` };
  }
  const { command, pid } = await connection.describe();
  const label = String(command);
  return { facts: { type: "pty", command }, label, display: `PTY ${label} (pid ${pid}, ${connection.state})` };
}

export const spawn = dialectTool({
  name: "spawn",
  description:
    "Run a program (a shell, ssh, python3, gdb) on a terminal that stays open. It becomes the active session.",
  effect: "device",
  needs: ["spawn"],
  input: {
    command: text("Quoted as in a shell, but no shell is run. Default: the user's shell", LIMITS.writeBytes),
    name: text(),
    cwd: text(),
    env: dictionary(verbatim()),
    rows: withDefault(DEFAULT_SIZE.rows, terminalSide),
    cols: withDefault(DEFAULT_SIZE.cols, terminalSide),
  },
  async run(args, call) {
    const { session, command } = await spawnSession(args, call);
    const { id, name } = session;
    return { fields: { success: true, session_id: id, name, command, message: `Session '${id}' runs ${command}.` } };
  },
});

export const serial = dialectTool({
  name: "serial",
  description: "Open a serial port. It becomes the active session.",
  effect: "bench",
  takesToken: true,
  needs: ["open"],
  input: { port: withDefault("/dev/ttyUSB0", text()), baudrate: baudRate, name: text() },
  async run({ port, baudrate, name }, call) {
    const { about } = await call.native("open", { port, baud: baudrate, profile: "none" });
    const session = activate(sessionOf(about as Connection), call);
    // A read-only client may not rename a session, since every client of a shared bench sees the name.
    const kept = call.session.readOnly ? session.name : undefined;
    session.name = kept ?? name ?? session.name ?? `${port}@${baudrate}`;
    const message = `Session '${session.id}' is open on ${port} at ${baudrate} baud.`;
    return { fields: { success: true, session_id: session.id, port, baudrate, message } };
  },
});

export const listPortsTool = dialectTool({
  name: "list_ports",
  description: "List the serial ports.",
  effect: "none",
  needs: ["list_ports"],
  input: {},
  run: async () =>
    bareResult(
      (await listPorts()).map((info) => ({
        device: info.port,
        name: basename(info.port),
        ...portLabels(info),
        vid: usbId(info.vid),
        pid: usbId(info.pid),
        manufacturer: info.manufacturer ?? null,
      })),
    ),
});

export const listSessions = dialectTool({
  name: "list_sessions",
  description: "List the sessions, and say which is active and which are alive.",
  effect: "none",
  needs: ["status"],
  input: {},
  async run(_, call) {
    const active = activeSession(call);
    const listed = allSessions(call).map(async (session) => {
      const { id, name, connection } = session;
      const { facts, label, display } = await describeTarget(connection);
      const openedUs = (Date.now() - performance.now() + connection.openedMs) * 1000;
      return {
        id,
        name: name ?? label,
        ...facts,
        created_at: localTime(openedUs).replace(" ", "T"),
        active: session === active,
        alive: connection.state === "open",
        display,
        connection: connection.name,
      };
    });
    return bareResult(await Promise.all(listed));
  },
});

export const switchSession = dialectTool({
  name: "switch_session",
  description: "Choose the session that calls without session_id go to.",
  effect: "bench",
  needs: ["status"],
  input: { session_id: required(text()) },
  run: ({ session_id }, call) =>
    orError(errorText, async () =>
      bareResult(`Active session switched to '${activate(existingSession(session_id, call), call).id}'.`),
    ),
});

export const closeSession = dialectTool({
  name: "close_session",
  description: "End a session's program and its children, or free its port.",
  effect: "bench",
  destructive: true,
  needs: ["close"],
  input: { session_id: text() },
  run: ({ session_id }, call) =>
    orError(errorText, async () => {
      const session = existingSession(session_id, call);
      await call.native("close", { connection: session.connection.name });
      activateNext(session, call);
      return bareResult(`Session '${session.id}' closed.`);
    }),
});
