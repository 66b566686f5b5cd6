import { type Crash, MAX_FRAMES } from "../journal/crash.ts";
import type { CrashFormat } from "./format.ts";
import type { Line } from "./line.ts";

/** @limit A crash dump. @past It ends there. */
export const MAX_DUMP_CHARS = 64_000;
/** @limit A crash's reason, or a name in it. @past Cut. */
const MAX_FIELD_CHARS = 300;

/** A crash that is still being printed. */
export class Dump {
  readonly format: CrashFormat;
  readonly from: number;
  readonly opening: Line;
  readonly lines: Line[];
  to: number;
  /** True once its end marker has come, or too many unrelated lines. */
  complete = false;
  /** The runtime's message, for the dump of the abort() that it went on to call. */
  readonly #cause: Dump | undefined;
  readonly #texts: string[];
  #inHeader = true;
  #unrelatedLines = 0;

  constructor(format: CrashFormat, leadIn: Line[], opening: Line, cause?: Dump) {
    this.format = format;
    this.from = (cause ?? leadIn[0] ?? opening).from;
    this.to = opening.to;
    this.opening = opening;
    this.lines = leadIn;
    this.#cause = cause;
    this.#texts = leadIn.map((line) => line.text);
    this.add(opening);
  }

  owns({ text, raw, prompt }: Line): boolean {
    // A handler that prints its heading again and again must not keep one dump open.
    if (text === this.opening.text) return false;
    const { format } = this;
    return (
      format.continues?.(text, prompt ? [] : this.#texts) ||
      format.ends?.(text) ||
      (this.#inHeader && format.opens(text, raw))
    );
  }

  add(line: Line): void {
    this.lines.push(line);
    this.#texts.push(line.text);
    this.to = line.to;
    this.#unrelatedLines = 0;
    if (this.format.closesHeader?.(line.text) ?? true) this.#inHeader = false;
    this.complete = this.format.ends?.(line.text) ?? false;
  }

  skipUnrelatedLine(): void {
    this.complete = ++this.#unrelatedLines >= this.format.maxUnrelatedLines;
  }

  /** Undefined if these lines turned out to be no crash. */
  toCrash(atSilence = false): Crash | undefined {
    const raw = this.lines.map((line) => line.raw).join("\n");
    const own = this.format.parse(this.#texts.join("\n"), {
      raw,
      isLastOutput: atSilence && this.#unrelatedLines === 0,
    });
    const cause = this.#cause?.toCrash();
    const crash = cause
      ? { ...own, ...cause, survived: undefined, frames: [...cause.frames, ...(own?.frames ?? [])] }
      : own;
    if (!crash) return undefined;
    // The JSON round trip drops undefined fields. It also copies the substrings, which would keep the whole dump in
    // memory.
    const json = JSON.stringify({ ...crash, frames: crash.frames.slice(0, MAX_FRAMES) }, (_key, value: unknown) =>
      typeof value === "string" ? value.slice(0, MAX_FIELD_CHARS) : value,
    );
    return JSON.parse(json) as Crash;
  }
}
