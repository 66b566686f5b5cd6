import { basename } from "node:path";
import { invalidArgument, messageOf, unsupported } from "../base/errors.ts";
import type { Board } from "../board/board.ts";
import type { BoardChoice, Boards } from "../board/boards.ts";
import { NO_CONSOLE_HINT } from "../board/verdict.ts";
import type { Wait } from "../connection/wait/wait.ts";
import type { BuildResult, FirmwareProject, Work } from "../firmware/project.ts";
import { type Approvals, DryRun, type Ticket } from "../guard/approvals.ts";
import { CallContext } from "../guard/call-context.ts";
import { Bisection } from "./bisect/bisect.ts";
import { readHistory } from "./bisect/history.ts";
import type { Campaign } from "./campaign.ts";
import { JunitReport } from "./junit-report.ts";
import { Repetition } from "./repeat.ts";
import { describeRuns, type TestResult } from "./result.ts";
import type { Run } from "./run.ts";
import { Runner } from "./runner.ts";
import { Tally } from "./tally.ts";

export interface TestRequest extends BoardChoice {
  project?: string;
  target?: string;
  suite?: string;
  flash: boolean;
  command?: string;
  times?: number;
  good?: string;
  bad?: string;
  junit?: string;
  settle_ms?: number;
}

/** What testing needs of the bench. */
export interface TestServices {
  readonly projectDir: string;
  readonly stateDir: string;
  readonly boards: Boards;
  readonly approvals: Approvals;
  firmware(folder?: string): Promise<FirmwareProject>;
}

export interface TestOutcome {
  board: Board;
  result: TestResult;
  /** The first run that failed, and the last run. */
  failed?: Run;
  last?: Run;
}

/** The campaigns that wait for an image's approval, with the call that each belongs to. */
const suspended = new WeakMap<Ticket, { call: string | undefined; campaign: Campaign }>();

function checkRequest({ flash, good, bad, junit, suite, command }: TestRequest): void {
  if (bad !== undefined && good === undefined)
    throw invalidArgument("bad was given without good.", "Give `good`, a commit that passes, to bisect.");
  if (!flash && (good ?? suite) !== undefined)
    throw invalidArgument(`${good ? "A bisect" : "A suite"} must be flashed.`, "Leave out `flash`.");
  if (good !== undefined && junit !== undefined)
    throw invalidArgument("A bisect has no JUnit report.", "Leave out `junit` or `good`.");
  if (command !== undefined && /[\r\n]/.test(command))
    throw invalidArgument("command has a line ending.", "Give one line. Its ending is added.");
}

async function openBoard(
  boards: Boards,
  request: TestRequest,
  project: FirmwareProject | undefined,
  work: Work,
): Promise<{ board: Board; built?: BuildResult }> {
  const board = await boards.findToFlash(request, project);
  if (board) return { board };
  if (request.flash) return boards.openToFlash(request, project, work);
  return { board: (await boards.open({ port: request.port, settings: {} }, work.signal)).board };
}

/** With `until`, the application is what is tested, unless a suite is named. */
function chooseSuites(
  project: FirmwareProject,
  target: string | undefined,
  { suite, good }: TestRequest,
  { args }: Wait,
): string[] {
  if (suite === undefined && args.until?.length) return [];
  const offered = project.suites(target);
  const hint = offered.length > 0 ? `Give one as \`suite\`: ${offered.join(", ")}.` : "Leave out `suite`.";
  if (suite !== undefined) {
    if (!offered.includes(suite)) throw invalidArgument(`The project has no suite ${suite}.`, hint);
    return [suite];
  }
  if (good !== undefined && offered.length > 1) throw invalidArgument("A bisect follows one suite.", hint);
  return offered;
}

async function planCampaign(
  { stateDir }: TestServices,
  request: TestRequest,
  wait: Wait,
  { board, built, given }: { board: Board; built?: BuildResult; given?: FirmwareProject },
  signal: AbortSignal,
): Promise<Campaign> {
  const { good, bad = "HEAD", times } = request;
  const project = request.flash ? (given ?? (await board.project())) : undefined;
  if (good !== undefined || (times ?? 1) > 1) await board.checkReset(project);
  if (!project) return new Repetition({ image: undefined, suites: [], times: times ?? 1 });
  const target = request.target ?? board.targetOf(project);
  const suites = chooseSuites(project, target, request, wait);
  const image = { project, target, built: suites.length > 0 ? undefined : built };
  if (good === undefined) return new Repetition({ image, suites, times: times ?? 1 });
  const history = await readHistory(project.directory, { good, bad }, signal);
  return new Bisection({ image, suite: suites[0], history, times, stateDir });
}

/** Flashes, runs and judges as the request says. A call that is cancelled or cut short returns what it has. */
export async function testBoard(
  services: TestServices,
  request: TestRequest,
  wait: Wait,
  work: Work,
): Promise<TestOutcome> {
  const beganMs = performance.now();
  checkRequest(request);
  const { projectDir, boards, approvals } = services;
  const junit = request.junit === undefined ? undefined : new JunitReport(projectDir, request.junit);
  const given = request.project === undefined ? undefined : await services.firmware(request.project);
  const suiteName = basename(given?.directory ?? projectDir);
  const { token, options } = CallContext.current();
  const call = options.summary?.();
  const ticket = approvals.find(token);
  const earlier = ticket && suspended.get(ticket);
  let campaign = earlier && earlier.call === call ? earlier.campaign : undefined;
  try {
    const { board, built } = await openBoard(boards, request, given, work);
    if (!board.hasConsole) throw unsupported("probe:// has no console, so no result can be read.", NO_CONSOLE_HINT);
    campaign ??= await planCampaign(services, request, wait, { board, built, given }, work.signal);
    const runner = new Runner(board, { wait, command: request.command, settleMs: request.settle_ms });
    const own = await campaign.run(runner, work);
    const { tally } = campaign;
    const repeated = request.good !== undefined || (request.times ?? 1) > 1;
    const runs = describeRuns(board.connection, tally, repeated, wait.args);
    const unfinished = own.state
      ? "The tests were cancelled."
      : (own.cause ?? (own.stage && `The ${own.stage} failed.`));
    const result = {
      ok: false,
      ...runs,
      ...own,
      cause: own.cause ?? runs.cause,
      hint: own.hint ?? runs.hint,
      junit: junit?.write(suiteName, tally, unfinished),
      elapsed_ms: Math.round(performance.now() - beganMs),
    };
    return { board, result, failed: tally.firstFailure, last: tally.last };
  } catch (error) {
    if (error instanceof DryRun && campaign) suspended.set(error.ticket, { call, campaign });
    // An earlier report must not stand for tests that did not run.
    else junit?.write(suiteName, new Tally(), messageOf(error));
    throw error;
  }
}
