import type { Block } from "../../journal/records.ts";
import type { LineSink } from "../../text/carriage-return-lines.ts";
import type { TextSource } from "../../text/excerpt.ts";
import { lineBefore } from "../../text/excerpt.ts";
import { MatchStream, type StreamText } from "../../text/match-stream.ts";
import { EchoFilter, type Typed } from "../exec/echo.ts";

/** The text after an offset, without the echo of `typed`. The start of the line is read first, so that cursor moves and split escapes decode correctly. */
export class PrimedStream {
  readonly echo: EchoFilter | undefined;
  readonly stream: MatchStream;
  /** The part of the line before the offset. */
  readonly lead: StreamText;

  constructor({ journal, start, width }: TextSource, from: number, typed?: Typed, lines?: LineSink) {
    let primed = false;
    this.stream = new MatchStream(width, { lines: lines && ((...line) => primed && lines(...line)) });
    this.lead = this.stream.push(lineBefore(journal, from, from >= start ? start : 0));
    primed = true;
    this.echo = typed && new EchoFilter(typed);
  }

  push(block: Block): StreamText[] {
    const text = this.stream.push(block);
    return this.echo?.filter(text) ?? [text];
  }
}
