import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { countCases } from "../../src/testing/suite.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { readSuite } from "../support/suites.ts";

const CPPUTEST = `#include <CppUTest/CommandLineTestRunner.h>
#include <CppUTest/TestHarness.h>
#include <stdio.h>
static void helper() { FAIL("in the helper"); }
TEST_GROUP(Sensor){};
TEST(Sensor, Reads) { printf("raw 7...\\n"); }
TEST(Sensor, Scales) { LONGS_EQUAL(1, 2); }
TEST(Sensor, Helps) { helper(); }
IGNORE_TEST(Sensor, Later) {}
TEST_GROUP(Twice){ void teardown() { FAIL("again"); } };
TEST(Twice, Fails) { FAIL("first"); }
int main(int count, char **words) { return RUN_ALL_TESTS(count, words); }
`;

const GOOGLETEST = `#include <gtest/gtest.h>
TEST(Sensor, Later) { GTEST_SKIP() << "no sensor"; }
TEST(Sensor, Scales) { EXPECT_EQ(1, 2); }
TEST(Sensor, Reads) { printf("no line ending"); }
TEST(Sensor, DISABLED_Never) {}
struct Gain : testing::TestWithParam<int> {};
TEST_P(Gain, IsOne) { ASSERT_EQ(GetParam(), 1); }
INSTANTIATE_TEST_SUITE_P(All, Gain, testing::Values(1, 2));
struct Bus : testing::Test { static void TearDownTestSuite() { FAIL() << "stuck"; } };
TEST_F(Bus, Scans) {}
`;

/** Gives the way to run the program and read its output, in pieces of 7 bytes. */
function prepare(file: string, source: string, run: string[], build?: string[]) {
  const cwd = tempDir();
  writeFileSync(join(cwd, file), source);
  if (build) execFileSync("g++", [file, "-o", "suite", ...build], { cwd });
  return (...args: string[]) => {
    const { stdout } = spawnSync("sh", ["-c", 'exec "$@" 2>&1', "sh", ...run, ...args], { cwd, encoding: "utf8" });
    const { cases, ...read } = readSuite(stdout, [7]);
    return { ...read, counts: countCases(cases), failures: cases.filter(({ status }) => status === "failed") };
  };
}

const PROVED = { ended: true, problem: undefined };

describe.runIf(requireRig("test-frameworks"))("the real output of", () => {
  test("CppUTest", () => {
    const run = prepare("t.cpp", CPPUTEST, ["./suite"], ["-lCppUTest"]);
    for (const flags of [[], ["-v", "-c"]]) {
      expect(run(...flags)).toMatchObject({
        ...PROVED,
        framework: "CppUTest",
        counts: { passed: 1, failed: 3, skipped: 1 },
        failures: [
          { name: "TEST(Twice, Fails)", file: "t.cpp", line: 11, message: "first\nagain" },
          { name: "TEST(Sensor, Helps)", line: 4, message: "in the helper" },
          { name: "TEST(Sensor, Scales)", line: 7, message: expect.stringMatching(/expected <1 .*\nbut was +<2/) },
        ],
      });
    }
    expect(run("-n", "Reads")).toMatchObject({ ...PROVED, counts: { passed: 1, failed: 0 } });
    expect(run("-n", "None")).toMatchObject({ ended: true, counts: { passed: 0, failed: 0 } });
  });

  test("GoogleTest", () => {
    const run = prepare("t.cc", GOOGLETEST, ["./suite"], ["-lgtest", "-lgtest_main", "-pthread"]);
    for (const flag of ["--gtest_color=yes", "--gtest_brief=1", "--gtest_print_time=0"]) {
      expect(run(flag, "--gtest_filter=-Bus.*"), flag).toMatchObject({
        ...PROVED,
        framework: "GoogleTest",
        counts: { passed: 2, failed: 2, skipped: 1 },
        failures: [
          { name: "Sensor.Scales", file: "t.cc", line: 3, message: "Expected equality of these values:\n1\n2" },
          { name: "All/Gain.IsOne/1", line: 7 },
        ],
      });
    }
    expect(run("--gtest_filter=Bus.*")).toMatchObject({ ...PROVED, failures: [{ message: "Failed\nstuck" }] });
  });

  test("node:test's TAP", () => {
    const source = `import { describe, it } from "node:test";
describe("sensor", () => {
  it("reads #1", () => {});
  it("scales", () => { throw new Error("too low\\nok 9"); });
  it.skip("later", () => {});
});
it("alone", () => {});
`;
    expect(prepare("t.mjs", source, [process.execPath, "--test-reporter=tap", "t.mjs"])()).toMatchObject({
      ...PROVED,
      framework: "TAP",
      counts: { passed: 2, failed: 1, skipped: 1 },
      failures: [{ name: "scales", file: expect.stringMatching(/t\.mjs$/), line: 4, message: "too low\nok 9" }],
    });
  });

  test("Test::More's TAP", () => {
    const source = `use Test::More tests => 3;
subtest group => sub { plan tests => 2; ok 1; ok 1, "named" };
SKIP: { skip "no sensor", 1 }
is 1, 2, "scales";
`;
    expect(prepare("t.t", source, ["perl", "t.t"])()).toMatchObject({
      ...PROVED,
      counts: { passed: 2, failed: 1, skipped: 1 },
      failures: [{ name: "scales", file: "t.t", line: 4, message: expect.stringContaining("expected: '2'") }],
    });
  });
});
