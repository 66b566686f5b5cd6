import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/client.ts";
import { startDesk } from "../support/command-line.ts";
import { writeFlakyProject } from "../support/history.ts";
import { startProbeBench } from "../support/probe-bench.ts";
import { requireRig, tempDir } from "../support/rigs.ts";

const PATIENT = { settle_ms: 0, timeout_ms: 30_000, wait_ms: 100_000 };
const MPS2 = { port: "qemu://mps2-an385", ...PATIENT };

describe.runIf(requireRig("qemu"))("test on qemu://", () => {
  test("the command of the example's workflow passes, and fails once the firmware is broken", async () => {
    const project = tempDir();
    cpSync("examples/cortex-m", project, { recursive: true, filter: (path) => !path.endsWith("build") });
    const [, command] = /run: benchwire (test .*)/.exec(readFileSync(".github/workflows/example.yml", "utf8"));
    const desk = startDesk({ project });
    const passed = await desk.run(...command.split(" "), "--json");
    expect(JSON.parse(passed.stdout)).toMatchObject({ ok: true, tests: { passed: 4 }, runs: { total: 10, failed: 0 } });
    expect(passed.code).toBe(0);

    const source = join(project, "tests.c");
    writeFileSync(source, readFileSync(source, "utf8").replace("CHECK(ticks != before)", "CHECK(ticks == before)"));
    const failed = await desk.run("test", "--command", "test", "--junit", "report.xml");
    expect([failed.code, failed.stdout]).toEqual([1, expect.stringMatching(/SysTick interrupts\s+file: tests.c/)]);
    expect(readFileSync(join(project, "report.xml"), "utf8")).toContain('tests="4" failures="1"');

    const terminal = desk.terminal("test", "--no-flash", "--until", "> ", "--times", "100000", "--settle-ms", "0");
    await terminal.sees(" of 100000, 0 failed");
    terminal.type("\x03");
    expect(await terminal.exited).toBe(130);
    expect(terminal.text()).toMatch(/\[-+\] \d+%.*state: cancelled/s);
    expect(terminal.text()).toMatch(/total: [1-9]/);
  });

  test("times keeps going, groups like failures, and each can be read again", async () => {
    const { call, project } = await startServer({ project: writeFlakyProject(undefined, "#define EVERY 3\n") });
    const result = await call("test", { ...MPS2, until: "ready", fail_on: "timeout", times: 21 });
    expect(result).toMatchObject({
      ok: false,
      runs: { total: 21, failed: 7 },
      failure_rate: { estimate: 0.333 },
      failure_groups: [{ reason: 'It printed "timeout".', count: 7 }],
      first_failure: { run: 3, text: "boot\nsensor timeout" },
    });
    const { from, next } = result.failure_groups[0].runs[1];
    expect((await call("log", { since: from, before: next })).text).toMatch(/boot\n.*sensor timeout\n?$/);
    expect((await call("log", { events: true, lines: 1000 })).text.match(/test_failed/g)).toHaveLength(7);

    writeFileSync(join(project, "options.h"), "#define EVERY 2\n#define LOCKUP\n");
    expect(await call("test", { ...PATIENT, until: "ready", times: 4 })).toMatchObject({
      runs: { total: 4, failed: 2 },
      failure_groups: [{ count: 2 }],
      crash: {
        kind: "lockup",
        backtrace: expect.arrayContaining([expect.objectContaining({ function: "read_sensor" })]),
      },
    });

    writeFileSync(join(project, "options.h"), "#define EVERY 1\n#define REBOOT\n");
    expect(await call("test", PATIENT)).toMatchObject({ ok: false, last_test: "test_first" });

    writeFileSync(join(project, "options.h"), "");
    const hung = await call("test", { ...PATIENT, timeout_ms: 200 });
    expect(hung).toMatchObject({ cause: "No test result was printed.", backtrace: [{ function: "Reset_Handler" }] });

    writeFileSync(join(project, "options.h"), "#error no\n");
    expect(await call("test", PATIENT)).toMatchObject({ ok: false, stage: "build", diagnostics: [{ line: 1 }] });
  });

  test("one approval covers the resets and commands of one image", async () => {
    const project = tempDir();
    cpSync("examples/cortex-m", project, { recursive: true, filter: (path) => !path.endsWith("build") });
    writeFileSync(join(project, "benchwire.toml"), '[[guard]]\nport = "qemu://stm32vldiscovery"\napproval = "token"\n');
    const { call, refused } = await startServer({ project });
    const args = { port: "qemu://stm32vldiscovery", command: "test", times: 3, ...PATIENT };
    const preview = await call("test", args);
    expect(preview.actions).toEqual([expect.stringContaining("flash"), expect.stringContaining('"test\\n"')]);
    expect(await call("test", { ...args, token: preview.token })).toMatchObject({ ok: true, runs: { total: 3 } });

    const { token } = await call("test", args);
    const main = join(project, "main.c");
    writeFileSync(main, readFileSync(main, "utf8").replace("example ready", "other image"));
    expect((await refused("test", { ...args, token })).code).toBe("invalid_token");
    expect(await call("test", { ...args, flash: false })).toMatchObject({ dry_run: true });
  });
});

test.runIf(requireRig("probe"))("test flashes and resets through a probe", async () => {
  const { call } = await startProbeBench();
  const result = await call("test", { port: "rtt://", until: "first", times: 2, ...PATIENT });
  expect(result).toMatchObject({ ok: true, runs: { total: 2, failed: 0 } });
});
