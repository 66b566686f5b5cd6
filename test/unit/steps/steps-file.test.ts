import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { draftOf } from "../../../src/steps/record/draft.ts";
import { MAX_STEPS } from "../../../src/steps/record/format.ts";
import { lineMatcher } from "../../../src/steps/record/line-pattern.ts";
import { StableLines } from "../../../src/steps/record/stable-lines.ts";
import { stepText } from "../../../src/steps/record/toml-text.ts";
import { Environment } from "../../../src/steps/replay/environment.ts";
import { missOf } from "../../../src/steps/replay/expectation.ts";
import { readSteps } from "../../../src/steps/replay/steps-file.ts";
import { tempDir } from "../../support/scratch.ts";

const path = join(tempDir(), "t.toml");
const GOOD = 'version = 1\n\n[[step]]\ncall = "read"\nuntil = [\n  "a",\n]\n\n[[step]]\n';

function read(text) {
  writeFileSync(path, text);
  return readSteps(path, new Environment({ PASSWORD: "hunter-two" }));
}

test.each([
  ['call = "exce"', 'line 10, step 2: call cannot be "exce". Did you mean "exec"?'],
  ['command = "x"', "line 9, step 2: It has no call."],
  ['call = "spawn"', "line 9, step 2: spawn needs command."],
  ['call = "exec"\ntimeout_ms = "soon"\ncommand = "x"', "line 11, step 2: timeout_ms must be a whole number"],
  ['call = "exec"\nexpect.stop = "prompt"\nexpect.line = "x"', 'line 12, step 2: expect has no argument "line"'],
  ['call = "exec"\n[step.expect]\nexit_code = "x"', "line 12, step 2: expect.exit_code must be"],
  ['call = "exec"\nexpect = "x"', "line 11, step 2: expect must be an object"],
  ['call = "exec"\npause = 5', 'line 11, step 2: exec has no argument "pause". Did you mean "pause_ms"?'],
  ['call = "read"\nmatch = "regex"\nuntil = "a"\nfail_on = "("', /line 13, step 2: .*fail_on/],
  ['call = "send"\nencoding = "hex"\ndata = "xy"', /line 12, step 2: .*data/],
  ['call = "send"\ndata = "x"\ntoken = "t"', 'line 12, step 2: send has no argument "token"'],
  ['call = "read"\nfrom = 17', 'line 11, step 2: from = "17" would differ'],
  ['call = "send"\ndata = { env = "ABSENT" }', "line 11, step 2: The environment variable ABSENT is not set."],
  ['call = "read"\ntimeout_ms = { env = "PASSWORD" }', 'timeout_ms must be a whole number, not "**********"'],
  ["call = exec", "line 10: Invalid TOML"],
])("a mistake is named with its line: %s", async (step, message) => {
  await expect(read(`${GOOD}${step}\n`)).rejects.toThrow(message);
  await expect(read(`\ufeff${GOOD}${step}`.replaceAll("\n", "\r\n"))).rejects.toThrow(message);
});

test.each([
  ["", "does not begin with version = 2"],
  ["version = 3\nnew = 1", "version 3"],
  ["version = 1\n\n[[steps]]", "line 3: unknown key steps"],
  ['version = 1\n[[step]]\ncall = "exec"\ncommand = "x"', "checks anything"],
  [`version = 1\n${"[[step]]\n".repeat(MAX_STEPS + 1)}`, `more than ${MAX_STEPS} steps`],
])("a file that cannot be a test is refused: %#", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test("any text comes back from a written step, and none escapes a comment", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom(..."'\"\\\r\n#\x7f\x85\u2028"), fc.string({ unit: "binary" })),
  });
  fc.assert(
    fc.property(text, fc.array(text), (data, lines) => {
      const draft = { call: "send", args: { data, env: { [`k${data}`]: data } }, expect: { lines }, notes: lines };
      expect(parse(stepText(draft)).step).toEqual([{ call: "send", ...draft.args, expect: { lines } }]);
      expect(Object.keys(parse(stepText({ ...draft, leftOut: true })))).toEqual([]);
    }),
  );
});

test("a line matches the pattern that is made from it", () => {
  const line = fc.string({ unit: fc.constantFrom(..."ab 1.:=-*\t(é\\[", "time=", " 12:00:01", "***") });
  fc.assert(
    fc.property(line, (seen) =>
      new StableLines({}).pick([seen], "").every(({ pattern }) => lineMatcher(pattern)(seen)),
    ),
    { numRuns: 3000 },
  );
});

const fits = (recorded, line) => {
  const [{ pattern }] = new StableLines({}).pick([recorded], "", { orLogLines: true });
  return lineMatcher(pattern)(line);
};

test.each([
  ["errors=0", "errors=17"],
  ["vbat 3300 mV", "vbat 0 mV"],
  ["I2C0 ok", "FAILED not ok"],
  ["3300", "0"],
  ["12:00:01 ok", "12:00:02 not ok"],
  ["app v1.2", "app v1.3"],
  ["crc=0x1a2b3c4d", "crc=0x1a2b3c4e"],
  ["found a part at 0x76", "found a part at 0x77"],
  ["buffer at 0x20001f00", "buffer at 0x20001f00 overflowed"],
  ["period 100 ms, timeout=5, dead_time=3", "period 100 ms, timeout=5, dead_time=4"],
  ["count is now 5", "count is now 6"],
  ["ip 192.168.1.20", "ip 0.0.0.0"],
  ["[3] ready", "[4] ready"],
  ["2 * 3 = 6", "2 + 3 = 6"],
  ["I (312) test: errors=0", "I (312) test: errors=1"],
  ["error: none", "error: bus"],
])("a value is kept: %s", (recorded, regressed) => {
  expect([fits(recorded, recorded), fits(recorded, regressed)]).toEqual([true, false]);
});

