import type { Output } from "../connection/output.ts";
import { type Condition, type Following, follow, type Hit } from "../connection/wait/follow.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { Block } from "../journal/records.ts";
import type { Decoded, Frame } from "../protocol/decoded.ts";
import type { FrameDecoder, Protocol } from "../protocol/protocol.ts";
import type { ByteMatch, ByteMatcher, BytePattern } from "./byte-pattern.ts";

export interface ByteWaitOptions {
  /** The pattern to find: in each frame if there is a protocol, and otherwise in the stream. */
  pattern?: BytePattern;
  protocol?: Protocol;
  maxFrames?: number;
}

export interface Round extends Pick<Following, "timeoutMs" | "idleMs" | "signal"> {
  maxBytes: number;
  /** End with `data` as soon as there is any. */
  eager?: boolean;
}

export interface ScanResult {
  stop: "match" | "frames" | "malformed" | "data" | "idle" | "timeout" | "disconnect";
  from: number;
  /** The offset after the frame that ended the round, or else after the last byte scanned. */
  next: number;
  lost: number;
  frames: Frame[];
}

/** A match that more bytes could change is taken after this much silence. */
const TENTATIVE_MS = 20;

/** Follows exact bytes, and the frames in them, over one round or many. A match or a frame may span rounds. */
export class ByteWait implements Condition {
  readonly settles = true;
  /** The match. Its offsets are in the journal, or in the last frame if there is a protocol. */
  match: ByteMatch | undefined;
  frameCount = 0;
  /** How many frames had a wrong checksum or an impossible length. */
  dropped = 0;
  /** Why a stuffed frame could not be decoded. */
  problem: string | undefined;
  private readonly output: Output;
  private readonly options: ByteWaitOptions;
  private readonly matcher: ByteMatcher | undefined;
  private readonly decoder: FrameDecoder | undefined;
  private position: number;
  private round = { limit: 0, eager: false, frames: [] as Frame[], stop: undefined as ScanResult["stop"] | undefined };

  constructor(output: Output, from: number, options: ByteWaitOptions) {
    this.output = output;
    this.options = options;
    this.position = from;
    this.matcher = options.protocol ? undefined : options.pattern?.matcher();
    const [byteBefore] = from > output.start ? readBytes(output.journal, from - 1, from) : [];
    this.decoder = options.protocol?.decoder({ midStream: true, byteBefore });
    this.decoder?.push(Buffer.alloc(0), from);
  }

  /** The offset at which the unfinished frame begins. */
  get unfinishedAt(): number {
    return this.decoder?.resumeAt ?? this.position;
  }

  async run({ maxBytes, eager = false, ...timing }: Round): Promise<ScanResult> {
    const asked = this.position;
    const from = Math.max(asked, this.output.journal.start);
    this.round = { limit: from + maxBytes, eager, frames: [], stop: undefined };
    const outcome = await follow(this.output, { from, conditions: [this], stopOnCrash: false, ...timing });
    const { frames, stop = outcome.stop === "idle" || outcome.stop === "timeout" ? outcome.stop : "disconnect" } =
      this.round;
    this.position = outcome.next;
    return { stop, from, next: outcome.next, lost: from - asked + outcome.lost, frames };
  }

  push({ bytes, offset }: Block): Hit | undefined {
    const { limit, eager } = this.round;
    const piece = bytes.subarray(0, Math.max(0, limit - offset));
    this.position = offset + piece.length;
    const full = this.position >= limit;
    if (this.matcher) this.match = this.matcher({ bytes: piece, offset });
    if (this.match && (!this.match.tentative || (full && !eager))) return this.end("match");
    return this.take(this.decoder?.push(piece, offset) ?? []) ?? (full || eager ? this.end("data") : undefined);
  }

  quiet(silenceMs: number): Hit | number | undefined {
    const settleMs = this.match ? TENTATIVE_MS : this.decoder?.settleMs;
    if (settleMs === undefined || silenceMs < settleMs) return settleMs;
    if (this.match) return this.end("match");
    const hit = this.take(this.decoder?.settle() ?? []);
    return hit ?? (this.round.eager && this.round.frames.length > 0 ? this.end("data") : undefined);
  }

  private end(stop: ScanResult["stop"], next = this.position): Hit {
    this.round.stop = stop;
    return { stop: "data", next };
  }

  private take(decoded: Decoded[]): Hit | undefined {
    const { pattern, protocol, maxFrames } = this.options;
    for (const item of decoded) {
      if (item.type === "frame") {
        this.round.frames.push(item);
        this.frameCount++;
        this.match = pattern?.matcher()({ bytes: item.payload, offset: 0 });
        if (this.match) return this.end("match", item.to);
        if (this.frameCount === maxFrames) return this.end("frames", item.to);
      } else if (item.kind === "malformed" && (protocol?.type === "slip" || protocol?.type === "cobs")) {
        this.problem = item.reason;
        return this.end("malformed", item.to);
      } else if (item.kind !== "noise") this.dropped++;
    }
    return undefined;
  }
}
