import type { Board } from "../board/board.ts";
import type { DebugLock } from "../board/debug-access.ts";

/** The chips that `debug` has left halted. Every reply asks, so this loads none of the debugger. */
export const heldChips = new Set<DebugLock>();

export const HELD_HINT = "debug holds the core halted. A debug without hold lets it run.";

export async function isHeld(board: Board | undefined): Promise<boolean> {
  const access = heldChips.size > 0 ? await board?.debugAccess().catch(() => undefined) : undefined;
  return access !== undefined && heldChips.has(access.lock);
}
