import { Appender } from "./appender.ts";
import { isTombstone, type Listing } from "./file-names.ts";
import { JournalFolder } from "./folder.ts";
import { Reader } from "./reader.ts";
import type { JournalReader, JournalWriter } from "./records.ts";
import { Retention } from "./retention.ts";
import { Unsaved } from "./unsaved.ts";
import { Writer } from "./writer.ts";

/** One project's journals. Opening one that a newer Benchwire wrote throws `journal_too_new`. */
export class JournalStore {
  private readonly folder: JournalFolder;
  private readonly retention: Retention;
  private readonly maxBytes: number;
  private readonly unsaved = new Unsaved<Writer>();

  constructor(directory: string, maxBytes: number) {
    this.folder = new JournalFolder(directory);
    this.retention = new Retention(this.folder, maxBytes);
    this.maxBytes = maxBytes;
  }

  /** Undefined when another writer, in any process, has it. */
  openWriter(name: string): JournalWriter | undefined {
    const resumed = this.unsaved.take(name);
    if (resumed) return resumed;
    const appender = Appender.open(name, this.folder, this.retention);
    return appender && new Writer(name, appender, this.maxBytes, this.unsaved);
  }

  /** A snapshot of what is on disk or waits for it; undefined if there is no such journal. */
  openReader(name: string): JournalReader | undefined {
    const waiting = this.unsaved.get(name);
    if (waiting) return waiting;
    let files = this.folder.segmentsOf(name);
    if (files.every(isTombstone) && this.folder.hasLockFile(name)) {
      files = this.afterRoomIsMade(() => this.folder.segmentsOf(name));
    }
    const history = this.folder.historyOf(files);
    const end = history.settleEnd(() => this.isBeingWritten(name));
    if (end === undefined) return undefined;
    if (files.every(isTombstone))
      history.report(`All of this journal (${end} received bytes) was removed to stay within --journal-max-bytes.`);
    return new Reader(name, history, end);
  }

  /** True if retention may have removed this journal and then its tombstone. Names share slots, so it is a maybe. */
  mayHaveRemoved(name: string): boolean {
    return this.folder.retiredEnd(name) > 0;
  }

  /** The journals that hold something. */
  names(): string[] {
    const namesIn = ({ segments, newer }: Listing): Set<string> => {
      const stored = segments.filter((file) => !isTombstone(file)).map((file) => file.journal);
      return new Set([...stored, ...newer.keys(), ...this.unsaved.names()]);
    };
    const listing = this.folder.list();
    let names = namesIn(listing);
    if (listing.locks.some((name) => !names.has(name))) names = namesIn(this.afterRoomIsMade(() => this.folder.list()));
    return [...names].sort();
  }

  /** Another server may remove its journal's only segment just before it makes the next. */
  private afterRoomIsMade<T>(look: () => T): T {
    try {
      return this.folder.exclusively(true, look);
    } catch {
      // A folder that cannot be locked can still be read.
      return look();
    }
  }

  private isBeingWritten(name: string): boolean {
    try {
      return this.folder.exclusively(true, () => this.folder.hasWriter(name));
    } catch {
      // Nobody writes where no lock can be made.
      return false;
    }
  }
}
