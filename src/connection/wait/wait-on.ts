import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../base/errors.ts";
import type { Connection } from "../connection.ts";
import type { Wait, Waited, WaitStart } from "./wait.ts";

const DEFAULT_REPEAT_MS = 50;

async function keepTyping(connection: Connection, bytes: Buffer, everyMs: number, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      if (connection.state === "open") await connection.write(bytes, signal);
      await sleep(everyMs, undefined, { signal });
    } catch (error) {
      // Ignore failed writes to a board that is restarting: `repeat` exists to outlast that.
      if (!signal.aborted && codeOf(error) !== "disconnected" && codeOf(error) !== "write_timeout") throw error;
    }
  }
}

/** Types `bytes` at once and then again and again, for as long as `wait` runs. A failed write ends the wait. */
export async function whileTyping<T>(
  connection: Connection,
  { bytes, everyMs }: { bytes: Buffer; everyMs: number },
  signal: AbortSignal,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const done = new AbortController();
  const cancel = (): void => done.abort(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener("abort", cancel);
  const typing = keepTyping(connection, bytes, everyMs, done.signal).catch((error: unknown) => done.abort(error));
  try {
    return await wait(done.signal);
  } finally {
    signal.removeEventListener("abort", cancel);
    done.abort();
    await typing;
  }
}

/** Waits on a live connection, typing `repeat` meanwhile. */
export function waitOn(connection: Connection, wait: Wait, start: WaitStart): Promise<Waited> {
  const { repeat, repeat_ms: everyMs = DEFAULT_REPEAT_MS } = wait.args;
  const run = (signal: AbortSignal): Promise<Waited> => wait.run(connection, { ...start, signal });
  if (repeat) connection.prompts.noteRepeating();
  return repeat
    ? whileTyping(connection, { bytes: Buffer.from(repeat), everyMs }, start.signal, run)
    : run(start.signal);
}
