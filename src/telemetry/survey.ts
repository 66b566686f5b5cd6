// What only many lines together can show: which wordings recur, and which names several sensors share.

/** A name or a line that is seen fewer times is probably part of a log message. */
export const RARE_COUNT = 3;
const MAX_TRACKED = 1024;
/** With more, the sources are a counter, as in "Sample 17: temp=20". */
const MAX_SOURCES = 16;
const EXAMPLE_CHARACTERS = 80;

/** How to read a span's lines, as an earlier reading of them found. */
export interface Layout {
  /** The headings, and the names in freely worded lines, that recur. */
  phrases: ReadonlySet<string>;
  /** The names that several sources print in turn. */
  shared: ReadonlySet<string>;
}

export const NO_LAYOUT: Layout = { phrases: new Set(), shared: new Set() };

export function isSameLayout(a: Layout, b: Layout): boolean {
  const isSame = (x: ReadonlySet<string>, y: ReadonlySet<string>): boolean =>
    x.size === y.size && [...x].every((name) => y.has(name));
  return isSame(a.phrases, b.phrases) && isSame(a.shared, b.shared);
}

export interface Recurring {
  count: number;
  example: string;
}

/** Counts keys in bounded memory. When it is full, the rare keys make room. */
class Tally {
  private readonly seen = new Map<string, Recurring>();
  private refused = 0;

  add(key: string, example: string): void {
    const known = this.seen.get(key);
    if (known) return void known.count++;
    if (this.seen.size >= MAX_TRACKED && ++this.refused % MAX_TRACKED === 0)
      for (const [rare, { count }] of this.seen) if (count < RARE_COUNT) this.seen.delete(rare);
    if (this.seen.size < MAX_TRACKED) this.seen.set(key, { count: 1, example: example.slice(0, EXAMPLE_CHARACTERS) });
  }

  recurring(): [string, Recurring][] {
    return [...this.seen].filter(([, { count }]) => count >= RARE_COUNT);
  }
}

interface Sources {
  last: string;
  /** For each source, its readings, and how many of them followed another source's. */
  counts: Map<string, { readings: number; turns: number }>;
}

/** Sensors take turns. A word that changes only now and then, such as "heating" or "cooling", is one sensor's state. */
function takeTurns({ counts }: Sources): boolean {
  const regular = [...counts.values()].filter(({ turns }) => turns >= RARE_COUNT - 1);
  return (
    counts.size <= MAX_SOURCES &&
    regular.length > 1 &&
    regular.some(({ readings, turns }) => turns >= RARE_COUNT && 2 * turns > readings)
  );
}

export class Survey {
  private readonly phrases = new Tally();
  private unreadLines = new Tally();
  private readonly sources = new Map<string, Sources>();

  get layout(): Layout {
    return {
      phrases: new Set(this.phrases.recurring().map(([name]) => name)),
      shared: new Set([...this.sources].filter(([, sources]) => takeTurns(sources)).map(([name]) => name)),
    };
  }

  /** The recurring lines with numbers that gave no sample, most frequent first. */
  get unread(): Recurring[] {
    return this.unreadLines
      .recurring()
      .map(([, lines]) => lines)
      .sort((a, b) => b.count - a.count);
  }

  forgetUnread(): void {
    this.unreadLines = new Tally();
  }

  addPhrase(words: string): void {
    this.phrases.add(words, "");
  }

  /** Lines that differ only in their numbers count as one. */
  addUnread(line: string): void {
    const start = line.slice(0, 2 * EXAMPLE_CHARACTERS);
    if (/(?<![\p{L}\d])\d/u.test(start))
      this.unreadLines.add(start.replace(/ *[-+]?\b(?:0x)?(?:[\da-fA-F]{2}\b|[\d.]*\d)|\d+/g, "#").slice(0, 40), start);
  }

  addSource(name: string, source: string): void {
    let sources = this.sources.get(name);
    if (!sources) {
      if (source === "" || this.sources.size >= MAX_TRACKED) return;
      sources = { last: "", counts: new Map() };
      this.sources.set(name, sources);
    }
    if (sources.counts.size > MAX_SOURCES) return;
    const count = sources.counts.get(source) ?? { readings: 0, turns: 0 };
    if (count.readings++ === 0) sources.counts.set(source, count);
    if (source !== sources.last) count.turns++;
    sources.last = source;
  }
}
