import { stripVTControlCharacters } from "node:util";
import type { ErrorCode } from "../base/error-codes.ts";
import { BenchError } from "../base/errors.ts";
import { CAN } from "./blocks.ts";

/** The byte stream that a transfer runs over. Reading starts with any bytes that were unread when it began. */
export interface ByteChannel {
  write(bytes: Buffer): Promise<void>;
  /** The next unread bytes, empty after `timeoutMs`. */
  read(timeoutMs: number): Promise<Buffer>;
  /** Hands back the last `count` bytes that were read, which may span several reads: they are not part of the transfer. */
  unread(count: number): void;
}

/** The longest single read. A read cannot be cancelled, and one left pending would swallow later output. */
const MAX_READ_MS = 100;
const QUOTED_BYTES = 300;
/** The abort sequence. If the peer has already exited, the backspaces erase the CANs from its command line. */
export const CANCEL = Buffer.concat([Buffer.alloc(8, CAN), Buffer.alloc(8, "\b")]);

/** Reads a channel byte by byte. It remembers the last protocol byte, so that console text after it can be handed back. */
export class Link {
  private readonly channel: ByteChannel;
  private readonly signal: AbortSignal | undefined;
  private chunk: Buffer = Buffer.alloc(0);
  private at = 0;
  private unclaimedCount = 0;
  private unclaimedTail: number[] = [];
  /** True if the peer may be waiting for an answer, so that a failure must cancel it. */
  peerWaiting = false;

  constructor(channel: ByteChannel, signal: AbortSignal | undefined) {
    this.channel = channel;
    this.signal = signal;
  }

  /** The next byte, left unread. Undefined if none came by `deadline`, a time on `performance.now()`. */
  async peek(deadline: number): Promise<number | undefined> {
    while (this.at === this.chunk.length) {
      this.signal?.throwIfAborted();
      const leftMs = deadline - performance.now();
      if (leftMs <= 0) return undefined;
      this.chunk = await this.channel.read(Math.min(Math.ceil(leftMs), MAX_READ_MS));
      this.at = 0;
    }
    return this.chunk[this.at];
  }

  async next(deadline: number): Promise<number | undefined> {
    const byte = await this.peek(deadline);
    if (byte === undefined) return undefined;
    this.at++;
    this.unclaimedCount++;
    if (this.unclaimedTail.push(byte) > 2 * QUOTED_BYTES) this.unclaimedTail.splice(0, QUOTED_BYTES);
    return byte;
  }

  /** Reads and claims `count` bytes, or fewer if they stop coming for `gapMs`. */
  async take(count: number, gapMs: number): Promise<Buffer> {
    const bytes = Buffer.alloc(count);
    let filled = 0;
    while (filled < count && (await this.peek(after(gapMs))) !== undefined) {
      const copied = this.chunk.copy(bytes, filled, this.at);
      this.at += copied;
      filled += copied;
    }
    this.claim();
    return bytes.subarray(0, filled);
  }

  /** Marks every byte read so far as protocol data, not console text. */
  claim(): void {
    this.unclaimedCount = 0;
    this.unclaimedTail = [];
  }

  async write(bytes: Buffer): Promise<void> {
    this.signal?.throwIfAborted();
    this.peerWaiting = true;
    await this.channel.write(bytes);
  }

  async cancel(): Promise<void> {
    // A dead connection must not hide why the transfer ended.
    await this.channel.write(CANCEL).catch(() => {});
  }

  /** Call after reading a CAN. One alone may be noise; with a second, this throws. */
  async checkCancelled(): Promise<void> {
    if ((await this.peek(after(MAX_READ_MS))) !== CAN) return;
    this.peerWaiting = false;
    throw this.failure("transfer_cancelled", "The other end cancelled the transfer.", "`read` shows what it printed.");
  }

  /** An error that quotes the console text since the last protocol byte, which often gives the reason. */
  failure(code: ErrorCode, message: string, hint: string): BenchError {
    const text = stripVTControlCharacters(Buffer.from(this.unclaimedTail.slice(-QUOTED_BYTES)).toString())
      .replace(/[\s\p{Cc}\ufffd]+/gu, " ")
      .trim();
    return new BenchError(code, text ? `${message} Its last output: ${JSON.stringify(text)}` : message, hint);
  }

  /** Hands the unclaimed bytes back to the channel. */
  release(): void {
    const count = this.unclaimedCount + this.chunk.length - this.at;
    if (count > 0) this.channel.unread(count);
  }
}

export function after(ms: number): number {
  return performance.now() + ms;
}
