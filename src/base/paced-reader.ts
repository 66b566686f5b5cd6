import type { Readable } from "node:stream";
import { ChunkSizer } from "./time-slices.ts";

const SLICE_BYTES = 64 * 1024;

/** Delivers a stream in time slices. Node alone delivers up to 2 MiB without yielding, however long that takes. */
export class PacedReader {
  private readonly stream: Readable;
  private readonly deliver: (bytes: Buffer) => void;
  private readonly sizer = new ChunkSizer(SLICE_BYTES);
  private flushing = false;

  constructor(stream: Readable, deliver: (bytes: Buffer) => void) {
    this.stream = stream;
    this.deliver = deliver;
    stream.on("data", (bytes: Buffer) => this.flushing || this.deliverSlice(bytes));
  }

  /** Delivers all buffered bytes now, even after the stream has failed. */
  flush(): void {
    // `read` also emits "data", unless the stream has failed. The flag keeps those bytes from being delivered twice.
    this.flushing = true;
    while (this.stream.readableLength > 0) this.deliver(this.stream.read());
    this.flushing = false;
  }

  private deliverSlice(bytes: Buffer): void {
    const { stream, sizer } = this;
    const beganMs = performance.now();
    let at = 0;
    for (let late = false; at < bytes.length && !late; ) {
      const piece = bytes.subarray(at, at + sizer.bytes);
      at += piece.length;
      this.deliver(piece);
      late = sizer.handled(at, beganMs);
    }
    // After a short read Node yields by itself, so there is no need to pause.
    if (at === bytes.length && at < SLICE_BYTES) return;
    stream.pause().unshift(bytes.subarray(at));
    // Resuming a stream that has failed would drop what it holds.
    setImmediate(() => (stream.destroyed ? this.flush() : stream.resume()));
  }
}
