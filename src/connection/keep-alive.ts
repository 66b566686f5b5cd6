import type { Connection } from "./connection.ts";
import type { PortConnection } from "./port/port-connection.ts";
import { LINE_ENDINGS } from "./settings.ts";

export interface KeepAlive {
  line: string;
  interval_ms: number;
}

/** For each port, the function that starts its keep-alive. */
const starters = new WeakMap<Connection, () => void>();

/**
 * Starts the guard's keep-alive, unless the client is read-only: a mere listener must not hold off the firmware's fail-
 * safe.
 */
export function keepAlive(connection: Connection): void {
  if (!connection.guard.readOnly) starters.get(connection)?.();
}

/**
 * Sends the guard's line again and again while a new connection is open, so that firmware can tell a dead host from an
 * idle agent. If a read-only client opened it, the line waits for someone who acts on the device. It follows edits of
 * the guard, and the journal gets one event each time the sending starts.
 */
export function keepAliveOnceUsed(connection: PortConnection): void {
  let started = false;
  let sending: KeepAlive | undefined;
  let timer: NodeJS.Timeout | undefined;
  let writing = false;

  async function send(): Promise<void> {
    if (writing || !sending) return;
    writing = true;
    const bytes = Buffer.from(sending.line + LINE_ENDINGS[connection.settings.eol]);
    // A failed write is not reported: a lost link is what the firmware is there to notice.
    await connection.writer.writeBetweenLines(bytes).catch(() => {});
    writing = false;
  }

  function follow(): void {
    const { guard, state } = connection;
    const wanted = state === "open" && (started || guard.used) ? guard.rules?.keepAlive : undefined;
    if (wanted?.line === sending?.line && wanted?.interval_ms === sending?.interval_ms) return;
    sending = wanted;
    clearInterval(timer);
    if (!wanted) return;
    connection.record("keep_alive", { ...wanted });
    timer = connection.every(wanted.interval_ms, send);
  }

  starters.set(connection, () => {
    started = true;
    follow();
  });
  connection.subscribe(follow);
  keepAlive(connection);
}
