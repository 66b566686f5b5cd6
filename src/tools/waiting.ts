import type { Board } from "../board/board.ts";
import type { WatchedBoot } from "../board/verdict.ts";
import type { Caller } from "../connection/caller.ts";
import { Connection } from "../connection/connection.ts";
import type { Output } from "../connection/output.ts";
import { Wait, type WaitArguments, type Waited, type WaitResult } from "../connection/wait/wait.ts";
import type { Whereabouts } from "../debug/faults/timed-out.ts";
import type { DebugFrame } from "../debug/inspector.ts";
import type { ProtocolChoice } from "../protocol/precedence.ts";
import { type Protocol, resolveProtocol } from "../protocol/protocol.ts";
import { literalHint, otherReaderHint, unreadableHint } from "./line-hints.ts";
import type { Call, Fields, Reply, Workspace } from "./tool.ts";

/** What a wait returns. Offsets count the bytes that the connection has received. @shared Wait result */
export interface WaitedResult extends WaitResult {
  /** The likely cause of a surprise, and what to try. */
  hint?: string;
}

export interface BootResult extends WaitedResult {
  /** Where an emulated board's firmware was when the wait timed out. */
  backtrace?: DebugFrame[];
  /** Why `backtrace` is missing, or may be wrong. */
  warning?: string;
}

export function protocolFor(
  workspace: Workspace,
  output: Output | undefined,
  call: ProtocolChoice = {},
): Protocol | undefined {
  return resolveProtocol(call, output instanceof Connection ? output.settings : {}, workspace.protocols);
}

/** A wait for console output, which is text even on a connection that has a protocol, unless frames are asked for. */
export function consoleWait(
  workspace: Workspace,
  connection: Connection | undefined,
  args: WaitArguments,
): Promise<Wait> {
  return Wait.prepare(args, args.format === "frames" ? protocolFor(workspace, connection) : undefined);
}

/** Builds a wait's reply. Pass `wroteAt` if the wait began at a write or a reset, and not at the caller's cursor. */
export function resultReply(
  output: Output,
  wait: Wait,
  result: WaitResult,
  reader: Caller,
  wroteAt?: number,
): Reply<WaitedResult> {
  return {
    fields: { ...result, hint: unreadableHint(output, wait, result) },
    about: output,
    read: { reader, next: result.next, wroteAt },
  };
}

export async function waitedReply(
  output: Output,
  wait: Wait,
  waited: Waited,
  reader: Caller,
  wrote: boolean,
): Promise<Reply<WaitedResult>> {
  const result = await wait.result(output, waited);
  const reply = resultReply(output, wait, result, reader, wrote ? waited.from : undefined);
  const unanswered = wait.args.timeout_ms !== 0 && (waited.stop === "timeout" || waited.next === waited.from);
  const hint = (await literalHint(wait, result)) ?? (unanswered ? await otherReaderHint(output) : undefined);
  return { ...reply, fields: hint ? { ...reply.fields, hint } : reply.fields, sighting: waited.sighting };
}

/** Puts a tool's own fields before the wait's. An undefined field does not hide the wait's field of that name. */
export function withFields<Own extends object, Rest extends object>(
  fields: Own,
  reply: Reply<Rest>,
): Reply<Own & Rest> {
  const own: Fields = {};
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) own[name] = value;
  return { ...reply, fields: Object.assign({}, own as Own, reply.fields, own) };
}

/** Only an emulator is halted unasked: real hardware may be driving a motor. */
async function whereIfTimedOut(board: Board, { wait, waited }: WatchedBoot, signal: AbortSignal): Promise<Whereabouts> {
  const access = waited.stop === "timeout" && wait.args.timeout_ms !== 0 ? await board.debugAccess() : undefined;
  return access?.emulated ? (await import("../debug/faults/timed-out.ts")).findWhereabouts(board, access, signal) : {};
}

export async function bootReply(board: Board, boot: WatchedBoot, { caller, signal }: Call): Promise<Reply<BootResult>> {
  const { wait, waited, hint } = boot;
  const { sighting = waited.sighting, ...where } = await whereIfTimedOut(board, boot, signal);
  const stop = sighting && wait.args.on_crash !== "ignore" ? "crash" : waited.stop;
  const reply = await waitedReply(board.connection, wait, { ...waited, stop, sighting }, caller, true);
  // A hint about the baud rate comes before the board's own hint, since it explains more.
  return {
    ...reply,
    fields: { ...reply.fields, ...where, hint: reply.fields.hint ?? (stop === waited.stop ? hint : undefined) },
  };
}
