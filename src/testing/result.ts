import type { FlashReport } from "../board/board.ts";
import type { WaitArguments } from "../connection/wait/wait.ts";
import type { DebugFrame } from "../debug/inspector.ts";
import type { TextSource } from "../text/excerpt.ts";
import { type FailureRate, failureRate } from "./statistics.ts";
import { countCases, type TestCounts } from "./suite.ts";
import { endOf, type Tally } from "./tally.ts";

export interface TestFailure {
  name?: string;
  /** Only for a project with several test images. */
  suite?: string;
  file?: string;
  line?: number;
  message?: string;
  /** With `times`, how many runs it failed in. */
  count?: number;
}

export interface TriedCommit {
  commit: string;
  runs?: number;
  failed?: number;
  /** Why it could not be tested. */
  skipped?: string;
}

/** A build or flash that failed is reported as `flash` reports it. */
export interface TestResult extends Partial<Omit<FlashReport, "reset">> {
  /** Every run passed. Never true of a bisect. */
  ok: boolean;
  state?: "cancelled";
  framework?: string;
  /** With `times`, a test counts as failed if it failed in any run. */
  tests?: TestCounts;
  failures?: TestFailure[];
  failures_omitted?: number;
  /** Why a run proves nothing, or why not every run was made. */
  cause?: string;
  last_test?: string;
  /** Where an emulator's firmware hung. */
  backtrace?: DebugFrame[];
  runs?: { total: number; failed: number };
  failure_rate?: FailureRate;
  failure_groups?: { reason: string; count: number; runs: { run: number; from: number; next: number }[] }[];
  failure_groups_omitted?: number;
  /** `from` and `next` span the whole run, and `text` is its end. */
  first_failure?: { run: number; from: number; next: number; text: string };
  first_bad?: { commit: string; subject: string };
  /** In place of `first_bad`, when the evidence leaves several commits. The likeliest come first. */
  suspects?: { commit: string; subject: string }[];
  suspects_omitted?: number;
  /** The probability that `first_bad` is right, or that it is among `suspects`. */
  confidence?: number;
  tried?: TriedCommit[];
  /** Whether the board has the working tree's firmware again. */
  restored?: boolean;
  junit?: string;
  elapsed_ms?: number;
}

const FAILURES_LISTED = 10;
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
