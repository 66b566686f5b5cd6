import type { TestResult } from "../testing/result.ts";
import { flag, integer, text, withDefault } from "./arguments.ts";
import { workOf } from "./build.ts";
import { connection, milliseconds, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { consoleWait } from "./waiting.ts";

/** @limit `times` of `test`. @past Refused. */
const MAX_TIMES = 100_000;

/**
 * `timeout_ms` counts from the last result, so a long suite does not time out. A suite that the firmware runs in a loop
 * counts once. For tests that fault on purpose, set `on_crash` to `ignore`.
 *
 * An unplug ends the call with the results so far, and is no failed run. On a guarded board, one approval covers one
 * image with its resets and its `command`: repeat the call with each new token, and it goes on from there.
 */
export const testTool = defineTool({
  name: "test",
  description:
    "Flash, then judge on-target tests (Unity, ztest, CppUTest, GoogleTest, TAP) or, with until, the boot. Also finds flaky boots, and bisects.",
  effect: "device",
  opens: true,
  dryRun: "always",
  step: "allowed",
  returnsWhenCancelled: true,
  writesWholeMessages: true,
  input: {
    connection,
    /** The board's port, if no connection is open on it. */
    port: text(),
    /** The firmware's folder, as in `build`. */
    project: text(),
    /** What to build for, as in `build`. */
    target: text(),
    suite: text("A PlatformIO test folder"),
    flash: withDefault(true, flag("false: use the firmware that is on it")),
    command: text("Typed to start the tests"),
    times: integer(1, MAX_TIMES, "Runs, with a reset between"),
    /**
     * The commits are built with your working tree's `benchwire.toml` and target. `benchwire test` exits with 0 if it
     * names `first_bad` and restores the board.
     */
    good: text("Bisect from this passing commit"),
    /** The commit that fails, in a bisect. */
    bad: text("Default HEAD"),
    /** An `.xml` file in the project. It replaces only an earlier report of `test`. */
    junit: text("Report file to write"),
    /** After the summary or the match, watch this long for a crash. Default 1000. */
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
