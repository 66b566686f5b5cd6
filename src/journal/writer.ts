import type { Stamp } from "../base/clock.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Appender } from "./appender.ts";
import { BatchBuilder, endOf, type FreshBatch, type Kind, MAX_ENTRY_BYTES } from "./batch.ts";
import { storedSize } from "./batch-header.ts";
import type { EventDetails, EventName } from "./events.ts";
import type { BatchLocation } from "./history.ts";
import { type CachedBatches, MAX_BLOCK_BYTES, Reader } from "./reader.ts";
import type { Block, JournalWriter } from "./records.ts";

const FLUSH_MS = 20;
const RETRY_MS = 1000;
/** One damaged byte costs its batch, so batches are no larger than speed needs. */
const BATCH_BYTES = 16 * 1024 + 512;
const RECENT_BYTES = 256 * 1024;
const LAST_BATCHES = 16;
/** @limit Closed journals that wait for the disk. @past The oldest loses what it held. */
const MAX_UNSAVED_JOURNALS = 32;
/** @limit A journal's output held while the disk fails. @past The oldest is dropped, and counted. */
const UNSAVED_BYTES = 2 * 1024 * 1024;
/** The memory that a batch's objects take, roughly. Counting it bounds the number of tiny batches. */
const BATCH_OVERHEAD_BYTES = 512;

interface CachedBatch {
  batch: FreshBatch;
  location?: BatchLocation;
}

/** Appends to one journal. Its newest batches stay in memory, for waits and for when the disk fails. */
export class Writer extends Reader implements JournalWriter {
  private readonly appender: Appender;
  private readonly recentBytes: number;
  private builder: BatchBuilder;
  /** The batches in memory, oldest first. The first `savedCount` are also on disk. */
  private readonly cache: CachedBatch[] = [];
  /** The last chunk received. A wait that has read all before it gets this buffer without a copy. */
  private newest: Block | undefined;
  private savedCount = 0;
  private cachedBytes = 0;
  private droppedBytes = 0;
  private failure: string | undefined;
  /** True if `failure` is a system error, which may pass. False if another server has taken the journal. */
  private mayRecover = false;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;
  private readonly unsaved: UnsavedWriters;

  constructor(name: string, appender: Appender, maxBytes: number, unsaved: UnsavedWriters) {
    super(name, appender.history, appender.initialEnd);
    this.appender = appender;
    this.unsaved = unsaved;
    this.recentBytes = Math.min(RECENT_BYTES, maxBytes / 2);
    this.builder = new BatchBuilder(appender.initialEnd);
    this.failure = appender.initialFailure;
  }

  override get start(): number {
    return Math.min(super.start, this.cache[0]?.batch.offset ?? this.builder.offset);
  }

  override get end(): number {
    return this.builder.end;
  }

  override get problems(): readonly string[] {
    const problems = this.history.problems;
    if (this.failure !== undefined) {
      problems.push(
        `The journal is in memory only, because it cannot be written (${this.failure}). ` +
          `Its newest ${UNSAVED_BYTES / 2 ** 20} MiB are kept` +
          (this.closed ? " until its connection is gone." : ", and saved once it can be."),
      );
    }
    if (this.droppedBytes > 0) {
      problems.push(`${this.droppedBytes} received bytes were dropped while the journal could not be written.`);
    }
    return problems;
  }

  override blocks(from: number, to: number): Iterable<Block> {
    const until = Math.min(to, this.end);
    if (from === this.newest?.offset && until === this.end) return [this.newest];
    if (from >= until) return [];
    const { offset: split } = this.builder;
    if (from >= split) return [{ offset: from, bytes: this.builder.copyReceived(from, until) }];
    const bytes = until - from <= MAX_BLOCK_BYTES && this.fromLastBatches(from, until);
    return bytes ? [{ offset: from, bytes }] : super.blocks(from, to);
  }

  override heldFrom(offset: number): number {
    return offset >= (this.cache[0]?.batch ?? this.builder).offset ? offset : super.heldFrom(offset);
  }

  appendReceived(bytes: Buffer, stamp: Stamp): void {
    const fitsBlock = bytes.length > 0 && bytes.length <= MAX_BLOCK_BYTES;
    this.newest = fitsBlock ? { offset: this.end, bytes } : undefined;
    this.appendBytes("received", bytes, stamp);
  }

  appendSent(bytes: Buffer, stamp: Stamp): void {
    this.appendBytes("sent", bytes, stamp);
  }

  appendEvent<Name extends EventName>(event: Name, detail: EventDetails[Name], stamp: Stamp): void {
    this.trim();
    this.append("event", Buffer.from(JSON.stringify([event, detail])), stamp);
  }

  appendCall(json: string, stamp: Stamp): void {
    this.trim();
    this.append("call", Buffer.from(json), stamp);
  }

