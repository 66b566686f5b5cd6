// Bisecting a fault that may show in only some runs.
//
// Each commit is a hypothesis: "the fault began here". A failure rules out every commit that is not an ancestor of the
// one that failed. A pass only makes its ancestors less likely, by as much as the failure rate measured so far allows.
import { logChance } from "../statistics.ts";

export interface Evidence {
  failures: number;
  passes: number;
  /** Why the commit cannot be tested. */
  skipped?: string;
}

export interface Answer {
  /** More than one if commits that cannot be tested lie next to the fault. */
  commits: number[];
  confidence: number;
}

/** The search ends when every commit that can be tested is known to be good or bad, with no more doubt than this. */
const MAX_DOUBT = 0.002;
/** `bad` runs until it has failed this often, which measures the rate, but not more than MAX_BAD_RUNS. */
const MEASURED_FAILURES = 4;
const MAX_BAD_RUNS = 200;
/** A commit runs until a faulty one would have passed with only this chance. The search may come back for more. */
const MISS_CHANCE = 0.1;

/**
 * Commits are numbered parents first: 0 is `good`, and the last is `bad`. The search assumes that one commit brought
 * the fault, and that the fault shows at one rate from then on.
 */
export class Search {
  /** In the order in which the commits were first tried. */
  readonly evidence = new Map<number, Evidence>();
  readonly bad: number;
  private readonly parents: number[][];
  private readonly times: number | undefined;
  private readonly ancestors = new Map<number, Uint8Array>();

  constructor(parents: number[][], times: number | undefined) {
    this.parents = parents;
    this.bad = parents.length - 1;
    this.times = times;
  }

  /** Set if `bad` or `good` is not what the caller said, so that there is nothing to search. */
  get refuted(): "bad" | "good" | undefined {
    const [bad, good] = [this.evidence.get(this.bad), this.evidence.get(0)];
    if (bad && (bad.skipped || (bad.failures === 0 && !this.measuring(bad)))) return "bad";
    return good && (good.skipped || good.failures > 0) ? "good" : undefined;
  }

  record(commit: number, failed: boolean): void {
    this.evidenceOf(commit)[failed ? "failures" : "passes"]++;
  }

  skip(commit: number, reason: string): void {
    this.evidenceOf(commit).skipped = reason;
  }

  /** The commit to flash next. Undefined once the search is over. */
  next(): number | undefined {
    const bad = this.evidence.get(this.bad);
    if (this.refuted) return undefined;
    if (!bad || this.measuring(bad)) return this.bad;
    if (!this.evidence.has(0)) return 0;
    return this.mostTelling();
  }

  /** Whether the commit that is on the board should run once more. */
  wantsRun(commit: number): boolean {
    const evidence = this.evidenceOf(commit);
    const { failures, passes } = evidence;
    if (commit === this.bad) return this.measuring(evidence);
    if (failures > 0) return false;
    if (this.times !== undefined) return passes < this.times;
    return this.missChance(passes) > MISS_CHANCE || this.next() === commit;
  }

  /** The probability of each commit that the fault began there. For `good`, that it is faulty itself. */
  probabilities(): number[] {
    let failures = 0;
    const possible = this.parents.map(() => true);
    const passes = this.parents.map(() => 0);
    for (const [commit, evidence] of this.evidence) {
      failures += evidence.failures;
      for (const [each, isAncestor] of this.ancestorsOf(commit).entries()) {
        if (isAncestor) passes[each] = (passes[each] ?? 0) + evidence.passes;
        else if (evidence.failures > 0) possible[each] = false;
      }
    }
    const logs = passes.map((count, commit) => (possible[commit] ? logChance(failures, count) : -Infinity));
    const highest = logs.reduce((a, b) => Math.max(a, b));
    const weights = logs.map((log) => Math.exp(log - highest));
    const sum = weights.reduce((a, b) => a + b);
    return weights.map((weight) => weight / sum);
  }

  /** The likeliest commit, with those that no test can tell from it. */
  answer(): Answer {
    // Commits that no run has told apart have exactly the same probability.
    const groups = new Map<number, Answer>();
    for (const [commit, probability] of [...this.probabilities().entries()].slice(1)) {
      const group = groups.get(probability) ?? { commits: [], confidence: 0 };
      groups.set(probability, group);
      group.commits.push(commit);
      group.confidence += probability;
    }
    return [...groups.values()].reduce((best, group) => (group.confidence > best.confidence ? group : best));
  }

  private measuring({ failures, passes }: Evidence): boolean {
    const runs = failures + passes;
    return this.times === undefined ? failures < MEASURED_FAILURES && runs < MAX_BAD_RUNS : runs < this.times;
  }

  /** The chance that a faulty commit passes so many runs, judged by the commits that have failed. */
  private missChance(runs: number): number {
    const faulty = [...this.evidence.values()].filter(({ failures }) => failures > 0);
    const failures = faulty.reduce((sum, each) => sum + each.failures, 0);
    const passes = faulty.reduce((sum, each) => sum + each.passes, 0);
    return Math.exp(logChance(failures, passes + runs) - logChance(failures, passes));
  }

  /** The commit that is nearest to an even chance of being faulty. */
  private mostTelling(): number | undefined {
    const probabilities = this.probabilities();
    const settled = this.parents.map(() => false);
    for (const [commit, { failures, skipped }] of this.evidence) {
      if (skipped || failures > 0) settled[commit] = true;
      // With `times`, a commit that has passed is taken to be good, and so are its ancestors.
      else if (this.times !== undefined)
        for (const [each, isAncestor] of this.ancestorsOf(commit).entries()) settled[each] ||= isAncestor === 1;
    }
    const faulty: number[] = [];
    let best: { commit: number; doubt: number } | undefined;
    for (const [commit, [parent = 0, ...merged]] of this.parents.entries()) {
      const chance =
        merged.length > 0
          ? this.walk(commit).reduce((sum, isAncestor, each) => sum + isAncestor * (probabilities[each] ?? 0), 0)
          : (probabilities[commit] ?? 0) + (faulty[parent] ?? 0);
      faulty.push(chance);
      const doubt = Math.min(chance, 1 - chance);
      if (!settled[commit] && doubt > (best?.doubt ?? MAX_DOUBT)) best = { commit, doubt };
    }
    return best?.commit;
  }

  private evidenceOf(commit: number): Evidence {
    const evidence = this.evidence.get(commit) ?? { failures: 0, passes: 0 };
    this.evidence.set(commit, evidence);
    return evidence;
  }

  private ancestorsOf(commit: number): Uint8Array {
    const ancestors = this.ancestors.get(commit) ?? this.walk(commit);
    this.ancestors.set(commit, ancestors);
    return ancestors;
  }

  /** 1 for the commit and each of its ancestors. */
  private walk(commit: number): Uint8Array {
    const reached = new Uint8Array(this.parents.length);
    reached[commit] = 1;
    for (let each = commit; each > 0; each--)
      if (reached[each]) for (const parent of this.parents[each] ?? []) reached[parent] = 1;
    return reached;
  }
}
