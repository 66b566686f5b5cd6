import type { Stamp } from "../base/clock.ts";
import { BARE_CR, CarriageReturnLines, type LineSink, type Mark, type Redraw } from "./carriage-return-lines.ts";
import { type Run, Tokenizer, type TokenSink } from "./tokenizer.ts";

export interface TextSinks {
  /** Receives each line in its final state, as a person saw it. */
  lines?: LineSink;
  /**
   * Receives the same text append-only, for matching: an overwritten line ends, and its new state starts another.
   * `source` is the run that holds `text` at `index`, or else the offset just after the token that produced it.
   */
  stream?(text: string, source: Run | number, index: number): void;
  escape?(sequence: string, end: number): void;
}

const BACKSPACE = 0x08;
const CR = 0x0d;
const ESC = 0x1b;
/** How many columns back an edit can reach. Older text of a longer line is emitted, which bounds a line's memory. */
const EDITABLE_COLUMNS = 4096;
/** How many characters of an overwritten line the stream repeats. */
const REPEATED_COLUMNS = 256;
const NO_MARKS: readonly Mark[] = [];

/** A one-line terminal emulator: applies backspaces, carriage returns and a line editor's escapes. */
export class TextView {
  private line = "";
  private column = 0;
  private marks: Mark[] = [];
  private stamp: Stamp | undefined;
  /** How many columns of this line have already been emitted. */
  private spilled = 0;
  /** A CR or a jump to another row, whose meaning depends on what comes next. */
  private pending: "return" | "jump" | undefined;
  private wrapped = false;
  private afterBareCr = false;
  /** How many columns the stream's last line holds. */
  private streamed = 0;
  private streamEnded = false;
  private beforeEdit = "";
  /** The offset after the last ESC that began no known sequence. */
  private strayEscapeEnd = -1;
  /** The rows that the cursor has gone up, and how many lines are still to be drawn over them. */
  private climb: { linesUp: number; toDraw: number; erased: boolean; drawing: boolean } | undefined;
  /** Set once the cursor has jumped from this line, with how the line was itself drawn. */
  private left: { redraw: Redraw | undefined } | undefined;
  private readonly crLines: CarriageReturnLines;
  private readonly tokenizer: Tokenizer;
  private readonly sinks: TextSinks;
  private readonly width: number;

  constructor(width: number, sinks: TextSinks) {
    this.width = width;
    this.sinks = sinks;
    this.crLines = new CarriageReturnLines((text, marks, redraw) => sinks.lines?.(text, marks, redraw));
    const tokens: TokenSink = {
      text: (run) => this.text(run),
      control: (code, end) => this.control(code, end),
      escape: (sequence, end) => this.escape(sequence, end),
    };
    this.tokenizer = new Tokenizer(tokens);
  }

  /** Feeds raw output. With `stamp`, the emitted lines carry their receipt times. */
  push(bytes: Buffer, offset: number, stamp?: Stamp): void {
    this.stamp = stamp;
    this.tokenizer.push(bytes, offset);
  }

  /** The line the cursor is on, such as a prompt. */
  get unfinished(): string {
    return this.pending === "return" ? "" : this.visible();
  }

  /** What this line showed before it was first edited or overwritten. Empty if it has only grown. */
  get overwritten(): string {
    return this.beforeEdit;
  }

  /** True if the cursor has moved to another row, which ends this line without a line ending. */
  get jumped(): boolean {
    return this.pending === "jump";
  }

  /** Passes `sink` the text that `lines` has not received yet, and changes no state. */
  peek(sink: LineSink): void {
    this.crLines.peek(sink);
    if (this.line && this.pending === "return") sink(`${this.visible()}\n`, this.marks, this.redraw() ?? BARE_CR);
    else if (this.line) sink(this.visible(), this.marks, this.redraw());
  }

  private redraw(): Redraw | undefined {
    if (this.left) return this.left.redraw;
    return this.climb?.drawing ? { linesUp: this.climb.linesUp, erased: this.climb.erased } : undefined;
  }

  /** The line without spaces after the cursor, which are left over from erasing characters. */
  private visible(): string {
    const { line, column } = this;
    return column >= line.length ? line : line.slice(0, column) + line.slice(column).trimEnd();
  }

