// The arguments and results of `debug` on a live board.
import type { ResolvedCrash } from "../symbols/resolve.ts";
import type { DebugFrame } from "./inspector.ts";

export const STEPS = ["into", "over", "out"] as const;

export interface DebugRequest {
  print?: string[];
  break?: string[];
  watch?: string[];
  condition?: string;
  reset?: boolean;
  step?: (typeof STEPS)[number];
  set?: string[];
  commands?: string[];
  threads?: boolean;
  hold?: boolean;
  timeout_ms?: number;
}

export type DebugStop = "interrupt" | "break" | "watch" | "step" | "crash" | "timeout";

export interface Changed {
  /** What was watched. */
  expression: string;
  /** Its value before. */
  old: string;
  /** Its value now. */
  new: string;
  /** FILE:LINE of the write, if the core has stopped on another line. */
  written_at?: string;
}

export interface DebugThread {
  /** Its number in gdb. */
  id: number;
  /** Its name. */
  name?: string;
  /** The one that the core is running. */
  current?: true;
  /** Its innermost frames. */
  backtrace: DebugFrame[];
}

export interface DebugResult {
  /** How the board is left. */
  state: "running" | "halted" | "faulted" | "dump";
  /** Why the core stopped. After `timeout` or `crash`, `set` and `commands` are not run. */
  stop?: DebugStop;
  /** The change that `watch` caught. */
  changed?: Changed;
  /** The fault that the core is in. */
  crash?: ResolvedCrash;
  /** The cause that a core file gives. */
  reason?: string;
  /** Where the core stopped, innermost first. */
  backtrace?: DebugFrame[];
  /** The value or error of each expression in `print`. */
  values?: Record<string, string>;
  /** The RTOS tasks. */
  threads?: DebugThread[];
  /** What `commands` printed. */
  output?: string;
  /** What the console printed meanwhile. */
  text?: string;
  /** How long the core stood still at this stop. */
  halted_ms?: number;
  /** What cannot be trusted, or was left out. */
  warning?: string;
}
