import type { Stamp } from "../base/clock.ts";
import type { CallRecord, JournalRecord } from "./records.ts";

/** Consecutive records, stored and checked together. docs/reference/formats.md gives the encoding. */
export interface Batch {
  offset: number;
  /** The batch's received bytes in one piece, so that reading them needs no decoding. */
  received: Buffer;
  /** Each record's kind, length and times, and the content of those that are not received bytes. */
  table: Buffer;
  hasEvents: boolean;
}

export interface FreshBatch extends Batch {
  /** The latest wall time of the batch's received bytes. */
  peakWallUs: number;
}

const KINDS = ["received", "sent", "event", "call"] as const;
export type Kind = (typeof KINDS)[number];
/** A record's table entry is three numbers of at most eight bytes each. */
export const MAX_ENTRY_BYTES = 24;
const KEPT_SCRATCH_BYTES = 128 * 1024;
const EMPTY = Buffer.alloc(0);

export function endOf(batch: Batch): number {
  return batch.offset + batch.received.length;
}

class GrowingBuffer {
  buffer = EMPTY;
  length = 0;

  putBytes(bytes: Buffer): void {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
  }

  /** Writes LEB128 with arithmetic, because shifts are 32 bits wide and times are larger. */
  putUnsigned(value: number): void {
    this.reserve(10);
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.buffer[this.length++] = (rest % 128) + 128;
    this.buffer[this.length++] = rest;
  }

  putSigned(value: number): void {
    this.putUnsigned(value < 0 ? -2 * value - 1 : 2 * value);
  }

  clear(): void {
    this.length = 0;
    if (this.buffer.length > KEPT_SCRATCH_BYTES) this.buffer = EMPTY;
  }

  private reserve(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    const grown = Buffer.allocUnsafeSlow(Math.max(this.length + count, 2 * this.buffer.length, 256));
    this.buffer.copy(grown, 0, 0, this.length);
    this.buffer = grown;
  }
}

/** The batch being filled. What it hands out is always a copy. */
export class BatchBuilder {
  offset: number;
  private readonly received = new GrowingBuffer();
  private readonly table = new GrowingBuffer();
  private hasEvents = false;
  private peakWallUs = Number.NEGATIVE_INFINITY;
  private monoUs = 0;
  private skewUs = 0;

  constructor(offset: number) {
    this.offset = offset;
  }

  get end(): number {
    return this.offset + this.received.length;
  }

  get size(): number {
    return this.received.length + this.table.length;
  }

  add(kind: Kind, content: Buffer, { wallUs, monoUs }: Stamp): void {
    const skewUs = wallUs - monoUs;
    this.table.putUnsigned(content.length * 4 + KINDS.indexOf(kind));
    this.table.putSigned(monoUs - this.monoUs);
    this.table.putSigned(skewUs - this.skewUs);
    this.monoUs = monoUs;
    this.skewUs = skewUs;
    if (kind === "received") {
      this.received.putBytes(content);
      this.peakWallUs = Math.max(this.peakWallUs, wallUs);
    } else {
      this.table.putBytes(content);
      this.hasEvents ||= kind === "event";
    }
  }

  copyReceived(from: number, to: number): Buffer {
    return Buffer.from(this.received.buffer.subarray(from - this.offset, to - this.offset));
  }

  snapshot(): FreshBatch {
    // The body avoids Node's buffer pool, where a small batch would keep 8 KiB alive.
    const body = Buffer.allocUnsafeSlow(this.size);
    const split = this.received.buffer.copy(body, 0, 0, this.received.length);
    this.table.buffer.copy(body, split, 0, this.table.length);
    const { offset, hasEvents, peakWallUs } = this;
    return { offset, received: body.subarray(0, split), table: body.subarray(split), hasEvents, peakWallUs };
  }

  /** Ends this batch and begins the next. */
  take(): FreshBatch {
    const batch = this.snapshot();
    this.offset = this.end;
    this.received.clear();
    this.table.clear();
    this.hasEvents = false;
    this.peakWallUs = Number.NEGATIVE_INFINITY;
    this.monoUs = 0;
    this.skewUs = 0;
    return batch;
  }
}

/** The records of a batch, with ranges as in `JournalReader.records`. */
export function recordsOf(batch: Batch, from?: number, to?: number): Generator<JournalRecord>;
export function recordsOf(batch: Batch, from: number, to: number, calls: true): Generator<JournalRecord | CallRecord>;
export function* recordsOf(
  batch: Batch,
  from = 0,
  to = Number.POSITIVE_INFINITY,
  calls = false,
): Generator<JournalRecord | CallRecord> {
  const { table } = batch;
  let at = 0;
  const unsigned = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = table[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  const signed = (): number => {
    const value = unsigned();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  };
  let monoUs = 0;
  let skewUs = 0;
  let offset = batch.offset;
  while (at < table.length && offset <= to) {
    const tag = unsigned();
    const kind = KINDS[tag % 4];
    const length = Math.floor(tag / 4);
    monoUs += signed();
    skewUs += signed();
    const wallUs = monoUs + skewUs;
    if (kind === "received") {
      const first = Math.max(offset, from);
      offset += length;
      const last = Math.min(offset, to);
      if (first >= last) continue;
      const bytes = batch.received.subarray(first - batch.offset, last - batch.offset);
      yield { kind, offset: first, bytes, wallUs, monoUs };
      continue;
    }
    at += length;
    if (offset < from) continue;
    if (kind === "sent" || (calls && kind === "call"))
      yield { kind, offset, bytes: table.subarray(at - length, at), wallUs, monoUs };
    if (kind === "event") {
      const [event, detail] = JSON.parse(table.toString("utf8", at - length, at));
      yield { kind, offset, event, detail, wallUs, monoUs };
    }
  }
}
