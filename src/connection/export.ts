import { isUtf8 } from "node:buffer";
import { isoTime } from "../base/clock.ts";
import { TimeSlicer } from "../base/time-slices.ts";
import type { JournalRecord } from "../journal/records.ts";
import type { TextSource } from "../text/excerpt.ts";
import { TextView } from "../text/text-view.ts";
import { type Span, within } from "./moments.ts";

type Exporter = (source: TextSource, span: Span) => Iterable<Buffer | string>;

const PIECE_BYTES = 64 * 1024;

function jsonOf(record: JournalRecord): object {
  const common = { at: isoTime(record.wallUs), mono_us: record.monoUs, type: record.kind, offset: record.offset };
  if (record.kind === "event") return { ...common, event: record.event, detail: record.detail };
  const encoding = isUtf8(record.bytes) ? "utf8" : "base64";
  return { ...common, encoding, data: record.bytes.toString(encoding) };
}

const jsonl: Exporter = function* ({ journal }, span) {
  let lines = "";
  for (const record of journal.records(span.since.offset, span.before.offset)) {
    if (record.kind === "received" || within(span, record)) lines += `${JSON.stringify(jsonOf(record))}\n`;
    if (lines.length < PIECE_BYTES) continue;
    yield lines;
    lines = "";
  }
  yield lines;
};

const text: Exporter = function* ({ journal, width }, { since, before }) {
  const lines: string[] = [];
  const view = new TextView(width, { lines: (more) => lines.push(more) });
  for (const { bytes, offset } of journal.blocks(since.offset, before.offset)) {
    view.push(bytes, offset);
    yield lines.splice(0).join("");
  }
  view.peek((rest) => lines.push(rest));
  yield lines.join("");
};

const raw: Exporter = function* ({ journal }, { since, before }) {
  for (const { bytes } of journal.blocks(since.offset, before.offset)) yield bytes;
};

export const EXPORT_FORMATS = {
  jsonl: { extensions: [".jsonl"], content: jsonl },
  text: { extensions: [".txt", ".log"], content: text },
  raw: { extensions: [".bin", ".raw"], content: raw },
} as const;

export type ExportFormat = keyof typeof EXPORT_FORMATS;

export async function* exported(
  source: TextSource,
  span: Span,
  format: ExportFormat,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const slicer = new TimeSlicer(signal);
  for (const piece of EXPORT_FORMATS[format].content(source, span)) {
    signal.throwIfAborted();
    yield typeof piece === "string" ? Buffer.from(piece) : piece;
    if (slicer.due) await slicer.pause();
  }
}
