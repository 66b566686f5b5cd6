import type { DecoderOptions, SkipKind } from "../decoded.ts";

/** The bytes at hand. Scanners work in indexes of `data`; `base` is the stream offset of index 0. */
export interface Window {
  data: Buffer;
  base: number;
  /** The line has gone quiet after the last byte. */
  silent: boolean;
}

export interface Problem {
  kind: SkipKind;
  reason: string;
}

/** What the bytes up to `to` are: a frame, a problem, or (with neither) padding not worth a mention. */
export interface ScanResult {
  to: number;
  payload?: Buffer;
  /** Set when the frame carries a checksum. */
  valid?: boolean;
  problem?: Problem;
}

/**
 * Reads what starts at `at`, or returns nothing if more bytes must come first. Its answer depends only on the bytes
 * from `at` on, which is why a fresh decoder can take over at any step.
 */
export type Scanner = (window: Window, at: number) => ScanResult | undefined;

export interface Framing {
  encode(payload: Buffer): Buffer;
  scanner(options: DecoderOptions): Scanner;
  /** Whether silence can change a scanner's answer. */
  settles: boolean;
}

export const NOISE: Problem = { kind: "noise", reason: "not part of a frame" };
export const TOO_LONG: Problem = { kind: "too_long", reason: "longer than a frame may be" };
export const CUT_SHORT: Problem = { kind: "malformed", reason: "cut short by the start of another frame" };
export const BAD_CHECKSUM: Problem = { kind: "checksum", reason: "wrong checksum" };

export const NO_BYTES = Buffer.alloc(0);
export const CR = 0x0d;
export const LF = 0x0a;

/** The index of the next match at or after `from`, or Infinity. `from` must never move back. */
export type Finder = (window: Window, from: number) => number;

/** Remembers how far it has looked, so that a long frame in small chunks is searched once. */
export function finder(needle: Buffer): Finder {
  const sought = needle.length === 1 ? (needle[0] as number) : needle;
  let foundAt = -1;
  let clearTo = 0;
  return ({ data, base }, from) => {
    if (foundAt >= base + from) return foundAt - base;
    const start = Math.max(from, clearTo - base);
    const index = start + needle.length <= data.length ? data.indexOf(sought, start) : -1;
    if (index === -1) {
      clearTo = base + data.length - needle.length + 1;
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

/** Where a line ends, given its first CR or LF. A final CR waits for the next byte or for silence. */
export function afterLineEnd({ data, silent }: Window, index: number): number | undefined {
  if (data[index] === LF) return index + 1;
  if (index + 1 === data.length) return silent ? index + 1 : undefined;
  return data[index + 1] === LF ? index + 2 : index + 1;
}

/**
 * Lets go of a frame whose terminator has not come. It keeps just enough for the rest to be too long as well, so
 * that not even a fresh decoder takes the tail for a frame.
 */
export function dropOverflow({ data }: Window, at: number, keep: number): ScanResult | undefined {
  return data.length - at > keep ? { to: data.length - keep, problem: TOO_LONG } : undefined;
}