  private text(run: Run): void {
    const { text } = run;
    // Report ESC c, a terminal's reset, but keep the "c" as text: it may begin a word after noise that ends in ESC.
    if (run.offset + run.start === this.strayEscapeEnd && text.startsWith("c"))
      this.sinks.escape?.("c", this.strayEscapeEnd + 1);
    let start = 0;
    // The first line continues the present one. The others go on together, unless they are drawn over earlier rows.
    do {
      const end = text.indexOf("\n", start);
      if (end < 0) break;
      if (end > start) this.print(text.slice(start, end), run, start);
      this.endLine(run, end);
      start = end + 1;
    } while (this.climb);
    const tail = text.lastIndexOf("\n") + 1;
    if (tail > start) {
      const lines = text.slice(start, tail);
      this.sinks.stream?.(lines, run, start);
      this.sinks.lines?.(lines, this.freshMarks());
    }
    if (tail < text.length) this.print(text.slice(tail), run, tail);
  }

  private print(text: string, run: Run, index: number): void {
    const before = run.offset + run.start;
    if (this.pending === "jump") this.endLine(before, 0);
    if (this.climb) this.climb.drawing = true;
    if (this.pending === "return" && !this.returnWithinLine(text.charAt(0))) {
      const returnedOver = this.beforeEdit || this.line;
      this.crLines.add(this.visible(), this.marks);
      this.clear();
      this.beforeEdit = returnedOver;
      this.afterBareCr = true;
    }
    const { column } = this;
    const line = this.line.padEnd(column);
    if (column < this.streamed) {
      this.sinks.stream?.("\n", before, 0);
      this.streamed = 0;
    }
    if (column > this.streamed)
      this.sinks.stream?.(line.slice(Math.max(this.streamed, column - REPEATED_COLUMNS), column), before, 0);
    this.sinks.stream?.(text, run, index);
    this.mark();
    this.line = column === line.length ? line + text : line.slice(0, column) + text + line.slice(column + text.length);
    this.streamed = this.column = column + text.length;
    this.streamEnded = false;
    if (this.column > 2 * EDITABLE_COLUMNS) this.spill();
  }

  /**
   * Resolves a pending CR, and returns true if it stays in this line. At the right margin, readline prints one column
   * too many and then a CR, to force the terminal to wrap.
   */
  private returnWithinLine(next: string): boolean {
    const position = this.spilled + this.column;
    const last = this.line.at(-1);
    const atMargin = position > this.width && position % this.width === 1 && this.column === this.line.length;
    this.wrapped ||= atMargin && (last === " " || last === next);
    this.pending = undefined;
    if (this.wrapped) this.column = Math.max(0, this.column - (position % this.width));
    return this.wrapped;
  }

  private control(code: number, end: number): void {
    if (code === BACKSPACE && this.pending !== "return") {
      const inPair = (this.line.codePointAt(this.column - 2) ?? 0) > 0xffff;
      this.column = Math.max(0, this.column - (inPair ? 2 : 1));
    } else if (code === CR && (this.line || this.streamed > 0)) {
      this.endStreamLine(end, 0);
      // After a cursor-up, the CR is in the row above.
      if (this.pending !== "jump" || !this.climb) this.pending = "return";
    } else if (code === CR) {
      this.column = 0;
    } else if (code === ESC) {
      this.strayEscapeEnd = end;
    }
  }

