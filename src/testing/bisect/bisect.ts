import { realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { BenchError, codeOf, messageOf } from "../../base/errors.ts";
import { escapeRegex } from "../../base/escape-regex.ts";
import { cleanUp } from "../../base/jobs.ts";
import type { FlashReport } from "../../board/board.ts";
import type { FirmwareProject, Work } from "../../firmware/project.ts";
import type { FirmwareSection } from "../../firmware/section.ts";
import { DryRun } from "../../guard/approvals.ts";
import { type Campaign, describeStop, recordFailure } from "../campaign.ts";
import { clipped, describeFlash, type TestResult } from "../result.ts";
import { type Image, projectOfSuite, type Runner, type Series } from "../runner.ts";
import { reasonOf, symptomOf, Tally } from "../tally.ts";
import type { Commit, History } from "./history.ts";
import { Search } from "./search.ts";
import { Worktree } from "./worktree.ts";

export interface BisectRequest {
  image: Image;
  suite: string | undefined;
  history: History;
  times: number | undefined;
  stateDir: string;
}

const SHORT_HASH = 12;
const SUSPECTS_LISTED = 10;
const TRIED_LISTED = 40;
const SUBJECT_CHARACTERS = 120;
/** What a commit's own state causes before its build can begin. Any other error would stop every commit. */
const COMMIT_ERRORS = ["git_failed", "project_not_found", "invalid_argument", "no_elf", "ambiguous_elf"];
/** Below this, an answer from a given number of runs comes with advice. */
const DOUBTFUL = 0.9;
const NOT_RESTORED = "The board still has an old commit's firmware: call `flash`.";

/** A command that names the user's folder must build the copy instead. */
function relocated(section: FirmwareSection, root: string, copy: string): FirmwareSection {
  const folder = new RegExp(`${escapeRegex(root)}(?![\\w.-])`, "g");
  return JSON.parse(JSON.stringify(section), (_, value: unknown) =>
    typeof value === "string" ? value.replace(folder, () => copy) : value,
  );
}

function buildProblem({ diagnostics, hint }: FlashReport): string {
  const error = diagnostics?.find(({ severity }) => severity === "error");
  return clipped(`does not build: ${error?.message ?? hint}`, SUBJECT_CHARACTERS);
}

/** Finds the commit at which the runs begin to fail, and then puts the working tree's firmware back. */
export class Bisection implements Campaign {
  /** The runs of `bad`, which show the fault. */
  readonly tally = new Tally();
  private readonly request: BisectRequest;
  private readonly search: Search;
  private readonly notes: string[] = [];
  /** A flash that failed, or the build of `good` or `bad`. Either ends the search. */
  private failure: Partial<TestResult> | undefined;
  private flashed = false;

  constructor(request: BisectRequest) {
    this.request = request;
    this.search = new Search(request.history.parents, request.times);
  }

  async run(runner: Runner, work: Work): Promise<Partial<TestResult>> {
    const { board } = runner;
    const writesBefore = board.writes;
    const stop = await this.searchAll(runner, work)
      .finally(() => {
        this.flashed ||= board.writes > writesBefore;
      })
      .then(
        () => this.failure,
        (error: unknown) => {
          if (!this.flashed && !work.signal.aborted) throw error;
          return describeStop(error, work.signal);
        },
      );
    const restored = this.flashed ? await this.restore(runner, work, stop === undefined) : undefined;
    const notes = [...(stop?.notes ?? []), ...this.notes];
    return { ok: false, ...this.conclusion(stop === undefined), ...stop, ...this.evidence(), restored, notes };
  }

  private async searchAll(runner: Runner, work: Work): Promise<void> {
    const { search } = this;
    const { history, stateDir } = this.request;
    const worktree = await Worktree.open(history.root, stateDir, work.signal);
    try {
      for (let commit = search.next(); commit !== undefined && !this.failure; commit = search.next())
        await this.tryCommit(commit, worktree, runner, work);
    } finally {
      await worktree.close(!work.signal.aborted);
    }
  }

  private async tryCommit(commit: number, worktree: Worktree, runner: Runner, work: Work): Promise<void> {
    const { search } = this;
    const named = this.describe(commit);
    const isEnd = commit === 0 || commit === search.bad;
    const step: Work = {
      signal: work.signal,
      progress: (message) => work.progress(`${named.commit.slice(0, 7)}: ${message}`, this.fraction()),
    };
    try {
      step.progress("checking out");
      await worktree.checkOut(named.commit, work.signal);
      const image = { project: await this.copyIn(worktree), target: this.request.image.target };
      const report = await runner.runImage(image, this.series(commit, runner, step), step);
      if (report.stage === "build") search.skip(commit, buildProblem(report));
      if (report.ok || (report.stage === "build" && !isEnd)) return;
      const cause =
        report.cause ?? `${commit === 0 ? "good" : "bad"} does not build in a clean copy of the repository.`;
      this.failure = { ...describeFlash(report), project: undefined, cause };
    } catch (error) {
      if (error instanceof DryRun)
        error.ticket.approval.warnings.push(`A bisect, at ${named.commit}. Each commit is approved by itself.`);
      if (isEnd || !COMMIT_ERRORS.includes(codeOf(error) ?? "")) throw error;
      search.skip(commit, clipped(messageOf(error), 2 * SUBJECT_CHARACTERS));
    }
  }

  /** The commit is built with the working tree's benchwire.toml and target. */
  private async copyIn({ folder }: Worktree): Promise<FirmwareProject> {
    const { image, history, suite } = this.request;
    const { project } = image;
    const { target } = await project.artifacts(image.target);
    const directory = join(folder, relative(history.root, realpathSync(project.directory)));
    const section = { ...relocated(project.section, history.root, folder), target };
    return projectOfSuite(project.copyAt(directory, section), suite);
  }

  private series(commit: number, { board }: Runner, work: Work): Series {
    const { search, tally } = this;
    const hash = this.describe(commit).commit.slice(0, SHORT_HASH);
    const runs = (): number =>
      (search.evidence.get(commit)?.failures ?? 0) + (search.evidence.get(commit)?.passes ?? 0);
    return {
      ran: (run) => {
        if (commit === search.bad) tally.add(board.connection, run);
        if (run.interrupted) return false;
        search.record(commit, !run.ok);
        recordFailure(board, run, runs(), hash);
        if (!run.ok && ![...tally.groups.values()].some(({ first }) => symptomOf(first) === symptomOf(run)))
          this.notes.push(`${hash} failed in another way than bad, and counts as bad: ${clipped(reasonOf(run))}`);
        return search.wantsRun(commit);
      },
      progress: () => work.progress(`run ${runs() + 1}`),
    };
  }

  /** How much of the search is done, by the commits tried against those that a plain bisect needs. */
  private fraction(): number {
    const { evidence, bad } = this.search;
    return Math.min(0.95, evidence.size / (Math.log2(bad) + 4));
  }

  /** Only a search that ended well stops for an approval here. The others must give their result now. */
  private async restore(runner: Runner, work: Work, mayAsk: boolean): Promise<boolean> {
    const { image, suite } = this.request;
    const progress = (message: string): void => work.progress(`the working tree: ${message}`, 1);
    const own = { project: projectOfSuite(image.project, suite), target: image.target };
    try {
      const { ok, stage, cause } = await cleanUp(work.signal, (signal) => runner.flashOnly(own, { signal, progress }));
      if (!ok) this.notes.push(`${stage === "build" ? "The working tree does not build." : cause} ${NOT_RESTORED}`);
      return ok;
    } catch (error) {
      if (!(error instanceof BenchError)) throw error;
      if (error instanceof DryRun && mayAsk) {
        error.ticket.approval.warnings.push("The bisect is done. This puts the working tree's firmware back.");
        throw error;
      }
      this.notes.push(`${error.message} ${NOT_RESTORED}`);
      return false;
    }
  }

  private describe(commit: number): Commit {
    const { commit: hash = "", subject = "" } = this.request.history.commits[commit] ?? {};
    return { commit: hash, subject: clipped(subject, SUBJECT_CHARACTERS) };
  }

  private evidence(): Partial<TestResult> {
    const tried = [...this.search.evidence].slice(0, TRIED_LISTED).map(([commit, { failures, passes, skipped }]) => ({
      commit: this.describe(commit).commit.slice(0, SHORT_HASH),
      ...(skipped ? { skipped } : { runs: failures + passes, failed: failures }),
    }));
    return { tried };
  }

  private conclusion(complete: boolean): Partial<TestResult> {
    const { search, tally } = this;
    if (this.failure?.stage === "build") return {};
    if (search.refuted === "bad") {
      const hint = "Uncommitted changes are not part of a bisect. For a rarer fault, give a larger `times`.";
      return { cause: `bad passed all its ${tally.total} runs, so there is nothing to find.`, hint };
    }
    if (search.refuted === "good")
      return { cause: "good fails too, so there is nothing to find.", hint: "Give an earlier commit as `good`." };
    if (tally.failed === 0) return {};
    const probabilities = search.probabilities();
    const chanceOf = (commit: number): number => probabilities[commit] ?? 0;
    const possible = [...probabilities.keys()].filter((commit) => commit > 0 && chanceOf(commit) > 0);
    const commits = complete ? search.answer().commits : possible.sort((a, b) => chanceOf(b) - chanceOf(a));
    const listed = commits.slice(0, SUSPECTS_LISTED);
    const chance = (complete ? commits : listed).reduce((sum, commit) => sum + chanceOf(commit), 0);
    const confidence = Math.min(0.999, Math.floor(chance * 1000) / 1000);
    const unsure = confidence < DOUBTFUL ? "Leave out `times` to run until the answer is sure." : undefined;
    if (complete && commits.length === 1)
      return { first_bad: this.describe(commits[0] ?? 0), confidence, hint: unsure };
    return {
      suspects: listed.map((commit) => this.describe(commit)),
      suspects_omitted: commits.length - listed.length || undefined,
      confidence,
      hint: complete
        ? "Commits that cannot be tested leave a range: the first bad commit is among `suspects`."
        : undefined,
    };
  }
}
