// Finds the start of a boot that nothing marked: the first output that does not continue the earlier run.
import type { JournalReader } from "../journal/records.ts";

/** The part of a journal, up to its end, in which the board restarted. */
export interface RestartWindow {
  from: number;
  /** When the restart was asked for, on the wall clock. */
  beganUs: number;
  /** Where an earlier boot of the same firmware begins. The new one will begin with the same line. */
  earlierBoot?: number;
}

interface Line {
  offset: number;
  atUs: number;
  text: string;
}

/** Lines that differ only in their numbers and come at a steady pace, such as a heartbeat. */
interface Series {
  length: number;
  firstUs: number;
  lastUs: number;
  longestGapUs: number;
  /** The last line's first number, for as long as each is above the one before. */
  counter: number | undefined;
}

const HISTORY_BYTES = 16 * 1024;
/** Of a longer window only the end is searched. */
const WINDOW_BYTES = 1024 * 1024;
/** A pause this long ends a line, since the chip may have been halted in the middle of it. */
const PAUSE_US = 50_000;
const LONGEST_PERIOD_US = 5_000_000;
const SHORTEST_SERIES = 3;
/** A periodic line may be this much early or late: a share of its period, and the host's own delay. */
const JITTER = { share: 0.25, us: 30_000 };

const shapeOf = (text: string): string => text.replace(/0x[\da-f]+|-?\d+(?:\.\d+)?/gi, "#").replace(/[ \t]+/g, " ");

function linesOf(journal: JournalReader, from: number, to: number): Line[] {
  const lines: Line[] = [];
  let lastUs = 0;
  for (const { kind, offset, wallUs, ...record } of journal.records(from, to)) {
    if (kind !== "received" || !("bytes" in record)) continue;
    for (const { 0: text, index } of record.bytes.toString("latin1").matchAll(/[^\n]*\n|[^\n]+/g)) {
      const open = lines.at(-1);
      if (open && !open.text.endsWith("\n") && wallUs - lastUs < PAUSE_US) open.text += text;
      else lines.push({ offset: offset + index, atUs: wallUs, text });
      lastUs = wallUs;
    }
  }
  return lines;
}

/** Gives each line its series. A long pause, or a counter that starts again, begins a new one. */
function groupLines(lines: Line[]): Map<Line, Series> {
  const latest = new Map<string, Series>();
  const seriesOf = new Map<Line, Series>();
  for (const line of lines) {
    const shape = shapeOf(line.text);
    const number = Number(/\d[\d:.,]*/.exec(line.text.replace(/\x1b\[[\d;]*\w/g, ""))?.[0].replace(/\D/g, ""));
    let series = latest.get(shape);
    const gapUs = line.atUs - (series?.lastUs ?? 0);
    const usualUs = series && series.length > 1 ? 3 * series.longestGapUs + PAUSE_US : LONGEST_PERIOD_US;
    const countsAgain = series?.counter !== undefined && series.length > 1 && number <= series.counter / 2;
    if (!series || gapUs > Math.min(usualUs, LONGEST_PERIOD_US) || countsAgain) {
      series = { length: 1, firstUs: line.atUs, lastUs: line.atUs, longestGapUs: 0, counter: number };
      latest.set(shape, series);
    } else {
      series.length++;
      series.lastUs = line.atUs;
      series.longestGapUs = Math.max(series.longestGapUs, gapUs);
      series.counter = series.counter !== undefined && number > series.counter ? number : undefined;
    }
    seriesOf.set(line, series);
  }
  return seriesOf;
}

/**
 * The earlier run's periodic lines whose words change, such as "state idle" and "state busy". Their likeness is weak
 * evidence, so they must also keep a period that began before the restart.
 */
function periodicLines(lines: Line[], beganUs: number): Set<Line> {
  const runs = new Map<string, { firstUs: number; lastUs: number; length: number }>();
  const periodic = new Set<Line>();
  for (const line of lines) {
    const { atUs, text } = line;
    const words = shapeOf(text)
      .trim()
      .split(/[ =:,]+/);
    const kind = `${words[0]} ${words.length}`;
    const run = runs.get(kind);
    const gapUs = atUs - (run?.lastUs ?? atUs);
    const periodUs = run && run.length > 1 ? (run.lastUs - run.firstUs) / (run.length - 1) : gapUs;
    if (!run || Math.abs(gapUs - periodUs) > JITTER.share * periodUs + JITTER.us) {
      runs.set(kind, { firstUs: run?.lastUs ?? atUs, lastUs: atUs, length: run ? 2 : 1 });
      continue;
    }
    if (run.length >= SHORTEST_SERIES && run.firstUs + periodUs < beganUs) periodic.add(line);
    run.lastUs = atUs;
    run.length++;
  }
  return periodic;
}

/** The end of a row of dots that is under way at `from`, as firmware prints while it waits for a network. */
function afterProgressDots(lines: Line[], from: number): number {
  const at = from - (lines[0]?.offset ?? from);
  const text = lines.map((line) => line.text).join("");
  return text.endsWith("..", at) ? from + text.slice(at).search(/[^.]|$/) : from;
}

/**
 * The offset of the boot's first byte, or the journal's end if it has not begun. The earlier run began at `runFrom`. A
 * rare line that the old firmware printed just before the halt can pass for the new boot.
 */
export function findBootStart(journal: JournalReader, runFrom: number, window: RestartWindow): number {
  const { beganUs, earlierBoot } = window;
  const earliest = Math.max(window.from, journal.end - WINDOW_BYTES);
  const lines = linesOf(journal, Math.min(earliest, Math.max(runFrom, earliest - HISTORY_BYTES)), journal.end);
  const from = afterProgressDots(lines, earliest);
  const seriesOf = groupLines(lines);
  const periodic = periodicLines(lines, beganUs);
  const restarted = new Set<string>();
  const oldSeries = new Map<string, Series>();
  const isOld = (line: Line): boolean => {
    const shape = shapeOf(line.text);
    // The halt may have cut an old line short.
    if (!line.text.endsWith("\n") && [...oldSeries.keys()].some((old) => old.startsWith(shape))) return true;
    const series = seriesOf.get(line);
    if (!series || restarted.has(shape)) return false;
    // A series that replaces one of the earlier run, or that began long after the call, is the new run's.
    const before = oldSeries.get(shape);
    if (before && before !== series && line.offset >= from) restarted.add(shape);
    const steady = series.length >= SHORTEST_SERIES && series.firstUs <= beganUs + 1.5 * series.longestGapUs;
    if (steady && !restarted.has(shape)) oldSeries.set(shape, series);
    return oldSeries.get(shape) === series || (periodic.has(line) && !restarted.has(shape));
  };
  const fresh = lines.filter((line) => !isOld(line) && line.offset + line.text.length > from);
  const hasText = (line: Line): boolean => line.text.trim() !== "";
  const banner =
    earlierBoot === undefined
      ? undefined
      : linesOf(journal, earlierBoot, Math.min(from, earlierBoot + HISTORY_BYTES)).find(hasText);
  const start = fresh.find(({ text }) => text === banner?.text) ?? fresh[0];
  return start ? Math.max(from, start.offset) : journal.end;
}
