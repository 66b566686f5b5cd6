import { readBytes } from "../journal/read-bytes.ts";
import { type ExcerptFormat, excerpt, type TextSource } from "../text/excerpt.ts";
import type { Run } from "./run.ts";
import type { TestCase } from "./suite.ts";

export interface NumberedRun extends Run {
  /** From 1. */
  number: number;
}

/** Runs that failed in the same way. */
export interface FailureGroup {
  first: NumberedRun;
  reason: string;
  /** The end of the first one's output. */
  output: string;
  count: number;
  /** The first few, with their output's offsets in the journal. */
  runs: { run: number; from: number; next: number }[];
}

/** A test over all runs: its first failure if it has one, and how many runs it failed in. */
export interface TalliedCase extends TestCase {
  suite?: string;
  failures: number;
}

const RUNS_LISTED = 5;
const NAMES_IN_REASON = 3;
const OUTPUT_BYTES = 4096;

/** The last whole lines of a run's output that fit in `maxBytes`. */
export function endOf(
  source: TextSource,
  { from, next }: Run,
  maxBytes: number,
  format: ExcerptFormat = "text",
): string {
  const rawBytes = format === "text" ? maxBytes : Math.ceil(maxBytes / 2);
  const start = Math.min(next, Math.max(from, source.journal.start, next - rawBytes));
  const lineEnd = start > from ? readBytes(source.journal, start, next - 1).indexOf(0x0a) + 1 : 0;
  return excerpt(source, format, start + lineEnd, next, maxBytes).text;
}

/** One line that says why a run failed. */
export function reasonOf({ problem, lastTest, cases }: Run): string {
  if (problem) return lastTest === undefined ? problem : `${problem} (last test: ${lastTest})`;
  const names = cases.filter(({ status }) => status === "failed").map(({ name }) => name);
  const more = names.length - NAMES_IN_REASON;
  return `Failed: ${names.slice(0, NAMES_IN_REASON).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** Equal for like failures, also in different builds. A crash's reason may hold a count or an address. */
export function symptomOf({ sighting, problem, lastTest, cases }: Run): string {
  if (sighting) return `${sighting.crash.kind}\n${sighting.crash.reason.replace(/0x[\da-f]+|\d+/gi, "#")}\n${lastTest}`;
  if (problem) return `${problem}\n${lastTest}`;
  return cases.flatMap(({ status, name }) => (status === "failed" ? [name] : [])).join("\n");
}

/** The outcome of many runs. Its size grows with the tests and the kinds of failure, and not with the runs. */
export class Tally {
  total = 0;
  failed = 0;
  firstFailure: NumberedRun | undefined;
  last: NumberedRun | undefined;
  readonly groups = new Map<string, FailureGroup>();
  readonly cases = new Map<string, TalliedCase>();

  /** A run that was interrupted adds its tests, but is not counted. */
  add(source: TextSource, given: Run, suite?: string): NumberedRun {
    const run = { ...given, number: this.total + 1 };
    this.last = run;
    this.addCases(run.cases, suite);
    if (run.interrupted) return run;
    this.total++;
    if (run.ok) return run;
    this.failed++;
    this.firstFailure ??= run;
    // In one build, crashes at different places are different failures.
    const kind = `${suite}\n${symptomOf(run)}\n${run.sighting?.crash.frames[0]?.address}`;
    const group = this.groups.get(kind) ?? {
      first: run,
      reason: reasonOf(run),
      output: endOf(source, run, OUTPUT_BYTES),
      count: 0,
      runs: [],
    };
    this.groups.set(kind, group);
    if (++group.count <= RUNS_LISTED) group.runs.push({ run: run.number, from: run.from, next: run.next });
    return run;
  }

  private addCases(cases: TestCase[], suite: string | undefined): void {
    const occurrences = new Map<string, number>();
    for (const test of cases) {
      const name = test.name ?? test.status;
      const occurrence = (occurrences.get(name) ?? 0) + 1;
      occurrences.set(name, occurrence);
      const key = `${suite}\n${name}\n${occurrence}`;
      const known = this.cases.get(key);
      const failures = (known?.failures ?? 0) + Number(test.status === "failed");
      const kept = known && (known.status === "failed" || test.status === "skipped") ? known : test;
      this.cases.set(key, { ...kept, suite, failures });
    }
  }
}
