import type { Crash } from "../../journal/crash.ts";
import { hasRegisters } from "../fault-registers.ts";
import { type CrashFormat, capture, printedFrame, TAGS } from "../format.ts";

/** newlib and picolibc. */
const NEWLIB = /assertion ".{1,300}" failed: file "(?<file>.{0,300})", line (?<line>\d+)(?:, function: (?<name>.*))?/;
/** Any other assert, configASSERT or assert_param has its own words, but starts with one of these and names a place. */
const OWN_ASSERT = new RegExp(
  String.raw`^(?! )${TAGS}((?:(?:mbed|FreeRTOS) |config|v)?assert(?:ion|ation|Called|_failed|_param)?\b.*|Wrong parameters value: .*)`,
  "i",
);
const FILE = String.raw`(?<file>(?:[A-Z]:)?[\w./\\+-]{1,300}\.(?:[ch](?:pp|xx)?|cc|ino))\b`;
const PLACES = [
  new RegExp(String.raw`(?<![\w./\\+-])${FILE}["']?(?:[:(+]|,? (?:on |at )?line[ :=]) ?(?<line>\d+)`, "i"),
  new RegExp(String.raw`\bline[ :=] ?(?<line>\d+),? (?:in |of )?(?:file[ :=] ?)?["']?${FILE}`, "i"),
];
/** What Ztest, AUnit and ArduinoUnit print for a test that fails, after which the next test runs. */
const TEST_RESULT =
  /Assertion failed at \S+:\d+: |Assertion failed: \((?!.*, function )|\b(?:pass(?:ed|es)?|ok|enabled|disabled)\b[.!:]?(?: \(?(?:at|in)\b|$)|^\W*assert\w* (?:passed|ok)\b/i;
/** libstdc++. */
const TERMINATE =
  /^(terminate called (?:after throwing an instance of '.*'|without an active exception)|pure virtual method called)$/m;

function placeOf(line: string): Record<string, string> | undefined {
  return PLACES.map((pattern) => pattern.exec(line)?.groups).find(Boolean);
}

function parse(dump: string): Crash {
  const terminated = capture(dump, TERMINATE);
  const what = capture(dump, /^ +what\(\): (.*)/m);
  if (terminated) return { kind: "abort", reason: what ? `${terminated}: ${what}` : terminated, frames: [] };
  const newlib = NEWLIB.exec(dump);
  const reason = newlib?.[0] ?? capture(dump, OWN_ASSERT) ?? dump;
  return { kind: "assert", reason, frames: printedFrame(newlib?.groups ?? placeOf(reason)) };
}

/** A failed assertion, or a C++ exception that nothing caught. */
export const cRuntime: CrashFormat = {
  markers: [
    ...[
      "assert ",
      "assert!",
      "assert:",
      "assert(",
      "assert]",
      "assert,",
      "assert_",
      "assertion",
      "assertation",
      "AssertCalled",
    ],
    ...["Wrong parameters value", "terminate called ", "pure virtual method"],
  ],
  opens: (line) =>
    NEWLIB.test(line) ||
    TERMINATE.test(line) ||
    (OWN_ASSERT.test(line) && !TEST_RESULT.test(line) && Boolean(placeOf(line))),
  // Zephyr prints its registers before the line that opens its own dump.
  continues: (line, earlier) =>
    hasRegisters(line) ||
    /^ +what\(\): /.test(line) ||
    (earlier.at(-1) === "pure virtual method called" && TERMINATE.test(line)),
  maxUnrelatedLines: 3,
  abortsNext: true,
  parse,
};
