import { randomBytes } from "node:crypto";
import { maskCredentials } from "../../base/credentials.ts";
import { BenchError } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import type { Connection } from "../../connection/connection.ts";
import type { Call, Reply } from "../../tools/tool.ts";
import { type DialectCall, perClient } from "../dialect.ts";

/** A connection under the id and name that this dialect shows. Every client of a shared bench sees the same. */
export interface TerminalSession {
  readonly id: string;
  readonly connection: Connection;
  /** The session's name. It is undefined until a client of this dialect has opened the connection. */
  name?: string;
  /** How many replies had to leave out the middle of their text. */
  truncations: number;
}

export interface SpawnRequest {
  command?: string;
  name?: string;
  cwd?: string;
  env?: Record<string, string>;
  rows: number;
  cols: number;
}

export const DEFAULT_SIZE = { rows: 40, cols: 120 };

const sessions = new WeakMap<Connection, TerminalSession>();
/** Each client's active session. `used` has those that it opened or switched to, in order of first use. */
const clientStateOf = perClient(() => ({
  used: new Set<TerminalSession>(),
  active: undefined as TerminalSession | undefined,
  mutex: new Mutex(),
}));

export function sessionOf(connection: Connection): TerminalSession {
  const id = `${connection.kind === "port" ? "serial" : "pty"}-${randomBytes(4).toString("hex")}`;
  const session = sessions.get(connection) ?? { id, connection, truncations: 0 };
  sessions.set(connection, session);
  return session;
}

export function allSessions({ workspace }: Call): TerminalSession[] {
  return workspace.connections.all().map(sessionOf);
}

export function activate(session: TerminalSession, call: Call): TerminalSession {
  const choice = clientStateOf(call);
  choice.used.add(session);
  choice.active = session;
  return session;
}

/**
 * Returns the active session, even if another client has closed it: input meant for a board must not go to another
 * session or a new shell.
 */
export function activeSession(call: Call): TerminalSession | undefined {
  return clientStateOf(call).active;
}

/**
 * Picks the next active session after this client has closed one. It is never one that only another client has used.
 */
export function activateNext(closed: TerminalSession, call: Call): void {
  const choice = clientStateOf(call);
  const present = new Set(allSessions(call));
  for (const session of choice.used) if (!present.has(session)) choice.used.delete(session);
  if (choice.active === closed) [choice.active] = choice.used;
}

class NoSession extends BenchError {
  constructor(id: string | undefined, call: Call) {
    const ids = allSessions(call).map((session) => session.id);
    super(
      "unknown_connection",
      id === undefined ? "No session is active." : `Session '${id}' not found.`,
      ids.length > 0 ? `Give one of these as session_id: ${ids.join(", ")}.` : "Start one with spawn or serial.",
    );
  }
}

/** Finds a session by id. The default is the active one. */
export function existingSession(id: string | undefined, call: Call): TerminalSession {
  const wanted = id ?? activeSession(call)?.id;
  const session = allSessions(call).find((each) => each.id === wanted);
  if (session) return session;
  throw new NoSession(wanted, call);
}

function defaultShell(): string {
  const shell = process.platform === "win32" ? "powershell.exe" : process.env.SHELL || "bash";
  return /\s/.test(shell) ? `"${shell}"` : shell;
}

export async function spawnSession(
  request: SpawnRequest,
  call: DialectCall,
): Promise<{ session: TerminalSession; command: string }> {
  const { command = defaultShell(), name = maskCredentials(command), cwd, env, rows, cols } = request;
  // Leave out COLUMNS and LINES under a [spawn] rule, which refuses unlisted variables. The terminal still reports its
  // size.
  const size = call.workspace.policy.spawnable ? {} : { COLUMNS: cols, LINES: rows };
  const { about } = await call.native("spawn", { command, cwd, env: { ...size, ...env }, rows, cols });
  return {
    session: activate(Object.assign(sessionOf(about as Connection), { name }), call),
    command: maskCredentials(command),
  };
}

/**
 * Finds the session, or starts a shell if there is none at all. A client that restarts on a shared bench must name its
 * session instead.
 */
export function sessionOrShell(id: string | undefined, call: DialectCall): Promise<TerminalSession> {
  return clientStateOf(call).mutex.runExclusive(call.signal, async () => {
    const none = id === undefined && !activeSession(call) && allSessions(call).every(({ name }) => name === undefined);
    if (!none || !call.session.offers("spawn")) return existingSession(id, call);
    return (await spawnSession({ name: "default-shell", ...DEFAULT_SIZE }, call)).session;
  });
}

/** Turns a missing session into an ordinary result, in the shape that each tool gives. */
export async function orError(shape: (error: string) => Reply, work: () => Promise<Reply>): Promise<Reply> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof NoSession) return shape(`${error.message} ${error.hint}`);
    throw error;
  }
}
