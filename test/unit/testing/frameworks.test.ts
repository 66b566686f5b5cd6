import fc from "fast-check";
import { describe, expect, test } from "vitest";
import "../../support/seed.ts";
import { countCases, type TestCase } from "../../../src/testing/suite.ts";
import { readSuite } from "../../support/suites.ts";
import { unityOutput } from "../../support/unity.ts";

type Status = TestCase["status"];
const count = (statuses: Status[], wanted: Status): number => statuses.filter((status) => status === wanted).length;
const RED = (text: string): string => `\x1b[31m${text}\x1b[0m`;

const unitySummary = (all: Status[]): string[] => [
  "",
  "-----------------------",
  `${all.length} Tests ${count(all, "failed")} Failures ${count(all, "skipped")} Ignored `,
];

/** Each writes a suite in one framework's format. The test at index i is named with `t${i}`, and fails at a.c:7. */
const WRITERS: Record<string, (all: Status[]) => string[]> = {
  Unity: (all) => [
    ...all.flatMap((status, i) => [
      `Running t${i}...`,
      `a.c:7:t${i}:${{ passed: "PASS", failed: `${RED("FAIL")}: why`, skipped: "IGNORE" }[status]}`,
    ]),
    ...unitySummary(all),
  ],
  "Unity fixture": (all) => [
    "Unity test run 1 of 1",
    ...all.map(
      (status, i) =>
        ({
          passed: `TEST(g, t${i}) PASS (1 ms)`,
          failed: `TEST(g, t${i})a.c:7::FAIL: why (0 ms)`,
          skipped: `IGNORE_TEST(g, t${i})`,
        })[status],
    ),
    ...unitySummary(all),
  ],
  ztest: (all) => [
    "Running TESTSUITE g",
    ...all.flatMap((status, i) => [
      `START - t${i}`,
      ...(status === "failed" ? ["", `    Assertion failed at a.c:7: g_t${i}: why`] : []),
      ` ${status.slice(0, 4).toUpperCase()} - t${i} in 0.001 seconds`,
      "=".repeat(67),
    ]),
    "TESTSUITE g succeeded",
    `SUITE PASS -  50.00% [g]: pass = ${count(all, "passed")}, fail = ${count(all, "failed")}, skip = ${count(all, "skipped")}, total = ${all.length} duration = 0.001 seconds`,
    ...all.map((status, i) => ` - ${status.slice(0, 4).toUpperCase()} - [g.t${i}] duration = 0.001 seconds`),
    `PROJECT EXECUTION ${all.includes("failed") ? "FAILED" : "SUCCESSFUL"}`,
  ],
  CppUTest: (all) => [
    ...all.flatMap((status, i) =>
      status === "failed"
        ? [`TEST(g, t${i})`, `a.c:7: error: Failure in TEST(g, t${i})`, "\twhy", "", " - 0 ms"]
        : [`${status === "skipped" ? "IGNORE_" : ""}TEST(g, t${i}) - 0 ms`],
    ),
    RED(
      `${all.includes("failed") ? `Errors (${count(all, "failed")} failures, ` : "OK ("}${all.length} tests, ${all.length - count(all, "skipped")} ran, 3 checks, ${count(all, "skipped")} ignored, 0 filtered out, 1 ms)`,
    ),
  ],
  GoogleTest: (all) => [
    `[==========] Running ${all.length} tests from 1 test suite.`,
    ...all.flatMap((status, i) => [
      `[ RUN      ] g.t${i}`,
      ...(status === "failed" ? ["a.c:7: Failure", "why"] : []),
      `${RED({ passed: "[       OK ] ", failed: "[  FAILED  ] ", skipped: "[  SKIPPED ] " }[status])}g.t${i} (0 ms)`,
    ]),
    `[==========] ${all.length} tests from 1 test suite ran. (1 ms total)`,
    `[  PASSED  ] ${count(all, "passed")} tests.`,
  ],
  TAP: (all) => [
    "TAP version 14",
    ...all.flatMap((status, i) =>
      status === "failed"
        ? [`not ok ${i + 1} - t${i}`, "  ---", "  message: why", "  at:", "    file: a.c", "    line: 7", "  ..."]
        : [`ok ${i + 1} - t${i}${status === "skipped" ? " # SKIP" : ""}`],
    ),
    `1..${all.length}`,
  ],
};

const statuses = fc.array(fc.constantFrom<Status>("passed", "failed", "skipped"), { minLength: 2, maxLength: 8 });
const chunks = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 6 });
const LOGS = ["\x1b[0;32mI (312) wifi: ok 1 - 3 Tests 0 Failures\x1b[0m\r\n", "[00:00:01.250,000] <inf> bt: é\r\n"];

