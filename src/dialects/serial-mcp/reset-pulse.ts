import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, unsupported } from "../../base/errors.ts";
import { markBootNow } from "../../board/reset.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import type { LineLevels } from "../../transport/transport.ts";

export interface Pulse {
  held: LineLevels;
  holdMs: number;
  released: LineLevels;
}

/** A reset with the caller's own levels, which are released even if it is cancelled. Returns the offset before it. */
export async function resetByPulse(connection: PortConnection, pulse: Pulse, signal: AbortSignal): Promise<number> {
  const { lines } = connection.openTransport();
  if (!lines)
    throw unsupported(`${connection.name} has no DTR or RTS line.`, "Ask for no reset, and press the board's button.");
  // Custom DTR/RTS levels need the `control` permission as well as `reset`.
  connection.guard.admit({ type: "reset" }, { type: "control" });
  const mark = await markBootNow(connection, "reset");
  try {
    await lines.set(pulse.held);
    await sleep(pulse.holdMs, undefined, { signal });
  } finally {
    // A board with native USB may have left the bus by now.
    await lines.set(pulse.released).catch((error: unknown) => {
      if (codeOf(error) !== "disconnected") throw error;
    });
  }
  return mark;
}
