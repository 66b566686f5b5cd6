import { isUtf8 } from "node:buffer";
import { invalidArgument } from "../../base/errors.ts";
import type { Caller } from "../../connection/caller.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import type { Frame } from "../../protocol/decoded.ts";
import { type PayloadEncoding, spacedHex } from "../../protocol/payload.ts";
import type { Values } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import { BytePattern } from "../byte-pattern.ts";
import { ByteWait, type ScanResult } from "../byte-wait.ts";
import { decoded, type From, type RX } from "./arguments.ts";
import { type RxProtocol, rxProtocol } from "./framing.ts";
import type { PortView } from "./port-view.ts";

export type RxArguments = Values<typeof RX>;

export interface Start {
  offset: number;
  /** How many of the requested bytes lie before the start of the ring. */
  lost: number;
}

const STOP_REASONS: Record<ScanResult["stop"], string> = {
  match: "match_found",
  frames: "max_frames",
  malformed: "framing_error",
  data: "max_buffered_bytes",
  idle: "no_new_rx_timeout",
  timeout: "timeout",
  disconnect: "connection_closed",
};

export function startOf(view: PortView, caller: Caller, { type, offset }: From): Start {
  const { port } = view;
  if (type === "offset" && offset === undefined)
    throw invalidArgument("from of type offset needs offset.", "Give from.offset.");
  const ringStart = view.ringStart(caller);
  const starts = { cursor: caller.cursor(port), now: port.journal.end, buffer_start: ringStart };
  const asked = type === "offset" ? Math.min(port.start + (offset ?? 0), starts.now) : starts[type];
  return { offset: Math.max(asked, ringStart), lost: Math.max(0, ringStart - asked) };
}

/** The checked arguments that reads and subscriptions share, and the result fields that both report. */
export class Receiver {
  readonly view: PortView;
  readonly args: RxArguments;
  readonly maxBytes: number;
  private readonly rx: RxProtocol;
  private readonly pattern: BytePattern | undefined;

  private constructor(view: PortView, args: RxArguments, pattern: BytePattern | undefined) {
    this.view = view;
    this.args = args;
    this.pattern = pattern;
    this.maxBytes = view.settings.max_buffered_bytes;
    this.rx = rxProtocol(args, view.settings);
  }

  static async prepare(view: PortView, args: RxArguments): Promise<Receiver> {
    if (!args.match) return new Receiver(view, args, undefined);
    const { mode = "literal_substring", pattern_encoding = "utf8" } = args.match.config ?? {};
    const bytes = decoded(args.match.pattern, pattern_encoding, "match.pattern");
    const pattern = await BytePattern.compile(bytes, mode === "literal_substring" ? "literal" : mode, "match.pattern");
    return new Receiver(view, args, pattern);
  }

  get framed(): boolean {
    return this.rx.protocol !== undefined;
  }

  waitFrom(offset: number, frameLimit = Number.POSITIVE_INFINITY): ByteWait {
    const { protocol } = this.rx;
    const maxFrames = Math.min(protocol?.maxFrames ?? frameLimit, frameLimit);
    return new ByteWait(this.view.port, offset, { pattern: this.pattern, protocol, maxFrames });
  }

  bytes(from: number, to: number): Buffer {
    return readBytes(this.view.port.journal, from, to);
  }

  encoded(bytes: Buffer): { data: string; encoding: PayloadEncoding } {
    const { encoding } = this.args;
    if (encoding === "hex" || (encoding === "utf8" && !isUtf8(bytes)))
      return { data: spacedHex(bytes), encoding: "hex" };
    return { data: bytes.toString(encoding), encoding };
  }

  frameFields(frame: Pick<Frame, "payload" | "parsed">, frame_index: number): Fields {
    const { protocol, parses } = this.rx;
    const parsed = parses ? (frame.parsed ?? { parser: "raw" }) : undefined;
    return { ...this.encoded(frame.payload), frame_index, frame_type: protocol?.type, parsed };
  }

  /** Where `data` begins, if the caller asked for only the bytes that lead up to a match in the stream. */
  contextStart({ match }: ByteWait, from: number): number | undefined {
    const amount = this.args.match?.config?.context_amount_of_matched_bytes;
    if (!match || this.framed || amount === undefined) return undefined;
    return Math.max(from, match.start - Math.min(amount, this.maxBytes));
  }

  /** Records the match, if there was one, and gives the fields that say how the wait ended. */
  finish(wait: ByteWait, stop: ScanResult["stop"], dataFrom: number): Fields {
    const { port, counters } = this.view;
    const { match: asked, no_new_rx_timeout_ms = null } = this.args;
    const match = stop === "match" ? wait.match : undefined;
    counters.read_ops++;
    if (match && asked) {
      const pattern = port.conceal(Buffer.from(asked.pattern)).toString();
      port.record("match_found", { pattern, mode: asked.config?.mode ?? "literal_substring" });
    }
    return {
      no_new_rx_timeout_ms,
      stop_reason: STOP_REASONS[stop === "disconnect" && port.state === "reconnecting" ? "timeout" : stop],
      matched: match !== undefined,
      match_index: match ? match.start - (this.framed ? 0 : dataFrom) : null,
      match_frame_index: match && this.framed ? wait.frameCount - 1 : null,
      frames_dropped: wait.dropped,
      error: wait.problem,
    };
  }
}
