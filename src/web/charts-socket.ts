import * as z from "zod";
import { TimeSlicer } from "../base/time-slices.ts";
import { storedOutput } from "../connection/output.ts";
import type { EventName } from "../journal/events.ts";
import { eventsNamed, type JournalReader } from "../journal/records.ts";
import type { Sample } from "../telemetry/sample-parser.ts";
import { type LineFeed, scanSamples, startFeed } from "../telemetry/scan.ts";
import { type Layout, NO_LAYOUT } from "../telemetry/survey.ts";
import type { TextSource } from "../text/excerpt.ts";
import { type ChartsInput, type ChartsMessage, MAX_CHART_SECONDS } from "./chart-messages.ts";
import type { Journals } from "./journals.ts";
import { linesBack } from "./line-starts.ts";
import type { PageSocket } from "./page-socket.ts";
import { Traces } from "./traces.ts";

const INPUT: z.ZodType<ChartsInput> = z.strictObject({ seconds: z.number().positive().max(MAX_CHART_SECONDS) });
/** The newest output is read however old it is, so that a silent device's last values are shown. */
const FIRST_BYTES = 128 * 1024;
/** How much one reply reads in each direction. */
const STEP_BYTES = 1024 * 1024;
/** A page that is further behind, as after a sleep, starts again from the present. */
const MAX_BEHIND_BYTES = 8 * STEP_BYTES;
const BREAKS = new Set<EventName>(["open", "close", "exit", "disconnect", "lend"]);

type Reading = Omit<ChartsMessage, "now" | "restart">;
const NO_PAST: Pick<Reading, "older" | "breaks"> = { older: [], breaks: [] };

function breaksIn(journal: JournalReader, from: number, to: number): number[] {
  const times: number[] = [];
  for (const record of journal.records(from, to))
    if (record.kind === "event" && BREAKS.has(record.event)) times.push(record.wallUs / 1e6);
  return times;
}

async function traceFeed(
  source: TextSource,
  from: number,
  layout: Layout,
  traces: Traces,
  slicer: TimeSlicer,
): Promise<LineFeed> {
  const sink = (sample: Sample): void => {
    // The numbers in a file that vi shows are no readings.
    if (!feed.modes.fullScreen) traces.add(sample);
  };
  const feed = await startFeed(source, from, layout, sink, slicer);
  return feed;
}

/** Reads a journal's telemetry outwards from its end: forwards as it grows, and backwards as far as the charts show. */
class ChartReader {
  private readonly width: number;
  private readonly feed: LineFeed;
  private readonly traces: Traces;
  private oldest: number;
  /** The longest time that has been read in full. */
  private seconds = 0;

  private constructor(width: number, feed: LineFeed, traces: Traces) {
    this.width = width;
    this.feed = feed;
    this.traces = traces;
    this.oldest = feed.position;
  }

  static async start(journal: JournalReader, slicer: TimeSlicer): Promise<ChartReader> {
    const source = storedOutput(journal);
    const [opening] = eventsNamed(journal, "open");
    const from = Math.max(
      opening?.offset ?? 0,
      linesBack(journal, Math.max(journal.start, journal.end - FIRST_BYTES), 0),
    );
    // A first reading shows which names several sensors share.
    const { survey } = await scanSamples(source, { from, to: journal.end }, NO_LAYOUT, () => {}, slicer);
    const traces = new Traces();
    return new ChartReader(source.width, await traceFeed(source, from, survey.layout, traces, slicer), traces);
  }

  canContinue({ start, end }: JournalReader): boolean {
    return this.feed.position >= Math.max(start, end - MAX_BEHIND_BYTES);
  }

  async read(journal: JournalReader, seconds: number, slicer: TimeSlicer): Promise<Reading> {
    const { feed } = this;
    const [from, to] = [feed.position, Math.min(journal.end, feed.position + STEP_BYTES)];
    await feed.readTo(journal, to, slicer);
    // The lines to come are read by what the lines so far have shown.
    feed.parser.layout = feed.parser.survey.layout;
    // Catching up with the device comes before history.
    const past =
      to === journal.end && seconds > this.seconds ? await this.readOlder(journal, seconds, slicer) : NO_PAST;
    const breaks = [...past.breaks, ...breaksIn(journal, from, to)];
    return { newer: this.traces.take(), older: past.older, breaks, more: to < journal.end || seconds > this.seconds };
  }

  private async readOlder(journal: JournalReader, seconds: number, slicer: TimeSlicer): Promise<typeof NO_PAST> {
    const [wanted, to] = [Math.max(journal.start, journal.offsetAt((Date.now() - seconds * 1000) * 1000)), this.oldest];
    if (wanted >= to) {
      this.seconds = seconds;
      return NO_PAST;
    }
    // Steps meet at the start of a line, so that no reading is cut in two.
    const from = linesBack(journal, Math.max(wanted, to - STEP_BYTES), 0);
    const traces = new Traces();
    const feed = await traceFeed(
      { journal, start: 0, width: this.width },
      from,
      this.feed.parser.layout,
      traces,
      slicer,
    );
    await feed.readTo(journal, to, slicer);
    feed.finish();
    this.oldest = from;
    return { older: traces.take(), breaks: breaksIn(journal, from, to) };
  }
}

/** Answers each request of a page's charts. The telemetry is parsed in this process, so that it never slows the bench. */
export function serveCharts(journals: Journals, name: string, page: PageSocket<ChartsMessage>): void {
  let reader: ChartReader | undefined;
  page.receive(INPUT, async ({ seconds }) => {
    const slicer = new TimeSlicer(page.closed);
    // A connection that has just opened may not be on the disk yet.
    const journal = journals.find(name);
    if (!journal)
      return page.send({ now: Date.now() / 1000, restart: false, newer: [], older: [], breaks: [], more: false });
    const restart = !reader?.canContinue(journal);
    if (!reader || restart) reader = await ChartReader.start(journal, slicer);
    const reading = await reader.read(journal, seconds, slicer);
    await page.send({ now: Date.now() / 1000, restart, ...reading });
  });
}
