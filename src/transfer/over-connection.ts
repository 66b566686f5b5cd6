import { createHash } from "node:crypto";
import { basename } from "node:path";
import { invalidArgument, unsupported } from "../base/errors.ts";
import type { Invocation } from "../connection/caller.ts";
import type { Connection } from "../connection/connection.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import type { Hit } from "../connection/wait/follow.ts";
import { Wait, type WaitResult } from "../connection/wait/wait.ts";
import { deadlineAfter } from "../connection/writer.ts";
import type { Action } from "../guard/actions.ts";
import { isAtConsole, type Method, methodAt, requirePrompt } from "./choose-method.ts";
import { loadSource, type OutgoingFile } from "./files.ts";
import { checkRemotePath, transferOverConsole } from "./over-console.ts";
import { transferOverModem } from "./over-modem.ts";
import { checkTransfer, type TransferFile, type TransferResult } from "./transfer.ts";

export interface TransferRequest extends TransferFile {
  /** Without it, the prompt decides. */
  method?: Method;
  remotePath?: string;
  /** Typed first, to start the other end. */
  command?: string;
  timeout_ms: number;
}

export interface TransferReport extends TransferResult {
  /** A transfer that fails is an error. */
  ok: true;
  /** The method that was used. */
  method: Method;
  /** How long it took. */
  elapsed_ms: number;
  /** What the device printed after the transfer. */
  text?: string;
}

/** How far back to look for the start request of a receiver that was already waiting. */
const RECENT_BYTES = 256;
const TRAILING = { idle_ms: 300, timeout_ms: 2000, max_bytes: 2048 };

/** Reads the device's report on the file, up to its prompt. Left unread, that prompt would end the next `exec` early. */
async function readTrailingOutput(target: Connection, from: number, signal: AbortSignal): Promise<WaitResult> {
  const quiet = (silenceMs: number): Hit | number | undefined => {
    const next = target.journal.end;
    const neededMs = next > from ? target.prompts.silenceFor(target.unfinishedLine) : undefined;
    return neededMs === undefined || silenceMs < neededMs ? neededMs : { stop: "prompt", next };
  };
  const wait = await Wait.prepare(TRAILING);
  const also = { push: () => undefined, quiet };
  return wait.result(target, await wait.run(target, { from, signal, stopOnCrash: false, also }));
}

function requireBinarySafeLine(target: Connection): void {
  if (!target.line) return;
  const { data_bits, flow_control } = target.line;
  if (data_bits === 8 && flow_control !== "software") return;
  throw unsupported(
    `A transfer uses every byte value, and ${target.name} has ${data_bits === 8 ? "software flow control" : `${data_bits} data bits`}.`,
    'Set data_bits 8 and flow_control "none" or "hardware" with control, and the same on the device.',
  );
}

/**
 * The guard judges the command that starts a transfer together with the file, and binds a token to the file's content.
 * Returns the file that was judged.
 */
async function admitTransfer(
  { guard }: Connection,
  file: TransferFile,
  command: Buffer | undefined,
  remotePath: string | undefined,
): Promise<OutgoingFile | undefined> {
  const source = guard.rules && file.direction === "send" ? await loadSource(file.projectDir, file.path) : undefined;
  const content = source?.data;
  const digest = content && `${content.length} bytes, SHA-256 ${createHash("sha256").update(content).digest("hex")}`;
  const place = remotePath && `${file.direction === "send" ? "to" : "from"} ${JSON.stringify(remotePath)}`;
  const detail = [digest, place].filter(Boolean).join(", ") || undefined;
  const typed: Action[] = command ? [{ type: "write", bytes: command }] : [];
  guard.admit({ type: "transfer", detail, content }, ...typed);
  return source;
}

function checkArguments({ method, command, remotePath }: TransferRequest): void {
  const overConsole = method === "shell" || method === "micropython";
  if (remotePath !== undefined) checkRemotePath(remotePath);
  if (overConsole && command !== undefined)
    throw invalidArgument(`Method "${method}" takes no command.`, "Name the device's file with remote_path.");
  if (!overConsole && remotePath !== undefined && (method ?? command) !== undefined) {
    throw invalidArgument(
      "X/YMODEM takes no remote_path: `command` says where the file is.",
      "Leave out remote_path, or else `method` and `command`.",
    );
  }
}

/** Moves one file over a connection. `from` and `next` are the journal offsets of all that the transfer read. */
export async function transferOverConnection(
  target: Connection,
  request: TransferRequest,
  { signal, progress }: Invocation,
): Promise<{ report: TransferReport; from: number; next: number }> {
  const { method: given, command, remotePath, timeout_ms, ...file } = request;
  const { direction, path } = file;
  checkArguments(request);
  checkTransfer(file);
  const report = (done: number, total?: number): void =>
    progress({
      message: total ? `${done} of ${total} bytes` : `${done} bytes`,
      fraction: total ? done / total : undefined,
    });
  const deadlineMs = deadlineAfter(timeout_ms);
  return target.exchange(signal, deadlineMs, async () => {
    const byPrompt =
      !given && command === undefined && (remotePath !== undefined || (await isAtConsole(target, signal)));
    const overConsole = byPrompt || given === "shell" || given === "micropython";
    if (!overConsole) requireBinarySafeLine(target);
    const typed = command === undefined ? undefined : Buffer.from(command + LINE_ENDINGS[target.settings.eol]);
    if (typed) target.secrets.inspect(typed);
    const source = await admitTransfer(target, file, typed, overConsole ? (remotePath ?? basename(path)) : undefined);
    const beganMs = performance.now();
    const prompt = byPrompt || given === "shell" ? await requirePrompt(target, signal, !byPrompt) : undefined;
    const method = given ?? (prompt === undefined ? "ymodem" : methodAt(prompt));
    // With no command, the other end was started earlier, and its start request may already have been read.
    const from =
      typed || overConsole ? target.journal.end : Math.max(target.writer.wroteAt, target.journal.end - RECENT_BYTES);
    if (typed) {
      target.prompts.learn(target.unfinishedLine);
      await target.write(typed, signal, { deadlineMs });
    }
    const options = { ...file, source, startTimeoutMs: timeout_ms, signal, progress: report };
    const { result, next } = await (method === "shell" || method === "micropython"
      ? transferOverConsole(target, { ...options, method, remotePath })
      : transferOverModem(target, from, typed !== undefined, { ...options, method }));
    target.record("transfer", { direction, method, path, bytes: result.bytes, crc32: result.crc32 });
    const elapsed_ms = Math.round(performance.now() - beganMs);
    if (method === "micropython") target.prompts.learn(target.unfinishedLine);
    const trailing = await readTrailingOutput(target, next, signal);
    // The last block's CRC can look like the start of a character.
    const text = overConsole ? undefined : trailing.text?.replace(/^\ufffd/, "") || undefined;
    return { report: { ok: true, method, ...result, elapsed_ms, text }, from, next: trailing.next };
  });
}
