import { ChunkSizer, type TimeSlicer } from "../../base/time-slices.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import type { JournalReader } from "../../journal/records.ts";
import type { TextSource } from "../../text/excerpt.ts";
import { LOG_LEVELS, type LogLevel, levelOf } from "../../text/log-level.ts";
import { type IndexedLine, indexedLines, type LineRegex } from "../../text/regex.ts";
import { type Line, linesOf, textOf, WINDOW_BYTES, type Window, windowsBackward } from "./windows.ts";

export interface Search {
  from: number;
  to: number;
  /** How many of the newest lines, or matches, to return. */
  lines: number;
  /** Collecting stops once the lines exceed this size. */
  maxBytes: number;
  grep?: LineRegex;
  /** Keep lines of this level or a more severe one. */
  level?: LogLevel;
  context: number;
  /** Look only at this many of the newest lines. */
  lastN?: number;
  timed: boolean;
  /** Called for each window that has been searched, newest first, with the count of matches so far. */
  progress?(window: Window, matches: number): void;
}

export interface SearchResult {
  /** Oldest first. `afterGap` marks a line that does not follow the one before it. */
  lines: (Line & { afterGap?: boolean })[];
  /** With a filter, the count of matches among all lines searched. */
  matches?: number;
  /** True if `maxBytes` was reached before `lines`. */
  overflowed: boolean;
  reachedStart: boolean;
}

/** How far a match may reach to either side of a cut in a line that is longer than a window. */
const SEAM_BYTES = 1024;

/** The offsets at which a connection opened or a board was reset, newest first. An unfinished line ends at each. */
function* freshStarts(journal: JournalReader): Generator<number> {
  for (const { event, offset, detail } of journal.eventsNewestFirst()) {
    if (event === "open" || (event === "boot" && detail.cause !== "reboot")) yield offset;
  }
}

function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** Like `LineRegex.matching`, but in slices, so that a slow regex does not block the event loop. */
async function matchInSlices(
  grep: LineRegex,
  text: string,
  sizer: ChunkSizer,
  slicer: TimeSlicer,
): Promise<IndexedLine[]> {
  const found: IndexedLine[] = [];
  for (let [start, linesBefore] = [0, 0]; start < text.length; ) {
    const lines = text.slice(start, text.indexOf("\n", start + sizer.bytes) + 1 || text.length);
    const beganMs = performance.now();
    for (const [index, line] of grep.matching(lines)) found.push([linesBefore + index, line]);
    sizer.handled(lines.length, beganMs);
    start += lines.length;
    if (start < text.length) linesBefore += countLines(lines);
    if (slicer.due) await slicer.pause();
  }
  return found;
}

/** True if a match spans the cut at `offset` in a very long line, and neither side has one of its own near the cut. */
function matchesAcross(source: TextSource, grep: LineRegex, windowBytes: Buffer, offset: number): boolean {
  const tail = windowBytes.subarray(-SEAM_BYTES);
  const [before, after] = [
    tail.subarray(tail.lastIndexOf("\n") + 1),
    readBytes(source.journal, offset, offset + SEAM_BYTES),
  ];
  const matches = (...parts: Buffer[]): boolean => grep.matching(textOf(source, Buffer.concat(parts))).length > 0;
  return matches(before, after) && !matches(before) && !matches(after);
}

/** A window with the number of its newest line. Numbers rise from 0 towards older lines. */
interface NumberedWindow extends Window {
  newest: number;
  count: number;
}

/** Searches backwards, so the last lines cost the same however long the journal is. Only counting matches reads all of it. */
export async function searchLog(source: TextSource, search: Search, slicer: TimeSlicer): Promise<SearchResult> {
  const { grep, level, lastN = Number.POSITIVE_INFINITY } = search;
  const levels: readonly (LogLevel | undefined)[] | undefined =
    level && LOG_LEVELS.slice(0, LOG_LEVELS.indexOf(level) + 1);
  const filtered = Boolean(grep || levels);
  const context = filtered ? search.context : 0;
  const windows: NumberedWindow[] = [];
  const hits: number[] = [];
  const sizer = new ChunkSizer(WINDOW_BYTES);
  let [matches, bytes, seen] = [0, 0, 0];
  let reachedStart = true;
  const collecting = (): boolean => hits.length < search.lines && bytes <= search.maxBytes;

  const breaks = freshStarts(source.journal);
  for (const { from, to, bytes: raw, endsMidLine } of windowsBackward(source, search.from, search.to, breaks)) {
    if (seen >= lastN || (!filtered && !collecting())) {
      reachedStart = false;
      break;
    }
    const text = textOf(source, raw);
    const candidates = grep ? await matchInSlices(grep, text, sizer, slicer) : indexedLines(text);
    if (grep && endsMidLine && matchesAcross(source, grep, raw, to)) {
      const last = indexedLines(text).at(-1);
      if (last && last[0] !== candidates.at(-1)?.[0]) candidates.push(last);
    }
    // Only a window from which lines may be shown needs numbers, unless `lastN` counts all lines.
    const mayShow = collecting() ? candidates.length > 0 || context > 0 : seen <= (hits.at(-1) ?? 0) + context;
    const numbered = mayShow || search.lastN !== undefined;
    const count = numbered ? countLines(text) : 0;
    if (numbered) windows.push({ from, to, newest: seen, count });
    for (const [index, line] of candidates.reverse()) {
      const number = seen + count - 1 - index;
      if ((numbered && number >= lastN) || (levels && !levels.includes(levelOf(line)))) continue;
      matches++;
      if (!collecting()) continue;
      hits.push(number);
      bytes += line.length + 1;
    }
    seen += count;
    search.progress?.({ from, to }, matches);
    if (slicer.due) await slicer.pause();
  }

  const lines: SearchResult["lines"] = [];
  let [next, shownBytes, windowIndex] = [0, 0, 0];
  let loaded: { index: number; lines: Line[] } | undefined;
  for (const hit of hits) {
    const first = Math.max(next, hit - context);
    const newer = lines.at(-1);
    if (newer && context > 0 && first > next) newer.afterGap = true;
    for (next = first; next <= Math.min(hit + context, seen - 1) && shownBytes <= search.maxBytes; next++) {
      let window = windows[windowIndex];
      while (window && next >= window.newest + window.count) window = windows[++windowIndex];
      if (!window) break;
      if (loaded?.index !== windowIndex) loaded = { index: windowIndex, lines: linesOf(source, window, search.timed) };
      const line = loaded.lines.at(window.newest - next - 1);
      if (line) lines.push(line);
      shownBytes += (line?.text.length ?? 0) + 1;
    }
    if (slicer.due) await slicer.pause();
  }
  return {
    lines: lines.reverse(),
    matches: filtered ? matches : undefined,
    overflowed: shownBytes > search.maxBytes,
    reachedStart: reachedStart && (filtered || matches === hits.length),
  };
}
