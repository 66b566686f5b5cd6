import { createHash } from "node:crypto";
import type { Connection } from "../connection/connection.ts";
import type { Action } from "../guard/actions.ts";
import { loadSource, type OutgoingFile } from "./files.ts";
import type { TransferFile } from "./transfer.ts";

/**
 * The guard judges the command that starts a transfer together with the file, and binds a token to the file's content.
 * Returns the file that was judged.
 */
export async function admitTransfer(
  { guard }: Connection,
  file: TransferFile,
  command: Buffer | undefined,
): Promise<OutgoingFile | undefined> {
  const source = guard.rules && file.direction === "send" ? await loadSource(file.projectDir, file.path) : undefined;
  const content = source?.data;
  const detail = content && `${content.length} bytes, SHA-256 ${createHash("sha256").update(content).digest("hex")}`;
  const typed: Action[] = command ? [{ type: "write", bytes: command }] : [];
  guard.admit({ type: "transfer", detail, content }, ...typed);
  return source;
}
