import { readBytes } from "../../journal/read-bytes.ts";
import { excerpt, type TextSource } from "../../text/excerpt.ts";
import { levelOf } from "../../text/log-level.ts";
import { patternOf, VARIES } from "./line-pattern.ts";

/** @limit A call's output that `export` searches for lines to expect. @past Not searched. */
export const SEARCHED_BYTES = 16 * 1024;
const LINE_CHARACTERS = 200;

const NUMBER = String.raw`\d+(?:[.,]\d+)*`;
const TIME_UNIT = "(?:[nuµm]?s|secs?|seconds?|mins?|minutes?|h|hours?|d|days?|ticks?)";
const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";
const WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)";
const TIME_NAME =
  "(?:uptime|up time|elapsed|took|runtime|timestamp|ts|(?<!(?:dead|hold|rise|fall|sample|settle|on|off|max|min|lease)[ _-])time|now(?==)|ticks?|millis|micros|jiffies|epoch)";
const ADDRESS_NAME = "(?:at|addr|address|ptr|pointer|buf|buffer|heap|stack|handle|entry|pc|sp|lr|ra)";

/** Times and addresses differ between runs, builds and boards. In each match, every word becomes a wildcard. */
const KNOWN_TO_VARY = [
  // A MAC address, and the host's part of an IPv4 address that is neither a netmask nor unset.
  /(?<![\w:])(?!(?:00:){5}00|(?:ff:){5}ff)(?:[\da-f]{2}:){5}[\da-f]{2}(?![\w:])/gi,
  /(?<=(?<![\w.])(?:10\.\d+|172\.\d+|192\.168)\.\d+\.)\d+(?![\w.])/g,
  // Dates and times of day.
  /\b\d{4}[-/]\d\d[-/]\d\d(?:T[\d:.]+(?:Z|[-+][\d:]+)?|\b)/g,
  new RegExp(
    String.raw`\b(?:${WEEKDAY},? )?(?:${MONTH} +\d\d?,?|\d\d? ${MONTH})(?: +\d\d:\d\d(?::\d\d)?(?: [A-Z]{3,4})?)?(?: \d{4})?\b`,
    "g",
  ),
  /(?<![\w:])\d+:\d\d:\d\d(?:[.,]\d+)*(?![\w:])/g,
  // A log line's stamp. "[3]" is more likely an index.
  /(?<=^\[ *)(?:\d+\.\d+|\d{3,}|(?<= )\d+)(?= ?m?s?\])|(?<=^[EWIDV] \()\d+(?=\))/g,
  // A measured time has a name that says so. "period 100 ms" and "timeout=5" are settings.
  new RegExp(
    `(?<=(?<![a-z])${TIME_NAME}(?:_${TIME_UNIT})?"? ?[=:]? *)(?:${NUMBER} ?${TIME_UNIT},? )*${NUMBER}(?:${TIME_UNIT}${NUMBER})*`,
    "gi",
  ),
  new RegExp(
    String.raw`(?<=\b(?:in|after|up|t ?=|real|user|sys)\s*)(?:${NUMBER} ?${TIME_UNIT},? ?)*${NUMBER}(?= ?${TIME_UNIT}\b)`,
    "gi",
  ),
  /\b\d+m\d+\.\d+(?=s\b)/g,
  // A pointer has a name that says so, or the length of a host's. Any other hex number may be a register or a checksum.
  new RegExp(
    String.raw`(?<=(?:(?<![a-z])${ADDRESS_NAME}|@)"? ?[=:]? *)0x(?!0+\b)[\da-f]{6,16}\b|\b0x[57][\da-f]{11}\b`,
    "gi",
  ),
  /(?<=\bpid[ =:]+)\d{2,}\b(?!\.\d)/gi,
];

/** A number, with the letters of a hash or of hex digits. */
const VALUE = /(?:(?<!\w)[-+])?(?:\b(?:0x)?[\da-f]*\d[\da-f]*\b(?!\.\d)|\d+(?:\.\d+)*)/gi;

/** The line without its values. Two readings of one quantity have the same shape. */
function shapeOf(line: string): string {
  return line.replace(VALUE, VARIES).replace(/\s+/g, "");
}

function withoutKnownVariation(line: string): string {
  return KNOWN_TO_VARY.reduce(
    (rest, pattern) => rest.replace(pattern, (found) => found.replace(/\S+/g, VARIES)),
    line.trim(),
  );
}

