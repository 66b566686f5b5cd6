import type { RE2JS } from "re2js";
import { codeOf } from "../../base/errors.ts";
import type { StreamText } from "../../text/match-stream.ts";
import { compileRegex, searchWithTimeLimit } from "../../text/regex.ts";

/**
 * How far before the newest text a match can begin. Searching again is slow, so few patterns get the long reach.
 * @limit expty: characters in a match.
 * @past Not found.
 */
const REACH = 4 * 1024;
/** @limit expty: characters in a match of a pattern that can cross lines. @past Not found. */
const LONG_REACH = 64 * 1024;
const CROSSES_LINES = /\\[nSWD]|\[\^|\(\?\w*s|\n/;
/** Detects lookaround and backreferences. Such a pattern is meant as a regex, although RE2 rejects it. */
const BACKTRACKS = /\(\?(?:<?[=!]|P=)|\\[1-9]/;
/** Detects a pattern such as `# $`, which as plain text would match `# $HOME`. */
const ENDS_IN_ANCHOR = /\s\$$/;
/** How many empty matches to skip. A pattern such as `(y/n)?` matches the empty string at every position. */
const EMPTY_MATCHES_SKIPPED = 64;

/** A pattern that matches as plain text, and also as a regex if it is a valid one. */
export interface ListedPattern {
  source: string;
  plain: boolean;
  regex: RE2JS | undefined;
  reach: number;
}

export interface ListedMatch {
  /** The pattern's index in the list. */
  pattern: number;
  start: number;
  end: number;
  text: string;
  /** True if the match reaches the end of the text, so more text could lengthen or undo it. */
  tentative: boolean;
}

export async function listedPattern(source: string, argument: string): Promise<ListedPattern> {
  // Python spells the end of the text \Z.
  const translated = source.replace(/\\./gs, (escaped) => (escaped === "\\Z" ? "\\z" : escaped));
  const regex = await compileRegex(translated, argument).catch((error: unknown) => {
    if (codeOf(error) !== "invalid_argument" || BACKTRACKS.test(source)) throw error;
    return undefined;
  });
  const plain = !regex || !ENDS_IN_ANCHOR.test(source);
  return { source, plain, regex, reach: CROSSES_LINES.test(source) ? LONG_REACH : REACH };
}

/**
 * Finds the first non-empty match. With `cut`, the first character is only context, so that `^` does not match there.
 */
function search(regex: RE2JS, text: string, cut: boolean): [start: number, end: number] | undefined {
  if (!regex.test(text)) return undefined;
  const matcher = regex.matcher(text);
  let found = matcher.find(Number(cut));
  for (let skipped = 0; found && skipped < EMPTY_MATCHES_SKIPPED; skipped++, found = matcher.find())
    if (matcher.end() > matcher.start()) return [matcher.start(), matcher.end()];
  return undefined;
}

/** Matches across lines, in text that arrives in pieces. `^` and `$` are the ends of all that has arrived. */
export class ListedMatcher {
  private readonly patterns: readonly ListedPattern[];
  private text = "";
  private end = 0;

  constructor(patterns: readonly ListedPattern[]) {
    this.patterns = patterns;
  }

  /** Returns the matches of the first `count` patterns in list order, up to the first that more text cannot change. */
  push({ text, index }: StreamText, count = this.patterns.length): ListedMatch[] {
    this.text = (index === this.end ? this.text.slice(-LONG_REACH - 1) : "") + text;
    this.end = index + text.length;
    const patterns = this.patterns.slice(0, count);
    const steps = patterns.reduce(
      (sum, { regex, reach }) => sum + (regex?.programSize() ?? 0) * Math.min(this.text.length, text.length + reach),
      0,
    );
    return searchWithTimeLimit(steps, () => this.findInOrder(patterns, text.length));
  }

  private findInOrder(patterns: readonly ListedPattern[], fresh: number): ListedMatch[] {
    const matches: ListedMatch[] = [];
    for (const [pattern, listed] of patterns.entries()) {
      const match = this.find(listed, fresh);
      if (match) matches.push({ pattern, ...match });
      if (match && !match.tentative) break;
    }
    return matches;
  }

  private find(
    { source, plain, regex, reach }: ListedPattern,
    fresh: number,
  ): Omit<ListedMatch, "pattern"> | undefined {
    const window = this.text.slice(-fresh - reach - 1);
    const cut = window.length > fresh + reach;
    const at = (start: number, end: number, tentative: boolean): Omit<ListedMatch, "pattern"> => {
      const index = this.end - window.length;
      return { start: index + start, end: index + end, text: window.slice(start, end), tentative };
    };
    const plainAt = plain ? window.indexOf(source) : -1;
    if (plainAt >= 0) return at(plainAt, plainAt + source.length, false);
    if (!regex) return undefined;
    const found = search(regex, window, cut);
    if (found) return at(...found, found[1] === window.length);
    // As in Python and Perl, `$` also matches before a final line end.
    const beforeLineEnd = window.endsWith("\n") && source.includes("$") && search(regex, window.slice(0, -1), cut);
    return beforeLineEnd ? at(...beforeLineEnd, true) : undefined;
  }
}
