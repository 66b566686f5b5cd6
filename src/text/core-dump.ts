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
const LAST_NOT_BASE64 = /[^A-Za-z0-9+/=\r\n][A-Za-z0-9+/=\r\n]*$/;
const FIRST_LOOK_BYTES = 1024;

/** Each journal's latest stretch of base64, so that paging through a long one does not read it again for every page. */
const knownBase64 = new WeakMap<JournalReader, { from: number; to: number }>();

/** Where the lines of base64 that start at `from` end. */
function base64End(text: string, from: number): number {
  const other = text.slice(from).search(NOT_BASE64);
  return other < 0 ? text.length : Math.max(from, text.lastIndexOf("\n", from + other) + 1);
}

/** Where the base64 that ends at `offset` starts. Undefined if it is too long for a core dump, or not in short lines. */
function base64Start(journal: JournalReader, offset: number): number | undefined {
  const floor = Math.max(0, offset - MAX_PRINTED_CORE_BYTES);
  const known = knownBase64.get(journal);
  let from = offset;
  let found = false;
  for (let length = FIRST_LOOK_BYTES; !found; length *= 4) {
    if (known && from <= known.to) from = Math.min(from, known.from);
    if (from <= floor) break;
    const start = Math.max(floor, from - length);
    const before = readBytes(journal, start, from).toString("latin1");
    const other = before.search(LAST_NOT_BASE64);
    found = other >= 0;
    if (!found && !/[\r\n]/.test(before)) return undefined;
    from = found ? from - (before.length - other - 1) : start;
  }
  knownBase64.set(journal, { from, to: offset });
  return found ? from : undefined;
}

/** True if only base64 lies between a start marker and `offset`. */
function inCoreDump(journal: JournalReader, offset: number): boolean {
  const start = base64Start(journal, offset);
  if (start === undefined || start === offset) return false;
  // The marker's last character is itself one of base64's.
  const end = start + 1;
  return readBytes(journal, Math.max(0, end - CORE_DUMP_START.length), end).toString("latin1") === CORE_DUMP_START;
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
