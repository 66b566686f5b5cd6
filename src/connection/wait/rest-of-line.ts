import { readBytes } from "../../journal/read-bytes.ts";
import { page } from "../../text/excerpt.ts";
import { isQuestion, looksLikePrompt } from "../exec/line-shapes.ts";
import type { Output } from "../output.ts";
import { type Condition, follow, type Outcome } from "./follow.ts";
import { PrimedStream } from "./primed-stream.ts";

const WAIT_MS = 20;
/** @limit `rest_of_line`. @past The rest is left for `read`. */
const MAX_BYTES = 1024;

function lineEndIn(bytes: Buffer): number {
  return bytes.findIndex((byte) => byte === 0x0a || byte === 0x0d);
}

function lineAt(output: Output, offset: number): string {
  return new PrimedStream(output, offset).stream.view.unfinished;
}

function isPrompt(output: Output, line: string): boolean {
  return (
    output.prompts?.silenceFor(line) !== undefined || looksLikePrompt(line.trimEnd()) || isQuestion(line.trimEnd())
  );
}

/** What follows a match on its line. A line that is still arriving gets a moment to finish. */
export async function restOfLine(
  output: Output,
  { from: waitedFrom, next: from }: Outcome,
  maxBytes: number,
  { signal, sent }: { signal: AbortSignal; sent?: Buffer },
): Promise<string | undefined> {
  const { journal } = output;
  if (lineEndIn(readBytes(journal, from - 1, from)) === 0) return undefined;
  const arrived = (): Buffer => readBytes(journal, from, Math.min(journal.end, from + MAX_BYTES));
  const isWhole = (bytes: Buffer): boolean => lineEndIn(bytes) >= 0 || bytes.length === MAX_BYTES;
  let rest = arrived();
  const timeoutMs = WAIT_MS - (performance.now() - output.lastHeardMs);
  // If all that came is the exact echo of a long write, the device is not in the middle of a line: skip the wait.
  const onlyEchoed =
    sent &&
    sent.length > MAX_BYTES &&
    journal.end - waitedFrom === sent.length &&
    readBytes(journal, journal.end - MAX_BYTES, journal.end).equals(sent.subarray(-MAX_BYTES));
  if (!isWhole(rest) && timeoutMs > 0 && !onlyEchoed && !isPrompt(output, lineAt(output, from + rest.length))) {
    const lineEnds: Condition = { push: () => (isWhole(arrived()) ? { stop: "data", next: from } : undefined) };
    await follow(output, { from: journal.end, conditions: [lineEnds], timeoutMs, stopOnCrash: false, signal });
    rest = arrived();
  }
  const length = lineEndIn(rest) < 0 ? rest.length : lineEndIn(rest);
  if (length === 0) return undefined;
  const { text } = page(output, "text", from, from + length, Math.min(maxBytes, MAX_BYTES));
  // A line that was erased for another, as a prompt is for a log line, has no rest.
  const continues = lineAt(output, from + length).startsWith(lineAt(output, from));
  return text.trim() && continues ? text.trimEnd() : undefined;
}
