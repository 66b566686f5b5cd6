import type { Board } from "../../board/board.ts";
import type { CrashSighting } from "../../journal/events.ts";
import { type ResolvedCrash, resolveCrash } from "../../symbols/resolve.ts";
import type { Halted } from "../debugger.ts";
import type { DebugStop } from "../request.ts";
import type { Fault } from "./fault.ts";
import { findFault, findLastingFault, reportCrash, toCrash } from "./find-fault.ts";

export interface FaultAtStop extends Pick<Fault, "inFrame"> {
  /** Its first frames have their variables, which the journal's copy lacks. */
  crash: ResolvedCrash;
  sighting: CrashSighting;
}

/** For `debug`: finds and journals the fault that the core is in. A stop that was asked for is none, even in a handler. */
export async function faultAtStop(board: Board, halted: Halted, stop: DebugStop): Promise<FaultAtStop | undefined> {
  if (stop === "break" || stop === "watch" || stop === "step") return undefined;
  const fault = await (stop === "crash" ? findFault(halted) : findLastingFault(board, halted));
  if (!fault) return undefined;
  const sighting = board.connection.standingCrash ?? (await reportCrash(board, await toCrash(fault, halted)));
  const { backtrace, inFrame } = fault;
  const crash = backtrace
    ? { ...(await resolveCrash(fault.crash, {})), backtrace: await backtrace() }
    : await resolveCrash(fault.crash, { elf: halted.firmware?.path });
  return { crash, sighting, inFrame };
}
