import { readBytes } from "../journal/read-bytes.ts";
import type { Transport } from "../transport/transport.ts";
import type { Output } from "./output.ts";
import { type Condition, follow } from "./wait/follow.ts";
import type { WriteOptions } from "./writer.ts";

const ANY_BYTES: Condition = { push: ({ offset, bytes }) => ({ stop: "data", next: offset + bytes.length }) };

/** What a borrowed wire needs of its connection. */
interface Lender extends Output {
  write(bytes: Buffer, signal: undefined, options: WriteOptions): Promise<unknown>;
  requireTransport(): Transport;
}

/** A connection as a byte stream for a binary protocol. It reads the journal, so every byte is still recorded. */
export class BorrowedWire {
  private readonly lender: Lender;
  private readOffset: number;
  /** The journal's end at the protocol's first write. Until then the device's output is console text. */
  private binaryFrom: number | undefined;
  private restoreSignalKeys: (() => void) | undefined;
  /** This signal never aborts: a cancelled transfer still reads and writes, to tell the other end. */
  private readonly signal = new AbortController().signal;

  constructor(lender: Lender, from: number) {
    this.lender = lender;
    this.readOffset = from;
  }

  /** The offset of the next unread byte. */
  get position(): number {
    return this.readOffset;
  }

  /** True once the bytes on the line are the protocol's. */
  get binary(): boolean {
    return this.binaryFrom !== undefined;
  }

  /** Where the output begins that was kept from the monitor, but that the protocol did not consume. */
  get unmonitoredFrom(): number {
    return Math.max(this.binaryFrom ?? this.lender.journal.end, this.readOffset);
  }

  async write(bytes: Buffer): Promise<void> {
    this.binaryFrom ??= this.lender.journal.end;
    this.restoreSignalKeys ??= this.lender.requireTransport().passSignalKeys?.(bytes);
    await this.lender.write(bytes, undefined, { binary: true });
  }

  async read(timeoutMs: number): Promise<Buffer> {
    const { lender, signal, readOffset: from } = this;
    const { next, stop } = await follow(lender, {
      from,
      conditions: [ANY_BYTES],
      timeoutMs,
      stopOnCrash: false,
      signal,
    });
    // This throws the reason why the connection has ended.
    if (stop === "exit" || stop === "disconnect") lender.requireTransport();
    this.readOffset = next;
    return readBytes(lender.journal, from, next);
  }

  /** Call when the protocol has ended. */
  release(): void {
    this.restoreSignalKeys?.();
  }

  unread(count: number): void {
    this.readOffset -= count;
  }
}
