import { setTimeout as sleep } from "node:timers/promises";
import { type BenchError, messageOf, unsupported } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import { type TransportSink, WRITE_STALL_MS, WriteFailed } from "../../transport/transport.ts";
import type { RttChannel, RttPlace, RttRequest } from "./server.ts";

/** A little-endian chip's memory, reached while its core runs. */
export interface TargetMemory {
  readWords(address: number, count: number): Promise<number[]>;
  write(address: number, bits: 8 | 32, values: number[]): Promise<void>;
}

/** The control block is an ID of 16 bytes, the numbers of up and down buffers, then a descriptor for each buffer. */
const ID = Buffer.from("SEGGER RTT\0");
const HEADER_BYTES = 24;
const DESCRIPTOR_BYTES = 24;
const WRITE_OFFSET = 12;
const READ_OFFSET = 16;
const MAX_BUFFERS = 255;

/** The pause after a read that found nothing. What overflows the firmware's buffer meanwhile is lost in the chip. */
const IDLE_POLL_MS = 20;
const CHUNK_BYTES = 2048;
/** Firmware sets up its block just after the boot, so a search starts only when the known places stay empty. */
const SEARCH_PAUSE_MS = 500;
/** Memory cannot be read during a reset or in some sleep modes. Longer than this, the probe or the chip is gone. */
const UNREADABLE_MS = 2000;

/** A ring buffer. The writer moves `write`, the reader moves `read`, and one byte always stays free. */
interface Ring {
  descriptor: number;
  data: number;
  size: number;
  write: number;
  read: number;
}

interface Block {
  address: number;
  ups: number;
  downs: number;
  /** This channel's buffer from the firmware, once it has one. */
  up?: Ring;
}

function ringAt(descriptor: number, bytes: Buffer): Ring | undefined {
  const [data = 0, size = 0, write = 0, read = 0] = [4, 8, WRITE_OFFSET, READ_OFFSET].map((at) =>
    bytes.readUInt32LE(at),
  );
  return write < size && read < size && data + size <= 2 ** 32 ? { descriptor, data, size, write, read } : undefined;
}

const unread = ({ size, write, read }: Ring): number => (write - read + size) % size;

/**
 * One RTT channel, by reading and writing the chip's memory. OpenOCD's own RTT drops input that does not fit, looks
 * for the control block once, and goes on reading it through a reset.
 */
export function pollRtt(memory: TargetMemory, request: RttRequest, sink: Pick<TransportSink, "data">): RttChannel {
  return new RttPoller(memory, request, sink);
}

class RttPoller implements RttChannel {
  private readonly memory: TargetMemory;
  private readonly request: RttRequest;
  private readonly sink: Pick<TransportSink, "data">;
  private readonly mutex = new Mutex();
  private readonly polling: Promise<void>;
  private closed = false;
  private paused = false;
  private block: Block | undefined;
  /** Where a search last found a block. It is tried after the known places. */
  private searched: number | undefined;
  private search: AsyncGenerator<number | undefined> | undefined;
  private searchFromMs = performance.now();

  constructor(memory: TargetMemory, request: RttRequest, sink: Pick<TransportSink, "data">) {
    this.memory = memory;
    this.request = request;
    this.sink = sink;
    this.polling = this.pollUntilClosed();
  }

  get found(): boolean {
    return this.block !== undefined;
  }

  drainInput(): Promise<void> {
    return this.mutex.runExclusive(undefined, async () => {
      if (this.paused) return;
      // Firmware that never stops printing must not hold this up.
      const up = (await this.locate())?.up;
      for (let left = up ? unread(up) : 0; left > 0; ) left -= (await this.receive()) || left;
    });
  }

  expectBoot(): Promise<void> {
    return this.mutex.runExclusive(undefined, async () => {
      this.paused = true;
      // RAM outlasts a reset. Firmware writes the ID last, so without it the old buffer is never taken for the new.
      for (const address of await this.candidates()) {
        if (await this.readBlock(address).catch(() => undefined)) await this.memory.write(address, 32, [0]);
      }
      this.block = undefined;
    });
  }

  resume(): void {
    this.paused = false;
    this.search = undefined;
    this.searchFromMs = performance.now() + SEARCH_PAUSE_MS;
  }

  async write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    let written = 0;
    for (let progressMs = performance.now(); written < bytes.length; ) {
      if (this.closed || signal?.aborted)
        throw new WriteFailed(this.closed ? "disconnected" : "cancelled", written, bytes.length);
      const count = await this.mutex.runExclusive(undefined, () => this.send(bytes.subarray(written)).catch(() => 0));
      written += count;
      if (count > 0) progressMs = performance.now();
      else if (this.block && this.block.downs <= this.request.channel) throw this.noInput();
      else if (performance.now() - progressMs > WRITE_STALL_MS) throw this.stalled(written, bytes.length);
      else await sleep(IDLE_POLL_MS);
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.polling;
  }

  private async pollUntilClosed(): Promise<void> {
    for (let readableMs = performance.now(); !this.closed; ) {
      let busy = false;
      try {
        busy = await this.mutex.runExclusive(undefined, () => this.poll());
        readableMs = performance.now();
      } catch (error) {
        if (performance.now() - readableMs > UNREADABLE_MS && !this.closed) {
          this.closed = true;
          return this.request.lost(messageOf(error));
        }
      }
      if (!busy) await sleep(IDLE_POLL_MS);
    }
  }

