import { BenchError } from "../base/errors.ts";
import { unlessUnsupported } from "../board/reset.ts";
import { flag, text } from "./arguments.ts";
import { workOf } from "./build.ts";
import { checkPrompt, detectedFields, profileFields } from "./port-settings.ts";
import { detectBaud, SETTINGS } from "./shared-arguments.ts";
import { defineTool } from "./tool.ts";
import { bootReply, consoleWait, withFields } from "./waiting.ts";

const DEFAULT_BOARD = /^sim:(?!.*firmware=)/;
const DEFAULT_BOARD_HINT =
  "It runs the example uno-hello until flash loads the project's firmware. sim://uno?firmware=fan-controller&speed=50 runs the other example, faster.";

export const openTool = defineTool({
  name: "open",
  description:
    "Open a port and record all it prints from now on. It reconnects by itself after an unplug. Opening it again returns the same connection. Settings default to 8N1, or to the board's profile.",
  effect: "bench",
  input: {
    port: text("Path, COMn, tcp://HOST:PORT, rfc2217://HOST:PORT or sim://uno. Default: the only likely board"),
    name: text(),
    reset: flag("Reset the board and return its boot output"),
    profile: text("A saved profile's name, or none"),
    log_path: text("A .log file in the project that also gets the text"),
    ...SETTINGS,
    detect_baud: detectBaud,
  },
  async run({ port, name, reset, profile, log_path, detect_baud, ...settings }, call) {
    const { workspace, signal } = call;
    if (reset) workspace.gate.admit({ type: "reset" });
    await checkPrompt(settings.prompt);
    const { board, connection, already, persistence } = await workspace.boards.open(
      { port, name, profile, log_path, settings },
      signal,
    );
    const detected = detect_baud ? await detectedFields(connection, call) : {};
    const fields = {
      port: connection.address.port,
      board: connection.address.info?.board,
      state: connection.state,
      guarded: connection.gate.rules ? true : undefined,
      keep_alive: connection.gate.readOnly ? undefined : connection.gate.rules?.keepAlive,
      already_open: already || undefined,
      ...connection.settings,
      log_path: connection.logPath,
      hint: !already && DEFAULT_BOARD.test(connection.address.port) ? DEFAULT_BOARD_HINT : undefined,
      ...profileFields(connection, persistence),
      ...detected,
    };
    if (!reset) return { fields, about: connection };
    const boot = await unlessUnsupported(
      board.reset("run", await consoleWait(workspace, connection, {}), workOf(call)),
    );
    if (boot instanceof BenchError)
      return { fields: { ...fields, reset: false, hint: `${boot.message} ${boot.hint}` }, about: connection };
    return withFields({ ...fields, reset: true }, await bootReply(board, boot, call));
  },
});
