import { isUtf8 } from "node:buffer";
import { isoTime } from "../../base/clock.ts";
import { TimeSlicer } from "../../base/time-slices.ts";
import type { Block, JournalReader } from "../../journal/records.ts";
import type { Frame } from "../../protocol/decoded.ts";
import type { Decoded, FrameDecoder } from "../../protocol/protocol.ts";
import type { Condition, Hit } from "./follow.ts";
import type { Patterns } from "./patterns.ts";

export interface FrameReport {
  /** The payload, without framing or checksum. */
  data: string;
  /** `hex` if the payload is not text. */
  encoding: "utf8" | "hex";
  /** When it was received. */
  at?: string;
  /**
   * What the parser and the checksum made of it. Its fields depend on the parser, and `json_lines` gives the device's
   * own.
   */
  parsed?: object;
  /** The frame's real size, when `data` had to be cut. */
  length?: number;
}

export interface FramesExcerpt {
  /** With a protocol, the frames, in place of `text`. */
  frames: FrameReport[];
  /** The first stretches of bytes that were no frame. */
  frames_skipped: {
    /** Its first offset. */
    from: number;
    /** The offset after it. */
    to: number;
    /** Why it is no frame. */
    reason: string;
  }[];
  /** How many such stretches there were, if not all are listed. */
  frames_skipped_count?: number;
  omitted?: { from: number; to: number };
}

export interface FrameWatch {
  patterns?: Patterns;
  maxFrames?: number;
  maxBytes: number;
  /** True to stop when the reply is full. Otherwise the first and last frames are kept. */
  paging: boolean;
  /** Recognises the reply to a request, for protocols whose decoder cannot. */
  isReply?(payload: Buffer): boolean;
}

const SKIPS_LISTED = 8;
/** A frame's report is at least this many bytes longer than its payload. */
const FRAME_OVERHEAD = 60;

/** False for a payload of mostly control characters, which is valid UTF-8 but easier to read as hex. */
function isText(payload: Buffer): boolean {
  if (!isUtf8(payload)) return false;
  const controls = payload.reduce((sum, byte) => sum + Number(byte < 0x09 || (byte > 0x0d && byte < 0x20)), 0);
  return 2 * controls <= payload.length;
}

function reportOf(journal: JournalReader, frame: Frame, maxBytes: number): FrameReport {
  const { payload, parsed } = frame;
  const stamp = journal.stampAt(frame.to - 1);
  const at = stamp && isoTime(stamp.wallUs);
  const encoding = isText(payload) ? "utf8" : "hex";
  const whole: FrameReport = { data: payload.toString(encoding), encoding, at, parsed };
  if (sizeOf(whole) <= maxBytes) return whole;
  return { data: whole.data.slice(0, (maxBytes >> 3) << 1), encoding, at, length: payload.length };
}

function sizeOf(report: FrameReport): number {
  return Buffer.byteLength(JSON.stringify(report)) + 1;
}

/** Decodes frames as a wait goes, keeping no more than a reply can hold. */
export class FrameCondition implements Condition {
  readonly settles = true;
  /** The frame that ended the wait. */
  last: Frame | undefined;
  private readonly head: Frame[] = [];
  private tail: Frame[] = [];
  private headBytes = 0;
  private tailBytes = 0;
  private count = 0;
  private skipCount = 0;
  private readonly skips: FramesExcerpt["frames_skipped"] = [];
  private lastSkip: { to: number; reason: string } | undefined;
  private readonly decoder: FrameDecoder;
  private readonly watch: FrameWatch;

  constructor(decoder: FrameDecoder, watch: FrameWatch) {
    this.decoder = decoder;
    this.watch = watch;
  }

  /** Where the unfinished frame begins, so that the next call gets it whole. */
  get resumeAt(): number {
    return this.decoder.resumeAt;
  }

  push({ bytes, offset }: Block): Hit | undefined {
    return this.take(this.decoder.push(bytes, offset));
  }

  quiet(silenceMs: number): Hit | number | undefined {
    const { settleMs } = this.decoder;
    if (settleMs === undefined) return undefined;
    return silenceMs < settleMs ? settleMs : this.take(this.decoder.settle());
  }

