import { reportOf } from "../../base/errors.ts";
import type { Board } from "../../board/board.ts";
import type { DebugAccess } from "../../board/debug-access.ts";
import type { CrashSighting } from "../../journal/events.ts";
import { whileHalted } from "../debugger.ts";
import { heldChips } from "../holds.ts";
import type { DebugFrame } from "../inspector.ts";
import { findLastingFault, reportCrash, toCrash } from "./find-fault.ts";
import { mayHaltUnasked } from "./lookout.ts";

export interface Whereabouts {
  backtrace?: DebugFrame[];
  warning?: string;
  /** A fault that no wait watches for, such as a RISC-V trap. */
  sighting?: CrashSighting;
}

/** Where an emulated board's firmware is, after a boot that timed out. */
export async function findWhereabouts(board: Board, access: DebugAccess, signal: AbortSignal): Promise<Whereabouts> {
  if (access.lock.busy || heldChips.has(access.lock) || !(await mayHaltUnasked(board, access))) return {};
  try {
    return await whileHalted(board, { signal }, async (halted) => {
      const { attachment, inspector } = halted;
      const fault = await findLastingFault(board, halted);
      const backtrace = fault ? undefined : await inspector.backtrace({ detailed: 1 });
      const crash = fault && (await toCrash(fault, halted));
      await attachment.recordHalt("timeout", backtrace ?? crash?.frames ?? []);
      if (crash) return { sighting: await reportCrash(board, crash) };
      return { backtrace, warning: [...inspector.warnings].join(" ") || undefined };
    });
  } catch (error) {
    signal.throwIfAborted();
    const { message, hint = "" } = reportOf(error);
    return { warning: `There is no backtrace. ${message} ${hint}`.trim() };
  }
}
