import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseXml } from "@rgrove/parse-xml";
import { expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { pause, startDevice } from "../support/device.ts";
import { projectWith } from "../support/guarded.ts";
import { tempDir } from "../support/scratch.ts";
import { unityOutput } from "../support/unity.ts";

const ESP_BANNER = "ets Jul 29 2019 12:21:46\r\n\r\nrst:0xc (SW_CPU_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n";
const RUN = { flash: false, command: "*", settle_ms: 0, timeout_ms: 20_000 };

/** A board at a prompt, which `play`s its part for each command. It has no reset line. */
async function startBoard(options = {}) {
  const device = startDevice();
  const server = await startServer(options);
  await server.call("open", { port: device.path });
  let onCommand: (() => void) | undefined;
  device.onData(() => onCommand?.());
  const run = async (play: string | (() => Promise<unknown>), args = {}) => {
    const sent = device.received().length;
    const prompting = setInterval(() => device.received().length === sent && device.write("\r\n> "), 80);
    onCommand = () => {
      onCommand = undefined;
      void (typeof play === "string" ? device.write(play) : play());
    };
    return server.call("test", { ...RUN, ...args }).finally(() => clearInterval(prompting));
  };
  return { ...server, device, run };
}

const firstResults = (count: number): string => `${unityOutput(count).split("\r\n\r\n")[0]}\r\n`;

test("1,000 cases with three failures give a short verdict, and a report with each case", async () => {
  const { run, call, project, device } = await startBoard();
  const result = await run(unityOutput(1000, [5, 500, 999]), { junit: "out/report.xml" });
  expect(device.received().toString()).toBe("*\r");
  expect(result).toMatchObject({ ok: false, framework: "Unity", tests: { passed: 997, failed: 3, skipped: 0 } });
  expect(result.failures[1]).toEqual({
    name: "test_case_500",
    file: "test/test_main.c",
    line: 510,
    message: "Expected 500 Was 0",
  });
  expect(JSON.stringify(result).length).toBeLessThan(1500);
  const [suite] = parseXml(readFileSync(join(project, "out/report.xml"), "utf8")).root.children.filter(
    ({ name }) => name,
  );
  expect(suite.attributes).toMatchObject({ tests: "1000", failures: "3", errors: "0" });
  const again = await call("read", { from: result.first_failure.from, until: "test_case_1:PASS" });
  expect(again.text).toContain("test_case_0:PASS");

  expect(await run(unityOutput(2))).toMatchObject({ ok: true, runs: { total: 1, failed: 0 } });
  expect(await run(unityOutput(50, [...Array(50).keys()]))).toMatchObject({ failures_omitted: 40 });
});

test("a pass is proved", async () => {
  const { run } = await startBoard();
  const notOk = async (output: string, fields: object, args = {}) =>
    expect(await run(output, args)).toMatchObject({ ok: false, ...fields });
  await notOk(unityOutput(0), { cause: "The suite has no tests." });
  await notOk("1..1\nok 1 # SKIP\n", { cause: "Every test was skipped." });
  await notOk(unityOutput(3).replace("3 Tests", "4 Tests"), { cause: expect.stringContaining("summary says 4") });
  await notOk(firstResults(2) + unityOutput(3), { cause: expect.stringContaining("again"), last_test: "test_case_1" });
  await notOk(`Running i2c scan...\r\n${ESP_BANNER}${unityOutput(3)}`, {
    cause: "The board rebooted before the tests had ended.",
    last_test: "i2c scan",
  });
  await notOk(`${firstResults(2)}oops\r\n`, { cause: 'It printed "oops".' }, { fail_on: "oops" });
  const abort =
    "abort() was called at PC 0x400d1234 on core 0\r\n\r\nBacktrace: 0x400d1234:0x3ffb0000\r\n\r\nRebooting...\r\n";
  await notOk(firstResults(2) + abort, { crash: { kind: "abort" }, last_test: "test_case_1", tests: { passed: 2 } });
  await notOk(unityOutput(2) + abort, { crash: { kind: "abort" } }, { settle_ms: 20_000 });
  await notOk(
    firstResults(2),
    { cause: expect.stringContaining("stopped"), last_test: "test_case_1" },
    { timeout_ms: 400 },
  );
  await notOk("hello\r\n", { cause: "No test result was printed." }, { timeout_ms: 50 });
});

test("a failed ztest assertion is a failure and no crash", async () => {
  const { run } = await startBoard();
  const output =
    "Running TESTSUITE g\nSTART - test_a\n\n    Assertion failed at WEST_TOPDIR/app/main.c:9: g_test_a: (a not equal to b)\n1 != 2\n FAIL - test_a in 0.002 seconds\nSTART - test_b\n PASS - test_b in 0.001 seconds\nPROJECT EXECUTION FAILED\n";
  const result = await run(output);
  expect(result).toMatchObject({
    tests: { passed: 1, failed: 1 },
    failures: [{ message: "(a not equal to b)\n1 != 2" }],
  });
  expect(result.crash).toBeUndefined();
});

test("results keep a suite from timing out, but logs and a reset loop do not", async () => {
  const { run, device } = await startBoard();
  const slowly = (lines: string[], ms: number) => async () => {
    for (const line of lines) await device.write(line).then(() => pause(ms));
  };
  const result = await run(slowly(unityOutput(12).split(/(?<=PASS\r\n)/), 100), { timeout_ms: 900 });
  expect(result).toMatchObject({ ok: true, tests: { passed: 12 } });

  for (const [chatter, cause] of [
    ["I (5) app: alive\r\n.", "No test result"],
    [firstResults(2), "started again"],
  ]) {
    let timer: NodeJS.Timeout | undefined;
    const looping = await run(async () => (timer = setInterval(() => device.write(chatter), 5)), { timeout_ms: 200 });
    clearInterval(timer);
    expect(looping.cause).toContain(cause);
  }
});

test("with until, the echo of the command is no match", async () => {
  const { run } = await startBoard();
  const args = { command: "check done", until: "done", fail_on: "broken" };
  expect(await run("check done\r\nbroken\r\n", args)).toMatchObject({ ok: false });
  expect(await run("check done\r\nall done\r\n", args)).toMatchObject({ ok: true });
});

test("a cancelled job returns what it has, and an unplug is no failed run", async () => {
  const { run, call, device, project } = await startBoard();
  const { job } = await run(firstResults(3), { wait_ms: 1500, junit: "r.xml" });
  await expect.poll(async () => (await call("job", { job, wait_ms: 0 })).progress, { timeout: 20_000 }).toBe("3 tests");
  const cancelled = await call("job", { job, cancel: true });
  expect(cancelled).toMatchObject({ state: "cancelled", ok: false, tests: { passed: 3 }, last_test: "test_case_2" });
  expect(readFileSync(join(project, "r.xml"), "utf8")).toContain('errors="1"');

  const unplugged = await run(async () => device.unplug(), { timeout_ms: 300 });
  expect(unplugged).toMatchObject({ ok: false, cause: expect.stringContaining("disconnected"), runs: { total: 0 } });
});

test("junit stays in the project, replaces only its own report, and holds device text as text", async () => {
  const { run, refused, project, device } = await startBoard();
  const outside = tempDir();
  symlinkSync(outside, join(project, "link"));
  mkdirSync(join(project, "folder.xml"));
  writeFileSync(join(project, "pom.xml"), "<project/>");
  for (const junit of ["../r.xml", join(outside, "r.xml"), "link/r.xml", "pom.xml", "folder.xml"])
    expect((await refused("test", { ...RUN, junit })).code).toBe("path_not_allowed");
  expect((await refused("test", { ...RUN, junit: "Makefile" })).code).toBe("invalid_argument");
  expect([readFileSync(join(project, "pom.xml"), "utf8"), device.received().length]).toEqual(["<project/>", 0]);

  await run(unityOutput(1), { junit: "r.xml" });
  const nasty = '"/><x a="&amp;]]><!--';
  await run(`1..1\nnot ok 1 - ${nasty}\n# </failure>\xef\xbf\xbe\n`, { junit: "r.xml" });
  const elements = (node) => node.children.filter(({ name }) => name);
  const [testcase] = elements(elements(parseXml(readFileSync(join(project, "r.xml"), "utf8")).root)[0]);
  expect([testcase.attributes.name, elements(testcase)[0].text]).toEqual([nasty, "</failure>\\ufffe"]);

  await refused("test", { ...RUN, times: 2, junit: "r.xml" });
  expect(readFileSync(join(project, "r.xml"), "utf8")).toContain('type="not_run"');
});

test("a board that cannot be reset is refused before anything is built", async () => {
  const project = projectWith('[firmware]\nbuild = ["no-such-compiler"]\nflash = ["true", "{port}"]\n');
  const { refused } = await startBoard({ project });
  for (const args of [{ times: 2 }, { good: "HEAD~1" }, { flash: false }])
    expect((await refused("test", { until: "ready", ...args })).code).toBe("unsupported");
  for (const args of [{ bad: "HEAD" }, { good: "HEAD", flash: false }, { command: "a\nb" }, { suite: "x" }])
    expect((await refused("test", args)).code).toBe("invalid_argument");
});

test("the virtual board boots several times", async () => {
  const { call } = await startServer();
  const result = await call("test", { port: "sim://uno", flash: false, until: "uno> ", times: 3, settle_ms: 0 });
  expect(result).toMatchObject({ ok: true, runs: { total: 3, failed: 0 }, failure_rate: { low: 0, high: 0.561 } });
});
