export interface Line {
  /** The text without its line ending or trailing spaces. */
  text: string;
  from: number;
  /** The position after the line ending. */
  to: number;
}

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
      yield { text: text.slice(from, to).trimEnd(), from: start + from, to: start + to };
      to = from;
    }
  }

  /** The run of accepted lines just before `position`, in order. Blank lines do not break it. */
  leadIn(position: number, floor: number, accepts: (text: string) => boolean): Line[] {
    const lines: Line[] = [];
    for (const line of this.linesBefore(position, floor)) {
      if (line.text === "") continue;
      if (!accepts(line.text)) break;
      lines.push(line);
    }
    return lines.reverse();
  }
}
