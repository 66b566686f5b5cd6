import { type Line, lineOf } from "./line.ts";

/** @limit Text before the line that proves a crash. @past Not read. */
const LOOK_BACK_CHARS = 8192;
/** Enough to look back from the start of the longest unfinished line. */
const KEPT_CHARS = 2 * LOOK_BACK_CHARS;

/** Keeps the newest text, because some lines turn out to belong to a crash or a banner only when a later line comes. */
export class RecentLines {
  /** The total length of all text appended. */
  end = 0;
  #text = "";
  #newest = "";

  append(text: string): void {
    // Trim before appending, so that every line of `text` can look back equally far. Slicing a joined string copies all
    // of it, so trim seldom, and slice only the newest piece when that is long enough.
    if (this.#newest.length >= KEPT_CHARS) this.#text = this.#newest.slice(-KEPT_CHARS);
    else if (this.#text.length > 8 * KEPT_CHARS) this.#text = this.#text.slice(-KEPT_CHARS);
    this.#newest = text;
    this.#text += text;
    this.end += text.length;
  }

  /** Whole lines from `floor` up to `position`, nearest first. */
  *linesBefore(position: number, floor = 0): Generator<Line, void> {
    const start = Math.max(floor, position - LOOK_BACK_CHARS);
    if (start >= position) return;
    const offset = this.end - this.#text.length;
    const text = this.#text.slice(start - offset, position - offset);
    if (!text.endsWith("\n")) return;
    for (let to = text.length; to > 0; ) {
      const from = to > 1 ? text.lastIndexOf("\n", to - 2) + 1 : 0;
      if (from === 0 && start > floor) return;
      yield lineOf(text.slice(from, to - 1), start + to - 1, 1);
      to = from;
    }
  }

  /** The run of accepted lines just before `opening`, in order. Blank lines and redrawn prompts do not break it. */
  leadIn(opening: Line, floor: number, accepts: (text: string, later: string[]) => boolean): Line[] {
    const lines: Line[] = [];
    const later = [opening.text];
    for (const line of this.linesBefore(opening.from, floor)) {
      if (line.text === "") continue;
      if (accepts(line.text, line.prompt ? [] : later)) {
        lines.push(line);
        later.push(line.text);
      } else if (!line.prompt) break;
    }
    return lines.reverse();
  }
}
