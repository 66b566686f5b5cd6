import type { Stamp } from "../base/clock.ts";
import { type Batch, endOf, type FreshBatch, recordsOf } from "./batch.ts";
import type { BatchLocation, History } from "./history.ts";
import type { Block, CallRecord, EventRecord, JournalReader, JournalRecord } from "./records.ts";

export const MAX_BLOCK_BYTES = 64 * 1024;
/** Bounds the batches joined into one block, so that tiny batches cannot make one iteration slow. */
const MAX_JOINED_BATCHES = 1024;

/** A snapshot of the batches that a writer has in memory. */
export interface CachedBatches {
  batches: FreshBatch[];
  /** The first batch on disk that is also in memory. */
  overlap: BatchLocation | undefined;
  /** True if these batches cover the request, so the disk need not be read. */
  complete: boolean;
}

/** Reads a journal: first the disk, then what a writer has in memory. */
export class Reader implements JournalReader {
  readonly name: string;
  protected readonly history: History;
  private readonly storedEnd: number;

  constructor(name: string, history: History, storedEnd: number) {
    this.name = name;
    this.history = history;
    this.storedEnd = storedEnd;
  }

  get start(): number {
    return this.history.start ?? this.end;
  }

  get end(): number {
    return this.storedEnd;
  }

  get problems(): readonly string[] {
    return this.history.problems;
  }

  heldFrom(offset: number): number {
    return Math.max(offset, this.start);
  }

  blocks(from: number, to: number): Iterable<Block> {
    const until = Math.min(to, this.end);
    return from < until ? this.joinedBlocks(from, until) : [];
  }

  *records(from: number, to: number): Iterable<JournalRecord> {
    for (const batch of this.batchesFrom(from)) {
      if (batch.offset > to) return;
      yield* recordsOf(batch, from, to);
    }
  }

  *recordsAndCalls(from: number, to: number): Iterable<JournalRecord | CallRecord> {
    for (const batch of this.batchesFrom(from)) {
      if (batch.offset > to) return;
      yield* recordsOf(batch, from, to, true);
    }
  }

  *eventsNewestFirst(): Iterable<EventRecord> {
    const { batches, overlap } = this.cachedFrom(0);
    for (const source of [batches.reverse(), this.history.eventBatches(overlap)]) {
      for (const batch of source) {
        if (batch.hasEvents) yield* [...recordsOf(batch)].filter((record) => record.kind === "event").reverse();
      }
    }
  }

  offsetAt(wallUs: number): number {
    const { batches, overlap } = this.cachedFrom(0);
    const recent = batches.filter((batch) => batch.peakWallUs >= wallUs);
    for (const source of [this.history.batchesSince(wallUs, overlap), recent]) {
      for (const batch of source) {
        for (const record of recordsOf(batch)) {
          if (record.kind === "received" && record.wallUs >= wallUs) return record.offset;
        }
      }
    }
    return this.end;
  }

  stampAt(offset: number): Stamp | undefined {
    const [batch] = this.batchesFrom(offset + 1);
    for (const { kind, wallUs, monoUs } of batch ? recordsOf(batch, offset, offset + 1) : []) {
      if (kind === "received") return { wallUs, monoUs };
    }
    return undefined;
  }

  /** The batches in memory that end at or after `offset`. */
  protected cachedFrom(_offset: number): CachedBatches {
    return { batches: [], overlap: undefined, complete: false };
  }

  private *batchesFrom(offset: number): Generator<Batch> {
    const { batches, overlap, complete } = this.cachedFrom(offset);
    if (!complete) yield* this.history.batchesFrom(offset, overlap);
    yield* batches;
  }

  private *joinedBlocks(from: number, to: number): Generator<Block> {
    let parts: Buffer[] = [];
    let offset = from;
    let end = from;
    const join = (): Block => ({ offset, bytes: parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts) });
    for (const batch of this.batchesFrom(from + 1)) {
      const first = Math.max(from, batch.offset);
      const last = Math.min(to, endOf(batch));
      if (first < last) {
        if (first !== end || last - offset > MAX_BLOCK_BYTES || parts.length === MAX_JOINED_BATCHES) {
          if (parts.length > 0) yield join();
          parts = [];
          offset = first;
        }
        parts.push(batch.received.subarray(first - batch.offset, last - batch.offset));
        end = last;
      }
      if (last === to) break;
    }
    if (parts.length > 0) yield join();
  }
}
