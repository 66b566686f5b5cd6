import type { TimeSlicer } from "../base/time-slices.ts";
import type { Output } from "../connection/output.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { eventsNamed, outputStartOf } from "../journal/records.ts";
import type { LineSink } from "../text/carriage-return-lines.ts";
import { TextView } from "../text/text-view.ts";
import { type Sample, SampleParser } from "./sample-parser.ts";
import type { Layout, Survey } from "./survey.ts";

/** How much is parsed between checks for whether to yield. */
const SLICE_BYTES = 8 * 1024;
/** How far after a boot a header of column names is looked for. */
const HEADER_BYTES = 16 * 1024;
/** The most that is kept of an unfinished line. It exceeds the parser's limit, so a cut line is still rejected. */
const KEPT_CHARACTERS = 128 * 1024;

/** Feeds a parser the whole lines of a range, and counts those that are not blank. */
async function feed(
  output: Output,
  from: number,
  to: number,
  parser: SampleParser,
  slicer: TimeSlicer,
): Promise<number> {
  const { journal } = output;
  let [count, next, wallUs] = [0, from, 0];
  let unfinished = "";
  // Skip a line that the range starts inside, since it could begin with half a number.
  let partialLine = from > 0 && !/[\r\n]/.test(readBytes(journal, from - 1, from).toString());
  const lines: LineSink = (text, marks) => {
    const parts = (unfinished + text).split("\n");
    unfinished = (parts.pop() ?? "").slice(0, KEPT_CHARACTERS);
    for (const line of parts) {
      if (line.trim()) count++;
      if (!partialLine) parser.push(line, marks[0]?.stamp.wallUs ?? wallUs);
      partialLine = false;
    }
  };
  let view = new TextView(output.width, { lines });
  const finish = (whole: boolean): void => {
    view.peek(lines);
    if (whole || unfinished.endsWith("}")) lines("\n", []);
    unfinished = "";
    view = new TextView(output.width, { lines });
  };

  for (const record of journal.records(from, to)) {
    if (record.kind === "received") {
      if (record.offset > next) {
        finish(false);
        partialLine = true;
      }
      wallUs = record.wallUs;
      next = record.offset + record.bytes.length;
      for (let at = 0; at < record.bytes.length; at += SLICE_BYTES) {
        view.push(record.bytes.subarray(at, at + SLICE_BYTES), record.offset + at, record);
        if (slicer.due) await slicer.pause();
      }
    } else if (record.kind === "event" && ["open", "boot", "disconnect"].includes(record.event)) {
      // Ignore a boot that was detected after it began: a line of the new boot may already be under way.
      if (record.event === "boot" && record.detail.from < record.offset) continue;
      finish(false);
      partialLine = false;
      parser.restart();
    } else if (record.kind === "event" && record.event === "exit") {
      finish(true);
    }
  }
  finish(false);
  return count;
}

/** Passes every sample in a range of a journal to `sink`, oldest first. Returns the number of lines, and what they show. */
export async function scanSamples(
  output: Output,
  { from, to }: { from: number; to: number },
  layout: Layout,
  sink: (sample: Sample) => void,
  slicer: TimeSlicer,
): Promise<{ lines: number; survey: Survey }> {
  let inRange = false;
  const parser = new SampleParser((sample) => inRange && sink(sample), layout);
  for (const record of eventsNamed(output.journal, "open", "boot")) {
    if (record.offset > from) continue;
    const start = outputStartOf(record);
    await feed(output, start, Math.min(from, start + HEADER_BYTES), parser, slicer);
    break;
  }
  inRange = true;
  parser.survey.forgetUnread();
  return { lines: await feed(output, from, to, parser, slicer), survey: parser.survey };
}
