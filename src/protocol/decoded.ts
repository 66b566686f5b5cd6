export interface Frame {
  type: "frame";
  from: number;
  to: number;
  payload: Buffer;
  /** The parser's fields. This getter parses on each access, and a spread does not copy it. */
  readonly parsed?: object;
  endsReply?: true;
  /** The frame ends a reply by saying that the request failed. */
  refuses?: true;
}

export type SkipKind = "noise" | "malformed" | "checksum" | "too_long" | "echo";

export interface Skipped {
  type: "skipped";
  from: number;
  to: number;
  kind: SkipKind;
  /** One of a few fixed phrases, so that neighbours with the same reason can be merged. */
  reason: string;
}

export type Decoded = Frame | Skipped;

export interface DecoderOptions {
  /** The payload just sent. */
  request?: Buffer;
  /**
   * False when the first byte is known to start a frame: after a write, at a frame's `to`, or at a `resumeAt` that
   * has moved. When true, SLIP and COBS skip to their first delimiter and `initial_offset` applies.
   */
  midStream: boolean;
  /** The byte received before the first one pushed. Without it, the late LF of a CRLF reads as an empty line. */
  byteBefore?: number;
}

export interface FrameDecoder {
  push(bytes: Buffer, offset: number): Decoded[];
  /** Call after `settleMs` of silence, if that is set. */
  settle(): Decoded[];
  /** How much silence would complete something, if any. It can change with each push. */
  readonly settleMs: number | undefined;
  /** The offset at which a new decoder could resume without loss. It is 0 until the first push, which may be empty. */
  readonly resumeAt: number;
}
