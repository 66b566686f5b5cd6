import { closeSync, ftruncateSync, openSync, rmSync, writevSync } from "node:fs";
import { messageOf } from "../base/errors.ts";
import { type FileLock, tryLockFile } from "../base/file-lock.ts";
import type { FreshBatch } from "./batch.ts";
import { encodeHeader, HEADER_BYTES, type SegmentSummary, storedSize } from "./batch-header.ts";
import { type Listing, lockFile, type SegmentFile, segmentFile } from "./file-names.ts";
import type { JournalFolder } from "./folder.ts";
import type { BatchLocation, History } from "./history.ts";
import { isResumable, type Retention } from "./retention.ts";
import type { Segment } from "./segment.ts";

interface OpenSegment extends SegmentSummary {
  fd: number;
  segment: Segment;
  file: string;
  capacity: number;
}

/** Holds one journal's lock and puts its batches into segments. */
export class Appender {
  readonly history: History;
  readonly initialEnd: number;
  /** The error that kept the journal from being written when it was opened. */
  initialFailure: string | undefined;
  /** The largest batch body that fits in a segment. */
  maxBodyBytes: number;
  private readonly name: string;
  private readonly folder: JournalFolder;
  private readonly retention: Retention;
  private lock: FileLock | undefined;
  private open: OpenSegment | undefined;
  /** The sequence number of this journal's newest known segment. */
  private sequence: number;
  /** False after a failure, so that a retry does not block the server on the folder's lock. */
  private waitsForLock = true;

  /** Returns undefined if the journal already has a writer. */
  static open(name: string, folder: JournalFolder, retention: Retention): Appender | undefined {
    let appender: Appender | undefined;
    try {
      return folder.withLock(true, () => {
        const listing = folder.list();
        const files = folder.segmentsOf(name, listing);
        const lock = tryLockFile(folder.pathOf(lockFile(name)));
        if (!lock) return undefined;
        appender = new Appender(name, folder, retention, files, lock);
        const usualBytes = appender.makeRoom(listing, 0);
        appender.open =
          appender.resumeSegment(listing, usualBytes) ??
          appender.createSegment(listing, appender.initialEnd, usualBytes);
        return appender;
      });
    } catch (error) {
      // The journal goes on in memory, unless it is in a newer format: `segmentsOf` throws for that.
      appender ??= new Appender(name, folder, retention, folder.segmentsOf(name), undefined);
      appender.initialFailure = messageOf(error);
      appender.waitsForLock = false;
      return appender;
    }
  }

  private constructor(
    name: string,
    folder: JournalFolder,
    retention: Retention,
    files: SegmentFile[],
    lock: FileLock | undefined,
  ) {
    this.name = name;
    this.folder = folder;
    this.retention = retention;
    this.lock = lock;
    this.maxBodyBytes = retention.segmentBytes(1) - HEADER_BYTES;
    this.sequence = files.at(-1)?.sequence ?? 0;
    this.history = folder.historyOf(files);
    this.initialEnd = this.history.findEnd(() => false) ?? folder.removedEnd(name);
  }

  /** Throws when the disk fails, and can be called again later. */
  write(batch: FreshBatch): BatchLocation {
    const size = storedSize(batch);
    const open =
      this.open && this.open.segment.size + size <= this.open.capacity
        ? this.open
        : this.beginSegment(batch.offset, size);
    const position = open.segment.size;
    const peakWallUs = Math.max(open.peakWallUs, batch.peakWallUs);
    const header = encodeHeader(batch, position, { peakWallUs, previousEvents: open.previousEvents });
    try {
      writeAll(open.fd, [header, batch.received, batch.table], position, size);
    } catch (error) {
      this.undoWrite(open);
      throw error;
    }
    open.segment.size = position + size;
    open.peakWallUs = peakWallUs;
    if (batch.hasEvents) open.previousEvents = position;
    return { sequence: open.segment.sequence, position };
  }

  close(): void {
    const { open } = this;
    this.seal();
    if (open?.segment.size === 0) this.removeUnused(open);
    this.lock?.release();
  }

