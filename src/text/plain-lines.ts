const TAB = 0x09;
const LF = 0x0a;
const CR = 0x0d;
const ESC = 0x1b;
const SPACE = 0x20;
const ZERO = 0x30;
const SEMICOLON = 0x3b;
const BRACKET = 0x5b;
const LETTER_M = 0x6d;
const DELETE = 0x7f;
/** The tokenizer takes a sequence with more parameter bytes for text. */
const MAX_PARAMETER_BYTES = 64;

let scratch: Buffer | undefined;

/** The index after the colour escape whose ESC is just before `at`, or -1 if it is any other escape. */
function colourEnd(bytes: Buffer, at: number): number {
  if (bytes[at] !== BRACKET) return -1;
  for (let end = at + 1; end <= at + 1 + MAX_PARAMETER_BYTES; end++) {
    const byte = bytes[end] ?? 0;
    if (byte < ZERO || byte > SEMICOLON) return byte === LETTER_M ? end + 1 : -1;
  }
  return -1;
}

/** Copies printable ASCII four bytes at a time, which is twice as fast as one by one. Returns how many it copied. */
function copyPrintable(source: DataView, from: number, end: number, target: DataView, to: number): number {
  let count = 0;
  for (; from + count + 4 <= end; count += 4) {
    const four = source.getInt32(from + count, true);
    target.setInt32(to + count, four, true);
    // A byte below SPACE, or from DELETE up, gets its top bit set. The lowest such bit marks the first of them.
    const others = ((four - 0x20202020) | (four + 0x01010101)) & 0x80808080;
    if (others !== 0) return count + ((31 - Math.clz32(others & -others)) >> 3);
  }
  return count;
}

/**
 * The text that `FinalLines` gives, several times as fast, for whole lines that hold only text and colours. Undefined
 * for any other output, such as a backspace or a bare CR, which needs the terminal's rules.
 */
export function plainLines(bytes: Buffer): string | undefined {
  const { length } = bytes;
  if (bytes.at(-1) !== LF) return undefined;
  if (!scratch || scratch.length < length) scratch = Buffer.allocUnsafeSlow(length);
  const text = scratch;
  const source = new DataView(bytes.buffer, bytes.byteOffset, length);
  const target = new DataView(text.buffer, text.byteOffset, length);
  let size = 0;
  for (let at = 0; at < length; ) {
    const byte = bytes[at++] ?? 0;
    if (byte === ESC) {
      at = colourEnd(bytes, at);
      // The halves of a UTF-8 character that an escape divides must not be joined.
      if (at < 0 || ((bytes[at] ?? 0) & 0xc0) === 0x80) return undefined;
    } else if (byte === CR) {
      const endsLine = bytes[at] === LF || bytes[at] === CR;
      if (!endsLine && size > 0 && text[size - 1] !== LF) return undefined;
    } else if (byte === LF || byte === TAB) {
      text[size++] = byte;
    } else if (byte >= SPACE && byte !== DELETE) {
      text[size++] = byte;
      const count = copyPrintable(source, at, length, target, size);
      at += count;
      size += count;
    } else {
      return undefined;
    }
  }
  return text.toString("utf8", 0, size);
}
