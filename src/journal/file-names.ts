const FORMAT_VERSION = 1;

export const PROJECT_LOCK = "project.lock";
export const OFFSETS_FILE = `offsets.v${FORMAT_VERSION}`;

export interface SegmentFile {
  file: string;
  journal: string;
  /** Orders segments by creation, across all of the project's journals. */
  sequence: number;
  /** The offset of the segment's first received byte. */
  start: number;
  /** The size that the file may grow to. */
  capacity: number;
}

export interface Listing {
  /** Oldest first. */
  segments: SegmentFile[];
  /** Journals with a lock file, held or not. */
  locks: string[];
  /** Journals that a later Benchwire wrote, with their format version. */
  newer: Map<string, number>;
}

/** The prefix keeps CON and NUL from being devices on Windows; `+` keeps capitals apart where case is ignored. */
function stemOf(journal: string): string {
  return `j-${journal.replace(/[A-Z]/g, (capital) => `+${capital.toLowerCase()}`)}@`;
}

export function lockFile(journal: string): string {
  return `${stemOf(journal)}lock`;
}

export function segmentFile(journal: string, sequence: number, start: number, capacity: number): SegmentFile {
  const file = `${stemOf(journal)}${sequence}-${start}-${capacity}.v${FORMAT_VERSION}`;
  return { file, journal, sequence, start, capacity };
}

/** An empty segment with no capacity. It stands for a journal that retention removed whole, and holds its end offset. */
export function tombstoneFile({ journal, sequence }: SegmentFile, end: number): SegmentFile {
  return segmentFile(journal, sequence, end, 0);
}

export function isTombstone({ capacity }: SegmentFile): boolean {
  return capacity === 0;
}

export function filesOf(journal: string, files: string[]): string[] {
  const stem = stemOf(journal);
  return files.filter((file) => file.startsWith(stem));
}

/** Ignores files that are no journal's segment or lock. */
export function parseListing(files: string[]): Listing {
  const listing: Listing = { segments: [], locks: [], newer: new Map() };
  for (const file of files) {
    const parts = /^j-([a-z0-9._+-]+)@(?:lock|(?:(\d+)-(\d+)-(\d+)|.*)\.v(\d+))$/.exec(file);
    if (!parts) continue;
    const [, stem = "", sequence, start, capacity, version] = parts;
    const journal = stem.replace(/\+[a-z]/g, (escaped) => escaped.slice(1).toUpperCase());
    if (version === undefined) listing.locks.push(journal);
    else if (Number(version) > FORMAT_VERSION) listing.newer.set(journal, Number(version));
    else if (sequence) {
      listing.segments.push({
        file,
        journal,
        sequence: Number(sequence),
        start: Number(start),
        capacity: Number(capacity),
      });
    }
  }
  listing.segments.sort((a, b) => a.sequence - b.sequence);
  return listing;
}
