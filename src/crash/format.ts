import type { Crash } from "../journal/crash.ts";

/** One platform's way of printing a crash. Lines come without their line end, and never blank. */
export interface CrashFormat {
  /** Every line that `opens` accepts holds one of these. Longer ones make the search of healthy text faster. */
  markers: string[];
  /** The line proves a crash. */
  opens(line: string): boolean;
  /** The line is part of the dump if it comes just before the one that opened it. */
  leadsIn(line: string): boolean;
  continues(line: string): boolean;
  ends(line: string): boolean;
  /** Up to this line, a line that `opens` adds to the same crash. After it, it starts another. */
  closesHeader(line: string): boolean;
  /** This many foreign lines in a row show that the dump is over. */
  strayLines: number;
  parse(dump: string): Crash;
}

/** The first group of the first pattern that matches. */
export function capture(text: string, ...patterns: RegExp[]): string | undefined {
  for (const pattern of patterns) {
    const found = pattern.exec(text)?.[1];
    if (found !== undefined) return found.trim();
  }
  return undefined;
}

export function captureNumber(text: string, ...patterns: RegExp[]): number | undefined {
  const digits = capture(text, ...patterns);
  return digits === undefined ? undefined : Number(digits);
}

/** For patterns whose group is bare hex digits. */
export function captureAddress(text: string, ...patterns: RegExp[]): string | undefined {
  const digits = capture(text, ...patterns);
  return digits === undefined ? undefined : `0x${digits.toLowerCase()}`;
}
