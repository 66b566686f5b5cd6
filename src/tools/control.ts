import { applyControl, type ControlResult } from "../connection/control.ts";
import { choice, flag, integer } from "./arguments.ts";
import { BARE_SETTINGS, connection, terminalSide } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

const MAX_BREAK_MS = 10_000;

export const controlTool = defineTool({
  name: "control",
  description: "Change only what is named on a connection: settings (see open), control lines, terminal size.",
  effect: "device",
  dryRun: "guarded",
  step: "recorded",
  input: {
    connection,
    dtr: flag(),
    rts: flag(),
    break_ms: integer(1, MAX_BREAK_MS),
    flush: choice(["input", "output", "both"], "input also moves your cursor to now"),
    rows: terminalSide,
    cols: terminalSide,
    lend: flag("Free the port for another program, and take it back when that is done, or after 60 s if none came"),
    ...BARE_SETTINGS,
    detect_baud: flag(),
  },
  async run({ connection: name, ...request }, call): Promise<Reply<ControlResult>> {
    const target = call.workspace.connections.get(name);
    const { result, flushedTo } = await applyControl(target, request, call.workspace.protocols, call);
    const read = flushedTo === undefined ? undefined : { reader: call.caller, next: flushedTo, wroteAt: flushedTo };
    return { fields: result, about: target, read };
  },
});