  /** True if there may be more to do at once. */
  private async poll(): Promise<boolean> {
    if (this.paused) return false;
    if (await this.locate()) return (await this.receive()) > 0;
    if (performance.now() < this.searchFromMs) return false;
    this.search ??= this.scan(await this.request.places());
    const { done, value } = await this.search.next().catch((error: unknown) => {
      this.search = undefined;
      throw error;
    });
    this.searched = value ?? this.searched;
    if (done || value !== undefined) this.resume();
    return !done;
  }

  private async candidates(): Promise<number[]> {
    const known = (await this.request.places()).filter(({ searchBytes }) => !searchBytes).map(({ address }) => address);
    return [...new Set([...known, ...(this.searched === undefined ? [] : [this.searched])])];
  }

  /** The best place is tried every time: a bootloader's block stays valid after the application has set up its own. */
  private async locate(): Promise<Block | undefined> {
    const candidates = await this.candidates();
    const failures: unknown[] = [];
    this.block = undefined;
    for (const address of candidates) {
      this.block ??= await this.readBlock(address).catch((error: unknown) => void failures.push(error));
    }
    if (failures.length > 0 && failures.length === candidates.length) throw failures[0];
    return this.block;
  }

  /** Yields after each chunk, with the address of a block if that chunk has one. */
  private async *scan(places: RttPlace[]): AsyncGenerator<number | undefined> {
    const failures: unknown[] = [];
    let readable = false;
    for (const { address, searchBytes = 0 } of places) {
      for (let from = address; from < address + searchBytes; from += CHUNK_BYTES) {
        // A read that fails has reached the end of the RAM. Starting early finds an ID that spans two chunks.
        const start = Math.max(address, from - 12);
        const bytes = await this.read(start, from + CHUNK_BYTES - start).catch((error) => void failures.push(error));
        if (!bytes) break;
        readable = true;
        for (let at = bytes.indexOf(ID); at >= 0; at = bytes.indexOf(ID, at + 1)) {
          if (at % 4 === 0 && (await this.readBlock(start + at))) yield start + at;
        }
        yield undefined;
      }
    }
    if (!readable && failures.length > 0) throw failures[0];
  }

  private async readBlock(address: number): Promise<Block | undefined> {
    const { channel } = this.request;
    const upAt = HEADER_BYTES + channel * DESCRIPTOR_BYTES;
    const bytes = await this.read(address, upAt + DESCRIPTOR_BYTES);
    const [ups, downs] = [bytes.readUInt32LE(16), bytes.readUInt32LE(20)];
    if (!ID.equals(bytes.subarray(0, ID.length)) || ups < 1 || ups > MAX_BUFFERS || downs > MAX_BUFFERS)
      return undefined;
    return { address, ups, downs, up: channel < ups ? ringAt(address + upAt, bytes.subarray(upAt)) : undefined };
  }

  /** Delivers the next piece of the block that was last read. Returns its length. */
  private async receive(): Promise<number> {
    const { address = 0, up } = this.block ?? {};
    const count = up ? Math.min(unread(up), up.size - up.read, CHUNK_BYTES) : 0;
    if (!up || count === 0) return 0;
    const bytes = await this.read(up.data + up.read, count);
    // If the chip has restarted meanwhile, these bytes are not output, and the old offset would corrupt the new ring.
    this.block = await this.readBlock(address);
    const now = this.block?.up;
    if (!now || now.read !== up.read || now.data !== up.data || unread(now) < unread(up)) return 0;
    now.read = (up.read + count) % up.size;
    await this.memory.write(up.descriptor + READ_OFFSET, 32, [now.read]);
    this.sink.data(bytes);
    return count;
  }

  /** Writes as much as the firmware's buffer has room for. Returns how much that was. */
  private async send(bytes: Buffer): Promise<number> {
    const { channel } = this.request;
    const block = this.paused ? undefined : await this.locate();
    if (!block || channel >= block.downs) return 0;
    const descriptor = block.address + HEADER_BYTES + (block.ups + channel) * DESCRIPTOR_BYTES;
    const down = ringAt(descriptor, await this.read(descriptor, DESCRIPTOR_BYTES));
    const count = down ? Math.min(bytes.length, down.size - 1 - unread(down), CHUNK_BYTES) : 0;
    if (!down || count === 0) return 0;
    const beforeWrap = Math.min(count, down.size - down.write);
    await this.memory.write(down.data + down.write, 8, [...bytes.subarray(0, beforeWrap)]);
    if (count > beforeWrap) await this.memory.write(down.data, 8, [...bytes.subarray(beforeWrap, count)]);
    await this.memory.write(descriptor + WRITE_OFFSET, 32, [(down.write + count) % down.size]);
    return count;
  }

  /** Whole words, so that an offset which the firmware is changing is never read in halves. */
  private async read(address: number, length: number): Promise<Buffer> {
    const skipped = address % 4;
    const words = await this.memory.readWords(address - skipped, Math.ceil((skipped + length) / 4));
    const bytes = Buffer.alloc(words.length * 4);
    for (const [index, word] of words.entries()) bytes.writeUInt32LE(word >>> 0, index * 4);
    return bytes.subarray(skipped, skipped + length);
  }

  private noInput(): BenchError {
    return unsupported(
      `The firmware has no RTT down buffer ${this.request.channel}, so this channel takes no input.`,
      "Configure one in the firmware, or write to another channel.",
    );
  }

  private stalled(written: number, total: number): WriteFailed {
    const hint = this.block
      ? "The firmware does not read this RTT channel's input."
      : "No RTT control block is in the chip's RAM. Check that the firmware sets up RTT.";
    return Object.assign(new WriteFailed("write_timeout", written, total), { hint });
  }
}
