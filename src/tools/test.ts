import type { TestResult } from "../testing/result.ts";
import { flag, integer, text, withDefault } from "./arguments.ts";
import { workOf } from "./build.ts";
import { connection, milliseconds, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { consoleWait } from "./waiting.ts";

const MAX_TIMES = 100_000;

export const testTool = defineTool({
  name: "test",
  description:
    "Like flash, but judges on-target tests (Unity, ztest, CppUTest, GoogleTest, TAP), or with until, a boot.",
  effect: "device",
  opens: true,
  dryRun: "always",
  step: "allowed",
  returnsWhenCancelled: true,
  writesWholeMessages: true,
  input: {
    connection,
    port: text(),
    project: text(),
    target: text(),
    suite: text("PlatformIO's"),
    flash: withDefault(true, flag()),
    command: text("Typed to start the tests"),
    times: integer(1, MAX_TIMES, "Resets between"),
    good: text("Commit to bisect from"),
    bad: text(),
    junit: text(),
    settle_ms: milliseconds(),
    ...WRITING_WAIT,
  },
  async run(args, call): Promise<Reply<TestResult>> {
    const { testBoard } = await import("../testing/test-board.ts");
    const wait = await consoleWait(call.workspace, undefined, args);
    const { board, result, failed, last } = await testBoard(call.workspace, args, wait, workOf(call));
    const read = last && { reader: call.caller, next: last.next };
    return { fields: result, about: board.connection, sighting: failed?.sighting, read };
  },
});
