import { WINDOW_BYTES } from "../connection/log/windows.ts";
import type { JournalReader } from "../journal/records.ts";

const [LF, CR] = [0x0a, 0x0d];
/** More than a terminal's scrollback can stand for. */
const MAX_REWIND_BYTES = 16 * 1024 * 1024;

/** The offsets that follow a line ending in a range. A bare CR counts only where there is no LF. */
function lineStarts(journal: JournalReader, from: number, to: number): number[] {
  const blocks = [...journal.blocks(from, to)];
  const ending = blocks.some(({ bytes }) => bytes.includes(LF)) ? LF : CR;
  const starts: number[] = [];
  for (const { offset, bytes } of blocks)
    for (let at = bytes.indexOf(ending); at >= 0; at = bytes.indexOf(ending, at + 1)) starts.push(offset + at + 1);
  return starts;
}

/** The start of the line that is `count` lines before the one at `offset`, or of a nearer one if lines are very long. */
export function linesBack(journal: JournalReader, offset: number, count: number): number {
  const { start } = journal;
  const from = Math.max(start, offset - WINDOW_BYTES);
  const starts = lineStarts(journal, from, offset);
  return starts.at(-count - 1) ?? (from === start ? from : (starts.find((at) => at < offset) ?? from));
}

/** The offset after the next `count` line endings, or after fewer if lines are very long. */
export function linesAhead(journal: JournalReader, offset: number, count: number): number {
  const to = Math.min(journal.end, offset + WINDOW_BYTES);
  const starts = lineStarts(journal, offset, to);
  return starts[count - 1] ?? (to === journal.end ? to : (starts.at(-1) ?? to));
}

/** Like `linesBack`, but goes as far as a terminal's scrollback does. */
export function rewind(journal: JournalReader, offset: number, count: number): number {
  const floor = Math.max(journal.start, offset - MAX_REWIND_BYTES);
  for (let [to, left] = [offset, count]; to > floor; to -= WINDOW_BYTES) {
    const starts = lineStarts(journal, Math.max(floor, to - WINDOW_BYTES), to);
    const found = starts.at(-left - 1);
    if (found !== undefined) return found;
    left -= starts.length;
  }
  return floor;
}
