// The core dump that ESP-IDF prints on its UART: lines of base64 between two markers, often 100 kB of them.
import { firstUnbroken, readBytes } from "../journal/read-bytes.ts";
import type { JournalReader } from "../journal/records.ts";

export const CORE_DUMP_START = "= CORE DUMP START =";
export const CORE_DUMP_END = "= CORE DUMP END =";
export const CORE_DUMP_MARK = "[... core dump: `debug` with `dump` reads it ...]\n";
/** @limit The text of a printed core dump. @past Only the panic is read. */
export const MAX_PRINTED_CORE_BYTES = 2 * 1024 * 1024;

/** Any other character ends the base64, such as the first space of the end marker. */
const NOT_BASE64 = /[^A-Za-z0-9+/=\r\n]/;
/** Fewer characters than the mark has are not worth folding. */
const STARTS_IN_BASE64 = /^[A-Za-z0-9+/=\n]{64}/;
const LOOK_BYTES = [1024, MAX_PRINTED_CORE_BYTES];

/** Where the lines of base64 that start at `from` end. */
function base64End(text: string, from: number): number {
  const other = text.slice(from).search(NOT_BASE64);
  return other < 0 ? text.length : Math.max(from, text.lastIndexOf("\n", from + other) + 1);
}

/** True if only base64 lies between a start marker and `offset`. */
function inCoreDump(journal: JournalReader, offset: number): boolean {
  for (const length of LOOK_BYTES) {
    const before = readBytes(journal, Math.max(0, offset - length), offset).toString("latin1");
    const start = before.lastIndexOf(CORE_DUMP_START);
    if (start >= 0) return !NOT_BASE64.test(before.slice(start + CORE_DUMP_START.length));
    // Other base64, such as a certificate, ends the search early. The marker itself may be cut by the window.
    if (NOT_BASE64.test(before.slice(CORE_DUMP_START.length))) return false;
  }
  return false;
}

/** Puts a mark in place of each core dump's base64. `offset` is where the first line of `text` starts. */
export function foldCoreDumps(text: string, journal: JournalReader, offset: number): string {
  const afterMarker = (from: number): number => {
    const marker = text.indexOf(CORE_DUMP_START, from);
    return marker < 0 ? -1 : text.indexOf("\n", marker) + 1 || -1;
  };
  let folded = "";
  let copied = 0;
  let start = STARTS_IN_BASE64.test(text) && inCoreDump(journal, offset) ? 0 : afterMarker(0);
  while (start >= 0) {
    const end = base64End(text, start);
    if (end - start > CORE_DUMP_MARK.length) {
      folded += text.slice(copied, start) + CORE_DUMP_MARK;
      copied = end;
    }
    start = afterMarker(end);
  }
  return folded + text.slice(copied);
}

/** Where the base64 that has reached `offset` ends, as far as it has arrived and none is lost. */
export function endOfCoreDump(journal: JournalReader, offset: number): number {
  const { from, to } = firstUnbroken(journal, offset, journal.end, MAX_PRINTED_CORE_BYTES);
  return from > offset ? offset : offset + base64End(readBytes(journal, from, to).toString("latin1"), 0);
}
