import { BenchError, codeOf } from "../base/errors.ts";
import type { Board, FlashReport, LockedBoard } from "../board/board.ts";
import type { Boot } from "../board/driver.ts";
import type { BuildResult, FirmwareProject, Work } from "../firmware/project.ts";
import { CallContext } from "../guard/call-context.ts";
import { commandBytes, crashProblem, judgeRun, type Run, type RunPlan } from "./run.ts";

export interface Image {
  project: FirmwareProject;
  target?: string;
  /** A build that this call has made already. */
  built?: BuildResult;
}

/** Decides how often one image runs. */
export interface Series {
  /** Takes a run's result. Returns true to reset the board and run again. */
  ran(run: Run): boolean;
  /** Called as a run begins, and as its results arrive. */
  progress(results: number): void;
}

/** One of a project's suites, as a project that builds and flashes it in place of the application. */
export function projectOfSuite(project: FirmwareProject, suite: string | undefined): FirmwareProject {
  if (suite === undefined) return project;
  return {
    ...project,
    artifacts: (target) => project.artifacts(target, suite),
    build: (request, work) => project.build({ ...request, suite }, work),
    upload: (request, work) => project.upload({ ...request, suite }, work),
  };
}

/** Runs firmware on one board again and again. The board stays locked for all the runs of an image. */
export class Runner {
  readonly board: Board;
  private readonly plan: RunPlan;

  constructor(board: Board, plan: RunPlan) {
    this.board = board;
    this.plan = plan;
  }

  /** Builds and flashes an image, and runs it if that worked. */
  runImage(image: Image, series: Series, work: Work): Promise<FlashReport> {
    return this.asOneApproval(() =>
      this.write(image, work, (locked, boot) => this.repeat(locked, boot, series, work.signal)),
    );
  }

  flashOnly(image: Image, work: Work): Promise<FlashReport> {
    return this.write(image, work, async () => {});
  }

  /** Runs what the board already has. One that cannot be reset can still be given a command. */
  runAsItIs(series: Series, { signal }: Work): Promise<void> {
    return this.asOneApproval(() =>
      this.board.withLock(signal, async (locked) => {
        const boot = await locked.restart(signal).catch((error: unknown): Boot => {
          if (codeOf(error) !== "unsupported" || this.plan.command === undefined) throw error;
          return { mark: locked.connection.journal.end, reset: false };
        });
        await this.repeat(locked, boot, series, signal);
      }),
    );
  }

  private async write(
    image: Image,
    work: Work,
    use: (locked: LockedBoard, boot: Boot) => Promise<void>,
  ): Promise<FlashReport> {
    const prepareWait = async (): Promise<RunPlan["wait"]> => this.plan.wait;
    return (await this.board.withFirmware({ ...image, prepareWait }, work, use)).report;
  }

  /** The command is approved with the image, for all its runs. No approval reaches the next image. */
  private async asOneApproval<T>(work: () => Promise<T>): Promise<T> {
    const call = CallContext.current();
    const { command } = this.plan;
    const repeat = call.options.repeat ?? (command && commandBytes(this.board.connection, command));
    try {
      return (await call.with({ repeat }).run(work)).value;
    } finally {
      call.endApprovals();
    }
  }

  /** Only an emulator is halted unasked: real hardware may be driving a motor. */
  private async locateHang(run: Run, signal: AbortSignal): Promise<Run> {
    const access = await this.board.debugAccess();
    if (!access?.emulated) return run;
    const { findWhereabouts } = await import("../debug/faults/timed-out.ts");
    const { backtrace, sighting } = await findWhereabouts(this.board, access, signal);
    return sighting ? { ...run, sighting, problem: crashProblem(sighting), hint: undefined } : { ...run, backtrace };
  }

  private async repeat(locked: LockedBoard, first: Boot, series: Series, signal: AbortSignal): Promise<void> {
    for (let boot = first; ; boot = await locked.restart(signal)) {
      series.progress(0);
      const judged = await judgeRun(locked, boot, this.plan, signal, series.progress);
      const run = judged.timedOut ? await this.locateHang(judged, signal) : judged;
      const again = series.ran(run);
      signal.throwIfAborted();
      if (run.interrupted)
        throw new BenchError("disconnected", "The board was disconnected during a run.", "Plug it in, and test again.");
      if (!again) return;
    }
  }
}