describe.each(Object.entries(WRITERS))("%s", (name, write) => {
  const framework = name.split(" ")[0];
  const outputOf = (lines: string[]): string => `boot\r\n${lines.join("\r\n")}\r\n`;

  test("gives the same cases however the bytes are cut, and wherever a log line falls", () => {
    fc.assert(
      fc.property(statuses, chunks, fc.nat(), fc.constantFrom(...LOGS), (all, sizes, place, log) => {
        const output = outputOf(write(all));
        const at = [...output.matchAll(/[ :\n]/g)].map(({ index }) => index + 1);
        const cut = at[place % at.length];
        const read = readSuite(output.slice(0, cut) + log + output.slice(cut), sizes);
        expect(read).toMatchObject({ framework, ended: true, problem: undefined });
        expect(read.cases.map(({ status }) => status)).toEqual(all);
        for (const [i, each] of read.cases.entries()) {
          expect(each.name).toContain(`t${i}`);
          if (each.status === "failed") expect(each).toMatchObject({ file: "a.c", line: 7, message: "why" });
        }
      }),
    );
  });

  test("never proves a suite that has lost a result, its summary, or has started again", () => {
    const lines = write(["passed", "passed", "passed"]);
    const lost = readSuite(outputOf(lines.filter((line) => !line.includes("t1"))));
    expect(lost.problem).toMatch(/says 3 .*but the output has 2/);
    const unfinished = readSuite(outputOf(lines.slice(0, -1)));
    expect(unfinished).toMatchObject({ ended: false, lastTest: expect.stringContaining("t2") });
    const half = lines.slice(0, lines.findLastIndex((line) => line.includes("t1")) + 1);
    expect(readSuite(outputOf([...half, ...lines])).problem).toMatch(/started again|summary says/);
  });
});

test("Unity's quiet fixture is counted by its summary", () => {
  const { cases, problem } = readSuite(
    "Unity test run 1 of 1\n..t.c:9:TEST(g, b):FAIL: Expected 1 Was 2\n!.\n\n-----\n4 Tests 1 Failures 1 Ignored \nFAIL\n",
  );
  expect([countCases(cases), problem]).toEqual([{ passed: 2, failed: 1, skipped: 1 }, undefined]);
  expect(cases[0]).toMatchObject({ name: "TEST(g, b)", file: "t.c", line: 9, message: "Expected 1 Was 2" });
});

test("Unity's names may hold spaces and colons, and its INFO lines are no results", () => {
  const { cases } = readSuite("C:\\a\\t.c:3:ns::t:INFO: x:PASS\nC:\\a\\t.c:3:ns::t:PASS\n./t.c:4:i2c: reads it:FAIL\n");
  expect(cases).toMatchObject([
    { name: "ns::t", file: "C:\\a\\t.c" },
    { name: "i2c: reads it", status: "failed" },
  ]);
});

test("several summaries add up, but firmware that loops its suite is counted once", () => {
  const other = unityOutput(2, [1]).replaceAll("case", "other");
  expect(countCases(readSuite(unityOutput(3) + other).cases)).toEqual({ passed: 4, failed: 1, skipped: 0 });
  expect(readSuite(unityOutput(3).repeat(4)).cases).toHaveLength(3);
});

