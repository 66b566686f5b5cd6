import type { Board } from "../../board/board.ts";
import type { Crash } from "../../journal/crash.ts";
import type { CrashSighting } from "../../journal/events.ts";
import { MACHINE } from "../../symbols/elf.ts";
import { resolveCrash } from "../../symbols/resolve.ts";
import type { Halted } from "../debugger.ts";
import { findCortexMFault, inCortexMFault } from "./cortex-m.ts";
import type { Fault } from "./fault.ts";
import { findRiscVFault } from "./risc-v.ts";
import { withWarning } from "./system-control.ts";

const CONFIRMING_RUNS = 3;
const RUN_MS = 100;

const isArm = ({ firmware }: Halted): boolean => (firmware?.machine ?? MACHINE.arm) === MACHINE.arm;

/** The fault whose handler the halted core is in, if any. */
export async function findFault(halted: Halted): Promise<Fault | undefined> {
  if (halted.firmware?.machine === MACHINE.riscv) return findRiscVFault(halted.inspector);
  return isArm(halted) ? findCortexMFault(halted) : undefined;
}

/** As `findFault`, for a core that was halted by chance. It is let run a little, to see whether its handler recovers. */
export async function findLastingFault({ connection }: Board, halted: Halted): Promise<Fault | undefined> {
  const runs = halted.wasHeld || connection.standingCrash ? 0 : CONFIRMING_RUNS;
  for (let run = 0; run < runs; run++) {
    if (!(await (isArm(halted) ? inCortexMFault(halted) : findFault(halted)))) return undefined;
    await halted.attachment.run("-exec-continue", AbortSignal.timeout(RUN_MS));
  }
  return findFault(halted);
}

/** Journals a fault on each of the board's consoles that does not have it yet. */
export async function reportCrash(board: Board, crash: Crash): Promise<CrashSighting> {
  for (const other of await board.otherConsoles()) if (other.state !== "closed") other.reportFault(crash);
  return board.connection.reportFault(crash);
}

/** A fault as the journal keeps it. Variables are left out, since they may hold secrets. */
export async function toCrash({ crash, backtrace }: Fault, { inspector, firmware }: Halted): Promise<Crash> {
  const whole: Crash = backtrace
    ? { ...crash, frames: await backtrace(0), unwound: true }
    : await named(crash, firmware?.path);
  return withWarning(whole, ...inspector.warnings);
}

/** Resolves addresses at once. A silent fault shares its offset with the next flash, so its ELF could not be told later. */
export async function named(crash: Crash, elf: string | undefined): Promise<Crash> {
  const { backtrace, ...facts } = await resolveCrash(crash, { elf });
  return { ...facts, frames: backtrace, unwound: true };
}
