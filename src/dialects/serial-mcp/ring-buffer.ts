import type { Output } from "../../connection/output.ts";

/** The part of a journal that a reader who thinks of it as a ring buffer can see. The journal itself loses nothing. */
export class Window {
  private readonly output: Output;
  private clearedTo: number;
  private overwrittenBefore = 0;

  constructor(output: Output) {
    this.output = output;
    this.clearedTo = output.start;
  }

  /** The oldest offset in a ring of this size. */
  start(size: number): number {
    const { journal } = this.output;
    return Math.max(journal.start, this.clearedTo, journal.end - size);
  }

  /** How many bytes have left it to make room. */
  overwritten(size: number): number {
    return this.overwrittenBefore + this.start(size) - this.clearedTo;
  }

  /** Hides all that has been received so far. */
  clear(size: number): void {
    this.overwrittenBefore = this.overwritten(size);
    this.clearedTo = this.output.journal.end;
  }
}
