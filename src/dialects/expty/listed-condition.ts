import type { Typed } from "../../connection/exec/echo.ts";
import type { Output } from "../../connection/output.ts";
import type { Condition, Hit } from "../../connection/wait/follow.ts";
import { PrimedStream } from "../../connection/wait/primed-stream.ts";
import type { Block } from "../../journal/records.ts";
import type { StreamText } from "../../text/match-stream.ts";
import { type ListedMatch, ListedMatcher, type ListedPattern } from "./listed-matcher.ts";

/** A match at the very end counts after this much silence, so that `#\s*$` does not stop halfway through a line. */
const SILENCE_MS = 20;
/** Under output that never pauses, such a match counts once it has lasted this long. */
const LASTING_MS = 200;
/** In a flood, the wait reads this much further in case a pattern that is listed earlier matches. */
const FLOOD_BYTES = 64 * 1024;

interface Found extends ListedMatch {
  next: number;
  sinceMs: number;
}

/**
 * A wait for listed patterns: the first listed that matches anywhere wins, and `groups[0]` is its text. After `typed`,
 * the first line and any redrawn echo are skipped.
 */
export class ListedCondition implements Condition {
  readonly settles = true;
  private readonly output: Output;
  private readonly patterns: readonly ListedPattern[];
  private readonly matcher: ListedMatcher;
  private readonly text: PrimedStream;
  private readonly beganMs = performance.now();
  /** The index at which the first line continues. It is undefined once that line has ended. */
  private firstLineAt: number | undefined;
  private certain: Found | undefined;
  /** A match that more text could still change. Its pattern is always listed before that of `certain`. */
  private tentative: Found | undefined;
  private decideBy = Number.POSITIVE_INFINITY;

  constructor(output: Output, patterns: readonly ListedPattern[], from: number, typed?: Typed) {
    this.output = output;
    this.patterns = patterns;
    this.matcher = new ListedMatcher(patterns);
    this.text = new PrimedStream(output, from, typed);
    this.firstLineAt = typed && this.text.stream.length;
  }

  push(block: Block): Hit | undefined {
    this.search(this.text.push(block));
    return this.certain?.pattern === 0 || block.offset >= this.decideBy ? this.hit(this.certain) : undefined;
  }

  quiet(silenceMs: number): Hit | number | undefined {
    const nowMs = performance.now();
    const silent = silenceMs >= SILENCE_MS;
    if (silent || nowMs - this.beganMs >= LASTING_MS) this.search(this.text.echo?.release() ?? []);
    const { tentative, certain } = this;
    if (tentative) return silent || nowMs - tentative.sinceMs >= LASTING_MS ? this.hit(tentative) : SILENCE_MS;
    return this.hit(certain) ?? (silent ? undefined : SILENCE_MS);
  }

  private search(pieces: StreamText[]): void {
    for (const piece of pieces.map((each) => this.afterFirstLine(each))) {
      if (!piece.text) continue;
      const before = this.tentative;
      const found = this.matcher.push(piece, this.certain?.pattern).map((match): Found => {
        const lasts = before?.pattern === match.pattern && before.start === match.start;
        const next = this.text.stream.offsetAt(match.end);
        return { ...match, next, sinceMs: lasts ? before.sinceMs : performance.now() };
      });
      this.tentative = found.find(({ tentative }) => tentative);
      this.certain = found.find(({ tentative }) => !tentative) ?? this.certain;
      if (this.certain) this.decideBy = Math.min(this.decideBy, this.output.journal.end + FLOOD_BYTES);
    }
  }

  private afterFirstLine(piece: StreamText): StreamText {
    const { text, index } = piece;
    // A piece at a later index follows an echo, so the first line has already been skipped.
    if (index !== this.firstLineAt) return piece;
    const length = text.indexOf("\n") + 1;
    this.firstLineAt = length > 0 ? undefined : index + text.length;
    return { text: text.slice(length || text.length), index: index + length };
  }

  private hit(found: Found | undefined): Hit | undefined {
    if (!found) return undefined;
    return { stop: "match", next: found.next, matched: this.patterns[found.pattern]?.source, groups: [found.text] };
  }
}
