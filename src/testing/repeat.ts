import type { Work } from "../firmware/project.ts";
import { type Campaign, describeStop, recordFailure } from "./campaign.ts";
import { describeFlash, type TestResult } from "./result.ts";
import { type Image, projectOfSuite, type Runner, type Series } from "./runner.ts";
import { Tally } from "./tally.ts";

export interface RepeatRequest {
  /** Undefined to test what the board already has. */
  image: Image | undefined;
  /** The project's test images. Empty if the firmware itself is tested. */
  suites: string[];
  times: number;
}

/** Runs the firmware, or each of the project's suites, a given number of times. */
export class Repetition implements Campaign {
  readonly tally = new Tally();
  private readonly request: RepeatRequest;
  private readonly remaining: (string | undefined)[];
  /** The first build that failed. The other suites still run. */
  private failure: Partial<TestResult> | undefined;

  constructor(request: RepeatRequest) {
    this.request = request;
    this.remaining = request.suites.length > 0 ? [...request.suites] : [undefined];
  }

  async run(runner: Runner, work: Work): Promise<Partial<TestResult>> {
    const { tally, remaining } = this;
    const { image } = this.request;
    try {
      for (; remaining.length > 0; remaining.shift()) {
        const [suite] = remaining;
        const series = this.series(runner, suite, work);
        if (!image) await runner.runAsItIs(series, work);
        const report =
          image && (await runner.runImage({ ...image, project: projectOfSuite(image.project, suite) }, series, work));
        if (!report || report.ok) continue;
        const cause = report.cause ?? (suite && `The suite ${suite} does not build.`);
        this.failure ??= { ...describeFlash(report), cause };
        if (report.stage !== "build") break;
      }
      return this.failure ?? { ok: tally.failed === 0 };
    } catch (error) {
      if (!tally.last && !work.signal.aborted) throw error;
      return describeStop(error, work.signal);
    }
  }

  private series({ board }: Runner, suite: string | undefined, work: Work): Series {
    const { tally } = this;
    const { times, suites } = this.request;
    const planned = times * Math.max(1, suites.length);
    let done = 0;
    return {
      ran(run) {
        const { number } = tally.add(board.connection, run, suites.length > 1 ? suite : undefined);
        recordFailure(board, run, number);
        return ++done < times;
      },
      progress(results) {
        const runs = planned > 1 && `run ${tally.total + 1} of ${planned}, ${tally.failed} failed`;
        const message = [suite, runs, results > 0 && `${results} tests`].filter(Boolean).join(": ");
        work.progress(message || "waiting for results", planned > 1 ? tally.total / planned : undefined);
      },
    };
  }
}
