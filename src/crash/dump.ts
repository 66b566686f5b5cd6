import { type Crash, MAX_FRAMES } from "../journal/crash.ts";
import type { CrashFormat } from "./format.ts";
import type { Line } from "./recent-lines.ts";

export const MAX_DUMP_CHARS = 64_000;
const MAX_FIELD_CHARS = 300;

/** A crash that is still being printed. */
export class Dump {
  readonly format: CrashFormat;
  readonly from: number;
  to: number;
  /** True once its end marker has come, or too many unrelated lines. */
  complete = false;
  readonly #lines: string[];
  #inHeader = true;
  #unrelatedLines = 0;

  constructor(format: CrashFormat, leadIn: Line[], opening: Line) {
    this.format = format;
    this.from = (leadIn[0] ?? opening).from;
    this.to = opening.to;
    this.#lines = leadIn.map((line) => line.text);
    this.add(opening);
  }

  owns(text: string): boolean {
    return this.format.continues(text) || this.format.ends(text) || (this.#inHeader && this.format.opens(text));
  }

  add(line: Line): void {
    this.#lines.push(line.text);
    this.to = line.to;
    this.#unrelatedLines = 0;
    if (this.format.closesHeader(line.text)) this.#inHeader = false;
    this.complete = this.format.ends(line.text);
  }

  skipUnrelatedLine(): void {
    this.complete = ++this.#unrelatedLines >= this.format.maxUnrelatedLines;
  }

  toCrash(): Crash {
    const crash = this.format.parse(this.#lines.join("\n"));
    // The JSON round trip drops undefined fields. It also copies the substrings, which would keep the whole dump in
    // memory.
    const json = JSON.stringify({ ...crash, frames: crash.frames.slice(0, MAX_FRAMES) }, (_key, value: unknown) =>
      typeof value === "string" ? value.slice(0, MAX_FIELD_CHARS) : value,
    );
    return JSON.parse(json) as Crash;
  }
}
