import type { Crash, Frame } from "../journal/crash.ts";

export interface DumpContext {
  /** The dump with its prefixes. */
  raw: string;
  /** True if only silence followed it. */
  isLastOutput: boolean;
}

/** One runtime's crash output. Lines come without their prefixes and ending, and are never blank. */
export interface CrashFormat {
  /** Literals for a quick search, in any letter case: every line that `opens` accepts has one. */
  markers: string[];
  /** True if the line opens a dump. `raw` is the line with its prefixes. */
  opens(line: string, raw: string): boolean;
  /** True if the line belongs to a dump when it comes just before `later`: the opening line, then the lines above it. */
  precedes?(line: string, later: readonly string[]): boolean;
  /** A line after a prompt may be typed text, and must belong by its own shape: it gets no `earlier` or `later`. */
  continues?(line: string, earlier: readonly string[]): boolean;
  ends?(line: string): boolean;
  /**
   * True for the header's last line. Before it, another opening line adds to this crash. After it, one starts a new
   * crash. By default the header is the opening line.
   */
  closesHeader?(line: string): boolean;
  /** This many unrelated lines in a row end the dump. */
  maxUnrelatedLines: number;
  /** True if the runtime calls abort() next, so that the platform's dump that follows is the same crash. */
  abortsNext?: true;
  /** True if the format accepts so much that it must leave to any other the line that opens that one. */
  givesWay?: true;
  /** Returns undefined if the dump turned out to be no crash. */
  parse(dump: string, context: DumpContext): Crash | undefined;
}

/** Gives the format of the project's own patterns as they are now, if it has any. */
export type CrashFormatSource = () => CrashFormat | undefined;

/** Matches the name that a logger puts before a message, such as "app: " or "ERROR - ", and any decoration. */
export const TAGS = String.raw`(?:[\w./()-]{1,40}(?::| -) +){0,2}[^\w]{0,40}`;

/** The frame for a match's groups `file`, `line` and `name`, which needs no ELF. */
export function printedFrame(groups: Record<string, string | undefined> | undefined): Frame[] {
  const { name, file, line } = groups ?? {};
  return file ? [{ function: name || undefined, file, line: Number(line) || undefined }] : [];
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
