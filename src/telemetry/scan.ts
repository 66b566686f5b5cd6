import type { TimeSlicer } from "../base/time-slices.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { eventsNamed, type JournalReader, outputStartOf } from "../journal/records.ts";
import type { LineSink } from "../text/carriage-return-lines.ts";
import type { TextSource } from "../text/excerpt.ts";
import { TerminalModes } from "../text/terminal-modes.ts";
import { TextView } from "../text/text-view.ts";
import { type Sample, SampleParser } from "./sample-parser.ts";
import type { Layout, Survey } from "./survey.ts";

/** How much is parsed between checks for whether to yield. */
const SLICE_BYTES = 8 * 1024;
/** How far after a boot a header of column names is looked for. */
const HEADER_BYTES = 16 * 1024;
/** The most that is kept of an unfinished line. It exceeds the parser's limit, so a cut line is still rejected. */
const KEPT_CHARACTERS = 128 * 1024;

/** Feeds a parser a journal's whole lines, from an offset on. It can go on as the journal grows. */
export class LineFeed {
  readonly parser: SampleParser;
  /** The offset up to which the journal has been read. */
  position: number;
  /** How many lines were not blank. */
  count = 0;
  /** What the output has set on its terminal, such as the alternate screen. */
  modes = new TerminalModes();
  private readonly width: number;
  private view: TextView;
  private wallUs = 0;
  private unfinished = "";
  private partialLine: boolean;

  constructor({ journal, width }: TextSource, from: number, parser: SampleParser) {
    this.parser = parser;
    this.position = from;
    this.width = width;
    this.view = this.newView();
    // Skip a line that the range starts inside, since it could begin with half a number.
    this.partialLine = from > 0 && !/[\r\n]/.test(readBytes(journal, from - 1, from).toString());
  }

  async readTo(journal: JournalReader, to: number, slicer: TimeSlicer): Promise<void> {
    for (const record of journal.records(this.position, to)) {
      if (record.kind === "received") {
        if (record.offset > this.position) this.skipGap();
        this.wallUs = record.wallUs;
        this.position = record.offset + record.bytes.length;
        for (let at = 0; at < record.bytes.length; at += SLICE_BYTES) {
          this.view.push(record.bytes.subarray(at, at + SLICE_BYTES), record.offset + at, record);
          if (slicer.due) await slicer.pause();
        }
      } else if (record.kind === "event" && ["open", "boot", "disconnect"].includes(record.event)) {
        // Ignore a boot that was detected after it began: a line of the new boot may already be under way.
        if (record.event === "boot" && record.detail.from < record.offset) continue;
        this.finish();
        this.partialLine = false;
        this.modes = new TerminalModes();
        this.parser.restart();
      } else if (record.kind === "event" && record.event === "exit") {
        this.finish(true);
      }
    }
    if (this.position >= to) return;
    this.skipGap();
    this.position = to;
  }

  /** Ends the unfinished line. It is parsed only if it is known to be `whole`, or closes a JSON object. */
  finish(whole = false): void {
    this.view.peek(this.lines);
    if (whole || this.unfinished.endsWith("}")) this.lines("\n", []);
    this.unfinished = "";
    this.view = this.newView();
  }

  private skipGap(): void {
    this.finish();
    this.partialLine = true;
  }

  private readonly lines: LineSink = (text, marks) => {
    const parts = (this.unfinished + text).split("\n");
    this.unfinished = (parts.pop() ?? "").slice(0, KEPT_CHARACTERS);
    for (const line of parts) {
      if (line.trim()) this.count++;
      if (!this.partialLine) this.parser.push(line, marks[0]?.stamp.wallUs ?? this.wallUs);
      this.partialLine = false;
    }
  };

  private newView(): TextView {
    return new TextView(this.width, {
      lines: this.lines,
      escape: (sequence, end) => this.modes.escape(sequence, end),
    });
  }
}

/** A feed that passes the samples from `from` on to `sink`. Its parser knows the column names that their boot printed. */
export async function startFeed(
  source: TextSource,
  from: number,
  layout: Layout,
  sink: (sample: Sample) => void,
  slicer: TimeSlicer,
): Promise<LineFeed> {
  let inRange = false;
  const parser = new SampleParser((sample) => inRange && sink(sample), layout);
  for (const record of eventsNamed(source.journal, "open", "boot")) {
    if (record.offset > from) continue;
    const start = outputStartOf(record);
    const header = new LineFeed(source, start, parser);
    await header.readTo(source.journal, Math.min(from, start + HEADER_BYTES), slicer);
    header.finish();
    break;
  }
  inRange = true;
  parser.survey.forgetUnread();
  return new LineFeed(source, from, parser);
}

/** Passes every sample in a range of a journal to `sink`, oldest first. Returns the number of lines, and what they show. */
export async function scanSamples(
  source: TextSource,
  { from, to }: { from: number; to: number },
  layout: Layout,
  sink: (sample: Sample) => void,
  slicer: TimeSlicer,
): Promise<{ lines: number; survey: Survey }> {
  const feed = await startFeed(source, from, layout, sink, slicer);
  await feed.readTo(source.journal, to, slicer);
  feed.finish();
  return { lines: feed.count, survey: feed.parser.survey };
}
