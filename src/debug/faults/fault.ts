import type { Crash } from "../../journal/crash.ts";
import type { DebugFrame } from "../inspector.ts";

/** A fault that a halted core is in. */
export interface Fault {
  crash: Crash;
  /** From the faulting instruction on, where gdb can unwind the stack. The first `detailed` frames have variables. */
  backtrace?(detailed?: number): Promise<DebugFrame[]>;
  /** Runs `work` while expressions mean the variables of the code that faulted. */
  inFrame?<T>(work: () => Promise<T>): Promise<T>;
}
