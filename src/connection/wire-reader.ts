import { stripVTControlCharacters } from "node:util";
import type { BorrowedWire } from "./borrowed-wire.ts";

/** Erases the line that the cursor is on. A payload that the device follows with this stays out of every text view. */
export const ERASE_LINE = "\r\x1b[K";
/** The longest single read. A read cannot be cancelled, and one left pending would swallow later output. */
const MAX_READ_MS = 100;
const KEPT_CHARACTERS = 256 * 1024;
const QUOTED_CHARACTERS = 300;

/** The end of a device's output on one line, for an error message. `text` has one character a byte. */
export function quotable(text: string): string {
  const shown = text.slice(-KEPT_CHARACTERS).replace(/(?<=^|[\r\n])[^\r\n]*\r\x1b\[K/g, "");
  return stripVTControlCharacters(Buffer.from(shown, "latin1").toString())
    .replace(/[\s\p{Cc}\ufffd]+/gu, " ")
    .trim()
    .slice(-QUOTED_CHARACTERS);
}

/** Reads a borrowed wire as text with one character a byte. */
export class WireReader {
  /** What has been read and not yet taken. */
  text = "";
  private readonly wire: BorrowedWire;

  constructor(wire: BorrowedWire) {
    this.wire = wire;
  }

  /** Reads until `find` gives a result. Undefined after `timeoutMs`. */
  async until<T>(
    find: (text: string) => T | null | undefined,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<T | undefined> {
    const deadlineMs = performance.now() + timeoutMs;
    for (;;) {
      const found = find(this.text);
      if (found !== null && found !== undefined) return found;
      signal?.throwIfAborted();
      const leftMs = deadlineMs - performance.now();
      if (leftMs <= 0) return undefined;
      const bytes = await this.wire.read(Math.min(Math.ceil(leftMs), MAX_READ_MS));
      this.text = (this.text + bytes.toString("latin1")).slice(-KEPT_CHARACTERS);
    }
  }

  /** Takes the text up to the end of the first match. The match's `input` has what preceded it. */
  async take(pattern: RegExp, timeoutMs: number, signal?: AbortSignal): Promise<RegExpExecArray | undefined> {
    const match = await this.until((text) => pattern.exec(text), timeoutMs, signal);
    if (match) this.text = this.text.slice(match.index + match[0].length);
    return match;
  }

  /** Hands back what was not taken: it is console text. */
  release(): void {
    this.wire.unread(this.text.length);
    this.text = "";
  }
}