test("a failure after like rounds is seen, and an endless loop ends", () => {
  const rounds = unityOutput(3).repeat(2) + unityOutput(3, [1]);
  expect(countCases(readSuite(rounds).cases).failed).toBe(1);
  expect(readSuite(`${unityOutput(3).repeat(20)}a.c:1:cut:PASS\n`)).toMatchObject({
    ended: true,
    cases: { length: 3 },
  });
});

test("a second framework's failure is not hidden by the first one's summary", () => {
  expect(readSuite(`${unityOutput(1)}1..1\nnot ok 1 spi\n`).problem).toBe(
    "TAP reported a failure after Unity's summary: spi",
  );
});

test("GoogleTest: a test whose output was lost is not taken for a skipped one", () => {
  const summary = "[==========] 3 tests from 1 test suite ran.\n[  PASSED  ] 2 tests.\n";
  expect(readSuite(summary).ended).toBe(false);
  expect(readSuite(`${summary}[  FAILED  ] 1 test, listed below:\n`).problem).toContain("says 2 passed, 1 failed");
  const skipped = readSuite(`${summary}[  SKIPPED ] 1 test.\n`);
  expect(skipped).toMatchObject({ ended: true, problem: undefined });
  expect(countCases(skipped.cases)).toEqual({ passed: 2, failed: 0, skipped: 1 });
});

test("TAP: only the planned tests fill the plan, in any order", () => {
  expect(readSuite("1..2\nok 1\nok 1\n").problem).toContain("test 1 twice");
  expect(readSuite("1..2\nok 1\nok 200 connected\n").problem).toContain("a test 200");
  expect(readSuite("1..2\nok 1\nok\n").ended).toBe(false);
  expect(readSuite("1..2\nok 2\nok 1\n")).toMatchObject({ ended: true, problem: undefined });
});

test("TAP: a failure's message does not repeat its own place, and keeps any other", () => {
  expect(readSuite("1..1\nnot ok 1 - a\n# a.c:7: x == 1\n# b.c:9: called here\n").cases).toMatchObject([
    { file: "a.c", line: 7, message: "x == 1\nb.c:9: called here" },
  ]);
});

test("ztest fails without a failed test, and is read from its summary when it is not verbose", () => {
  const summary = "SUITE PASS - 100.00% [g]: pass = 1, fail = 0, skip = 0, total = 1 duration = 0.001 seconds\n";
  const quiet = `Running TESTSUITE g\n${summary} - PASS - [g.a] duration = 0.001 seconds\nPROJECT EXECUTION `;
  expect(readSuite(`${quiet}SUCCESSFUL\n`)).toMatchObject({ cases: [{ name: "g.a" }], problem: undefined });
  expect(readSuite(`${quiet}FAILED\n`).problem).toContain("PROJECT EXECUTION FAILED");
});

test("TAP: a bail-out, one test too many, TODO, the kernel's nesting, and a device's bare ok", () => {
  expect(readSuite("1..2\nok 1\nBail out! no sensor\n").problem).toBe("Bail out! no sensor");
  expect(readSuite("1..1\nok 1\nok 2\n").problem).toContain("has more");
  expect(readSuite("1..1\nnot ok 1 - later # TODO soon\n").cases).toMatchObject([{ status: "skipped" }]);
  const kunit = "KTAP version 1\n1..1\n    KTAP version 1\n    1..2\n    ok 1 a\n    not ok 2 b\nnot ok 1 list\n";
  const { cases, ended } = readSuite(kunit.replace(/^(?=.)/gm, "[    0.512345] "));
  expect([cases.map(({ name }) => name), ended]).toEqual([["a", "b"], true]);
  expect(readSuite("ok\nok\n").framework).toBeUndefined();
});

test("stray lines of another framework do not take over", () => {
  const read = readSuite(`ok 1\n${unityOutput(3).replace("test/test_main.c:12", "START - motor\n$&")}`);
  expect(read).toMatchObject({ framework: "Unity", ended: true, problem: undefined });
  expect(read.cases).toHaveLength(3);
});
