import type { DecoderOptions, SkipKind } from "../decoded.ts";

/** The buffered bytes. Scanners use indexes of `data`, and `base` is the stream offset of index 0. */
export interface Window {
  data: Buffer;
  base: number;
  /** True if the line has been quiet since the last byte. */
  silent: boolean;
}

export interface SkipReason {
  kind: SkipKind;
  reason: string;
}

/** Classifies the bytes up to `to`: a frame if `payload` is set, skipped if `problem` is, and otherwise padding. */
export interface ScanResult {
  to: number;
  payload?: Buffer;
  /** Set when the frame carries a checksum. */
  valid?: boolean;
  problem?: SkipReason;
}

/**
 * Reads what starts at `at`, or returns undefined if it needs more bytes. The result depends only on the bytes from
 * `at` on, so a new decoder can resume after any result.
 */
export type Scanner = (window: Window, at: number) => ScanResult | undefined;

export interface Framing {
  encode(payload: Buffer): Buffer;
  scanner(options: DecoderOptions): Scanner;
  /** True if silence can change a scanner's result. */
  usesSilence: boolean;
}

export const NOISE: SkipReason = { kind: "noise", reason: "not part of a frame" };
export const TOO_LONG: SkipReason = { kind: "too_long", reason: "longer than a frame may be" };
export const CUT_SHORT: SkipReason = { kind: "malformed", reason: "cut short by the start of another frame" };
export const BAD_CHECKSUM: SkipReason = { kind: "checksum", reason: "wrong checksum" };

export const NO_BYTES = Buffer.alloc(0);
export const CR = 0x0d;
export const LF = 0x0a;

/** Returns the index of the next match at or after `from`, or Infinity. `from` must never decrease. */
export type Finder = (window: Window, from: number) => number;

/** Makes a finder that remembers how far it has searched, so that a long frame in small chunks is searched once. */
export function finder(needle: Buffer): Finder {
  const sought = needle.length === 1 ? (needle[0] as number) : needle;
  let foundAt = -1;
  let searchedTo = 0;
  return ({ data, base }, from) => {
    if (foundAt >= base + from) return foundAt - base;
    const start = Math.max(from, searchedTo - base);
    const index = start + needle.length <= data.length ? data.indexOf(sought, start) : -1;
    if (index === -1) {
      searchedTo = base + data.length - needle.length + 1;
      return Infinity;
    }
    foundAt = base + index;
    return index;
  };
}

export function finderOfAny(needles: Buffer[]): Finder {
  const finders = needles.map(finder);
  return (window, from) => {
    let first = Infinity;
    for (const find of finders) first = Math.min(first, find(window, from));
    return first;
  };
}

/** Returns the index after a line ending. A CR at the end of the data needs the next byte, or silence, to decide. */
export function afterLineEnd({ data, silent }: Window, index: number): number | undefined {
  if (data[index] === LF) return index + 1;
  if (index + 1 === data.length) return silent ? index + 1 : undefined;
  return data[index + 1] === LF ? index + 2 : index + 1;
}

/**
 * Skips the start of an overlong frame that has not ended. It keeps just enough for the rest to be too long as well, so
 * that even a new decoder does not take the tail for a frame.
 */
export function dropOverflow({ data }: Window, at: number, keep: number): ScanResult | undefined {
  return data.length - at > keep ? { to: data.length - keep, problem: TOO_LONG } : undefined;
}

/** Scans lines that begin with one of `startCharacters`. Such a character starts a new line wherever it appears. */
export function sentenceScanner(
  startCharacters: string,
  maxLength: number,
  read: (sentence: Buffer, to: number) => ScanResult,
): Scanner {
  const starts = [...Buffer.from(startCharacters)];
  const findStart = finderOfAny(starts.map((byte) => Buffer.of(byte)));
  const findEnd = finderOfAny([Buffer.of(CR), Buffer.of(LF)]);
  return (window, at) => {
    const { data } = window;
    const first = data[at] as number;
    if (first === CR || first === LF) return { to: at + 1 };
    const next = findStart(window, at + 1);
    if (!starts.includes(first)) return { to: Math.min(next, data.length), problem: NOISE };
    const end = findEnd(window, at);
    if (Math.min(next, end, data.length) - at > maxLength)
      return { to: Math.min(next, data.length), problem: TOO_LONG };
    if (next < end) return { to: next, problem: CUT_SHORT };
    if (end === Infinity) return undefined;
    const to = afterLineEnd(window, end);
    return to === undefined ? undefined : read(data.subarray(at, end), to);
  };
}
