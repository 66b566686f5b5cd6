import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Batch } from "./batch.ts";
import { decodeBody, decodeHeader, HEADER_BYTES, type Header, MARKER } from "./batch-header.ts";
import type { SegmentFile } from "./file-names.ts";

/** Bisection stops at this distance, and the rest is read in order. */
const STRIDE_BYTES = 64 * 1024;
const SCAN_BYTES = 128 * 1024;
const PEEK_BYTES = 20 * 1024;

/** Reads at least `length` bytes from `position`, unless the file ends first. */
type BufferedRead = (position: number, length: number) => Buffer;

/** Reads one segment file. It has no index: any position leads to the next header, and headers are in order. */
export class Segment {
  readonly sequence: number;
  readonly start: number;
  /** Where the journal's next segment starts. */
  nextStart = Number.POSITIVE_INFINITY;
  private readonly path: string;
  private readonly report: (problem: string) => void;
  private knownSize: number | undefined;
  private tail: { size: number; header: Header | undefined } | undefined;
  /** The first header at or after each stride that bisection has visited. */
  private readonly strideHeaders = new Map<number, Header>();

  constructor(directory: string, file: SegmentFile, report: (problem: string) => void) {
    this.sequence = file.sequence;
    this.start = file.start;
    this.path = join(directory, file.file);
    this.report = report;
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** The file's size when it was first asked for. Keeping it makes a reader a snapshot. */
  get size(): number {
    this.knownSize ??= this.attempt(() => statSync(this.path).size) ?? 0;
    return this.knownSize;
  }

  set size(size: number) {
    this.knownSize = size;
  }

  /** True if the file is now longer than `size`. */
  get hasGrown(): boolean {
    return (this.attempt(() => statSync(this.path).size) ?? 0) > this.size;
  }

  /** The header of the newest batch that is not cut short. */
  get last(): Header | undefined {
    const { size } = this;
    if (this.tail?.size !== size) this.tail = { size, header: this.lastBefore(size) };
    return this.tail.header;
  }

  /** Whether a torn batch follows the last whole one. `safeEnd` is an offset that no byte in this file can lie beyond. */
  inspectTail(): { torn: boolean; wholeEnd: number; safeEnd: number } {
    const position = this.last?.next ?? 0;
    const wholeEnd = this.last?.end ?? this.start;
    if (position === this.size) return { torn: false, wholeEnd, safeEnd: wholeEnd };
    const cut = this.headerFrom(this.window(PEEK_BYTES), position, this.size);
    return { torn: true, wholeEnd, safeEnd: cut?.end ?? wholeEnd + this.size - position };
  }

  reportDamage(position: number): void {
    if (!this.exists) return;
    this.report(`${this.path} is damaged or cut short at byte ${position}. The records there were skipped.`);
  }

  /** Intact batches before `limit`, from the first that is `wanted`. Once true, `wanted` must stay true. */
  *batches(wanted: (header: Header) => boolean, limit: number): Generator<Batch> {
    const size = Math.min(limit, this.size);
    const window = this.window(SCAN_BYTES);
    let position = this.seek(wanted, size);
    while (position < size) {
      const header = this.headerFrom(window, position, size);
      if (header?.position !== position) this.reportDamage(position);
      if (!header) return;
      const batch = wanted(header) && this.load(window, header);
      if (batch) yield batch;
      position = header.next;
    }
  }

  /** Batches with events before `limit`, newest first. */
  *eventBatches(limit: number): Generator<Batch> {
    let header = limit < this.size ? this.lastBefore(limit) : this.last;
    while (header) {
      const batch = header.hasEvents && this.load(this.window(0), header);
      if (batch) yield batch;
      const position: number = header.previousEvents;
      if (position < 0 || position >= header.position) return;
      header = this.ownHeader(this.read(position, HEADER_BYTES), position);
      if (header) continue;
      this.reportDamage(position);
      header = this.lastBefore(position);
    }
  }

  /** The position of a batch shortly before the first that is wanted. */
  private seek(wanted: (header: Header) => boolean, size: number): number {
    let position = 0;
    let low = 0;
    let high = Math.ceil(size / STRIDE_BYTES);
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      const header =
        this.strideHeaders.get(middle) ?? this.headerFrom(this.window(PEEK_BYTES), middle * STRIDE_BYTES, size);
      if (header) this.strideHeaders.set(middle, header);
      if (!header || wanted(header)) high = middle;
      else [low, position] = [middle, header.position];
    }
    return position;
  }

  private lastBefore(limit: number): Header | undefined {
    const window = this.window(2 * PEEK_BYTES);
    for (let until = limit; until > 0; until -= PEEK_BYTES) {
      let last: Header | undefined;
      let header = this.headerFrom(window, Math.max(0, until - PEEK_BYTES), until);
      for (; header && header.next <= limit; header = this.headerFrom(window, header.next, until)) last = header;
      if (last) return last;
    }
    return undefined;
  }

  /** The first intact header that begins in the range. */
  private headerFrom(window: BufferedRead, from: number, until: number): Header | undefined {
    for (let position = from; position < until; ) {
      const bytes = window(position, HEADER_BYTES);
      if (bytes.length < HEADER_BYTES) return undefined;
      const header = this.ownHeader(bytes, position);
      if (header) return header;
      const found = bytes.indexOf(MARKER, 1);
      position += found > 0 ? found : bytes.length - MARKER.length + 1;
    }
    return undefined;
  }

  /** Decodes a header and checks its offsets: another segment's content, copied over this one's, has valid checksums. */
  private ownHeader(bytes: Buffer, position: number): Header | undefined {
    const header = decodeHeader(bytes, position);
    return header && header.offset >= this.start && header.end <= this.nextStart ? header : undefined;
  }

  private load(window: BufferedRead, header: Header): Batch | undefined {
    const length = header.next - header.position - HEADER_BYTES;
    const batch = decodeBody(header, window(header.position + HEADER_BYTES, length).subarray(0, length));
    if (!batch) this.reportDamage(header.position);
    return batch;
  }

  private window(readAhead: number): BufferedRead {
    let start = 0;
    let bytes: Buffer = Buffer.alloc(0);
    return (position, length) => {
      if (position < start || position + length > start + bytes.length) {
        start = position;
        bytes = this.read(position, Math.max(length, readAhead));
      }
      return bytes.subarray(position - start);
    };
  }

  private read(position: number, length: number): Buffer {
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, this.size - position)));
    const count = this.attempt(() => {
      const fd = openSync(this.path, "r");
      try {
        return readSync(fd, buffer, 0, buffer.length, position);
      } finally {
        closeSync(fd);
      }
    });
    return buffer.subarray(0, count ?? 0);
  }

  private attempt(action: () => number): number | undefined {
    try {
      return action();
    } catch (error) {
      // Retention may take a segment at any moment.
      if (codeOf(error) !== "ENOENT") this.report(`${this.path} cannot be read (${messageOf(error)}).`);
      return undefined;
    }
  }
}
