import type { StreamText } from "./match-stream.ts";
import type { LineRegex } from "./regex.ts";
import { searchWithTimeLimit } from "./regex.ts";

export interface Match {
  /** The position just after the match. */
  end: number;
  /** The index of the pattern that matched. */
  pattern: number;
  groups?: (string | null)[];
}

/** Finds the match that ends first, and among those the first pattern, in text that arrives in pieces. */
export interface Matcher {
  push(piece: StreamText): Match | undefined;
  /** Searches the unfinished last line. Absent for matchers that do not wait for a line's end. */
  tryUnfinished?(): Match | undefined;
}

/**
 * An unfinished line is searched when it reaches this length. Its second half is kept for the next search.
 * @limit Characters of a line that a wait's regex sees whole.
 * @past It sees halves that overlap.
 */
const MAX_LINE = 16 * 1024;

function earliest(matches: (Match | undefined)[]): Match | undefined {
  return matches.reduce((best, match) => (match && (!best || match.end < best.end) ? match : best), undefined);
}

export class LiteralMatcher implements Matcher {
  private readonly literals: readonly string[];
  private readonly overlap: number;
  private tail = "";
  private nextIndex = 0;

  constructor(literals: readonly string[]) {
    this.literals = literals;
    this.overlap = Math.max(...literals.map(({ length }) => length)) - 1;
  }

  push({ text, index }: StreamText): Match | undefined {
    const tail = index === this.nextIndex ? this.tail : "";
    const window = tail + text;
    this.tail = window.slice(Math.max(0, window.length - this.overlap));
    this.nextIndex = index + text.length;
    return earliest(
      this.literals.map((literal, pattern) => {
        const at = window.indexOf(literal);
        return at < 0 ? undefined : { end: index - tail.length + at + literal.length, pattern };
      }),
    );
  }
}

export class RegexMatcher implements Matcher {
  private readonly regexes: readonly LineRegex[];
  private readonly steps: number;
  private unfinished: StreamText = { text: "", index: 0 };

  constructor(regexes: readonly LineRegex[]) {
    this.regexes = regexes;
    this.steps = regexes.reduce((sum, { steps }) => sum + steps, 0);
  }

  push({ text, index }: StreamText): Match | undefined {
    const before = this.unfinished.index + this.unfinished.text.length === index ? this.unfinished.text : "";
    const newline = text.lastIndexOf("\n");
    if (newline >= 0) {
      this.unfinished = { text: text.slice(newline + 1), index: index + newline + 1 };
      const lines = before + text.slice(0, newline);
      return searchWithTimeLimit(lines.length * this.steps, () => this.tryLines(lines, index - before.length));
    }
    this.unfinished = { text: before + text, index: index - before.length };
    if (this.unfinished.text.length <= MAX_LINE) return undefined;
    const match = this.tryUnfinished();
    const kept = this.unfinished.text.slice(-MAX_LINE / 2);
    this.unfinished = { text: kept, index: index + text.length - kept.length };
    return match;
  }

  tryUnfinished(): Match | undefined {
    const { text, index } = this.unfinished;
    return text ? searchWithTimeLimit(text.length * this.steps, () => this.tryLine(text, index)) : undefined;
  }

  private tryLines(lines: string, index: number): Match | undefined {
    if (!this.regexes.some((regex) => regex.mayMatch(lines))) return undefined;
    let start = index;
    for (const line of lines.split("\n")) {
      const match = this.tryLine(line, start);
      if (match) return match;
      start += line.length + 1;
    }
    return undefined;
  }

  private tryLine(line: string, index: number): Match | undefined {
    return earliest(
      this.regexes.map((regex, pattern) => {
        const match = regex.find(line);
        return match && { end: index + match.end, pattern, groups: match.groups };
      }),
    );
  }
}
