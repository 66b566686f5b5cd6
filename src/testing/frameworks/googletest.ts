// GoogleTest: the default and the brief printer of gtest.cc.
import { addToMessage, countCases, type Framework, type TestCase } from "../suite.ts";

const HEADER = /\[={10}\] Running \d+ tests? from /;
const RUN = /\[ RUN {6}\] (\S+)/;
const RESULT = /\[(?: {7}(OK) | {2}(FAILED) {2}| {2}SKIPPED )\] ([^\s,]+)/;
const FAILURE = /^(?:(.*?):(\d+)|unknown file): Failure$/;
const TOTAL = /\[={10}\] (\d+) tests? from \d+ test (?:suite|case)s? ran\./;
const PASSED = /\[ {2}PASSED {2}\] (\d+) tests?\./;
const OTHERS = /\[ {2}(?:SKIPPED |(FAILED) {2})\] (\d+) tests?[.,]/;

export const googletest: Framework = (suite) => {
  let running: string | undefined;
  let failure: Pick<TestCase, "file" | "line" | "message"> | undefined;
  let total: number | undefined;
  /** A summary that counts tests which were never seen. Only its next line says whether they were skipped. */
  let unexplained: { ran: number; passed: number } | undefined;
  /** --gtest_brief names only the tests that fail. */
  let brief = true;
  /** Failures in a suite's or the environment's set-up, which the summary does not count as tests. */
  let outsideTests = 0;

  const addOutsideFailure = (): void => {
    if (!failure) return;
    suite.add({ name: "set-up or tear-down", status: "failed", ...failure });
    outsideTests++;
    failure = undefined;
  };

  /** The counts of failed and skipped tests follow only if there are any, so the round ends before them if it can. */
  const summarize = (ran: number, passed: number, skipped?: number): void => {
    const failed = countCases(suite.round).failed - outsideTests;
    const others = ran - passed - failed;
    unexplained = brief && others > 0 && skipped === undefined ? { ran, passed } : undefined;
    if (unexplained) {
      suite.advance();
      return;
    }
    const summary = { passed, failed: failed + others - (skipped ?? others), skipped: skipped ?? others };
    if (brief) suite.addUnnamed(summary);
    suite.summarize(summary, { ...countCases(suite.round), failed });
    outsideTests = 0;
    total = running = undefined;
  };

  return {
    line(text) {
      const [, started] = RUN.exec(text) ?? [];
      const [, ok, failed, ended] = RESULT.exec(text) ?? [];
      const place = FAILURE.exec(text);
      const [, ran] = TOTAL.exec(text) ?? [];
      const [, passed] = PASSED.exec(text) ?? [];
      const [, othersFailed, others] = OTHERS.exec(text) ?? [];
      if (unexplained && others) {
        summarize(unexplained.ran, unexplained.passed, othersFailed ? 0 : Number(others));
      } else if (HEADER.test(text)) {
        brief = false;
        suite.begin();
      } else if (started) {
        addOutsideFailure();
        brief = false;
        running = started;
        suite.start(started);
      } else if (ended) {
        // The lists after the summary look like results.
        if (!running && !(brief && failure)) return;
        suite.add({ name: ended, status: ok ? "passed" : failed ? "failed" : "skipped", ...failure });
        running = failure = undefined;
      } else if (place) {
        failure ??= place[2] ? { file: place[1], line: Number(place[2]) } : {};
      } else if (ran) {
        addOutsideFailure();
        total = Number(ran);
      } else if (passed && total !== undefined) {
        summarize(total, Number(passed));
      } else if (failure && !text.startsWith("[----------]")) {
        addToMessage(failure, text);
      }
    },
  };
};
