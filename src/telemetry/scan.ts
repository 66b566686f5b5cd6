import type { Breather } from "../base/breather.ts";
import type { Output } from "../connection/output.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { eventsNamed, outputStartOf } from "../journal/records.ts";
import type { LineSink } from "../text/returned-lines.ts";
import { TextView } from "../text/text-view.ts";
import { type Sample, SampleParser } from "./sample-parser.ts";

/** Parsed between two looks at the time. */
const SLICE_BYTES = 8 * 1024;
/** How far after a boot a header of column names is looked for. */
const HEADER_BYTES = 16 * 1024;
/** Beyond what the parser takes. */
const KEPT_CHARACTERS = 128 * 1024;

/** Feeds a parser the whole lines of a range, and counts those that are not blank. */
async function feed(
  output: Output,
  from: number,
  to: number,
  parser: SampleParser,
  breather: Breather,
): Promise<number> {
  const { journal } = output;
  let [count, next, wallUs] = [0, from, 0];
  let unfinished = "";
  // Half a line could hold half a number.
  let cut = from > 0 && !/[\r\n]/.test(readBytes(journal, from - 1, from).toString());
  const lines: LineSink = (text, marks) => {
    const parts = (unfinished + text).split("\n");
    unfinished = (parts.pop() ?? "").slice(0, KEPT_CHARACTERS);
    for (const line of parts) {
      if (line.trim()) count++;
      if (!cut) parser.push(line, marks[0]?.stamp.wallUs ?? wallUs);
      cut = false;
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
        cut = true;
      }
      wallUs = record.wallUs;
      next = record.offset + record.bytes.length;
      for (let at = 0; at < record.bytes.length; at += SLICE_BYTES) {
        view.push(record.bytes.subarray(at, at + SLICE_BYTES), record.offset + at, record);
        if (breather.due) await breather.breathe();
      }
    } else if (record.kind === "event" && ["open", "boot", "disconnect"].includes(record.event)) {
      // A boot that began earlier is noticed when a new line may have begun.
      if (record.event === "boot" && record.detail.from < record.offset) continue;
      finish(false);
      cut = false;
      parser.restart();
    } else if (record.kind === "event" && record.event === "exit") {
      finish(true);
    }
  }
  finish(false);
  return count;
}

/** Hands on every sample of a range of a journal, oldest first. Returns the number of lines. */
export async function scanSamples(
  output: Output,
  { from, to }: { from: number; to: number },
  sink: (sample: Sample) => void,
  breather: Breather,
): Promise<number> {
  let reached = false;
  const parser = new SampleParser((sample) => reached && sink(sample));
  for (const record of eventsNamed(output.journal, "open", "boot")) {
    if (record.offset > from) continue;
    const start = outputStartOf(record);
    await feed(output, start, Math.min(from, start + HEADER_BYTES), parser, breather);
    break;
  }
  reached = true;
  return feed(output, from, to, parser, breather);
}
