import type { Framing } from "../framings/framing.ts";

/** How a frame relates to the request before it. */
export interface FrameRole {
  /** The frame is an echo of the request. */
  echo?: boolean;
  unsolicited?: boolean;
  /** The frame is free text, even if it looks like a status line. */
  text?: boolean;
  endsReply?: boolean;
  /** The reply says that the request failed. */
  refuses?: boolean;
}

/** Returns the role of each frame that follows a request. It must be called for every frame, in order. */
export type ReplyTracker = (payload: Buffer) => FrameRole;

export interface Parser {
  /** Returns undefined if the frame is not of this parser's kind. */
  parse(payload: Buffer, role: FrameRole | undefined): object | undefined;
  /** Checks a checksum that is part of the payload. Returns undefined if the frame has none. */
  checksumValid?(payload: Buffer): boolean | undefined;
  /** Present for a request-and-reply protocol. */
  trackReply?(request: Buffer): ReplyTracker;
  /** True if the payload's last key replaces the line ending. */
  hasOwnTerminator?(payload: Buffer): boolean;
  /** Wraps the line framing, for a protocol with exceptions to it, such as a prompt that has no line ending. */
  adapt?(framing: Framing): Framing;
}

const MAX_PROMPT_BYTES = 512;

/** Wraps a framing so that a prompt, which has no line ending, becomes a frame once the line is quiet. */
export function withPrompts(framing: Framing, isPrompt: (unfinished: string) => boolean): Framing {
  return {
    encode: framing.encode,
    usesSilence: true,
    scanner(options) {
      const scan = framing.scanner(options);
      return (window, at) => {
        const { data, silent } = window;
        const scanned = scan(window, at);
        if (scanned || !silent || data.length - at > MAX_PROMPT_BYTES) return scanned;
        return isPrompt(data.toString("utf8", at)) ? { to: data.length, payload: data.subarray(at) } : undefined;
      };
    },
  };
}