/** Names each line by its shape, and by how many of that shape came before it. */
function keyed(request: string, lines: string[]): { key: string; seen: string; line: string }[] {
  const counts = new Map<string, number>();
  return lines
    .filter((line) => line.length <= LINE_CHARACTERS)
    .map((seen) => {
      const line = withoutKnownVariation(seen);
      const shape = shapeOf(line);
      counts.set(shape, (counts.get(shape) ?? 0) + 1);
      return { key: `${request} ${counts.get(shape)} ${shape}`, seen: seen.trim(), line };
    });
}

function isLogLine(line: string): boolean {
  return /^(?:[EWIDV] \(\d|\[ *\d+\.\d+\])/.test(line) || (/^[\d[]/.test(line) && levelOf(line) !== undefined);
}

/** Picks from a call's output the lines that the same call should print again. */
export class StableLines {
  private readonly source: TextSource;
  /** How often the device printed a line of each shape by itself. */
  private readonly unasked = new Map<string, number>();
  /** For each line of a repeated call's answer, which of its values were seen to differ. */
  private readonly differing = new Map<string, Set<number>>();

  constructor(source: TextSource) {
    this.source = source;
  }

  /** The first whole lines of a range. */
  linesOf(from: number, to: number): string[] {
    const start = Math.max(from, this.source.journal.start);
    if (start >= to) return [];
    const { text } = excerpt(this.source, "text", start, Math.min(to, start + SEARCHED_BYTES), 4 * SEARCHED_BYTES);
    return text.split("\n").slice(0, -1);
  }

  /** Whether the byte before this offset ends a line. */
  endsLine(offset: number): boolean {
    return /[\r\n]/.test(readBytes(this.source.journal, offset - 1, offset).toString());
  }

  /** Notes the output between two calls. Unless the first call had `ended`, a line that comes once may be its tail. */
  noteBetweenCalls(from: number, to: number, ended: boolean): void {
    for (const line of this.linesOf(from, to)) {
      const shape = shapeOf(line.slice(0, LINE_CHARACTERS));
      this.unasked.set(shape, (this.unasked.get(shape) ?? 0) + (ended ? 2 : 1));
    }
  }

  /** Notes which values differ between two answers to one request. */
  noteDifferences(request: string, earlier: string[], later: string[]): void {
    const before = new Map(keyed(request, earlier).map(({ key, line }) => [key, line.match(VALUE) ?? []]));
    for (const { key, line } of keyed(request, later)) {
      for (const [index, value] of (line.match(VALUE) ?? []).entries()) {
        if ((before.get(key)?.[index] ?? value) !== value)
          this.differing.set(key, (this.differing.get(key) ?? new Set()).add(index));
      }
    }
  }

  /**
   * `typed` may be among the lines, as its echo. A stamped log line may come from another task, so it is picked only
   * with `orLogLines`, and only if the answer has nothing else.
   */
  pick(lines: string[], typed: string, { request = "", orLogLines = false } = {}): { pattern: string; seen: string }[] {
    const echoes = typed.split(/[\r\n]+/).flatMap((line) => line.trim() || []);
    const isEcho = (line: string): boolean =>
      echoes.some((echo) => line.endsWith(echo) && /(?:^|[>#$%:]|\.\.\.) *$/.test(line.slice(0, -echo.length)));
    const candidates = keyed(request, lines)
      .filter(({ seen }) => !/[\p{Cc}\p{Co}\ufffd]/u.test(seen.replaceAll("\t", "")) && !isEcho(seen))
      .filter(({ seen }) => (this.unasked.get(shapeOf(seen)) ?? 0) < 2)
      .map(({ key, seen, line }) => {
        let index = 0;
        const marked = line.replace(VALUE, (value) => (this.differing.get(key)?.has(index++) ? VARIES : value));
        return { pattern: patternOf(marked), seen };
      })
      .filter(({ pattern }) => /[\p{L}\d]/u.test(pattern));
    const answer = candidates.filter(({ seen }) => !isLogLine(seen));
    const picked = answer.length === 0 && orLogLines ? candidates : answer;
    // How often a line repeats may depend on timing.
    return [...new Map(picked.map((line) => [line.pattern, line])).values()];
  }
}