test.each([
  ["app v1.2 built Jun  3 2026 08:38:07", "app v1.2 built Dec 22 2027 11:00:00"],
  ["set to Thu Dec 31 05:17:39 UTC 2026", "set to Fri Jan  1 00:00:01 UTC 2027"],
  ["2026-12-31T05:17:39.120Z ok", "2027-01-01T00:00:00.001Z ok"],
  ["uptime_ms=1980", "uptime_ms=7"],
  ["Uptime: 12 ms", "Uptime: 123456 ms"],
  ["erased 4096 bytes in 12 ms", "erased 4096 bytes in 9 ms"],
  ["took 1.5s", "took 12.25s"],
  ["real\t0m0.003s", "real\t0m1.250s"],
  ["[    9.120] eth0 up", "[12345.001] eth0 up"],
  ["I (312) test: errors=0", "I (99312) test: errors=0"],
  ["buffer at 0x20001f00", "buffer at 0x20002a48"],
  ["<object 0x7f3a12c4b5d0>", "<object 0x7f99aa01c000>"],
  ["mac 24:6f:28:aa:10:02 ip 192.168.1.20", "mac 24:6f:28:01:be:ef ip 192.168.1.7"],
])("a time or an address may change: %s", (recorded, later) => {
  expect(fits(recorded, later)).toBe(true);
});

test("only the value that differed between two answers may change", () => {
  const stable = new StableLines({});
  stable.noteDifferences("adc", ["ch0 512 errors=0", "ch1 7 errors=0"], ["ch0 509 errors=0", "ch1 7 errors=0"]);
  const picked = stable.pick(["ch0 512 errors=0", "ch1 7 errors=0"], "", { request: "adc" });
  expect(picked.map(({ pattern }) => pattern)).toEqual(["ch0 * errors=0", "ch1 7 errors=0"]);
});

test.each([
  ["* ok", "FAILED not ok", 1, true],
  ["* ok", "FAILED not ok", 2, false],
  ["** ok", "FAILED not ok", 2, true],
  ["done**", "done", 2, true],
  ["a\\*", "a\\b", 1, true],
  ["a\\*", "a*", 2, true],
  ["a  b", "a b", 1, false],
])("%j against %j in version %d", (pattern, line, version, matches) => {
  expect(lineMatcher(pattern, version)(line)).toBe(matches);
});

test("an echo is neither expected nor taken for an answer, however it was typed", () => {
  const args = { data: Buffer.from("led off\r").toString("hex"), encoding: "hex", idle_ms: 50 };
  const stable = Object.assign(new StableLines({}), { linesOf: () => ["led off", "led is off"] });
  const call = { tool: "send", args, result: { stop: "idle", from: 0, next: 20 } };
  expect(draftOf(call, stable).expect).toEqual({ lines: ["led is off"] });
  const step = { call: "send", args, expect: { lines: ["led off"] } };
  expect(missOf(step, { stop: "idle", text: "led off\n" })).toBe('Expected the line "led off", but got none.');
});

test.each([
  [{ lines: ["a", "b"] }, { text: "b\na\n" }, 'Expected the line "b" after "a", but it came earlier.'],
  [
    { lines: ["errors=0", "done"] },
    { text: "selftest\nerrors=17\ndone\n> " },
    'Expected the line "errors=0", but got "errors=17".',
  ],
  [{ lines: ["a=1", "a=2"] }, { text: "a=2\n> " }, 'Expected the line "a=1", but got none.'],
  [{ lines: ["t=* C"] }, { text: "x\n t=21.5 C\n" }, undefined],
  [{ lines: ["pre\u0302t"] }, { text: "pr\u00eat\n" }, undefined],
  [{}, { exit_code: 2 }, "Expected exit_code 0, but got 2."],
  [{}, { stop: "timeout", elapsed_ms: 5 }, "Expected prompt, but it stopped with timeout after 5 ms."],
  [{ stop: ["any"] }, { stop: "crash" }, "The device crashed."],
  [{ stop: ["crash"] }, { stop: "crash" }, undefined],
])("%j against %j", (expected, result, miss) => {
  expect(missOf({ call: "exec", args: {}, expect: expected }, { stop: "prompt", ...result })).toBe(miss);
});

test("a protocol's error reply fails a step, unless the step expects it", () => {
  const result = { stop: "fail", frames: [{ data: "ERROR" }] };
  const miss = (expected) => missOf({ call: "send", args: { data: "AT+X" }, expect: expected, version: 2 }, result);
  expect([miss({}), miss({ stop: ["match"] })]).toEqual(Array(2).fill("The device replied with an error."));
  expect([miss({ stop: ["fail"] }), miss({ stop: ["match"], lines: ["ERROR"] })]).toEqual([undefined, undefined]);
  expect(miss({ stop: ["match"], lines: ["OK"] })).toContain("Expected the line");
});
