// What the page shows of the agent's work: boards that stand still, and builds, flashes, tests and transfers.
import type { Progress } from "../base/jobs.ts";
import type { ResolvedCrash } from "../symbols/resolve.ts";

/** What a person can do about a board that stands still. */
export type Recovery = "resume" | "reset";

/** The lines around one frame of a backtrace. */
export interface SourceExcerpt {
  /** The frame's index. */
  frame: number;
  firstLine: number;
  lines: string[];
}

/** A board whose core `debug` holds, or which has crashed and not booted since. */
export interface Stop extends Pick<ResolvedCrash, "reason" | "task" | "fault_address" | "backtrace" | "warning"> {
  connection: string;
  /** "faulted" was read from the core. "crashed" was only printed, so the board may have restarted unnoticed. */
  state: "halted" | "faulted" | "crashed";
  /** Unix time in milliseconds. It also tells this stop from the board's next. */
  at: number;
  source?: SourceExcerpt;
  /** Those that apply, and that the server's flags allow. */
  recoveries: Recovery[];
}

export interface RecoverRequest extends Pick<Stop, "connection" | "at"> {
  action: Recovery;
}

/** One line of a job's details: a diagnostic, a failed test or a commit. */
export interface Finding {
  tone: "bad" | "wait" | "good" | "plain";
  /** The test's name, or the commit. */
  name?: string;
  file?: string;
  line?: number;
  text?: string;
}

export interface JobOutcome {
  state: "done" | "failed" | "cancelled";
  summary: string;
  findings?: Finding[];
  findingsOmitted?: number;
  /** The end of the tool's or the board's output. */
  output?: string;
  hint?: string;
  logPath?: string;
}

export interface JobView {
  id: number;
  kind: string;
  /** What it works on, such as the connection and the target. */
  subject: string;
  /** Unix time in milliseconds. */
  startedAt: number;
  elapsedMs: number;
  progress?: Progress;
  /** Undefined while it runs. */
  outcome?: JobOutcome;
}
