import { randomBytes } from "node:crypto";
import { maskCredentials } from "../../base/credentials.ts";
import { BenchError } from "../../base/errors.ts";
import { Turns } from "../../base/turns.ts";
import type { Connection } from "../../connection/connection.ts";
import type { Call, Reply } from "../../tools/tool.ts";
import { type DialectCall, perClient } from "../dialect.ts";

/** A connection under the id and name that this dialect shows. Every client of a shared bench sees the same. */
export interface Session {
  readonly id: string;
  readonly connection: Connection;
  /** Undefined until a client of this dialect has opened it. */
  name?: string;
  /** Replies that had to leave out the middle of their text. */
  truncations: number;
}

export interface Spawning {
  command?: string;
  name?: string;
  cwd?: string;
  env?: Record<string, string>;
  rows: number;
  cols: number;
}

export const DEFAULT_SIZE = { rows: 40, cols: 120 };

const sessions = new WeakMap<Connection, Session>();
/** `used` has the sessions that this client opened or switched to, in the order of the first time. */
const choiceOf = perClient(() => ({
  used: new Set<Session>(),
  active: undefined as Session | undefined,
  turns: new Turns(),
}));

export function sessionOf(connection: Connection): Session {
  const id = `${connection.kind === "port" ? "serial" : "pty"}-${randomBytes(4).toString("hex")}`;
  const session = sessions.get(connection) ?? { id, connection, truncations: 0 };
  sessions.set(connection, session);
  return session;
}

export function allSessions({ workspace }: Call): Session[] {
  return workspace.connections.all().map(sessionOf);
}

export function activate(session: Session, call: Call): Session {
  const choice = choiceOf(call);
  choice.used.add(session);
  choice.active = session;
  return session;
}

/** It stays active if someone else closes it: what is meant for a board must not run in another session or a new shell. */
export function activeSession(call: Call): Session | undefined {
  return choiceOf(call).active;
}

/** After this client has closed a session. The next is never one that only another client has used. */
export function leave(closed: Session, call: Call): void {
  const choice = choiceOf(call);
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

/** Without an id, the active one. */
export function existingSession(id: string | undefined, call: Call): Session {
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
  request: Spawning,
  call: DialectCall,
): Promise<{ session: Session; command: string }> {
  const { command = defaultShell(), name = maskCredentials(command), cwd, env, rows, cols } = request;
  // A [spawn] rule refuses variables that it does not list. The terminal still tells its size.
  const size = call.workspace.gate.spawnable ? {} : { COLUMNS: cols, LINES: rows };
  const { about } = await call.native("spawn", { command, cwd, env: { ...size, ...env }, rows, cols });
  return {
    session: activate(Object.assign(sessionOf(about as Connection), { name }), call),
    command: maskCredentials(command),
  };
}

/** A client that restarts on a shared bench is asked which session it means, and does not get a local shell. */
export function sessionOrShell(id: string | undefined, call: DialectCall): Promise<Session> {
  return choiceOf(call).turns.take(call.signal, async () => {
    const none = id === undefined && !activeSession(call) && allSessions(call).every(({ name }) => name === undefined);
    if (!none || !call.session.offers("spawn")) return existingSession(id, call);
    return (await spawnSession({ name: "default-shell", ...DEFAULT_SIZE }, call)).session;
  });
}

/** A session that cannot be found is an ordinary result, which each tool words in its own shape. */
export async function orError(shape: (error: string) => Reply, work: () => Promise<Reply>): Promise<Reply> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof NoSession) return shape(`${error.message} ${error.hint}`);
    throw error;
  }
}
