import { excerpt, type TextSource } from "../../text/excerpt.ts";
import { levelOf } from "../../text/log-level.ts";

const LOOKED_AT_BYTES = 4096;
const LINES_KEPT = 5;
const LINE_CHARACTERS = 200;
/** As in the date of a build. */
const MONTH = /\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?= {1,2}\d)/g;

/** A word with a digit in it is a reading, a time, an address or a version. The spaces before it may be padding. */
function shapeOf(line: string): string {
  return line
    .trim()
    .replace(MONTH, "*")
    .replace(/[-+]?[A-Za-z\d]+(?:[.:][A-Za-z\d]+)*/g, (word) => (/\d/.test(word) ? "*" : word))
    .replace(/ +\*/g, " *")
    .replace(/([^\w ]) \*/g, "$1*")
    .replace(/\* {2,}/g, "* ")
    .replace(/\*+/g, "*");
}

/** Picks from a call's output the lines that the same call should print again. */
export class StableLines {
  private readonly source: TextSource;
  private readonly unasked = new Map<string, number>();

  constructor(source: TextSource) {
    this.source = source;
  }

  /** The first whole lines of a range. */
  linesOf(from: number, to: number): string[] {
    const start = Math.max(from, this.source.journal.start);
    if (start >= to) return [];
    const { text } = excerpt(this.source, "text", start, Math.min(to, start + LOOKED_AT_BYTES), 4 * LOOKED_AT_BYTES);
    return text.split("\n").slice(0, -1);
  }

  /** Output between two calls. Unless the first had surely ended, a line that comes only once may be its tail. */
  noteBetweenCalls(from: number, to: number, ended: boolean): void {
    for (const line of this.linesOf(from, to)) {
      const shape = shapeOf(line);
      this.unasked.set(shape, (this.unasked.get(shape) ?? 0) + (ended ? 2 : 1));
    }
  }

  /** `typed` may be among the lines, as its echo. */
  pick(lines: string[], typed: string): { pattern: string; seen: string }[] {
    const echoes = typed.split(/[\r\n]+/).filter((line) => line.trim());
    const picked = lines
      .filter((line) => line.length <= LINE_CHARACTERS && !/[\p{Cc}\ufffd]/u.test(line.replaceAll("\t", "")))
      .filter((line) => !levelOf(line) && !/^\[ *\d+\.\d+\]/.test(line))
      .filter((line) => !echoes.some((echo) => line.trimEnd().endsWith(echo.trim())))
      .map((line) => ({ pattern: shapeOf(line), seen: line.trim() }))
      .filter(({ pattern }) => /\p{L}/u.test(pattern) && (this.unasked.get(pattern) ?? 0) < 2);
    // How often a line repeats may depend on timing.
    return [...new Map(picked.map((line) => [line.pattern, line])).values()].slice(0, LINES_KEPT);
  }
}
