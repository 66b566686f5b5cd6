import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/base/package-root.ts";
import { draftOf } from "../../../src/steps/record/draft.ts";
import { MAX_STEPS } from "../../../src/steps/record/format.ts";
import { StableLines } from "../../../src/steps/record/stable-lines.ts";
import { stepText } from "../../../src/steps/record/toml-text.ts";
import { Environment } from "../../../src/steps/replay/environment.ts";
import { lineMatches, missOf } from "../../../src/steps/replay/expectation.ts";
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
  ["", "does not begin with version = 1"],
  ["version = 2\nnew = 1", "version 2"],
  ["version = 1\n\n[[steps]]", "line 3: unknown key steps"],
  ['version = 1\n[[step]]\ncall = "exec"\ncommand = "x"', "checks anything"],
  [`version = 1\n${"[[step]]\n".repeat(MAX_STEPS + 1)}`, `more than ${MAX_STEPS} steps`],
])("a file that cannot be a test is refused: %#", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test("the manual's example is a valid file", async () => {
  const [, example] = /```toml\n(.*?)```/s.exec(readFileSync(packagePath("docs/steps.md"), "utf8"));
  expect((await read(example)).map(({ call }) => call)).toEqual(["open", "flash", "exec", "exec"]);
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
  const line = fc.string({ unit: fc.constantFrom(..."ab 1.:=-*\t(é") });
  fc.assert(
    fc.property(line, (seen) =>
      new StableLines({}).pick([seen], "").every(({ pattern }) => lineMatches(pattern, seen)),
    ),
    { numRuns: 3000 },
  );
});

test("what differs from run to run, or from build to build, is not expected", () => {
  const [{ pattern }] = new StableLines({}).pick(["app v1.2 built Jun  3 2026 08:38:07, t=-4.5 C"], "");
  expect(lineMatches(pattern, "app v1.3 built Dec 22 2027 11:00:00, t=21.0 C")).toBe(true);
  expect(lineMatches(pattern, "loader v1.2 built Jun  3 2026 08:38:07, t=-4.5 C")).toBe(false);
});

test("an echo is neither expected nor taken for an answer, however it was typed", () => {
  const args = { data: Buffer.from("led off\r").toString("hex"), encoding: "hex", idle_ms: 50 };
  const stable = Object.assign(new StableLines({}), { linesOf: () => ["led off", "led is off"] });
  const call = { tool: "send", args, result: { stop: "idle", from: 0, next: 20 } };
  expect(draftOf(call, stable).expect).toEqual({ lines: ["led is off"] });
  const step = { call: "send", args, expect: { lines: ["led off"] } };
  expect(missOf(step, { stop: "idle", text: "led off\n" })).toBe('Expected the line "led off".');
});

test.each([
  [{ lines: ["a", "b"] }, { text: "b\na\n" }, 'Expected the line "b".'],
  [{ lines: ["t=* C"] }, { text: "x\n t=21.5 C\n" }, undefined],
  [{ lines: ["pre\u0302t"] }, { text: "pr\u00eat\n" }, undefined],
  [{}, { exit_code: 2 }, "Expected exit_code 0, but got 2."],
  [{}, { stop: "timeout", elapsed_ms: 5 }, "Expected prompt, but it stopped with timeout after 5 ms."],
  [{ stop: ["any"] }, { stop: "crash" }, "The device crashed."],
  [{ stop: ["crash"] }, { stop: "crash" }, undefined],
])("%j against %j", (expected, result, miss) => {
  expect(missOf({ call: "exec", args: {}, expect: expected }, { stop: "prompt", ...result })).toBe(miss);
});
