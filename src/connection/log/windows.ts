import { readBytes } from "../../journal/read-bytes.ts";
import type { Block, JournalRecord } from "../../journal/records.ts";
import type { Mark } from "../../text/carriage-return-lines.ts";
import type { TextSource } from "../../text/excerpt.ts";
import { FinalLines } from "../../text/final-lines.ts";
import { plainLines } from "../../text/plain-lines.ts";

/** A stretch of the journal that begins at the start of a line, so that it can be read without what precedes it. */
export interface Window {
  from: number;
  to: number;
}

export interface Line {
  text: string;
  /** Empty unless times were asked for. */
  marks: readonly Mark[];
}

/** The first window is small, because most calls want only the last few lines. */
const FIRST_WINDOW_BYTES = 8 * 1024;
export const WINDOW_BYTES = 64 * 1024;
const READ_BYTES = 1024 * 1024;

function lineStart(bytes: Buffer): number {
  const body = bytes.subarray(0, -2);
  return body.indexOf(0x0a) + 1 || body.indexOf(0x0d) + 1;
}

export function textOf({ width }: TextSource, bytes: Buffer): string {
  const plain = plainLines(bytes);
  if (plain !== undefined) return plain;
  const shown = new FinalLines(width);
  shown.view.push(bytes, 0);
  const { text } = shown;
  return text.endsWith("\n") || !text ? text : `${text}\n`;
}

/** Reads ahead once a search goes past its first windows, because each journal read seeks and verifies whole batches. */
function backwardReader({ journal }: TextSource, from: number, to: number): (start: number, end: number) => Buffer {
  let held: Block = { offset: to, bytes: Buffer.alloc(0) };
  return (start, end) => {
    if (start < held.offset && to - end > WINDOW_BYTES) {
      const offset = Math.max(from, end - READ_BYTES);
      const bytes = readBytes(journal, offset, end);
      // Do not cache a range with damage in it: the offsets of its bytes are unknown.
      held = { offset, bytes: bytes.length === end - offset ? bytes : Buffer.alloc(0) };
    }
    const inside = start >= held.offset && end <= held.offset + held.bytes.length;
    return inside ? held.bytes.subarray(start - held.offset, end - held.offset) : readBytes(journal, start, end);
  };
}

/**
 * Yields windows with their bytes, newest first. No window spans one of `breaks`, at which output restarted. A line that
 * is longer than a window comes in pieces.
 */
export function* windowsBackward(
  source: TextSource,
  from: number,
  to: number,
  breaks: Iterator<number>,
): Generator<Window & { bytes: Buffer; endsMidLine: boolean }> {
  let endsMidLine = false;
  let floor = Number.POSITIVE_INFINITY;
  let size = FIRST_WINDOW_BYTES;
  const read = backwardReader(source, from, to);
  for (let end = to; end > from; size = WINDOW_BYTES) {
    while (floor >= end) floor = Math.max(from, breaks.next().value ?? from);
    const start = Math.max(floor, end - size);
    const bytes = read(start, end);
    const cut = start === floor ? 0 : lineStart(bytes);
    if (cut === 0 && start > floor && size < WINDOW_BYTES) continue;
    yield { from: start + cut, to: end, bytes: bytes.subarray(cut), endsMidLine };
    endsMidLine = cut === 0 && start > floor;
    end = start + cut;
  }
}

export function linesOf(source: TextSource, { from, to }: Window, timed: boolean): Line[] {
  if (!timed) {
    const lines = textOf(source, readBytes(source.journal, from, to)).split("\n");
    return lines.slice(0, -1).map((text) => ({ text, marks: [] }));
  }
  return timedLines(source, source.journal.records(from, to));
}

/** The lines of records that begin at the start of a line. Each mark's stamp is one of the records. */
export function timedLines({ width }: TextSource, records: Iterable<JournalRecord>): Line[] {
  const shown = new FinalLines(width);
  for (const record of records) {
    if (record.kind === "received") shown.view.push(record.bytes, record.offset, record);
  }
  const lines: Line[] = [];
  let open: Line | undefined;
  for (const { text, marks } of shown.pieces()) {
    for (const part of text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
      if (!open) {
        open = { text: "", marks };
        lines.push(open);
      }
      open.text += part.replace("\n", "");
      if (part.endsWith("\n")) open = undefined;
    }
  }
  return lines;
}
