import { isUtf8 } from "node:buffer";
import { readBytes } from "../journal/read-bytes.ts";
import type { Block, JournalReader } from "../journal/records.ts";
import { CORE_DUMP_MARK, endOfCoreDump, foldCoreDumps } from "./core-dump.ts";
import { FinalLines } from "./final-lines.ts";
import { partialUtf8Length } from "./tokenizer.ts";

export type ExcerptFormat = "text" | "hex" | "base64";

export interface Excerpt {
  /** The output up to `next`, in the call's `format`. As text it has no escapes, and its lines end with LF. */
  text: string;
  /** Some bytes were not UTF-8, and show as U+FFFD. */
  binary?: true;
  /** The middle that `max_bytes` cut out. `read` from there gets it. */
  omitted?: {
    /** Its first offset. */
    from: number;
    /** The offset after it. */
    to: number;
  };
}

/** A journal, and the width of the terminal that it is rendered for. */
export interface TextSource {
  readonly journal: JournalReader;
  /** Where this connection's output begins. An earlier connection's unfinished line is not joined to its first line. */
  readonly start: number;
  readonly width: number;
}

/** Escapes can make raw output this many times longer than its text. */
const MAX_SHRINKAGE = 4;
/** Control bytes that terminal output never has. The text omits them, so the excerpt is marked `binary`. */
const NOT_FROM_A_TERMINAL = /[\x01\x02\x05\x06\x10\x12\x14-\x1a\x1c-\x1f]/;
/** Separators that keep head and tail from reading as one line. The first that leaves them enough room is used. */
const GAP_MARKS = ['[... bytes omitted: see "omitted" ...]\n', "[...]\n"];
const BYTES_PER_CHARACTER = { text: 1, hex: 1 / 2, base64: 3 / 4 } as const;

function renderText({ journal, start, width }: TextSource, from: number, to: number): Excerpt {
  const lines = new FinalLines(width);
  const lineStart = lineBefore(journal, from, from >= start ? start : 0);
  lines.view.push(lineStart.bytes, lineStart.offset);
  const before = lines.text;
  const bytes = readBytes(journal, from, to);
  lines.view.push(bytes, from);
  const shown = lines.text;

  // Drop the part of the line before `from`, unless the range edited it.
  let kept = before.length;
  while (!shown.startsWith(before.slice(0, kept))) kept = kept > 1 ? before.lastIndexOf("\n", kept - 2) + 1 : 0;
  const text = foldCoreDumps(shown.slice(kept), journal, lineStart.offset);
  const whole = Buffer.concat([
    lineStart.bytes.subarray(lineStart.bytes.length - partialUtf8Length(lineStart.bytes)),
    bytes,
  ]);
  const undecodable = text.includes("\ufffd") && !isUtf8(whole.subarray(0, whole.length - partialUtf8Length(whole)));
  return undecodable || NOT_FROM_A_TERMINAL.test(bytes.toString("latin1")) ? { text, binary: true } : { text };
}

function render(source: TextSource, format: ExcerptFormat, from: number, to: number): Excerpt {
  if (format === "text") return from < to ? renderText(source, from, to) : { text: "" };
  return { text: readBytes(source.journal, from, to).toString(format) };
}

/** Finds the longest rendering that fits in `maxBytes`, using at most `available` raw bytes. */
function fit(format: ExcerptFormat, maxBytes: number, available: number, attempt: (length: number) => Part): Part {
  let length = Math.min(available, Math.max(1, Math.floor(maxBytes * BYTES_PER_CHARACTER[format])));
  for (;;) {
    const part = attempt(length);
    const size = Buffer.byteLength(part.text);
    if (size <= maxBytes || length <= 1) return part;
    length = Math.max(1, Math.min(length - 1, Math.floor((length * maxBytes) / size)));
  }
}

type Part = Excerpt & { from: number; to: number };

/** Renders the first `maxBytes` of a range, cut between characters. The result's `to` is where the next page starts. */
export function page(source: TextSource, format: ExcerptFormat, from: number, to: number, maxBytes: number): Part {
  const part = fit(format, maxBytes, to - from, (length) => {
    let end = from + length;
    if (format === "text" && end < to) {
      const split = partialUtf8Length(readBytes(source.journal, Math.max(from, end - 3), end));
      if (split < length) end -= split;
    }
    return { ...render(source, format, from, end), from, to: end };
  });
  // The mark stands for the whole core dump, so the next page starts after it.
  return part.text.endsWith(CORE_DUMP_MARK) ? { ...part, to: endOfCoreDump(source.journal, part.to) } : part;
}

/** Renders a whole range if it fits. Otherwise renders its head and a longer tail, where the answer usually is. */
export function excerpt(
  source: TextSource,
  format: ExcerptFormat,
  from: number,
  to: number,
  maxBytes: number,
): Excerpt {
  if (to - from <= maxBytes * MAX_SHRINKAGE) {
    const whole = render(source, format, from, to);
    if (Buffer.byteLength(whole.text) <= maxBytes) return whole;
  }
  const { journal } = source;
  const gap = (format === "text" && GAP_MARKS.find(({ length }) => 6 * length < maxBytes)) || "";
  const room = maxBytes - gap.length - 1;
  const head = fit(format, room / 4, to - from, (length) => {
    const lineEnd = format === "text" ? readBytes(journal, from, from + length).lastIndexOf(0x0a) + 1 : 0;
    // Whole groups of three keep base64 free of padding in the middle.
    const end = from + (lineEnd || length - (format === "base64" ? length % 3 : 0));
    return { ...render(source, format, from, end), from, to: end };
  });
  const tail = fit(format, room - Buffer.byteLength(head.text), to - head.to, (length) => {
    const lineEnd = format === "text" ? readBytes(journal, to - length, to - (length >> 1)).indexOf(0x0a) + 1 : 0;
    const start = to - length + lineEnd;
    return { ...render(source, format, start, to), from: start, to };
  });
  const separator = gap && !head.text.endsWith("\n") ? `\n${gap}` : gap;
  return {
    text: head.text + separator + tail.text,
    ...((head.binary || tail.binary) && { binary: true }),
    omitted: { from: head.to, to: tail.from },
  };
}

/**
 * How far back to look for a line's start, in turn. Interactive output is stored in tiny batches, so a long look is
 * slow.
 */
const LOOK_BACK_BYTES = [16, 256, 16 * 1024];

/**
 * Returns the bytes from the start of the line up to `offset`. Feeding these to a view first puts it in the right
 * state, even when `offset` is inside an escape, a character, a CRLF or a line being edited.
 */
export function lineBefore(journal: JournalReader, offset: number, floor = 0): Block {
  let bytes: Buffer = Buffer.alloc(0);
  for (const lookBack of LOOK_BACK_BYTES) {
    const window = readBytes(journal, Math.max(floor, offset - lookBack), offset);
    bytes = window.subarray(window.lastIndexOf(0x0a) + 1);
    if (bytes.length < lookBack) break;
  }
  return { offset: offset - bytes.length, bytes };
}
