export interface TestCase {
  /** Absent for a test that a quiet framework only counted. */
  name?: string;
  status: "passed" | "failed" | "skipped";
  file?: string;
  line?: number;
  message?: string;
}

export interface TestCounts {
  /** Tests that passed. */
  passed: number;
  /** Tests that failed. */
  failed: number;
  /** Tests that were skipped or ignored. */
  skipped: number;
}

/** Reads one framework's output into a suite. */
export interface FrameworkReader {
  /** Takes a whole line, without colours or its ending. */
  line(text: string): void;
  /** Sees the unfinished line whenever it has grown. */
  unfinished?(text: string): void;
}

export type Framework = (suite: Suite) => FrameworkReader;

/** @limit Tests in one run. @past The run is not ok. */
export const MAX_CASES = 1_000_000;
const MESSAGE_CHARACTERS = 2000;
/** A test that reports more often than this stops counting as progress, so that a suite in a reset loop times out. */
const MAX_REPEATS = 10;

export function countCases(cases: readonly TestCase[]): TestCounts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { status } of cases) counts[status]++;
  return counts;
}

export function addToMessage(target: Pick<TestCase, "message">, text: string): void {
  const { message } = target;
  if (text.trim() === "" || (message?.length ?? 0) >= MESSAGE_CHARACTERS) return;
  target.message = `${message ? `${message}\n` : ""}${text.trim()}`.slice(0, MESSAGE_CHARACTERS);
}

const inWords = ({ passed, failed, skipped }: TestCounts): string =>
  `${passed} passed, ${failed} failed and ${skipped} skipped`;

/** What one framework has reported in one run. Firmware may print several rounds of tests, each with its summary. */
export class Suite {
  readonly cases: TestCase[] = [];
  /** `between` follows a summary, when another round may begin. After `over`, nothing more is awaited. */
  state: "waiting" | "running" | "between" | "over" = "waiting";
  /** Grows with each sign that the tests advance. */
  progress = 0;
  /** Why the results prove nothing. */
  problem: string | undefined;
  /** The test that is running, or else the one that ended last. */
  lastTest: string | undefined;
  /** The last test before the round's first one came again, as it does after a reset that prints no banner. */
  repeatedAfter: string | undefined;
  private roundStart = 0;
  private lastEnded: string | undefined;
  private readonly roundCounts = new Map<string, number>();
  private readonly reports = new Map<string | undefined, number>();

  /** The cases since the last summary. */
  get round(): TestCase[] {
    return this.cases.slice(this.roundStart);
  }

  /** For a line that opens a round, and comes only once in it. */
  begin(): void {
    if (this.state === "running") this.abort("The tests started again before their summary, as after a reboot.");
    else this.advance();
  }

  /** For a line that only this framework prints, and only while tests run. */
  advance(): void {
    if (this.state === "over") return;
    this.state = "running";
    this.progress++;
  }

  /** For output that shows progress, but that other firmware prints too. */
  tick(): void {
    if (this.state !== "between") this.progress++;
  }

  start(name: string): void {
    if (this.state === "over") return;
    this.lastTest = name;
    if (!this.reports.has(name)) this.tick();
  }

  add(test: TestCase): void {
    if (this.state === "over") return;
    const { name } = test;
    const reports = (this.reports.get(name) ?? 0) + 1;
    this.reports.set(name, reports);
    if (name !== undefined && name === this.cases[this.roundStart]?.name) this.repeatedAfter ??= this.lastEnded;
    this.cases.push(test);
    this.lastTest = this.lastEnded = name ?? this.lastTest;
    if (reports <= MAX_REPEATS || name === undefined || this.state !== "running") this.advance();
    if (this.cases.length > MAX_CASES) this.abort(`The run has more than ${MAX_CASES} tests.`);
  }

  /** Adds the tests that a summary counts, and that a quiet framework has not named. */
  addUnnamed(summary: TestCounts): void {
    const seen = countCases(this.round);
    for (const status of ["passed", "skipped"] as const)
      for (let left = summary[status] - seen[status]; left > 0 && this.state !== "over"; left--) this.add({ status });
  }

  /** Ends a round with the framework's own counts. `seen` is for one that does not count each case once. */
  summarize(summary: TestCounts, seen = countCases(this.round)): void {
    const [said, counted] = [inWords(summary), inWords(seen)];
    this.endRound(said === counted ? undefined : `The summary says ${said}, but the output has ${counted}.`);
  }

  endRound(problem?: string): void {
    if (this.state === "over") return;
    const { round } = this;
    const names = round.map(({ name }) => name).join("\n");
    const repeats = this.roundCounts.get(names) ?? 0;
    this.roundCounts.set(names, repeats + 1);
    const failed = round.some(({ status }) => status === "failed");
    this.problem ??= problem;
    if (!this.problem) this.repeatedAfter = undefined;
    if (repeats > 0 && !failed) this.cases.length = this.roundStart;
    this.roundStart = this.cases.length;
    // Firmware that runs its tests in a loop never ends. A few like rounds may be one for each device, so read on.
    this.state = repeats >= (failed ? 1 : MAX_REPEATS) ? "over" : "between";
    this.progress++;
  }

  abort(problem: string): void {
    if (this.state === "over") return;
    this.problem ??= problem;
    this.state = "over";
  }
}
