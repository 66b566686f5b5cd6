import { stampNow } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Board } from "../../board/board.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { resetStyleOf, vanishesOnReset } from "../../devices/reset.ts";

/** A board with native USB leaves the bus within this time of a reset, and some leave it twice. */
const VANISHES_WITHIN_US = 3_000_000;
const CAUSE = "reconnect";

/**
 * True if a reset made the port vanish. A board with unknown native USB gives itself away by vanishing after our own
 * reset.
 */
function vanishedByReset({ journal, settings, address, exchanges }: PortConnection): boolean {
  if (!exchanges.idle) return true;
  const nativeUsb = vanishesOnReset(settings.reset_style ?? resetStyleOf(address.info) ?? "generic");
  const sinceUs = stampNow().monoUs - VANISHES_WITHIN_US;
  for (const { event, detail, monoUs } of journal.eventsNewestFirst()) {
    // Stop at `open`: earlier events may be on another server's clock.
    if (monoUs < sinceUs || event === "open") break;
    if (event === "boot" && (nativeUsb ? detail.cause !== "reboot" : detail.cause === CAUSE)) return true;
  }
  return false;
}

/**
 * Resets the board each time its port comes back, unless a reset made it vanish, which would loop for ever. Nobody can
 * approve this, so a guard must permit resets. Returns a function that stops it.
 */
export function resetOnReturn(board: Board): () => void {
  const { connection } = board;
  const stopped = new AbortController();
  const { signal } = stopped;
  let before = connection.state;
  let due = false;
  const reset = async (): Promise<void> => {
    const { readOnly, rules } = connection.guard;
    if (!readOnly && (!rules || rules.permits.includes("reset"))) await board.resetIfPossible(CAUSE, signal);
  };
  const unsubscribe = connection.subscribe(() => {
    const { state } = connection;
    if (state === before) return;
    const wanted = due && state === "open";
    due = before === "open" && state === "reconnecting" && !vanishedByReset(connection);
    before = state;
    if (!wanted) return;
    reset().catch((error: unknown) => {
      if (!signal.aborted) connection.noteError(`The reset after reconnecting failed: ${messageOf(error)}`);
    });
  });
  return () => {
    unsubscribe();
    stopped.abort();
  };
}
