import type { FlashReport } from "../board/board.ts";
import { DEFAULT_SETTLE_MS } from "../board/verdict.ts";
import { text } from "./arguments.ts";
import { workOf } from "./build.ts";
import { connection, milliseconds, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { type BootResult, bootReply, consoleWait, withFields } from "./waiting.ts";

/** The wait's fields are present once the firmware is written. */
export interface FlashResult extends FlashReport, Partial<BootResult> {}

/**
 * Without `connection` or `port`, the board is the open one that last ran `project`, else the only open one, else
 * `ESPPORT` in an ESP-IDF project, else the only likely board. A named port that is absent gets 10 s to appear.
 *
 * A toolchain's flasher is told which debug probe is the board's. If two probes of one kind are attached and it cannot
 * be told, the call is refused. With a flasher that leaves the console open and no `[probe]`, the start of the boot is
 * inferred, and a last line of the old firmware can remain.
 *
 * A MicroPython project's files are searched for lines that a guard refuses, and the token is bound to their content.
 *
 * A flasher that has started ends only on a cancel or at `flash_timeout_ms`. It finishes if its client leaves or the
 * server is told to end, and on Linux and macOS even if the server is killed, though then with no time limit.
 */
export const flashTool = defineTool({
  name: "flash",
  description:
    "Build, flash, reset and return the new boot output, opening the port if need be. Give until to wait for proof that it works (see read).",
  effect: "device",
  opens: true,
  dryRun: "always",
  step: "recorded",
  input: {
    connection,
    port: text("As for open, in place of connection"),
    project: text("As for build. Remembered, like target"),
    /** What to build for, as in `build`. */
    target: text(),
    /** With `repeat`, the default is 0. `text` still ends at the match. */
    settle_ms: milliseconds(`Then watch this long for a crash. Default ${DEFAULT_SETTLE_MS}`),
    ...WRITING_WAIT,
  },
  async run(args, call): Promise<Reply<FlashResult>> {
    const { workspace } = call;
    const work = workOf(call);
    const project = args.project === undefined ? undefined : await workspace.firmware(args.project);
    const open = await workspace.boards.findToFlash(args, project);
    // Check the wait arguments now, so that a mistake in them touches no port.
    await consoleWait(workspace, open?.connection, args);
    const { board, built } = open
      ? { board: open, built: undefined }
      : await workspace.boards.openToFlash(args, project, work);
    const prepareWait = () => consoleWait(workspace, board.connection, args);
    const options = { project, built, target: args.target, settleMs: args.settle_ms, prepareWait };
    const { report, boot } = await board.flash(options, work);
    if (!boot) return { fields: report, about: board.connection };
    const reply = await bootReply(board, boot, call);
    const ok = report.ok && reply.fields.stop !== "crash";
    return withFields({ ...report, ok }, { ...reply, sighting: boot.sighting ?? reply.sighting });
  },
});
