import type { JournalReader } from "./records.ts";

/** The bytes that the journal still holds of a range. All are read into memory, so the caller bounds the range. */
export function readBytes(journal: JournalReader, from: number, to: number): Buffer {
  return Buffer.concat(Array.from(journal.blocks(from, to), (block) => block.bytes));
}

/** The first part of a range in which no byte is missing. The search stops once that part is longer than `enough`. */
export function firstUnbroken(
  journal: JournalReader,
  from: number,
  to: number,
  enough: number,
): { from: number; to: number } {
  let part: { from: number; to: number } | undefined;
  for (const { offset, bytes } of journal.blocks(from, to)) {
    part ??= { from: offset, to: offset };
    if (offset > part.to) break;
    part.to += bytes.length;
    if (part.to - part.from > enough) break;
  }
  return part ?? { from: to, to };
}
