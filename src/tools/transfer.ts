import type { TransferReport } from "../transfer/over-connection.ts";
import { choice, required, text } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

const START_TIMEOUT_MS = 30_000;

export const transferTool = defineTool({
  name: "transfer",
  description: "Copy a file to or from the device, over its shell, MicroPython or X/YMODEM.",
  effect: "device",
  dryRun: "guarded",
  writesWholeMessages: true,
  step: "recorded",
  input: {
    connection,
    direction: required(choice(["send", "receive"])),
    path: required(text("The local file, in the project")),
    remote_path: text("Default: the same name"),
    method: choice(["shell", "micropython", "xmodem", "xmodem-1k", "ymodem"], "Default: by the prompt, else ymodem"),
    command: text("Typed first to start X/YMODEM, such as loady"),
    timeout_ms: milliseconds(`For the device to answer. Default ${START_TIMEOUT_MS}`),
    wait_ms: milliseconds(),
  },
  async run(
    { connection: name, direction, path, remote_path: remotePath, method, command, timeout_ms = START_TIMEOUT_MS },
    call,
  ): Promise<Reply<TransferReport>> {
    const { connections, projectDir } = call.workspace;
    const target = connections.get(name);
    const { transferOverConnection } = await import("../transfer/over-connection.ts");
    const request = { direction, path, projectDir, remotePath, method, command, timeout_ms };
    const { report, from, next } = await transferOverConnection(target, request, call);
    return { fields: report, about: target, read: { reader: call.caller, next, wroteAt: from } };
  },
});
