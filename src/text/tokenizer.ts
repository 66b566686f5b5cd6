import { isAscii } from "node:buffer";

/** Printable text, with LF for its line ends, and the raw bytes it came from. */
export interface Run {
  text: string;
  chunk: Buffer;
  /** The run's range within `chunk`. */
  start: number;
  end: number;
  /** The journal offset of `chunk`. */
  offset: number;
}

/** `end` is the journal offset just after the token. */
export interface TokenSink {
  text(run: Run): void;
  control(code: number, end: number): void;
  /** An escape sequence without its ESC, such as `[2K`. */
  escape(sequence: string, end: number): void;
}

const [TAB, LF, ESC] = [0x09, 0x0a, 0x1b];
// Matches a run of printable text. That is three times as fast as searching for its end, and a class of two ranges is
// twice as fast as one of three. Each line uses regex stack, so the number of lines is bounded.
const TEXT = /[ -~\x80-\xff]*(?:(?:\r?\n|\t)[ -~\x80-\xff]*){0,4096}/y;

// Only escape sequences that terminals really use are recognised. After any other ESC, the letters stay text: noise
// that ends in ESC must not swallow the "l" of "login:", and an unterminated string must not swallow later lines.
const STRING = String.raw`(?:\]\d{1,4}(?=[;\x07\x1b])|P(?:[\d$+>=!|]|zz))[^\x00-\x1f]{0,1024}`;
const CSI = String.raw`\[[0-?]{0,64}[ -/]{0,2}`;
const COMPLETE_ESCAPE = new RegExp(String.raw`${CSI}[@-~]|${STRING}(?:\x07|\x1b\\)|[()*+][0-2A-Z]|[=>M78\\]`, "y");
const PARTIAL_ESCAPE = new RegExp(String.raw`(?:${CSI}|${STRING}\x1b?|\]\d{0,4}|Pz?|[()*+])?$`, "y");

/** How many bytes at the end belong to a UTF-8 character that is not complete. */
export function partialUtf8Length(bytes: Uint8Array): number {
  for (let back = 1; back <= 3 && back <= bytes.length; back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (byte < 0x80 || byte > 0xf4) return 0;
    if (byte >= 0xc0) return byte >= 0xc2 && back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? back : 0;
  }
  return 0;
}

/**
 * Removes a run's CRs, which all precede an LF. `replaceAll` would return a rope, which the next search must flatten.
 */
const withoutReturns = (text: string): string => text.replace(/\r/g, "");

function decode(chunk: Buffer, start: number, end: number): string {
  return withoutReturns(chunk.toString("utf8", start, end));
}

/** The journal offset just after the first `count` UTF-16 units of a run. */
export function offsetInRun(run: Run, count: number): number {
  if (count >= run.text.length) return run.offset + run.end;
  const wanted = run.text.slice(0, count);
  let [low, high] = [run.start + count, Math.min(run.end, run.start + 4 * count)];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (decode(run.chunk, run.start, middle).startsWith(wanted)) high = middle;
    else low = middle + 1;
  }
  return run.offset + low;
}

type Token = Run | { code: number; end: number } | { sequence: string; end: number };

interface Tokenized {
  chunk: Buffer;
  offset: number;
  tokens: Token[];
  /** The index at which an incomplete character or escape begins. */
  rest: number;
}

function tokenize(chunk: Buffer, offset: number): Tokenized {
  const tokens: Token[] = [];
  const source = chunk.toString("latin1");
  const ascii = isAscii(chunk);
  const whole = ascii ? chunk.length : chunk.length - partialUtf8Length(chunk);
  let start = 0;
  while (start < whole) {
    TEXT.lastIndex = start;
    TEXT.test(source);
    const end = Math.min(TEXT.lastIndex, whole);
    if (end > start) {
      const text = ascii ? withoutReturns(source.slice(start, end)) : decode(chunk, start, end);
      tokens.push({ text, chunk, start, end, offset });
    }
    start = end;
    if (start === whole) break;
    const code = source.charCodeAt(start);
    // TEXT stopped at its bound on lines, so start another run.
    if (code === LF || code === TAB) continue;
    COMPLETE_ESCAPE.lastIndex = PARTIAL_ESCAPE.lastIndex = start + 1;
    if (code === ESC && COMPLETE_ESCAPE.test(source)) {
      start = COMPLETE_ESCAPE.lastIndex;
      tokens.push({ sequence: source.slice(end + 1, start), end: offset + start });
    } else if (code === ESC && PARTIAL_ESCAPE.test(source)) {
      break;
    } else {
      tokens.push({ code, end: offset + ++start });
    }
  }
  return { chunk, offset, tokens, rest: start };
}

/**
 * The last chunk's tokens. A connection's monitor and its waits get the same chunk in turn, so it is tokenized once.
 */
let cached: Tokenized | undefined;

/** Splits bytes into text, control characters and escapes, the same however they are cut into chunks. */
export class Tokenizer {
  private held: Buffer | undefined;
  private nextOffset = 0;
  private readonly sink: TokenSink;

  constructor(sink: TokenSink) {
    this.sink = sink;
  }

  /** Feeds the bytes at journal offset `at`. The caller must not change them afterwards. */
  push(bytes: Buffer, at: number): void {
    const held = at === this.nextOffset ? this.held : undefined;
    const chunk = held ? Buffer.concat([held, bytes]) : bytes;
    const offset = at - (held?.length ?? 0);
    if (cached?.chunk !== chunk || cached.offset !== offset) cached = tokenize(chunk, offset);
    const { tokens, rest } = cached;
    for (const token of tokens) {
      if ("text" in token) this.sink.text(token);
      else if ("code" in token) this.sink.control(token.code, token.end);
      else this.sink.escape(token.sequence, token.end);
    }
    this.held = rest < chunk.length ? Buffer.from(chunk.subarray(rest)) : undefined;
    this.nextOffset = at + bytes.length;
  }
}