  /** The frames to return. When paging, `full` is the offset at which the reply became full. */
  async excerpt(journal: JournalReader): Promise<FramesExcerpt & { full?: number }> {
    const { maxBytes, paging } = this.watch;
    const kept = [...this.head, ...this.tail];
    // Yield between frames: parsing happens here, and may run a caller's slow regex.
    const slicer = new TimeSlicer();
    const fitting = async (frames: Frame[], room: number, atLeastOne: boolean): Promise<FrameReport[]> => {
      const reports: FrameReport[] = [];
      for (const frame of frames) {
        if (slicer.due) await slicer.pause();
        const report = reportOf(journal, frame, maxBytes);
        room -= sizeOf(report);
        if (room < 0 && !(atLeastOne && reports.length === 0)) break;
        reports.push(report);
      }
      return reports;
    };
    const skipped = (before: number): Omit<FramesExcerpt, "frames"> => ({
      frames_skipped: this.skips.filter(({ from }) => from < before),
      ...(this.skipCount > SKIPS_LISTED && { frames_skipped_count: this.skipCount }),
    });
    const first = await fitting(kept, maxBytes, true);
    const all = skipped(Number.POSITIVE_INFINITY);
    if (first.length === this.count) return { frames: first, ...all };
    const full = kept[first.length - 1]?.to ?? 0;
    if (paging) return { frames: first, ...skipped(full), full };

    const tail = (await fitting(kept.slice(1).reverse(), maxBytes * 0.75, true)).reverse();
    const room = maxBytes - tail.reduce((sum, report) => sum + sizeOf(report), 0);
    const head = await fitting(this.head.slice(0, kept.length - tail.length), room, false);
    const omitted = { from: kept[head.length - 1]?.to ?? kept[0]?.from ?? 0, to: kept.at(-tail.length)?.from ?? 0 };
    return { frames: [...head, ...tail], ...all, omitted };
  }

  private take(decoded: Decoded[]): Hit | undefined {
    for (const item of decoded) {
      if (item.type === "skipped") {
        this.skip(item);
        continue;
      }
      this.keep(item);
      const hit = this.judge(item);
      if (!hit) continue;
      this.last = item;
      return hit;
    }
    return undefined;
  }

  private judge(frame: Frame): Hit | undefined {
    const { patterns, maxFrames, maxBytes, paging, isReply } = this.watch;
    const hit = patterns?.inFrame(frame.payload, frame.to);
    if (hit) return hit;
    if (frame.refuses) return { stop: "fail", next: frame.to };
    if (isReply ? isReply(frame.payload) : frame.endsReply) return { stop: "match", next: frame.to };
    const enough = this.count === maxFrames || (paging && this.headBytes > maxBytes);
    return enough ? { stop: "data", next: frame.to } : undefined;
  }

  private keep(frame: Frame): void {
    const { maxBytes } = this.watch;
    const cost = ({ payload }: Frame): number => payload.length + FRAME_OVERHEAD;
    this.count++;
    if (this.headBytes <= maxBytes) {
      this.head.push(frame);
      this.headBytes += cost(frame);
      return;
    }
    this.tail.push(frame);
    this.tailBytes += cost(frame);
    if (this.tailBytes <= 4 * maxBytes) return;
    // Drop old frames, but keep more than one reply holds, so that the returned tail has no gap.
    let dropped = 0;
    for (const old of this.tail) {
      if (this.tailBytes - cost(old) <= maxBytes) break;
      this.tailBytes -= cost(old);
      dropped++;
    }
    this.tail = this.tail.slice(dropped);
  }

  private skip({ from, to, reason }: FramesExcerpt["frames_skipped"][number]): void {
    if (this.lastSkip?.to === from && this.lastSkip.reason === reason) {
      this.lastSkip.to = to;
      return;
    }
    const skip = { from, to, reason };
    this.lastSkip = skip;
    if (++this.skipCount <= SKIPS_LISTED) this.skips.push(skip);
  }
}
