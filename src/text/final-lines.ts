import type { Mark, Redraw } from "./carriage-return-lines.ts";
import { TextView } from "./text-view.ts";

/** One or more lines, or a part of one. */
export interface ShownText {
  text: string;
  marks: readonly Mark[];
}

/** What changes between the states of a progress display: numbers, padding, and the cells of a bar or a spinner. */
const MOVING_PARTS = /0x[\da-f]+|[\d\s#=>.*|/\\_\u2580-\u25ff\u2800-\u28ff-]/gi;
const PERCENTAGE = /(\d{1,3}(?:\.\d+)?) ?%/;
/** A redrawn block of more rows than this fits no screen. */
const MAX_LINES_UP = 200;

/** True if two lines differ only in their moving parts, or in words at the end of one. */
function alike(a: string, b: string): boolean {
  const [shapeA, shapeB] = [a.replace(MOVING_PARTS, ""), b.replace(MOVING_PARTS, "")];
  return shapeA && shapeB ? shapeA.startsWith(shapeB) || shapeB.startsWith(shapeA) : shapeA === shapeB;
}

/** The last state of each stage of a progress display. Lines that are not all rising percentages are returned whole. */
function lastOfEachStage(states: ShownText[]): ShownText[] {
  const percentages = states.map(({ text }) => Number(PERCENTAGE.exec(text)?.[1]));
  if (percentages.some(Number.isNaN)) return states;
  const continued = states.map(({ text }, at) => at + 1 < states.length && alike(text, states[at + 1]?.text ?? ""));
  const falls = percentages.some((percent, at) => continued[at] && (percentages[at + 1] ?? 0) < percent);
  return falls ? states : states.filter((_, at) => !continued[at]);
}

/**
 * Collects text as a person saw it last. A view passes on each state of a line that is redrawn with a bare CR or a
 * cursor-up, because only later output tells it from a line of its own. A line that stays in doubt is kept.
 */
export class FinalLines {
  readonly view: TextView;
  private shown: ShownText[] = [];
  /** The lines since the last LF that ended with a bare CR. */
  private returned: ShownText[] = [];
  private readonly width: number;

  constructor(width: number) {
    this.width = width;
    this.view = new TextView(width, { lines: (text, marks, redraw) => this.add({ text, marks }, redraw) });
  }

  /** All so far, with the unfinished line. More can be pushed afterwards. */
  pieces(): ShownText[] {
    const before = { shown: [...this.shown], returned: [...this.returned] };
    const endsLinesWithLf = this.shown.length > 0;
    this.view.peek((text, marks, redraw) => {
      if (redraw?.linesUp) this.add({ text, marks }, redraw);
      else this.returned.push({ text, marks });
    });
    const pieces = this.shown.concat(endsLinesWithLf ? lastOfEachStage(this.returned) : this.returned);
    ({ shown: this.shown, returned: this.returned } = before);
    return pieces;
  }

  get text(): string {
    return this.pieces().reduce((all, { text }) => all + text, "");
  }

  private add(line: ShownText, redraw: Redraw | undefined): void {
    if (redraw?.bareCr) {
      this.returned.push(line);
      return;
    }
    if (redraw?.linesUp) this.dropRow(line.text, redraw.linesUp, redraw.erased);
    if (this.returned.length > 0) this.settleReturned(line.text);
    this.shown.push(line);
  }

  /** Keeps those lines that `last`, which ended with LF, did not redraw. */
  private settleReturned(last: string): void {
    const states = this.returned.splice(0);
    if (states.every(({ text }) => alike(text, last))) return;
    const stages = lastOfEachStage(states);
    const endsStage = stages.length < states.length && alike(stages.at(-1)?.text ?? "", last);
    for (const state of endsStage ? stages.slice(0, -1) : stages) this.shown.push(state);
  }

  private dropRow(successor: string, linesUp: number, erased: boolean | undefined): void {
    if (linesUp > MAX_LINES_UP) return;
    const rows: ShownText[] = [];
    for (let piece: ShownText | undefined; rows.length < linesUp; ) {
      piece = this.shown.pop();
      if (!piece) break;
      const { text, marks } = piece;
      const cut = text.lastIndexOf("\n", text.length - 2) + 1;
      const split = cut > 0 && cut < text.length;
      if (split) this.shown.push({ text: text.slice(0, cut), marks });
      rows.unshift({ text: split ? text.slice(cut) : text, marks });
    }
    // A line longer than a row makes the count of rows uncertain, so an erasure alone does not tell which line went.
    const certain = erased && rows.every(({ text }) => text.length <= this.width);
    const replaced = rows.length === linesUp && (certain || alike(rows[0]?.text ?? "", successor));
    this.shown.push(...rows.slice(replaced ? 1 : 0));
  }
}
