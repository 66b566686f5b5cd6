import { Appender } from "./appender.ts";
import { isTombstone, type Listing } from "./file-names.ts";
import { JournalFolder } from "./folder.ts";
import { Reader } from "./reader.ts";
import type { JournalReader, JournalWriter } from "./records.ts";
import { Retention } from "./retention.ts";
import { UnsavedWriters, Writer } from "./writer.ts";

/** One project's journals. Opening one that a newer Benchwire wrote throws `journal_too_new`. */
export class JournalStore {
  private readonly folder: JournalFolder;
  private readonly retention: Retention;
  private readonly maxBytes: number;
  private readonly unsaved = new UnsavedWriters();

  constructor(directory: string, maxBytes: number) {
    this.folder = new JournalFolder(directory);
    this.retention = new Retention(this.folder, maxBytes);
    this.maxBytes = maxBytes;
  }

  /** Returns undefined if the journal has a writer, in this or another process. */
  openWriter(name: string): JournalWriter | undefined {
    const resumed = this.unsaved.take(name);
    if (resumed) return resumed;
    const appender = Appender.open(name, this.folder, this.retention);
    return appender && new Writer(name, appender, this.maxBytes, this.unsaved);
  }

  /** A snapshot of the journal, with what could not be saved yet. Undefined if there is no such journal. */
  openReader(name: string): JournalReader | undefined {
    const waiting = this.unsaved.get(name);
    if (waiting) return waiting;
    let files = this.folder.segmentsOf(name);
    if (files.every(isTombstone) && this.folder.hasLockFile(name)) {
      files = this.lookUnderLock(() => this.folder.segmentsOf(name));
    }
    const history = this.folder.historyOf(files);
    const end = history.findEnd(() => this.isBeingWritten(name));
    if (end === undefined) return undefined;
    if (files.every(isTombstone))
      history.report(`All of this journal (${end} received bytes) was removed to stay within --journal-max-bytes.`);
    return new Reader(name, history, end);
  }

  /** True if retention may have removed this journal and then its tombstone. Names share slots, so it is a maybe. */
  mayHaveRemoved(name: string): boolean {
    return this.folder.removedEnd(name) > 0;
  }

  /** The journals that hold something. */
  names(): string[] {
    const namesIn = ({ segments, newer }: Listing): Set<string> => {
      const stored = segments.filter((file) => !isTombstone(file)).map((file) => file.journal);
      return new Set([...stored, ...newer.keys(), ...this.unsaved.names()]);
    };
    const listing = this.folder.list();
    let names = namesIn(listing);
    if (listing.locks.some((name) => !names.has(name))) names = namesIn(this.lookUnderLock(() => this.folder.list()));
    return [...names].sort();
  }

  /** Looks again under the lock: another server may have removed a journal's only segment to make room for its next. */
  private lookUnderLock<T>(look: () => T): T {
    try {
      return this.folder.withLock(true, look);
    } catch {
      // A folder that cannot be locked can still be read.
      return look();
    }
  }

  private isBeingWritten(name: string): boolean {
    try {
      return this.folder.withLock(true, () => this.folder.hasWriter(name));
    } catch {
      // No server can write to a folder in which no lock can be made.
      return false;
    }
  }
}
