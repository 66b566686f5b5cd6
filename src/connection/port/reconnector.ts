import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.ts";
import type { RecordEvent } from "../../journal/events.ts";
import type { Address } from "./address.ts";

/** Limits reconnecting, which by default never gives up. Under a policy, each attempt is journalled. */
export interface ReconnectPolicy {
  enabled: boolean;
  /** The pause before the next attempt, or undefined if there is to be none. */
  delayMs(failures: number): number | undefined;
}

/** Retries quickly at first, because a board with native USB prints its boot as soon as it is back. */
function defaultDelayMs(goneMs: number, local: boolean): number {
  return goneMs < 3000 && local ? 20 : goneMs < 30_000 ? 200 : 1000;
}

/** Such a port is never reopened: the system reuses a pty's number for the next terminal, which may be a person's shell. */
const NUMBERED_PTY = /^\/dev\/(pts\/\d+|ttys\d+)$/;

export interface LostPort {
  readonly address: Address;
  reconnect(signal: AbortSignal): Promise<void>;
  record: RecordEvent;
}

/** Decides whether and when a port that is gone is tried again, and counts the tries. */
export class Reconnector {
  attempts = 0;
  successes = 0;
  policy: ReconnectPolicy | undefined;
  private lostMs = 0;
  private tries: AbortController | undefined;
  private readonly port: LostPort;
  private readonly gaveUp: () => void;

  constructor(port: LostPort, gaveUp: () => void) {
    this.port = port;
    this.gaveUp = gaveUp;
  }

  get reopenable(): boolean {
    return !NUMBERED_PTY.test(this.port.address.port);
  }

  /** Starts the clock, and returns the state that the port is now in. */
  lost(): "reconnecting" | "disconnected" {
    this.lostMs = performance.now();
    return this.policy && !(this.reopenable && this.policy.enabled) ? "disconnected" : "reconnecting";
  }

  start(): void {
    this.stop();
    if (!this.reopenable) return;
    this.tries = new AbortController();
    void this.keepTrying(this.tries.signal);
  }

  stop(): void {
    this.tries?.abort();
  }

  async attempt(reopen: () => Promise<void>): Promise<void> {
    const attempt = ++this.attempts;
    // Do not journal the default's attempts: there are up to fifty a second.
    if (this.policy) this.port.record("reconnect_start", { attempt });
    try {
      await reopen();
    } catch (error) {
      if (this.policy) this.port.record("reconnect_failed", { attempt, error: messageOf(error) });
      throw error;
    }
  }

  /** Ends the tries, and returns how long the port was gone, in milliseconds. */
  succeeded(): number {
    this.stop();
    this.successes++;
    return Math.round(performance.now() - this.lostMs);
  }

  private async keepTrying(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      const { policy, port, lostMs } = this;
      const delayMs = policy
        ? policy.delayMs(failures)
        : defaultDelayMs(performance.now() - lostMs, port.address.local);
      if (delayMs === undefined) {
        if (policy?.enabled) port.record("reconnect_exhausted", {});
        return this.gaveUp();
      }
      // Ignore the result: a failure is kept in the port's `lastError`, and a success aborts this loop.
      await sleep(delayMs, undefined, { signal })
        .then(() => port.reconnect(signal))
        .catch(() => {});
    }
  }
}
