import type { Framing } from "../framings/framing.ts";

/** What a frame is to the request before it. */
export interface Role {
  /** The request, come back. */
  echo?: boolean;
  unsolicited?: boolean;
  /** Free text, whatever it looks like. */
  text?: boolean;
  endsReply?: boolean;
}

/** Gives the role of each frame that follows a request. It is called for them in order. */
export type ReplyTracker = (payload: Buffer) => Role;

export interface Parser {
  /** Nothing if the frame is not of this parser's kind. */
  parse(payload: Buffer, role: Role | undefined): object | undefined;
  /** For a protocol whose checksum is part of the payload. Nothing if the frame has none. */
  checksumValid?(payload: Buffer): boolean | undefined;
  /** For a request-and-reply protocol. */
  trackReply?(request: Buffer): ReplyTracker;
  /** Whether the payload ends in a key that takes the place of the line ending. */
  endsItself?(payload: Buffer): boolean;
  /** For a protocol that departs from its line framing. */
  adapt?(framing: Framing): Framing;
}
