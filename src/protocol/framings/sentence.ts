import {
  afterLineEnd,
  CR,
  CUT_SHORT,
  finderOfAny,
  LF,
  NOISE,
  type Scanner,
  type ScanResult,
  TOO_LONG,
} from "./framing.ts";

/** Scans lines that begin with one of `startCharacters`, which begin a new one wherever they appear. */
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
