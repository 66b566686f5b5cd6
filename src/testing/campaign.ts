import { BenchError } from "../base/errors.ts";
import type { Board } from "../board/board.ts";
import type { Work } from "../firmware/project.ts";
import { ApprovalPending, DryRun } from "../guard/approvals.ts";
import { clipped, type TestResult } from "./result.ts";
import type { Run } from "./run.ts";
import type { Runner } from "./runner.ts";
import { reasonOf, type Tally } from "./tally.ts";

/** All the runs of one call. It keeps its findings, so it can go on after an image has been approved. */
export interface Campaign {
  /** The runs that the reply describes. */
  readonly tally: Tally;
  /** Returns what the reply says beyond those runs. */
  run(runner: Runner, work: Work): Promise<Partial<TestResult>>;
}

/** Marks a failed run in the journal, since a reply lists only a few. */
export function recordFailure({ connection }: Board, run: Run, number: number, commit?: string): void {
  if (run.ok || run.interrupted) return;
  connection.record("test_failed", {
    run: number,
    commit,
    from: run.from,
    next: run.next,
    reason: clipped(reasonOf(run)),
  });
}

/** Says why the runs ended early, so that their results are not lost with an error. A request for approval is thrown on. */
export function describeStop(error: unknown, signal: AbortSignal): Partial<TestResult> {
  if (signal.aborted) return { ok: false, state: "cancelled" };
  if (!(error instanceof BenchError) || error instanceof DryRun || error instanceof ApprovalPending) throw error;
  return { ok: false, cause: error.message, hint: error.hint };
}
