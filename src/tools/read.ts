import type { Caller } from "../connection/caller.ts";
import { momentOf } from "../connection/moments.ts";
import type { Output } from "../connection/output.ts";
import { Wait } from "../connection/wait/wait.ts";
import { integer, text } from "./arguments.ts";
import { BARE_FRAMING, connection, WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { protocolFor, resultReply, type WaitedResult, waitedReply } from "./waiting.ts";

function offsetOf(from: string, output: Output, reader: Caller): number {
  switch (from.toLowerCase()) {
    case "cursor":
      return reader.cursor(output);
    case "now":
      return output.journal.end;
    case "start":
      return output.start;
    default:
      return momentOf(output.journal, from, "from").offset;
  }
}

/**
 * A pattern is also found if your last read ended in the middle of it. A line that a bare CR overwrites counts as
 * ended, so no state of a progress bar is missed. A regex or glob tries an unfinished line after 20 ms of silence, so
 * that it does not capture half a number.
 *
 * A cancelled call moves no cursor. A named cursor moves when its reply is sent, so a client that may die before it
 * gets one should keep `next` and give it as `from`. Calls that write and then wait take turns on a connection, but
 * `read` and a `send` with no wait never queue behind them.
 */
export const readTool = defineTool({
  name: "read",
  description:
    "Read or wait from where you last stopped. With no condition, returns at once. Other tools take the same wait arguments.",
  effect: "none",
  step: "recorded",
  input: {
    connection,
    from: text("cursor (default), now, start, boot, an age or an offset"),
    ...WAIT,
    ...BARE_FRAMING,
    max_frames: integer(1, Number.MAX_SAFE_INTEGER, "Stop after this many"),
    /** The server keeps it, for a client that restarts or has no identity. */
    cursor: text("A named cursor, in place of yours"),
  },
  async run(args, { workspace, caller, signal }): Promise<Reply<WaitedResult>> {
    const output = workspace.connections.output(args.connection);
    const reader = args.cursor === undefined ? caller : workspace.cursors.get(args.cursor);
    const place = args.from?.toLowerCase() ?? "cursor";
    const from = offsetOf(args.from ?? place, output, reader);
    const midStream = !reader.stoppedAt(output, from);
    const start = {
      from,
      signal,
      midStream,
      resumes: !midStream && place !== "now",
    };
    const wait = await Wait.prepare(args, protocolFor(workspace, output, args));
    const reply = wait.conditional
      ? await waitedReply(output, wait, await wait.run(output, start), reader, false)
      : resultReply(output, wait, await wait.nextPage(output, start), reader);
    // If the board has never printed, its driver may know why.
    if (output.journal.end === output.start) reply.fields.hint ??= workspace.boards.of(output)?.silenceHint;
    return { ...reply, read: reply.read && { ...reply.read, rewinds: place !== "cursor" } };
  },
});
