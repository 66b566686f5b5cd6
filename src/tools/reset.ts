import { RESET_MODES } from "../board/board.ts";
import { choice, withDefault } from "./arguments.ts";
import { workOf } from "./build.ts";
import { connection, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { type BootResult, bootReply, consoleWait } from "./waiting.ts";

export const resetTool = defineTool({
  name: "reset",
  description: "Restart an open board and return its boot, by default until it falls silent.",
  effect: "device",
  dryRun: "always",
  step: "recorded",
  input: {
    connection,
    mode: withDefault(
      "run",
      choice(RESET_MODES, "bootloader: the ROM loader. power: its [power] command. none: await a button press"),
    ),
    ...WRITING_WAIT,
  },
  async run(args, call): Promise<Reply<BootResult>> {
    const board = call.workspace.boards.get(args.connection, "be reset");
    const wait = await consoleWait(call.workspace, board.connection, args);
    return bootReply(board, await board.reset(args.mode, wait, workOf(call)), call);
  },
});
