import { readSync, writeSync } from "node:fs";
import { codeOf } from "../base/errors.ts";
import { ChunkSizer } from "../base/time-slices.ts";
import { DescriptorWatch, READABLE, WRITABLE } from "./descriptor-watch.ts";
import { WRITE_STALL_MS, WriteFailed } from "./transport.ts";

/** The most bytes that one descriptor moves before the event loop serves the others. */
const TURN_BYTES = 64 * 1024;
/** A shorter read has emptied the queue. Asking again would only cost an exception. */
const FULL_READ_BYTES = 2048;
/** More than a terminal can hold, so that draining ends even under a flood. */
const DRAIN_TURNS = 16;

let scratch: Buffer | undefined;

export interface DescriptorSink {
  /** Without `data`, the descriptor is only written to. */
  data?(bytes: Buffer): void;
  /** Called once, after the last byte. The descriptor is no longer watched, but is still open. */
  gone(cause: string): void;
}

interface PendingWrite {
  bytes: Buffer;
  written: number;
  stall?: NodeJS.Timeout;
  finish(failure?: "write_timeout" | "disconnected" | "cancelled"): void;
}

function wouldBlock(error: unknown): boolean {
  const code = codeOf(error);
  return code === "EAGAIN" || code === "EINTR";
}

/** Reads and writes a non-blocking descriptor on the event loop. Its owner opens and closes it. */
export class DescriptorStream {
  private readonly fd: number;
  private readonly sink: DescriptorSink;
  private readonly readiness: DescriptorWatch;
  private readonly sizer = new ChunkSizer(TURN_BYTES);
  private pending: PendingWrite | undefined;
  private stopped = false;

  constructor(fd: number, sink: DescriptorSink) {
    this.fd = fd;
    this.sink = sink;
    this.readiness = new DescriptorWatch(fd, (error, events) => this.onReady(error, events ?? 0));
    this.watch();
  }

  write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.pending) throw new Error("A write is already under way.");
      if (this.stopped) throw new WriteFailed("disconnected", 0, bytes.length);
      if (signal?.aborted) throw new WriteFailed("cancelled", 0, bytes.length);
      const cancel = (): void => write.finish("cancelled");
      const write: PendingWrite = {
        bytes,
        written: 0,
        finish: (failure) => {
          this.pending = undefined;
          clearTimeout(write.stall);
          signal?.removeEventListener("abort", cancel);
          if (failure) reject(new WriteFailed(failure, write.written, bytes.length));
          else resolve();
        },
      };
      this.pending = write;
      this.writeTurn(write);
      if (this.pending !== write) return;
      write.stall = setTimeout(() => this.onStall(write), WRITE_STALL_MS);
      signal?.addEventListener("abort", cancel);
      this.watch();
    });
  }

  /** Delivers what the system holds now. */
  drain(): void {
    for (let turn = 0; turn < DRAIN_TURNS && !this.stopped; turn++) {
      if (this.readTurn(TURN_BYTES) <= 0) return;
    }
  }

  cancelWrite(): void {
    this.pending?.finish("disconnected");
  }

  stop(): void {
    this.stopped = true;
    this.readiness.stop();
    this.cancelWrite();
  }

  private watch(): void {
    this.readiness.watch((this.sink.data ? READABLE : 0) | (this.pending ? WRITABLE : 0));
  }

  private onReady(error: Error | null, events: number): void {
    try {
      // An empty read means the end only straight after a wake-up. With VMIN 0 it otherwise means "nothing yet".
      if (error || (events & READABLE && this.readTurn(this.sizer.bytes) < 0)) this.lose("the device hung up");
      if (events & WRITABLE && this.pending) this.writeTurn(this.pending);
    } finally {
      this.watch();
    }
  }

  /** Returns how much was delivered, or -1 for an empty read or an error. */
  private readTurn(mostBytes: number): number {
    scratch ??= Buffer.allocUnsafeSlow(TURN_BYTES);
    let filled = 0;
    try {
      let count: number;
      do {
        count = readSync(this.fd, scratch, filled, mostBytes - filled, null);
        filled += count;
      } while (count >= FULL_READ_BYTES && filled < mostBytes);
    } catch (error) {
      if (filled === 0 && wouldBlock(error)) return 0;
    }
    if (filled === 0) return -1;
    // The buffer is not from Node's pool, where one kept byte would pin 8 kB.
    const bytes = Buffer.allocUnsafeSlow(filled);
    scratch.copy(bytes, 0, 0, filled);
    const beganMs = performance.now();
    this.sink.data?.(bytes);
    this.sizer.handled(filled, beganMs);
    return filled;
  }

  private writeTurn(write: PendingWrite): void {
    try {
      const count = writeSync(
        this.fd,
        write.bytes,
        write.written,
        Math.min(TURN_BYTES, write.bytes.length - write.written),
      );
      write.written += count;
      if (write.written === write.bytes.length) write.finish();
      else if (count > 0) write.stall?.refresh();
    } catch (error) {
      if (!wouldBlock(error)) this.lose(`writing failed with ${codeOf(error)}`);
    }
  }

  /** A terminal reports room only when its queue is nearly empty, which at a low rate takes longer than a stall. */
  private onStall(write: PendingWrite): void {
    const before = write.written;
    this.writeTurn(write);
    if (this.pending === write && write.written === before) write.finish("write_timeout");
  }

  private lose(cause: string): void {
    this.drain();
    if (this.stopped) return;
    this.stop();
    this.sink.gone(cause);
  }
}
