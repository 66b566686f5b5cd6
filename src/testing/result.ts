import type { FlashReport } from "../board/board.ts";
import type { WaitArguments } from "../connection/wait/wait.ts";
import type { DebugFrame } from "../debug/inspector.ts";
import type { TextSource } from "../text/excerpt.ts";
import { type FailureRate, failureRate } from "./statistics.ts";
import { countCases, type TestCounts } from "./suite.ts";
import { endOf, type Tally } from "./tally.ts";

export interface TestFailure {
  /** The test's name. */
  name?: string;
  /** Its suite, in a project with several test images. */
  suite?: string;
  /** The file of the failed assertion. */
  file?: string;
  /** Its line. */
  line?: number;
  /** What the framework said. */
  message?: string;
  /** With `times`, how many runs it failed in. */
  count?: number;
}

export interface TriedCommit {
  /** Its short hash. */
  commit: string;
  /** How often it ran. */
  runs?: number;
  /** How many of those runs failed. */
  failed?: number;
  /** Why it could not be tested. */
  skipped?: string;
}

/** A build or flash that failed is reported as `flash` reports it. */
export interface TestResult extends Partial<Omit<FlashReport, "reset">> {
  /** Every run passed: its summary agrees with its results, a test passed and none failed. Never true of a bisect. */
  ok: boolean;
  /** The call was cancelled, and this is what it had. */
  state?: "cancelled";
  /** The framework that was recognised. */
  framework?: string;
  /** The counts. With `times`, a test counts as failed if it failed in any run. */
  tests?: TestCounts;
  /** The tests that failed. */
  failures?: TestFailure[];
  /** How many more failed. */
  failures_omitted?: number;
  /** Why a run proves nothing, or why not every run was made. */
  cause?: string;
  /** The test that was running when the run broke off. Plain Unity names the one before. */
  last_test?: string;
  /** Where an emulator's firmware hung. */
  backtrace?: DebugFrame[];
  /** The runs. In a bisect, those of `bad`. */
  runs?: {
    /** How many were made. */
    total: number;
    /** How many failed. */
    failed: number;
  };
  /** The share of runs that fail, from 0 to 1. */
  failure_rate?: FailureRate;
  /** The failed runs, grouped by reason. */
  failure_groups?: {
    /** Why they failed. */
    reason: string;
    /** How many did. */
    count: number;
    /** The first of them. */
    runs: {
      /** Its number, from 1. */
      run: number;
      /** Its first offset, for `since` in `log`. */
      from: number;
      /** The offset after it, for `before`. */
      next: number;
    }[];
  }[];
  /** How many more reasons there were. */
  failure_groups_omitted?: number;
  /** The first run that failed. */
  first_failure?: {
    /** Its number, from 1. */
    run: number;
    /** Its first offset. */
    from: number;
    /** The offset after it. */
    next: number;
    /** The end of its output. */
    text: string;
  };
  /** The commit that brought the fault. */
  first_bad?: {
    /** Its hash. */
    commit: string;
    /** Its subject line. */
    subject: string;
  };
  /** In place of `first_bad`, when the evidence leaves several commits. The likeliest come first. */
  suspects?: {
    /** Its hash. */
    commit: string;
    /** Its subject line. */
    subject: string;
  }[];
  /** How many more suspects there are. */
  suspects_omitted?: number;
  /** The probability that `first_bad` is right, or that it is among `suspects`. */
  confidence?: number;
  /** The commits that a bisect tried. */
  tried?: TriedCommit[];
  /** Whether the board has the working tree's firmware again. */
  restored?: boolean;
  /** The path of the JUnit report. */
  junit?: string;
  /** How long the call took. */
  elapsed_ms?: number;
}

/** @limit Failed tests in a reply. @past Counted in `failures_omitted`. */
const FAILURES_LISTED = 10;
/** @limit Kinds of failed run in a reply. @past Counted in `failure_groups_omitted`. */
const GROUPS_LISTED = 5;
const MESSAGE_CHARACTERS = 300;
const NAME_CHARACTERS = 200;
/** Failed tests explain themselves, so less of the output is shown for them than for a run that was cut short. */
const TEXT_BYTES = { failedTests: 300, cutShort: 1500 };

export function clipped(text: string, length = MESSAGE_CHARACTERS): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}...` : text;
}

function failuresOf({ cases, total }: Tally): Pick<TestResult, "failures" | "failures_omitted"> {
  const failed = [...cases.values()].filter(({ status }) => status === "failed");
  const failures = failed.slice(0, FAILURES_LISTED).map(({ name, suite, file, line, message, failures }) => ({
    name: name && clipped(name, NAME_CHARACTERS),
    suite,
    file: file && clipped(file, NAME_CHARACTERS),
    line,
    message: message && clipped(message),
    count: total > 1 ? failures : undefined,
  }));
  return { failures, failures_omitted: failed.length - failures.length || undefined };
}

function ratesOf({ groups, failed, total }: Tally): Partial<TestResult> {
  const commonest = [...groups.values()].sort((a, b) => b.count - a.count).slice(0, GROUPS_LISTED);
  return {
    failure_rate: failureRate(failed, total),
    failure_groups: commonest.map(({ reason, count, runs }) => ({ reason: clipped(reason), count, runs })),
    failure_groups_omitted: groups.size - commonest.length || undefined,
  };
}

/** What the runs showed. The details are those of the first one that failed. */
export function describeRuns(
  source: TextSource,
  tally: Tally,
  repeated: boolean,
  { max_bytes, format }: WaitArguments,
): Partial<TestResult> {
  const { firstFailure, last, total, failed, cases } = tally;
  const shown = firstFailure ?? last;
  if (!shown) return {};
  const textBytes = max_bytes ?? (shown.problem ? TEXT_BYTES.cutShort : TEXT_BYTES.failedTests);
  return {
    framework: shown.framework,
    tests: shown.framework || cases.size > 0 ? countCases([...cases.values()]) : undefined,
    ...failuresOf(tally),
    cause: shown.problem && clipped(shown.problem),
    last_test: shown.lastTest && clipped(shown.lastTest, NAME_CHARACTERS),
    backtrace: shown.backtrace,
    runs: { total, failed },
    ...(repeated && total > 0 && ratesOf(tally)),
    first_failure: firstFailure && {
      run: firstFailure.number,
      from: firstFailure.from,
      next: firstFailure.next,
      text: endOf(source, firstFailure, textBytes, format === "hex" || format === "base64" ? format : "text"),
    },
    hint: shown.hint,
  };
}

/** A failed build's or flash's own report. */
export function describeFlash({ reset: _reset, ...report }: FlashReport): TestResult {
  return { ...report, ok: false };
}
