import { RESET_MODES } from "../board/board.ts";
import { choice, withDefault } from "./arguments.ts";
import { workOf } from "./build.ts";
import { connection, WRITING_WAIT } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";
import { type BootResult, bootReply, consoleWait } from "./waiting.ts";

/**
 * Without a condition, it waits for output and then for 500 ms of silence, 5 s at most. A reset that fails or is
 * cancelled puts the lines and the baud rate back.
 *
 * The style `generic` resets both an ESP board and an Uno. Where esptool flashes the project, a bridge gets
 * `esp_classic`, so name `generic` for an Uno clone beside it. `touch_1200`, for a Leonardo or an RP2040, can only
 * enter the bootloader. It and `usb_otg` need running firmware, and Arduino's TinyUSB obeys only `bootloader`. A native
 * USB port may vanish and return, but an RP2040's returns only with the next firmware. If you have wired DTR on a port
 * for which `reset` is refused, name a `reset_style`.
 */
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
