// Unity: unity.c, the fixture of extras/fixture, and the menu of ESP-IDF's unity_runner.c.
import { addToMessage, type Framework, type TestCase } from "../suite.ts";

const RESULT = /:(\d+):(.*?):(?:(PASS)(?: \(\d+ ms\))?$|(FAIL|IGNORE|INFO):?(.*?)(?: \(\d+ ms\))?$)/;
const SUMMARY = /^(\d+) Tests (\d+) Failures (\d+) Ignored\b/;
const FIXTURE_HEADER = /Unity test run \d+ of \d+$/;
/** With -v the fixture prints the name first, then whatever the test prints, and leaves the name out of a failure. */
const FIXTURE_NAME = /^(IGNORE_)?(TEST\([^()]*\))/;
const FIXTURE_PASS = / PASS(?: \(\d+ ms\))?$/;
const MENU_START = /^Running (?!tests (?:NOT )?matching ')(.+)\.\.\.$/;
const STATUSES: Record<string, TestCase["status"]> = { PASS: "passed", FAIL: "failed", IGNORE: "skipped" };

export const unity: Framework = (suite) => {
  /** Without -v, the fixture prints a dot or nothing for a test that passes. */
  let quiet = false;
  let running: string | undefined;

  const end = (test: TestCase): void => {
    running = undefined;
    suite.add(test);
  };

  const readResult = (text: string): boolean => {
    const result = RESULT.exec(text);
    if (!result) return false;
    const [, line, name, passed, word = passed, message = ""] = result;
    const status = STATUSES[word ?? ""];
    if (!status) return true;
    const place = text.slice(text.lastIndexOf(" ", result.index) + 1, result.index);
    const file = quiet ? place.replace(/^[.!]+/, "") : place;
    const test: TestCase = { name: name || running, status, file, line: Number(line) };
    addToMessage(test, message);
    end(test);
    return true;
  };

  return {
    line(whole) {
      const [label = "", ignored, name] = FIXTURE_NAME.exec(whole) ?? [];
      const text = whole.slice(label.length);
      if (name) {
        quiet = false;
        running = name;
        suite.start(name);
        if (ignored) return end({ name, status: "skipped" });
      }
      if (readResult(text)) return;
      if (running && FIXTURE_PASS.test(text)) return end({ name: running, status: "passed" });

      const [, total, failures, ignores] = SUMMARY.exec(text) ?? [];
      const started = MENU_START.exec(text)?.[1];
      if (total) {
        const [failed, skipped] = [Number(failures), Number(ignores)];
        const summary = { passed: Number(total) - failed - skipped, failed, skipped };
        if (quiet) suite.addUnnamed(summary);
        suite.summarize(summary);
        quiet = false;
      } else if (FIXTURE_HEADER.test(text)) {
        quiet = true;
        suite.begin();
      } else if (started) {
        suite.start(started);
      } else if (quiet && /^[.!]/.test(text)) {
        suite.tick();
      }
    },

    unfinished(text) {
      if (quiet && /[.!]$/.test(text)) suite.tick();
    },
  };
};
