import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 4;

/** Lets a long scan share the event loop: `if (slicer.due) await slicer.pause()`. */
export class TimeSlicer {
  private since = performance.now();
  private readonly signal: AbortSignal | undefined;

  constructor(signal?: AbortSignal) {
    this.signal = signal;
  }

  get due(): boolean {
    return performance.now() - this.since > SLICE_MS;
  }

  async pause(): Promise<void> {
    await nextTurn();
    this.signal?.throwIfAborted();
    this.startSlice();
  }

  /** Starts a new slice. Call it when the scan has yielded by waiting for something else. */
  startSlice(): void {
    this.since = performance.now();
  }
}

const FIRST_CHUNK_BYTES = 2048;
const MIN_CHUNK_BYTES = 256;

/** Sizes the chunks of a stream by the time that they take, because some bytes cost a thousand times what others do. */
export class ChunkSizer {
  bytes = FIRST_CHUNK_BYTES;
  private readonly maxBytes: number;

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  /** Records that `count` bytes were handled since `beganMs`. Returns true if that used up a time slice. */
  handled(count: number, beganMs: number): boolean {
    const tookMs = performance.now() - beganMs;
    if (tookMs > SLICE_MS) this.bytes = Math.max(MIN_CHUNK_BYTES, Math.floor((count * SLICE_MS) / tookMs));
    else if (count >= this.bytes && 2 * tookMs < SLICE_MS) this.bytes = Math.min(this.maxBytes, 2 * this.bytes);
    return tookMs > SLICE_MS;
  }
}
