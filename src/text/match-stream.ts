import type { Block } from "../journal/records.ts";
import { type TextSinks, TextView } from "./text-view.ts";
import { offsetInRun, type Run } from "./tokenizer.ts";

/** Clean text and the position of its first character in the stream. */
export interface StreamText {
  text: string;
  index: number;
}

interface Piece {
  /** Position in the stream. */
  index: number;
  source: Run | number;
  sourceIndex: number;
}

// These bounds on the kept pieces cover the longest line or crash dump.
const PIECES_KEPT = 4096;
const BYTES_KEPT = 128 * 1024;

function offsetOf({ source }: Piece): number {
  return typeof source === "number" ? source : source.offset + source.end;
}

/** The append-only text that waits and detectors search. It maps positions in that text back to journal offsets. */
export class MatchStream {
  readonly view: TextView;
  private pieces: Piece[] = [];
  length = 0;
  private pushedText = "";

  constructor(width: number, sinks: Omit<TextSinks, "stream"> = {}) {
    this.view = new TextView(width, {
      ...sinks,
      stream: (text, source, sourceIndex) => {
        this.pieces.push({ index: this.length, source, sourceIndex });
        this.length += text.length;
        this.pushedText += text;
      },
    });
  }

  push({ bytes, offset }: Block): StreamText {
    this.forgetBefore(offset - BYTES_KEPT);
    const index = this.length;
    this.pushedText = "";
    this.view.push(bytes, offset);
    return { text: this.pushedText, index };
  }

  /** The journal offset just after the character before `index`. For forgotten text, the oldest offset still known. */
  offsetAt(index: number): number {
    const piece = this.pieces.findLast((candidate) => candidate.index < index) ?? this.pieces[0];
    if (!piece) return 0;
    const { source, sourceIndex } = piece;
    return typeof source === "number" ? source : offsetInRun(source, sourceIndex + Math.max(0, index - piece.index));
  }

  /** Drops old pieces, but only once they reach twice their bound, so that the cost per push stays constant. */
  private forgetBefore(offset: number): void {
    const [oldest] = this.pieces;
    if (!oldest || (this.pieces.length <= 2 * PIECES_KEPT && offsetOf(oldest) >= offset - BYTES_KEPT)) return;
    const firstKept = this.pieces.findIndex((piece) => offsetOf(piece) >= offset);
    this.pieces = this.pieces.slice(firstKept).slice(-PIECES_KEPT);
  }
}
