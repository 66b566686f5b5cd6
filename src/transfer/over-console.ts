// Transfers that need no program on the device: its shell or its REPL does the work.
import { basename } from "node:path";
import { invalidArgument } from "../base/errors.ts";
import type { Connection } from "../connection/connection.ts";
import { BoardFiles } from "../connection/python/board-files.ts";
import type { ConsoleMethod } from "./choose-method.ts";
import { Download, Upload } from "./files.ts";
import { RemoteShell } from "./shell/remote-shell.ts";
import { ShellTransfer } from "./shell/shell-transfer.ts";
import { hexCrc, type TransferOptions, type TransferResult } from "./transfer.ts";

export interface ConsoleOptions extends Omit<TransferOptions, "method"> {
  method: ConsoleMethod;
  remotePath: string | undefined;
  signal: AbortSignal;
}

interface Copied {
  result: Pick<TransferResult, "remote_path" | "check" | "retries">;
  next: number;
}

/**
 * Escaped for the shell, a path must fit in a terminal's line.
 * @limit `remote_path`.
 * @past Refused with `invalid_argument`.
 */
const MAX_PATH_BYTES = 400;

export function checkRemotePath(path: string): void {
  if (path !== "" && !/\p{Cc}/u.test(path) && Buffer.byteLength(path) <= MAX_PATH_BYTES) return;
  throw invalidArgument(
    `A path on the device has 1 to ${MAX_PATH_BYTES} bytes, and no control characters.`,
    "Give another remote_path.",
  );
}

function overShell(
  target: Connection,
  file: Upload | Download,
  path: string,
  options: ConsoleOptions,
): Promise<Copied> {
  return target.exclusive(target.journal.end, async (wire) => {
    const shell = new RemoteShell(target, wire, options.startTimeoutMs, options.signal);
    let result: Copied["result"];
    try {
      const transfer = await ShellTransfer.start(shell, options.progress);
      const sentTo =
        file instanceof Upload ? await transfer.send(file, path) : void (await transfer.receive(path, file));
      result = { remote_path: sentTo ?? path, ...transfer.stats };
    } finally {
      // A dead connection must not hide how the transfer ended.
      await shell.end().catch(() => {});
    }
    return { result, next: wire.position };
  });
}

function overRepl(target: Connection, file: Upload | Download, path: string, options: ConsoleOptions): Promise<Copied> {
  const { startTimeoutMs: timeoutMs, signal, progress } = options;
  return BoardFiles.use(target, { timeoutMs, signal }, async (files) => {
    let remote_path = path;
    if (file instanceof Upload) {
      if (path.endsWith("/") || (await files.isFolder(path))) remote_path = `${path.replace(/\/$/, "")}/${file.name}`;
      await files.put(remote_path, file, progress);
    } else await files.get(path, (bytes) => file.append(bytes), progress);
    return { remote_path, check: files.check, retries: 0 };
  });
}

/** `next` is the offset at which console text resumes. */
export async function transferOverConsole(
  target: Connection,
  options: ConsoleOptions,
): Promise<{ result: TransferResult; next: number }> {
  const { direction, projectDir, path, method, source, remotePath = basename(path) } = options;
  checkRemotePath(remotePath);
  const file = direction === "send" ? await Upload.open(projectDir, path, source?.data) : await Download.open();
  try {
    const { result, next } = await (method === "shell" ? overShell : overRepl)(target, file, remotePath, options);
    if (file instanceof Download) await file.saveAs(projectDir, path);
    return { result: { path, bytes: file.size, crc32: hexCrc(file.crc32), verified: true, ...result }, next };
  } finally {
    await file.close();
  }
}
