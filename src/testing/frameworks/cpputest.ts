// CppUTest: TestOutput.cpp.
import { addToMessage, countCases, type Framework, type TestCase } from "../suite.ts";

const NAME = /^(IGNORE_)?(TEST\([^()]*\))/;
const ENDED = / - \d+ ms$/;
/** A failure in a helper function has a second such line, with the helper's place. */
const FAILURE = /^(.*?)(?::(\d+)|\((\d+)\)): error:(?: Failure in (.+))?$/;
const SUMMARY = /^(?:OK|Errors) \((?:(\d+) failures, |ran nothing, )?\d+ tests, (\d+) ran, \d+ checks, (\d+) ignored,/;
/** Without -v, each test prints a dot, and this many make a line. */
const DOTS_PER_LINE = 50;
const DOTS = /^[.!]+$/;

export const cpputest: Framework = (suite) => {
  let verbose = false;
  let running: TestCase | undefined;
  let failing: TestCase | undefined;
  let inMessage = false;
  /** The summary counts failures, and one test can have several. */
  let failures = 0;
  /** Only a failure cuts a line of dots short. Firmware that waits for something prints dots too. */
  let shortLines = 0;

  const fail = (name: string): TestCase => {
    failures++;
    inMessage = true;
    if (failing?.name === name) return failing;
    const test: TestCase = { name, status: "failed" };
    suite.add(test);
    running = undefined;
    return test;
  };

  const summarize = (failed: number, ran: number, skipped: number): void => {
    if (!verbose) suite.addUnnamed({ passed: ran - countCases(suite.round).failed, failed, skipped });
    const seen = countCases(suite.round);
    suite.summarize({ passed: ran - seen.failed, failed, skipped }, { ...seen, failed: failures });
    failures = shortLines = 0;
    failing = undefined;
  };

  const readDots = (text: string): void => {
    if (text.length <= DOTS_PER_LINE && shortLines <= failures && DOTS.test(text)) suite.tick();
  };

  return {
    line(text) {
      const [, ignored, name] = NAME.exec(text) ?? [];
      const [, file, line, studioLine, failedName] = FAILURE.exec(text) ?? [];
      const [, failed = 0, ran, skipped] = SUMMARY.exec(text) ?? [];
      if (ran) return summarize(Number(failed), Number(ran), Number(skipped));
      if (failedName) failing = fail(failedName);
      if (failing && inMessage) {
        if (file === undefined) addToMessage(failing, text);
        else if (!failing.message) Object.assign(failing, { file, line: Number(line ?? studioLine) });
        inMessage = text !== "";
        return;
      }
      if (name) {
        verbose = true;
        running = { name, status: ignored ? "skipped" : "passed" };
        suite.start(name);
      }
      if (running && ENDED.test(text)) {
        suite.add(running);
        running = undefined;
      }
      readDots(text);
      if (text.length < DOTS_PER_LINE && DOTS.test(text)) shortLines++;
    },

    unfinished: readDots,
  };
};