  /** Removes an empty segment, so that a failed open leaves no journal. It stays if nothing else holds the end offset. */
  private removeUnused({ file, segment }: OpenSegment): void {
    try {
      this.folder.withLock(false, () => {
        const known = this.history.start !== undefined || segment.start <= this.folder.removedEnd(this.name);
        if (known) rmSync(this.folder.pathOf(file));
      });
    } catch {
      // Retention will remove the empty segment later.
    }
  }

  private beginSegment(start: number, atLeastBytes: number): OpenSegment {
    this.seal();
    const waitsForLock = this.waitsForLock;
    this.waitsForLock = false;
    const open = this.folder.withLock(waitsForLock, () => {
      const listing = this.folder.list();
      const lostLock = !this.lock || !listing.locks.includes(this.name);
      if (lostLock) this.retakeLock();
      const newest = listing.segments.findLast((file) => file.journal === this.name);
      if ((newest && newest.sequence > this.sequence) || (lostLock && this.history.newest?.hasGrown)) {
        this.lock?.release();
        this.lock = undefined;
        throw new Error("another server has written to it meanwhile");
      }
      return this.createSegment(listing, start, Math.max(this.makeRoom(listing, atLeastBytes), atLeastBytes));
    });
    this.waitsForLock = true;
    this.open = open;
    return open;
  }

  /** Returns the usual size of a segment now. */
  private makeRoom(listing: Listing, atLeastBytes: number): number {
    const usualBytes = this.retention.makeRoom(listing, this.name, atLeastBytes);
    this.maxBodyBytes = usualBytes - HEADER_BYTES;
    this.history.forgetRemoved();
    return usualBytes;
  }

  private createSegment(listing: Listing, start: number, capacity: number): OpenSegment {
    const sequence = Math.max(this.sequence, listing.segments.at(-1)?.sequence ?? 0) + 1;
    const file = segmentFile(this.name, sequence, start, capacity);
    const fd = openSync(this.folder.pathOf(file.file), "wx", 0o600);
    this.sequence = sequence;
    const segment = this.history.add(file);
    segment.size = 0;
    return { fd, segment, file: file.file, capacity, peakWallUs: Number.NEGATIVE_INFINITY, previousEvents: -1 };
  }

  /** Goes on in the journal's newest segment if it can. A file for every opening would slow down all later ones. */
  private resumeSegment(listing: Listing, roomBytes: number): OpenSegment | undefined {
    const file = listing.segments.findLast(({ journal }) => journal === this.name);
    const segment = this.history.newest;
    const last = segment?.last;
    if (!file || !last || !isResumable(file, listing) || file.capacity > roomBytes) return undefined;
    // After a torn batch, offsets skip ahead, and only a new segment's name can say so.
    if (last.next !== segment.size) return undefined;
    return {
      fd: openSync(this.folder.pathOf(file.file), "r+"),
      segment,
      file: file.file,
      capacity: file.capacity,
      peakWallUs: last.peakWallUs,
      previousEvents: last.hasEvents ? last.position : last.previousEvents,
    };
  }

  /** Takes the journal's lock again: it could not be made at first, or someone has deleted its file. */
  private retakeLock(): void {
    this.lock?.release();
    this.lock = undefined;
    this.lock = tryLockFile(this.folder.pathOf(lockFile(this.name)));
    if (!this.lock) throw new Error("another server is writing to it");
  }

  private undoWrite(open: OpenSegment): void {
    try {
      ftruncateSync(open.fd, open.segment.size);
    } catch {
      this.seal();
    }
  }

  private seal(): void {
    const fd = this.open?.fd;
    this.open = undefined;
    try {
      if (fd !== undefined) closeSync(fd);
    } catch {
      // The descriptor is gone either way, and reading reports whatever did not reach the disk.
    }
  }
}

/** Loops because a disk that fills up takes part of a write, and reports its error only on the next. */
function writeAll(fd: number, parts: Buffer[], position: number, size: number): void {
  let written = writevSync(fd, parts, position);
  while (written < size) written += writevSync(fd, [Buffer.concat(parts).subarray(written)], position + written);
}
