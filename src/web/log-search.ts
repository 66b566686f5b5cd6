import type { RE2JS } from "re2js";
import { invalidArgument } from "../base/errors.ts";
import { escapeRegex } from "../base/escape-regex.ts";
import { TimeSlicer } from "../base/time-slices.ts";
import { searchLog } from "../connection/log/search.ts";
import type { Window } from "../connection/log/windows.ts";
import type { TextSource } from "../text/excerpt.ts";
import { compileRegex, LineRegex, searchWithTimeLimit } from "../text/regex.ts";
import type { LogLine, LogPage, LogQuery } from "./log-messages.ts";
import { pageAround, rowsOf } from "./log-pages.ts";

const REPORT_MS = 100;
const MAX_HITS_IN_LINE = 50;

/**
 * One run of `log`'s search, whose matches a person steps through. It keeps only a count for each window of the journal,
 * and finds a match again when it is asked for, so a million matches need no more memory than a thousand.
 */
export class LogSearch {
  private readonly source: TextSource;
  private readonly grep: LineRegex;
  /** The same pattern, for the places of its matches within a line. */
  private readonly highlighter: RE2JS;
  /** The windows with matches, newest first. `matches` includes those of the newer windows. */
  private readonly windows: (Window & { matches: number })[] = [];

  private constructor(source: TextSource, grep: LineRegex, highlighter: RE2JS) {
    this.source = source;
    this.grep = grep;
    this.highlighter = highlighter;
  }

  static async compile(source: TextSource, { text, regex, matchCase }: LogQuery): Promise<LogSearch> {
    const pattern = regex ? text : escapeRegex(text);
    const grep = await LineRegex.compile(pattern, "This", !matchCase);
    return new LogSearch(source, grep, await compileRegex(pattern, "This", { ignoreCase: !matchCase }));
  }

  get matches(): number {
    return this.windows.at(-1)?.matches ?? 0;
  }

  /** Searches from the newest line to the oldest. `report` gets the share that is done, also at the first match. */
  async run(signal: AbortSignal, report: (searched: number) => void): Promise<void> {
    const { start, end } = this.source.journal;
    let reportedMs = performance.now();
    const progress = (window: Window, matches: number): void => {
      signal.throwIfAborted();
      const isFirst = this.matches === 0 && matches > 0;
      if (matches > this.matches) this.windows.push({ ...window, matches });
      if (window.from === start || (!isFirst && performance.now() - reportedMs < REPORT_MS)) return;
      reportedMs = performance.now();
      report((end - window.from) / (end - start));
    };
    const countOnly = { lines: 0, maxBytes: 0, context: 0, timed: false };
    await searchLog(
      this.source,
      { from: start, to: end, grep: this.grep, progress, ...countOnly },
      new TimeSlicer(signal),
    );
    report(1);
  }

  /** The page around a match, read from `current`, which may have grown since the search began. */
  pageOfMatch(current: TextSource, number: number): LogPage {
    const index = this.windows.findIndex(({ matches }) => matches > number);
    const [window, newer] = [this.windows[index], this.windows[index - 1]?.matches ?? 0];
    const line = window && this.matchesOf(window, window.matches - newer).at(newer - number - 1);
    if (!line) throw invalidArgument("That match has left the journal.", "Search again.");
    const page = pageAround(current, line.offset);
    // The rows that a full-screen program draws can share an offset.
    const exact = page.rows.findIndex((row) => "text" in row && row.offset === line.offset && row.text === line.text);
    return exact < 0 ? page : { ...page, target: exact };
  }

  /** Adds `hits` to the lines that match. */
  highlight({ rows }: LogPage): void {
    const lines = rows.filter((row) => "text" in row);
    for (const line of this.matching(lines))
      line.hits = searchWithTimeLimit(line.text.length * this.grep.steps, () => this.hitsIn(line.text));
  }

  private matchesOf(window: Window, count: number): LogLine[] {
    const lines = rowsOf(this.source, window).filter((row) => "text" in row);
    const matches = this.matching(lines);
    // A window can end inside a very long line, and the search also counts a match across that cut.
    return matches.length < count ? [...matches, ...lines.slice(-1)] : matches;
  }

  private matching(lines: LogLine[]): LogLine[] {
    return this.grep.matching(lines.map(({ text }) => `${text}\n`).join("")).flatMap(([index]) => lines[index] ?? []);
  }

  private hitsIn(text: string): [number, number][] {
    const hits: [number, number][] = [];
    const matcher = this.highlighter.matcher(text);
    while (hits.length < MAX_HITS_IN_LINE && matcher.find()) hits.push([matcher.start(), matcher.end()]);
    return hits.filter(([start, end]) => end > start);
  }
}
