import type { Board } from "../board/board.ts";
import type { WatchedBoot } from "../board/verdict.ts";
import type { Caller } from "../connection/caller.ts";
import { Connection } from "../connection/connection.ts";
import type { Output } from "../connection/output.ts";
import { Wait, type WaitArguments, type Waited, type WaitResult } from "../connection/wait/wait.ts";
import type { ProtocolChoice } from "../protocol/precedence.ts";
import { type Protocol, resolveProtocol } from "../protocol/protocol.ts";
import { literalHint, unreadableHint } from "./line-hints.ts";
import type { Call, Fields, Reply, Workspace } from "./tool.ts";

export interface WaitedResult extends WaitResult {
  hint?: string;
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
  const hint = await literalHint(wait, result);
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

export async function bootReply(
  { connection }: Board,
  { wait, waited, hint }: WatchedBoot,
  { caller }: Call,
): Promise<Reply<WaitedResult>> {
  const reply = await waitedReply(connection, wait, waited, caller, true);
  // A hint about the baud rate comes before the board's own hint, since it explains more.
  return { ...reply, fields: { ...reply.fields, hint: reply.fields.hint ?? hint } };
}
