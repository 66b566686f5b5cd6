import { type Batch, endOf } from "./batch.ts";
import type { SegmentFile } from "./file-names.ts";
import { Segment } from "./segment.ts";

const MAX_PROBLEMS = 20;

/** Where a batch is stored. */
export interface BatchLocation {
  sequence: number;
  position: number;
}

/** The part of one journal that is on disk. An iterator covers what was there when it began, up to `before`. */
export class History {
  private readonly directory: string;
  private readonly segments: Segment[] = [];
  private readonly found = new Set<string>();

  constructor(directory: string, files: SegmentFile[]) {
    this.directory = directory;
    for (const file of files) this.add(file);
  }

  get problems(): string[] {
    return [...this.found];
  }

  /** The oldest offset on disk. It is checked each time, because another server's retention may have removed segments. */
  get start(): number | undefined {
    this.forgetRemoved();
    return this.segments.find((segment) => segment.size > 0)?.start;
  }

  get newest(): Segment | undefined {
    return this.segments.at(-1);
  }

  add(file: SegmentFile): Segment {
    const segment = new Segment(this.directory, file, (problem) => this.report(problem));
    const previous = this.newest;
    if (previous) previous.nextStart = file.start;
    this.segments.push(segment);
    return segment;
  }

  forgetRemoved(): void {
    while (this.segments[0]?.exists === false) this.segments.shift();
  }

  /** Finds where the journal ends. A torn tail keeps its offsets, since someone may have seen those bytes. */
  findEnd(isBeingWritten: () => boolean): number | undefined {
    const { newest } = this;
    if (!newest) return undefined;
    const { torn, wholeEnd, safeEnd } = newest.inspectTail();
    if (!torn) return wholeEnd;
    const position = newest.last?.next ?? 0;
    if (isBeingWritten()) {
      newest.size = position;
      return wholeEnd;
    }
    newest.reportDamage(position);
    return safeEnd;
  }

  /** Yields batches from the first that ends at or after `offset`. */
  *batchesFrom(offset: number, before: BatchLocation | undefined): Generator<Batch> {
    const first = this.segments.findLastIndex((segment) => segment.start < offset);
    let expected = Number.POSITIVE_INFINITY;
    for (const [segment, limit] of this.spans(before, Math.max(0, first))) {
      for (const batch of segment.batches((header) => header.end >= offset, limit)) {
        if (batch.offset > expected && (this.start ?? batch.offset) <= expected) {
          this.report(`The bytes received from offset ${expected} to ${batch.offset} are missing from the disk.`);
        }
        expected = endOf(batch);
        yield batch;
      }
    }
  }

  /** Yields every batch that holds a byte received at or after that time, and perhaps some others. */
  *batchesSince(wallUs: number, before: BatchLocation | undefined): Generator<Batch> {
    for (const [segment, limit] of this.spans(before, 0)) {
      if (!segment.last || segment.last.peakWallUs < wallUs) continue;
      yield* segment.batches((header) => header.peakWallUs >= wallUs, limit);
    }
  }

  *eventBatches(before: BatchLocation | undefined): Generator<Batch> {
    for (const [segment, limit] of this.spans(before, 0).reverse()) yield* segment.eventBatches(limit);
  }

  private spans(before: BatchLocation | undefined, first: number): [segment: Segment, limit: number][] {
    const { newest } = this;
    if (!newest) return [];
    const { sequence, position } = before ?? { sequence: newest.sequence, position: newest.size };
    return this.segments
      .slice(first)
      .filter((segment) => segment.sequence <= sequence)
      .map((segment) => [segment, segment.sequence === sequence ? position : Number.POSITIVE_INFINITY]);
  }

  report(problem: string): void {
    if (this.found.size < MAX_PROBLEMS) this.found.add(problem);
    else this.found.add("There is more damage than is listed here.");
  }
}
