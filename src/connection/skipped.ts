import { TimeSlicer } from "../base/time-slices.ts";
import { readBytes } from "../journal/read-bytes.ts";
import { isAtError } from "../protocol/parsers/at-command.ts";
import { excerpt } from "../text/excerpt.ts";
import { levelOf } from "../text/log-level.ts";
import { textOf, windowsBackward } from "./log/windows.ts";
import type { Output } from "./output.ts";

/** What a caller is shown of unread output that its write has passed over. */
export interface SkippedOutput {
  /** The skipped output, if it has at most 512 bytes of text. */
  skipped_text?: string;
  /** The five newest error lines in the last 1 MiB of longer skipped output. */
  skipped_errors?: string[];
  /** True if there are older error lines, or older output that was not searched. */
  skipped_errors_truncated?: true;
}

const SHORT_BYTES = 512;
/** Colours and redrawn prompts can make raw output this long, and its text still short. */
const SHORT_RAW_BYTES = 4 * SHORT_BYTES;
const ERRORS_LISTED = 5;
const ERROR_CHARACTERS = 200;
const SEARCHED_BYTES = 1024 * 1024;

/** True if the range is one line ending and nothing else. */
export function isLineEnd({ journal }: Output, from: number, to: number): boolean {
  return to > from && to - from <= 3 && /^(?:\r{0,2}\n|\n?\r)$/.test(readBytes(journal, from, to).toString());
}

async function errorsIn(output: Output, from: number, to: number): Promise<SkippedOutput> {
  const floor = Math.max(from, to - SEARCHED_BYTES);
  const slicer = new TimeSlicer();
  let errors: string[] = [];
  for (const { bytes } of windowsBackward(output, floor, to, [].values())) {
    const lines = textOf(output, bytes).split("\n");
    errors = [...lines.filter((line) => levelOf(line) === "error" || isAtError(line)), ...errors];
    if (errors.length > ERRORS_LISTED) break;
    if (slicer.due) await slicer.pause();
  }
  return {
    skipped_errors: errors.slice(-ERRORS_LISTED).map((line) => line.slice(0, ERROR_CHARACTERS)),
    skipped_errors_truncated: errors.length > ERRORS_LISTED || floor > from || undefined,
  };
}

/** `shown` is the start of the text, if the caller has seen that already. */
export async function describeSkipped(
  output: Output,
  skippedFrom: number,
  to: number,
  shown: string,
): Promise<SkippedOutput> {
  const from = output.journal.heldFrom(skippedFrom);
  if (to - from > SHORT_RAW_BYTES) return errorsIn(output, from, to);
  const { text, binary, omitted } = excerpt(output, "text", from, to, SHORT_BYTES);
  if (binary || omitted) return errorsIn(output, from, to);
  // The prompt that the write was typed at is no news.
  const lastLine = text.lastIndexOf("\n") + 1;
  const atPrompt = output.prompts?.leading(text.slice(lastLine)) === text.length - lastLine;
  const news = text.slice(text.startsWith(shown) ? shown.length : 0, atPrompt ? lastLine : undefined);
  return { skipped_text: news.trim() || undefined };
}