  flush(): void {
    if (this.timer === undefined) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.endBatch();
    this.save();
    this.trim();
    if (this.failure !== undefined) this.timer = setTimeout(() => this.flush(), RETRY_MS).unref();
    if (!this.mayRecover && this.unsaved.get(this.name) === this) this.abandon();
  }

  close(): void {
    if (this.closed) return;
    this.flush();
    if (this.mayRecover) this.unsaved.keep(this);
    else this.abandon();
  }

  /** Closes the journal, even if some of it is not saved yet. */
  abandon(): void {
    if (this.unsaved.get(this.name) === this) this.unsaved.take(this.name);
    this.closed = true;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.appender.close();
    while (this.savedCount > 0) this.dropOldest();
    this.builder = new BatchBuilder(this.end);
    this.newest = undefined;
  }

  protected override cachedFrom(offset: number): CachedBatches {
    const first = this.cache.findLastIndex(({ batch }) => endOf(batch) < offset) + 1;
    const batches = this.cache.slice(first).map(({ batch }) => batch);
    if (this.builder.size > 0 && this.end >= offset) batches.push(this.builder.snapshot());
    const oldest = this.cache[0];
    return { batches, overlap: oldest?.location, complete: (oldest?.batch ?? this.builder).offset < offset };
  }

  /** Reads a range that starts in the last few batches. Each call ends a batch, and the next one looks back at it. */
  private fromLastBatches(from: number, to: number): Buffer | undefined {
    let { offset } = this.builder;
    const parts = to > offset ? [this.builder.copyReceived(offset, to)] : [];
    for (let back = 1; offset > from; back++) {
      const batch = this.cache.at(-back)?.batch;
      if (!batch || endOf(batch) !== offset || back > LAST_BATCHES) return undefined;
      offset = batch.offset;
      if (offset < to) parts.unshift(batch.received.subarray(Math.max(0, from - offset), to - offset));
    }
    return parts.length === 1 ? parts[0] : Buffer.concat(parts);
  }

  private appendBytes(kind: "received" | "sent", bytes: Buffer, stamp: Stamp): void {
    // Trim before appending, so that a wait gets the whole of the newest chunk however small the limit is.
    this.trim();
    for (let at = 0; at < bytes.length; ) {
      const length = Math.min(MAX_BLOCK_BYTES, this.appender.maxBodyBytes - MAX_ENTRY_BYTES, bytes.length - at);
      this.append(kind, length === bytes.length ? bytes : bytes.subarray(at, at + length), stamp);
      at += length;
    }
  }

  private append(kind: Kind, content: Buffer, stamp: Stamp): void {
    if (this.builder.size + MAX_ENTRY_BYTES + content.length > Math.min(BATCH_BYTES, this.appender.maxBodyBytes)) {
      this.endBatch();
      if (this.failure === undefined && !this.closed) this.save();
    }
    this.builder.add(kind, content, stamp);
    if (!this.closed) this.timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  private endBatch(): void {
    if (this.builder.size === 0) return;
    const batch = this.builder.take();
    this.cache.push({ batch });
    this.cachedBytes += storedSize(batch) + BATCH_OVERHEAD_BYTES;
  }

  private save(): void {
    try {
      for (let next = this.cache[this.savedCount]; next; next = this.cache[++this.savedCount]) {
        next.location = this.appender.write(next.batch);
        this.failure = undefined;
        this.mayRecover = false;
      }
    } catch (error) {
      this.failure = messageOf(error);
      this.mayRecover = codeOf(error) !== undefined;
    }
  }

  private trim(): void {
    while (this.cache.length > 1 && this.cachedBytes > (this.savedCount > 0 ? this.recentBytes : UNSAVED_BYTES)) {
      this.dropOldest();
    }
  }

  private dropOldest(): void {
    const oldest = this.cache.shift();
    if (!oldest) return;
    this.cachedBytes -= storedSize(oldest.batch) + BATCH_OVERHEAD_BYTES;
    if (oldest.location) this.savedCount--;
    else this.droppedBytes += oldest.batch.received.length;
  }
}

/** Journals that were closed while the disk failed. They stay readable and keep trying to save, up to a limit. */
export class UnsavedWriters {
  private readonly byName = new Map<string, Writer>();

  keep(journal: Writer): void {
    this.byName.set(journal.name, journal);
    const [oldest] = this.byName.values();
    if (this.byName.size > MAX_UNSAVED_JOURNALS) oldest?.abandon();
  }

  get(name: string): Writer | undefined {
    return this.byName.get(name);
  }

  take(name: string): Writer | undefined {
    const journal = this.byName.get(name);
    this.byName.delete(name);
    return journal;
  }

  names(): Iterable<string> {
    return this.byName.keys();
  }
}
