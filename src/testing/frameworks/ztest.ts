// Zephyr's ztest: tc_util.h and ztest.c.
import { addToMessage, countCases, type Framework, type TestCase, type TestCounts } from "../suite.ts";

const SUITE_START = /Running (?:TESTSUITE|test suite) (\S+)$/;
const SUITE_END = /(?:TESTSUITE|Test suite) \S+ (?:succeeded|failed\.)$/;
const START = /START - (\S+)$/;
const RESULT = /(?:^| )(PASS|FAIL|SKIP) - ([\w./[\]-]+)(?: in [\d.]+ seconds)?$/;
const ASSERTION = /(?:Assertion|Assumption|Expectation) failed at (.+?):(\d+):? ?(?:\w+: )?(.*)/;
const SUITE_TOTALS = /^SUITE \w+ - +[\d.]+% \[.*\]: pass = (\d+), fail = (\d+),/;
const SUMMARY_ROW = /^ - (PASS|FAIL|SKIP|FLAKY) - \[(.+?)\](?: -| duration)/;
const END = /PROJECT EXECUTION (SUCCESSFUL|FAILED)$/;

const statusOf = (word: string | undefined): TestCase["status"] =>
  word === "PASS" ? "passed" : word === "SKIP" ? "skipped" : "failed";

/** The summary counts a repeated test once, and as failed if it ever failed. */
function distinct(cases: TestCase[]): TestCase[] {
  const byName = new Map<string | undefined, TestCase>();
  for (const test of cases) if (byName.get(test.name)?.status !== "failed") byName.set(test.name, test);
  return [...byName.values()];
}

export const ztest: Framework = (suite) => {
  let prefix = "";
  let running: Omit<TestCase, "status"> | undefined;
  let totals: TestCounts | undefined;
  let inAssertion = false;
  /** Without CONFIG_ZTEST_VERBOSE_OUTPUT, only the summary names the tests. */
  let verbose = false;
  const suites = new Set<string>();

  const finish = (failed: boolean): void => {
    const seen = countCases(distinct(suite.round));
    if (running) suite.problem ??= `${running.name} began, but has no result.`;
    if (failed && seen.failed === 0) suite.problem ??= "ztest says PROJECT EXECUTION FAILED, though no test failed.";
    if (totals && !verbose) suite.addUnnamed(totals);
    // The summary also counts as skipped the tests of suites that never ran.
    if (totals) suite.summarize({ ...totals, skipped: seen.skipped }, verbose ? seen : undefined);
    else suite.endRound();
    running = totals = undefined;
    prefix = "";
  };

  return {
    line(text) {
      const continues = inAssertion;
      inAssertion = false;
      const [, suiteName] = SUITE_START.exec(text) ?? [];
      const [, started] = START.exec(text) ?? [];
      const [, result, ended] = RESULT.exec(text) ?? [];
      const [, file, line, assertion] = ASSERTION.exec(text) ?? [];
      const [, passed, failed] = SUITE_TOTALS.exec(text) ?? [];
      const [, rowResult, rowName] = SUMMARY_ROW.exec(text) ?? [];
      const [, verdict] = END.exec(text) ?? [];
      if (suiteName) {
        if (prefix === `${suiteName}.`) suite.begin();
        prefix = `${suiteName}.`;
        if (!suites.has(suiteName)) suite.advance();
        suites.add(suiteName);
      } else if (SUITE_END.test(text)) {
        prefix = "";
      } else if (started) {
        if (running) suite.problem ??= `${running.name} began, but has no result.`;
        verbose = true;
        running = { name: prefix + started };
        suite.start(prefix + started);
      } else if (result && verbose) {
        const status = statusOf(result);
        suite.add({ ...(status !== "passed" && running), name: prefix + ended, status });
        running = undefined;
      } else if (running && file) {
        running.file ??= file;
        running.line ??= Number(line);
        addToMessage(running, assertion ?? "");
        inAssertion = true;
      } else if (passed) {
        totals ??= { passed: 0, failed: 0, skipped: 0 };
        totals.passed += Number(passed);
        totals.failed += Number(failed);
      } else if (rowName && !verbose) {
        suite.add({ name: rowName, status: statusOf(rowResult) });
      } else if (verdict) {
        finish(verdict === "FAILED");
      } else if (running && continues) {
        addToMessage(running, text);
      }
    },
  };
};
