import { isUtf8 } from "node:buffer";
import type { Call, Fields } from "../../tools/tool.ts";
import type { ByteWait, Scanned } from "../byte-wait.ts";
import type { Reception, Start } from "./reception.ts";

export interface Reading extends Start {
  /** The journal's end when the call began: bytes before it are history, and those after it live. */
  liveFrom: number;
  timeoutMs: number;
}

/** A report is far longer than an empty line, so bytes alone do not bound a reply. */
const MAX_FRAMES = 4096;
const MAX_CHARACTER_BYTES = 4;

/** A full read ends between frames or characters, so that the next has the rest whole. */
function cutAt(reception: Reception, wait: ByteWait, { from, next }: Scanned): number {
  if (reception.framed) return wait.unfinishedAt > from ? wait.unfinishedAt : next;
  if (reception.args.encoding !== "utf8") return next;
  const bytes = reception.bytes(from, next);
  for (let cut = 0; cut < Math.min(MAX_CHARACTER_BYTES, bytes.length); cut++)
    if (isUtf8(bytes.subarray(0, bytes.length - cut))) return next - cut;
  return next;
}

/** One read, which moves no cursor: `next` is where it ended. */
export async function receive(
  reception: Reception,
  { offset, lost, liveFrom, timeoutMs }: Reading,
  { caller, signal }: Call,
): Promise<{ fields: Fields; next: number }> {
  const { session, args, framed, maxBytes } = reception;
  const { port } = session;
  const beganMs = performance.now();
  const drains = !framed && !args.match && offset < liveFrom;
  const wait = reception.waitFrom(offset, MAX_FRAMES);
  const scanned = await wait.run({
    maxBytes,
    signal,
    timeoutMs: drains ? 0 : timeoutMs,
    idleMs: args.no_new_rx_timeout_ms,
  });
  const { stop, from, frames } = scanned;

  const matchEnd = stop === "match" && !framed ? wait.match?.end : undefined;
  const contextStart = matchEnd === undefined ? undefined : reception.contextStart(wait, from);
  let next = stop === "data" ? cutAt(reception, wait, scanned) : scanned.next;
  if (matchEnd !== undefined && (matchEnd <= liveFrom || contextStart !== undefined)) next = matchEnd;
  const matchingFrame = stop === "match" ? frames.at(-1) : undefined;
  const bytes = matchingFrame?.payload ?? reception.bytes(contextStart ?? from, next);

  const [observed, returned] = [next - from, next - (contextStart ?? from)];
  const truncated = returned < observed;
  const ending = reception.conclude(wait, stop, contextStart ?? from);
  if (truncated) {
    session.counters.truncation_count++;
    port.record("truncated", { observed, returned });
  }
  const fields = {
    ...session.identity,
    ...reception.encoded(bytes),
    bytes_read: bytes.length,
    timeout_ms: timeoutMs,
    elapsed_ms: Math.round(performance.now() - beganMs),
    ...ending,
    ...(drains && { stop_reason: "drained" }),
    truncated,
    bytes_observed: observed,
    bytes_returned: returned,
    frames: frames.length > 0 ? frames.map((frame, index) => reception.frameFields(frame, index)) : undefined,
    from_offset: observed > 0 ? session.shown(from) : null,
    next_offset: observed > 0 ? session.shown(next) : null,
    bytes_lost: lost + scanned.lost,
    buffered_remaining: port.journal.end - next,
    ...session.ringFields(caller),
  };
  return { fields, next };
}
