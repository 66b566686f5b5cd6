import type { TransferReport } from "../transfer/over-connection.ts";
import { choice, required, text, withDefault } from "./arguments.ts";
import { connection, milliseconds, waitMs } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

const START_TIMEOUT_MS = 30_000;

export const transferTool = defineTool({
  name: "transfer",
  description: "Send a project file to the device, or receive one, by XMODEM or YMODEM. A download overwrites nothing.",
  effect: "device",
  dryRun: "guarded",
  writesWholeMessages: true,
  step: "recorded",
  input: {
    connection,
    direction: required(choice(["send", "receive"])),
    path: required(text("In the project")),
    method: withDefault("ymodem", choice(["xmodem", "xmodem-1k", "ymodem"])),
    command: text("Typed first to start the other end, such as loady"),
    timeout_ms: milliseconds(`For the other end to start. Default ${START_TIMEOUT_MS}`),
    wait_ms: waitMs,
  },
  async run(
    { connection: name, direction, path, method, command, timeout_ms = START_TIMEOUT_MS },
    call,
  ): Promise<Reply<TransferReport>> {
    const { connections, projectDir } = call.workspace;
    const target = connections.get(name);
    const { transferOverConnection } = await import("../transfer/over-connection.ts");
    const request = { direction, path, projectDir, method, command, timeout_ms };
    const { report, from, next } = await transferOverConnection(target, request, call);
    return { fields: report, about: target, read: { reader: call.caller, next, wroteAt: from } };
  },
});
