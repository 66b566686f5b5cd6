import type { Crash } from "../journal/crash.ts";

/** One platform's crash output. Lines are passed without their ending, and are never blank. */
export interface CrashFormat {
  /** Literals for a quick search: every line that `opens` accepts has one. Longer markers make the search faster. */
  markers: string[];
  /** True if the line proves a crash, and so opens a dump. */
  opens(line: string): boolean;
  /** True if the line belongs to a dump when it comes just before the opening line. */
  precedes(line: string): boolean;
  continues(line: string): boolean;
  ends(line: string): boolean;
  /**
   * True for the header's last line. Before it, another opening line adds to this crash. After it, one starts a new
   * crash.
   */
  closesHeader(line: string): boolean;
  /** This many unrelated lines in a row end the dump. */
  maxUnrelatedLines: number;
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

/** Like `capture`, for a group of bare hex digits. Returns them with a 0x prefix. */
export function captureAddress(text: string, ...patterns: RegExp[]): string | undefined {
  const digits = capture(text, ...patterns);
  return digits === undefined ? undefined : `0x${digits.toLowerCase()}`;
}
