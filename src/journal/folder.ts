import { closeSync, constants, existsSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { BenchError } from "../base/errors.ts";
import { tryLockFile } from "../base/file-lock.ts";
import { makeFolder } from "../base/paths.ts";
import {
  filesOf,
  type Listing,
  lockFile,
  OFFSETS_FILE,
  PROJECT_LOCK,
  parseListing,
  type SegmentFile,
} from "./file-names.ts";
import { History } from "./history.ts";

const LOCK_WAIT_MS = 1000;
const LOCK_RETRY_MS = 0.2;
const SLOT_BYTES = 8;
const OFFSET_BYTES = 6;
export const OFFSETS_FILE_BYTES = 4096;

/** The folder that a project's journals share, perhaps with other servers. */
export class JournalFolder {
  private readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  pathOf(file: string): string {
    return join(this.directory, file);
  }

  list(): Listing {
    return parseListing(this.files());
  }

  /** Throws if the journal is in a newer format. */
  segmentsOf(name: string, { segments, newer } = parseListing(filesOf(name, this.files()))): SegmentFile[] {
    if (!newer.has(name)) return segments.filter(({ journal }) => journal === name);
    throw new BenchError(
      "journal_too_new",
      `The journal "${name}" in ${this.directory} is in format ${newer.get(name)}, from a newer Benchwire.`,
      "Update Benchwire, or use another connection name. The journal was not changed.",
    );
  }

  historyOf(files: SegmentFile[]): History {
    return new History(this.directory, files);
  }

  /** Runs `work` under the project's lock, which is needed to make or remove a file and to take a journal's lock. */
  withLock<T>(wait: boolean, work: () => T): T {
    makeFolder(this.directory, 0o700);
    const path = this.pathOf(PROJECT_LOCK);
    const deadline = performance.now() + (wait ? LOCK_WAIT_MS : 0);
    let lock = tryLockFile(path);
    while (!lock) {
      if (performance.now() >= deadline) throw new Error(`another server is holding ${path}`);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK_RETRY_MS);
      lock = tryLockFile(path);
    }
    try {
      return work();
    } finally {
      lock.release();
    }
  }

  hasLockFile(name: string): boolean {
    return existsSync(this.pathOf(lockFile(name)));
  }

  /** Tests the journal's lock by taking it. Call within `withLock`, or another server could mistake that for a writer. */
  hasWriter(name: string): boolean {
    const lock = tryLockFile(this.pathOf(lockFile(name)));
    lock?.release();
    return !lock;
  }

  /** The offset at which a journal with no segments begins: no earlier than the end of a removed one of that name. */
  removedEnd(name: string): number {
    try {
      return readFileSync(this.pathOf(OFFSETS_FILE)).readUIntLE(slotOf(name), OFFSET_BYTES);
    } catch {
      // The file is made, and grows to this slot, only when a journal is removed.
      return 0;
    }
  }

  /** Records a removed journal's end. Names share a fixed number of slots, so the file never grows past its size. */
  recordRemovedEnd(name: string, end: number): void {
    if (end <= this.removedEnd(name)) return;
    const slot = Buffer.alloc(SLOT_BYTES);
    slot.writeUIntLE(end, 0, OFFSET_BYTES);
    const fd = openSync(this.pathOf(OFFSETS_FILE), constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      writeSync(fd, slot, 0, SLOT_BYTES, slotOf(name));
    } finally {
      closeSync(fd);
    }
  }

  private files(): string[] {
    try {
      return readdirSync(this.directory);
    } catch {
      // A folder that cannot be read has no journals. A writer reports the cause when it tries to make one.
      return [];
    }
  }
}

function slotOf(name: string): number {
  return (crc32(name) * SLOT_BYTES) % OFFSETS_FILE_BYTES;
}
