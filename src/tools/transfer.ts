import type { TransferReport } from "../transfer/over-connection.ts";
import { choice, required, text } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

/** @limit Silence of a transfer's other end, unless `timeout_ms` is given. @past `transfer_timeout`. */
const START_TIMEOUT_MS = 30_000;

/**
 * If you give `remote_path` and no prompt shows, Ctrl-U and Enter are pressed to get one, which drops a half-typed
 * line. A bare `>` is taken for an unfinished command, unless `method` is `shell`.
 *
 * A shell needs `md5sum`, `sha256sum`, `sha1sum` or `cksum`. Sending uses `base64`, `uudecode` or the slower `printf`,
 * and fetching uses `dd` with `base64`, `uuencode`, `hexdump` or `od`. A replaced file keeps its mode and owner, a link
 * is followed, and a device node is refused. Only a leading `~/` is expanded. The payload stays out of `log`, except
 * through tmux or screen. If the server was killed meanwhile, Ctrl-C restores the terminal.
 *
 * X/YMODEM needs 8 data bits and no software flow control. An XMODEM download keeps its padding, and U-Boot removes a
 * final run of three or more 0x1A, also the file's own. Of several files that a YMODEM sender offers, only the first is
 * kept.
 */
export const transferTool = defineTool({
  name: "transfer",
  description: "Copy a file to or from the device, over its shell, MicroPython or X/YMODEM.",
  effect: "device",
  dryRun: "guarded",
  writesWholeMessages: true,
  step: "recorded",
  input: {
    connection,
    /** `send` copies to the device. */
    direction: required(choice(["send", "receive"])),
    path: required(text("The local file, in the project")),
    /** The file or folder on the device. */
    remote_path: text("Default: the same name"),
    /** How the file travels. */
    method: choice(["shell", "micropython", "xmodem", "xmodem-1k", "ymodem"], "Default: by the prompt, else ymodem"),
    command: text("Typed first to start X/YMODEM, such as loady"),
    timeout_ms: milliseconds(`For the device to answer. Default ${START_TIMEOUT_MS}`),
    /** After this long, return a job. Default 45000. */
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
