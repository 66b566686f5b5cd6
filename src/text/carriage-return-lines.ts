import type { Stamp } from "../base/clock.ts";

/** When the text from this column on was received. */
export interface Mark {
  column: number;
  stamp: Stamp;
}

/** How a line may be one state of a line that is redrawn. */
export interface Redraw {
  /** The line ended with a bare CR. */
  bareCr?: true;
  /** The cursor was moved up, so the line took the row of the one this many lines before it. */
  linesUp?: number;
  /** That row was erased. */
  erased?: boolean;
}

/** Receives whole lines, each ended by LF, or a piece of a very long line. The marks apply to each line. */
export type LineSink = (text: string, marks: readonly Mark[], redraw?: Redraw) => void;

const MAX_HELD = 1024;
export const BARE_CR: Redraw = { bareCr: true };

/**
 * Holds lines that ended with a bare CR. Each is either a line of its own or an earlier state of a redrawn line, and
 * only later output tells which. A line that stays in doubt is kept.
 */
export class CarriageReturnLines {
  private held: { text: string; marks: readonly Mark[] }[] = [];
  private readonly sink: LineSink;

  constructor(sink: LineSink) {
    this.sink = sink;
  }

  /** Passes the held lines to `sink`, and goes on holding them. */
  peek(sink: LineSink): void {
    for (const { text, marks } of this.held) sink(`${text}\n`, marks, BARE_CR);
  }

  add(text: string, marks: readonly Mark[]): void {
    if (!this.growsInto(text) || this.held.length >= MAX_HELD) this.flush();
    this.held.push({ text, marks });
  }

  /** Drops the last held line. Call this when its successor erases or skips columns, which only a redraw does. */
  dropLast(): void {
    this.held.pop();
  }

  /**
   * Call when `text` has ended with LF. Held lines that only grew into it were a line editor's echo, and are dropped.
   */
  endWith(text: string): void {
    const [first] = this.held;
    if (!first) return;
    if (this.growsInto(text) && text.length > first.text.length) this.held = [];
    else this.flush();
  }

  flush(): void {
    this.peek(this.sink);
    this.held = [];
  }

  private growsInto(text: string): boolean {
    return text.startsWith(this.held.at(-1)?.text ?? "");
  }
}
