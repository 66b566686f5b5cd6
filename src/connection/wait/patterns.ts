import { invalidArgument } from "../../base/errors.ts";
import { globToRegex } from "../../base/glob.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import { decodePayload } from "../../protocol/payload.ts";
import type { TextSource } from "../../text/excerpt.ts";
import type { StreamText } from "../../text/match-stream.ts";
import { LiteralMatcher, type Match, type Matcher, RegexMatcher } from "../../text/matchers.ts";
import { LineRegex } from "../../text/regex.ts";
import type { Typed } from "../exec/echo.ts";
import type { Condition, Hit } from "./follow.ts";
import { PrimedStream } from "./primed-stream.ts";

export const MATCH_MODES = ["literal", "regex", "glob", "hex"] as const;

export interface PatternArguments {
  until?: string[];
  fail_on?: string[];
  match?: (typeof MATCH_MODES)[number];
}

/** An unfinished line is tried after this much silence, so that `t=(\d+)` does not capture half a number. */
const UNFINISHED_LINE_MS = 20;
/** How far past a wait's start a match that began before it is looked for. */
const ACROSS_BYTES = 16 * 1024;

function literalOf(pattern: string, argument: string): string {
  if (!/[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]/.test(pattern)) return pattern.replace(/\r\n?/g, "\n");
  throw invalidArgument(
    `${argument} holds a control character, and those are removed before text is matched.`,
    'Leave it out, or give the bytes with match: "hex".',
  );
}

/** A call's `until` and `fail_on`, checked and compiled. */
export class Patterns {
  /** The patterns as given. `fail_on` comes first, because it wins a tie. */
  private readonly sources: string[];
  private readonly failOnCount: number;
  private readonly raw: boolean;
  private readonly newMatcher: () => Matcher;
  /** The length of the longest possible match. */
  private readonly maxMatchLength: number;

  private constructor(
    { until = [], fail_on = [], match }: PatternArguments,
    newMatcher: () => Matcher,
    maxMatchLength: number,
  ) {
    this.maxMatchLength = maxMatchLength;
    this.sources = [...fail_on, ...until];
    this.failOnCount = fail_on.length;
    this.raw = match === "hex";
    this.newMatcher = newMatcher;
  }

  static async compile(args: PatternArguments): Promise<Patterns | undefined> {
    const { until = [], fail_on = [], match = "literal" } = args;
    const listed = [
      ...fail_on.map((source) => [source, "fail_on"] as const),
      ...until.map((source) => [source, "until"] as const),
    ];
    if (listed.length === 0) return undefined;
    if (match === "regex" || match === "glob") {
      const regexes = await Promise.all(
        listed.map(([source, argument]) =>
          LineRegex.compile(match === "glob" ? globToRegex(source) : source, argument),
        ),
      );
      return new Patterns(args, () => new RegexMatcher(regexes), ACROSS_BYTES);
    }
    const literals = listed.map(([source, argument]) => {
      const literal =
        match === "hex" ? decodePayload(source, "hex", argument).toString("latin1") : literalOf(source, argument);
      if (!literal) throw invalidArgument(`${argument} holds a pattern with no bytes.`, "Remove it.");
      return literal;
    });
    return new Patterns(args, () => new LiteralMatcher(literals), Math.max(...literals.map(({ length }) => length)));
  }

  /** Matches within one frame. `next` is the frame's end. */
  inFrame(payload: Buffer, next: number): Hit | undefined {
    const matcher = this.newMatcher();
    const text = this.raw ? payload.toString("latin1") : payload.toString().replace(/\r\n?/g, "\n");
    const match = matcher.push({ text, index: 0 }) ?? matcher.tryUnfinished?.();
    return match && this.hit(match, next);
  }

  /** Matches in the output after `from`, but never in the echo of `typed`. */
  condition(source: TextSource, from: number, typed?: Typed): Condition {
    return this.raw
      ? this.inBytes(this.newMatcher())
      : this.inText(new PrimedStream(source, from, typed), this.newMatcher());
  }

  /**
   * Finds a match that starts before `from` and ends after it, because an earlier read may have stopped in the middle of
   * a marker. Returns undefined if the text before `from` matches by itself: that match belonged to the earlier read.
   */
  across(source: TextSource, from: number): Condition | undefined {
    const matcher = this.newMatcher();
    const text = new PrimedStream(source, from);
    const tail = this.raw
      ? readBytes(source.journal, Math.max(source.start, from - this.maxMatchLength), from).toString("latin1")
      : text.lead.text.slice(-this.maxMatchLength);
    const lead = { text: tail, index: (this.raw ? from : text.stream.length) - tail.length };
    if (!tail || (matcher.push(lead) ?? matcher.tryUnfinished?.())) return undefined;
    let near: Condition | undefined = this.raw ? this.inBytes(matcher) : this.inText(text, matcher);
    return {
      push(block) {
        if (block.offset > from + ACROSS_BYTES) near = undefined;
        return near?.push(block);
      },
      quiet: (silenceMs) => near?.quiet?.(silenceMs),
    };
  }

  private inBytes(matcher: Matcher): Condition {
    return {
      push: ({ bytes, offset }) => {
        const match = matcher.push({ text: bytes.toString("latin1"), index: offset });
        return match && this.hit(match, match.end);
      },
    };
  }

  private inText(text: PrimedStream, matcher: Matcher): Condition {
    const located = (match: Match | undefined): Hit | undefined =>
      match && this.hit(match, text.stream.offsetAt(match.end));
    const search = (pieces: StreamText[]): Match | undefined =>
      pieces.reduce<Match | undefined>((match, piece) => match ?? matcher.push(piece), undefined);
    const quiet = (silenceMs: number): Hit | number | undefined =>
      silenceMs < UNFINISHED_LINE_MS
        ? UNFINISHED_LINE_MS
        : located(search(text.echo?.release() ?? []) ?? matcher.tryUnfinished?.());
    const push: Condition["push"] = (block) => located(search(text.push(block)));
    return matcher.tryUnfinished ? { push, quiet, settles: true } : { push, ...(text.echo && { quiet }) };
  }

  private hit({ pattern, groups }: Match, next: number): Hit {
    return { stop: pattern < this.failOnCount ? "fail" : "match", next, matched: this.sources[pattern], groups };
  }
}
