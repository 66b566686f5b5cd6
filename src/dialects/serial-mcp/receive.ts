import { isUtf8 } from "node:buffer";
import type { Call, Fields } from "../../tools/tool.ts";
import type { ByteWait, ScanResult } from "../byte-wait.ts";
import type { Receiver, Start } from "./receiver.ts";

export interface ReadRequest extends Start {
  /** The journal's end when the call began: bytes before it are history, and those after it live. */
  liveFrom: number;
  timeoutMs: number;
}

/**
 * The most frames in one reply. A byte limit is not enough, since even an empty frame has a long report.
 * @limit serial-mcp: frames in one read.
 * @past It stops with `max_frames`.
 */
const MAX_FRAMES = 4096;
const MAX_CHARACTER_BYTES = 4;

/** Returns where to end a full read: between frames or characters, so that the next read gets the rest whole. */
function cutAt(receiver: Receiver, wait: ByteWait, { from, next }: ScanResult): number {
  if (receiver.framed) return wait.unfinishedAt > from ? wait.unfinishedAt : next;
  if (receiver.args.encoding !== "utf8") return next;
  const bytes = receiver.bytes(from, next);
  for (let cut = 0; cut < Math.min(MAX_CHARACTER_BYTES, bytes.length); cut++)
    if (isUtf8(bytes.subarray(0, bytes.length - cut))) return next - cut;
  return next;
}

/** Does one read without moving a cursor. `next` is the offset at which it ended. */
export async function receive(
  receiver: Receiver,
  { offset, lost, liveFrom, timeoutMs }: ReadRequest,
  { caller, signal }: Call,
): Promise<{ fields: Fields; next: number }> {
  const { view, args, framed, maxBytes } = receiver;
  const { port } = view;
  const beganMs = performance.now();
  const drains = !framed && !args.match && offset < liveFrom;
  const wait = receiver.waitFrom(offset, MAX_FRAMES);
  const scanned = await wait.run({
    maxBytes,
    signal,
    timeoutMs: drains ? 0 : timeoutMs,
    idleMs: args.no_new_rx_timeout_ms,
  });
  const { stop, from, frames } = scanned;

  const matchEnd = stop === "match" && !framed ? wait.match?.end : undefined;
  const contextStart = matchEnd === undefined ? undefined : receiver.contextStart(wait, from);
  let next = stop === "data" ? cutAt(receiver, wait, scanned) : scanned.next;
  if (matchEnd !== undefined && (matchEnd <= liveFrom || contextStart !== undefined)) next = matchEnd;
  const matchingFrame = stop === "match" ? frames.at(-1) : undefined;
  const bytes = matchingFrame?.payload ?? receiver.bytes(contextStart ?? from, next);

  const [observed, returned] = [next - from, next - (contextStart ?? from)];
  const truncated = returned < observed;
  const ending = receiver.finish(wait, stop, contextStart ?? from);
  if (truncated) {
    view.counters.truncation_count++;
    port.record("truncated", { observed, returned });
  }
  const fields = {
    ...view.identity,
    ...receiver.encoded(bytes),
    bytes_read: bytes.length,
    timeout_ms: timeoutMs,
    elapsed_ms: Math.round(performance.now() - beganMs),
    ...ending,
    ...(drains && { stop_reason: "drained" }),
    truncated,
    bytes_observed: observed,
    bytes_returned: returned,
    frames: frames.length > 0 ? frames.map((frame, index) => receiver.frameFields(frame, index)) : undefined,
    from_offset: observed > 0 ? view.clientOffset(from) : null,
    next_offset: observed > 0 ? view.clientOffset(next) : null,
    bytes_lost: lost + scanned.lost,
    buffered_remaining: port.journal.end - next,
    ...view.ringFields(caller),
  };
  return { fields, next };
}
