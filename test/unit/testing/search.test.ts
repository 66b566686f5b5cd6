import fc from "fast-check";
import { expect, test } from "vitest";
import "../../support/seed.ts";
import { Search } from "../../../src/testing/bisect/search.ts";
import { failureRate } from "../../../src/testing/statistics.ts";

const line = (count: number): number[][] => Array.from({ length: count + 1 }, (_, at) => (at ? [at - 1] : []));

function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

function bisect(parents: number[][], fails: (commit: number) => boolean, broken: number[] = [], times?: number) {
  const search = new Search(parents, times);
  let [runs, flashes] = [0, 0];
  for (let commit = search.next(); commit !== undefined; commit = search.next(), flashes++) {
    if (broken.includes(commit)) search.skip(commit, "does not build");
    else
      do {
        search.record(commit, fails(commit));
        runs++;
      } while (search.wantsRun(commit));
  }
  return { ...(search.refuted ? { refuted: search.refuted } : search.answer()), runs, flashes };
}

test("the interval is Wilson's", () => {
  expect(failureRate(81, 263)).toEqual({ estimate: 0.308, low: 0.255, high: 0.366 });
  expect(failureRate(0, 20)).toEqual({ estimate: 0, low: 0, high: 0.161 });
  expect(failureRate(20, 20).high).toBe(1);
});

test("a fault in one run of 20 is placed rightly in 99 of 100 searches, in some hundred runs", () => {
  const random = seeded(1);
  const trials = Array.from({ length: 400 }, (_, trial) => {
    const firstBad = 1 + (trial % 16);
    const found = bisect(line(16), (commit) => commit >= firstBad && random() < 0.05);
    return { right: found.commits?.join() === `${firstBad}`, ...found };
  });
  expect(trials.filter(({ right }) => right).length).toBeGreaterThanOrEqual(396);
  expect(trials.reduce((sum, { runs }) => sum + runs, 0) / trials.length).toBeLessThan(600);
});

test("a fault in every run takes few runs", () => {
  const { commits, runs, flashes, confidence } = bisect(line(1000), (commit) => commit >= 377);
  expect(commits).toEqual([377]);
  expect(confidence).toBeGreaterThanOrEqual(0.995);
  expect([runs < 25, flashes < 16]).toEqual([true, true]);
});

test("with too few runs given, the confidence says so", () => {
  let run = 0;
  const { confidence } = bisect(line(16), (commit) => commit >= 3 && ++run % 10 === 0, [], 10);
  expect(confidence).toBeLessThan(0.9);
});

test("ends that are not as claimed end the search", () => {
  expect(bisect(line(4), () => false)).toMatchObject({ refuted: "bad", runs: 200 });
  expect(bisect(line(4), () => true)).toMatchObject({ refuted: "good", flashes: 2 });
});

test("commits that do not build leave a range only next to the fault", () => {
  expect(bisect(line(16), (commit) => commit >= 8, [7, 8, 12]).commits).toEqual([7, 8, 9]);
  expect(bisect(line(16), (commit) => commit >= 3, [7, 8, 12]).commits).toEqual([3]);
});

test("any history with merges and broken commits has the first bad commit in its answer", () => {
  const forks = fc.array(fc.tuple(fc.nat(), fc.option(fc.nat())), { minLength: 1, maxLength: 14 });
  fc.assert(
    fc.property(forks, fc.nat(), fc.array(fc.nat(), { maxLength: 3 }), fc.boolean(), (picks, at, skips, fixed) => {
      const parents = [
        [],
        ...picks.map((pair, i) => [...new Set(pair.flatMap((pick) => (pick === null ? [] : pick % (i + 1))))]),
      ];
      parents.push([...parents.keys()].filter((commit) => !parents.flat().includes(commit)));
      const firstBad = 1 + (at % (parents.length - 1));
      const isBad = (commit: number): boolean => commit === firstBad || parents[commit].some(isBad);
      const broken = skips.map((skip) => 1 + (skip % picks.length));
      const { commits } = bisect(parents, isBad, broken, fixed ? 1 : undefined);
      expect(commits).toContain(firstBad);
      if (broken.length === 0) expect(commits).toHaveLength(1);
    }),
  );
});