  private escape(sequence: string, end: number): void {
    const action = sequence.at(-1) ?? "";
    this.sinks.escape?.(sequence, end);
    if (action === "m") return;
    if (sequence === "8" || sequence === "[u") {
      this.climb = this.left = undefined;
      if (this.pending === "jump") this.pending = undefined;
    }
    if (!/^\[[\d;]*[A-KPX@df]$/.test(sequence)) return;
    const value = Math.min(Number.parseInt(sequence.slice(1), 10) || 0, EDITABLE_COLUMNS);
    if (this.climb && (action === "K" || action === "J")) this.climb.erased = true;
    if (action === "A" && this.wrapped) {
      if (this.pending === "return") this.returnWithinLine("");
      this.column = Math.max(0, this.column - (value || 1) * this.width);
    } else if ("ABEFHdf".includes(action)) {
      this.moveRows(action === "A" || action === "F" ? value || 1 : undefined);
    } else if (this.pending !== "jump") {
      this.edit(action, value);
    }
  }

  /** Moves the cursor up by `up` rows, or else to a row that is not followed. */
  private moveRows(up: number | undefined): void {
    if (this.line) this.left = { redraw: this.redraw() };
    const earlier = this.climb?.drawing ? undefined : this.climb;
    // An editor also goes up within a line that is longer than a row.
    const fitsRow = Math.max(this.line.length, this.beforeEdit.length) < this.width;
    const linesUp = (earlier?.linesUp ?? (this.line ? 1 : 0)) + (up ?? 0);
    this.climb =
      up && fitsRow ? { linesUp, toDraw: linesUp, erased: Boolean(earlier?.erased), drawing: false } : undefined;
    if (this.line) this.pending = "jump";
  }

  private edit(action: string, value: number): void {
    this.beforeEdit ||= this.line;
    if (this.afterBareCr) this.crLines.dropLast();
    this.afterBareCr = false;
    if (this.pending === "return" && !this.returnWithinLine("")) this.column = 0;
    const { line, column } = this;
    const count = value || 1;
    const margin = Math.max(line.length, this.width - 1);
    const [left, right] = [line.slice(0, column), line.slice(column)];
    if (action === "C") this.column = Math.min(column + count, margin);
    else if (action === "D") this.column = Math.max(0, column - count);
    else if (action === "G") this.column = Math.min(count - 1, margin);
    else if (action === "P") this.line = left + right.slice(count);
    else if (action === "@" && right) this.line = (left + " ".repeat(count) + right).slice(0, 3 * EDITABLE_COLUMNS);
    else if (action === "X") this.line = left + right.slice(count).padStart(right.length);
    else if (action === "K" && value === 1) this.line = right.padStart(line.length);
    else if (action === "K" && value === 2) this.line = "";
    else if ((action === "K" || action === "J") && value === 0) this.line = left;
  }

  private endStreamLine(source: Run | number, index: number): void {
    if (this.streamEnded) return;
    if (this.line.length > this.streamed) {
      const before = typeof source === "number" ? source : source.offset + source.start;
      const rest = this.visible().slice(this.streamed, this.streamed + REPEATED_COLUMNS);
      if (rest) this.sinks.stream?.(rest, before, 0);
    }
    this.sinks.stream?.("\n", source, index);
    this.streamed = 0;
    this.streamEnded = true;
  }

  private endLine(source: Run | number, index: number): void {
    this.endStreamLine(source, index);
    this.streamEnded = false;
    const line = this.visible();
    this.crLines.endWith(line);
    this.sinks.lines?.(`${line}\n`, this.marks.length > 0 ? this.marks : this.freshMarks(), this.redraw());
    // A line ending before anything is drawn steps over a row, which leaves the count of lines unknown.
    const lost = this.climb && !this.climb.drawing && typeof source !== "number";
    if (lost || (this.climb?.drawing && --this.climb.toDraw === 0)) this.climb = undefined;
    this.clear();
  }

  private clear(): void {
    this.line = this.beforeEdit = "";
    this.column = this.spilled = 0;
    this.pending = this.left = undefined;
    this.wrapped = this.afterBareCr = false;
    if (this.marks.length > 0) this.marks = [];
  }

  private spill(): void {
    const count = this.column - EDITABLE_COLUMNS;
    this.crLines.flush();
    this.sinks.lines?.(this.line.slice(0, count), this.marks);
    this.line = this.line.slice(count);
    this.marks = [...this.freshMarks()];
    this.spilled += count;
    this.streamed = this.column = EDITABLE_COLUMNS;
  }

  private mark(): void {
    const { stamp, column, marks } = this;
    if (!stamp) return;
    while ((marks.at(-1)?.column ?? -1) >= column) marks.pop();
    marks.push({ column, stamp });
  }

  private freshMarks(): readonly Mark[] {
    return this.stamp ? [{ column: 0, stamp: this.stamp }] : NO_MARKS;
  }
}
