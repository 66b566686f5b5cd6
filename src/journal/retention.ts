import { rmSync, statSync, writeFileSync } from "node:fs";
import { largest } from "../base/largest.ts";
import { isTombstone, type Listing, lockFile, type SegmentFile, tombstoneFile } from "./file-names.ts";
import { type JournalFolder, OFFSETS_FILE_BYTES } from "./folder.ts";

const MIN_SEGMENT_BYTES = 512;
/** @limit A journal segment. @past The next one begins. */
const MAX_SEGMENT_BYTES = 16 * 1024 * 1024;
/**
 * The number is bounded too: opening a journal lists all segments.
 * @limit Journal segments in a project.
 * @past The journal with the most loses its oldest. So at most 64 GiB are kept.
 */
const MAX_SEGMENTS = 4096;
/** The segments being written share one eighth of the limit. */
const OPEN_SEGMENTS_DIVISOR = 8;
/** Tombstones are empty files, so only their number is bounded: one for this many bytes of the limit. */
const BYTES_PER_TOMBSTONE = 4096;

/** An opening may go on in one of the project's newest segments only, so the sizes of older ones can be cached. */
const RESUMABLE_SEGMENTS = 32;

const ageOf = ({ sequence }: SegmentFile, { segments }: Listing): number => (segments.at(-1)?.sequence ?? 0) - sequence;

export function isResumable(file: SegmentFile, listing: Listing): boolean {
  return ageOf(file, listing) < RESUMABLE_SEGMENTS;
}

interface Sealed {
  file: SegmentFile;
  bytes: number;
}

/** One journal's sealed segments, oldest first, and the sum of their sizes. */
interface Usage {
  segments: Sealed[];
  bytes: number;
}

/** Keeps a project within its limit by setting room aside for each segment before it is written. */
export class Retention {
  private readonly folder: JournalFolder;
  private readonly maxBytes: number;
  /** The segments that can no longer change, so that each is measured once. */
  private measured = new Map<string, Sealed>();

  constructor(folder: JournalFolder, maxBytes: number) {
    this.folder = folder;
    this.maxBytes = maxBytes;
  }

  segmentBytes(writerCount: number): number {
    const share = Math.floor(this.maxBytes / OPEN_SEGMENTS_DIVISOR / writerCount);
    return Math.max(MIN_SEGMENT_BYTES, Math.min(MAX_SEGMENT_BYTES, share));
  }

  /**
   * Removes segments until a new one of `name` fits, and returns the usual size of a segment now. Each is the oldest of
   * the largest journal, so that a flood erases only its own history. Call with the folder locked.
   */
  makeRoom(listing: Listing, name: string, atLeastBytes: number): number {
    const writers = this.otherWriters(listing, name);
    const usualBytes = this.segmentBytes(writers.size + 1);

    const all = listing.segments.filter((file) => !listing.newer.has(file.journal));
    const newest = new Map(all.map((file) => [file.journal, file]));
    const isNewest = (file: SegmentFile): boolean => newest.get(file.journal)?.file === file.file;
    const isOpen = (file: SegmentFile): boolean => writers.has(file.journal) && isNewest(file);
    const files = all.filter((file) => !isTombstone(file));
    const tombstones = all.filter(isTombstone);
    const journals = this.usageOf(
      files.filter((file) => !isOpen(file)),
      listing,
    );
    let total = OFFSETS_FILE_BYTES + Math.max(usualBytes, atLeastBytes);
    for (const file of files.filter(isOpen)) total += file.capacity;
    for (const { bytes } of journals) total += bytes;

    for (let count = files.length + 1; total > this.maxBytes || count > MAX_SEGMENTS; count--) {
      const journal = largest(journals, total > this.maxBytes ? ({ bytes }) => bytes : (each) => each.segments.length);
      const oldest = journal?.segments.shift();
      if (!journal || !oldest) break;
      if (isNewest(oldest.file)) {
        const tombstone = this.writeTombstone(oldest.file);
        newest.set(tombstone.journal, tombstone);
        tombstones.push(tombstone);
      }
      this.remove(oldest.file);
      journal.bytes -= oldest.bytes;
      total -= oldest.bytes;
    }

    for (const file of tombstones) if (!isNewest(file)) this.remove(file);
    const allowed = Math.min(MAX_SEGMENTS, Math.ceil(this.maxBytes / BYTES_PER_TOMBSTONE));
    for (const file of tombstones.filter(isNewest).slice(0, -allowed)) {
      this.folder.recordRemovedEnd(file.journal, file.start);
      this.remove(file);
    }
    return usualBytes;
  }

  /** Leaves a record that the journal existed, and where it ended, before its last segment goes. */
  private writeTombstone(last: SegmentFile): SegmentFile {
    const tombstone = tombstoneFile(last, this.folder.historyOf([last]).findEnd(() => false) ?? last.start);
    writeFileSync(this.folder.pathOf(tombstone.file), "", { mode: 0o600 });
    return tombstone;
  }

  private remove({ file }: SegmentFile): void {
    rmSync(this.folder.pathOf(file), { force: true });
  }

  /** The other journals that have a writer. Lock files that nobody holds are deleted on the way. */
  private otherWriters(listing: Listing, name: string): Set<string> {
    const writers = new Set<string>();
    for (const journal of listing.locks) {
      if (journal === name || listing.newer.has(journal)) continue;
      if (this.folder.hasWriter(journal)) writers.add(journal);
      else rmSync(this.folder.pathOf(lockFile(journal)), { force: true });
    }
    return writers;
  }

  /** `files` come oldest first, so of two journals of one size, the older is listed first. */
  private usageOf(files: SegmentFile[], listing: Listing): Usage[] {
    const sealed = files.map((file) => this.measured.get(file.file) ?? this.measure(file));
    // Cache only at twice the resumable age: when newer segments are removed unused, an older one becomes resumable again.
    const final = sealed.filter(({ file }) => ageOf(file, listing) >= 2 * RESUMABLE_SEGMENTS);
    this.measured = new Map(final.map((entry) => [entry.file.file, entry]));
    const journals = new Map<string, Usage>();
    for (const entry of sealed) {
      const usage = journals.get(entry.file.journal) ?? { segments: [], bytes: 0 };
      usage.segments.push(entry);
      usage.bytes += entry.bytes;
      journals.set(entry.file.journal, usage);
    }
    return [...journals.values()];
  }

  private measure(file: SegmentFile): Sealed {
    return { file, bytes: Math.max(statSync(this.folder.pathOf(file.file)).size, MIN_SEGMENT_BYTES) };
  }
}
