import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { pollRtt, type TargetMemory } from "../../../src/board/probe/rtt.ts";
import type { RttPlace } from "../../../src/board/probe/server.ts";

const RAM = 0x20000000;

/** A chip's RAM with firmware that sets up two buffers each way. `step` runs between any two accesses of the probe. */
class Chip implements TargetMemory {
  readonly ram = Buffer.alloc(16 * 1024);
  step = (): void => {};
  block = 0;

  boot(block: number, size: number): void {
    this.block = block;
    this.ram.fill(0, block, block + 120);
    this.ram.writeUInt32LE(2, block + 16);
    this.ram.writeUInt32LE(2, block + 20);
    for (let ring = 0; ring < 4; ring++) {
      this.ram.writeUInt32LE(RAM + block + 121 + ring * size, block + 28 + 24 * ring);
      this.ram.writeUInt32LE(size, block + 32 + 24 * ring);
    }
    this.ram.write("SEGGER RTT", block);
  }

  private ring(index: number) {
    const at = this.block + 24 + 24 * index;
    const [data, size, write, read] = [4, 8, 12, 16].map((offset) => this.ram.readUInt32LE(at + offset));
    return { at, data: data - RAM, size, write, read };
  }

  /** Returns what did not fit. */
  print(bytes: Buffer, channel = 0): Buffer {
    for (const [index, byte] of bytes.entries()) {
      const { at, data, size, write, read } = this.ring(channel);
      if ((write + 1) % size === read) return bytes.subarray(index);
      this.ram[data + write] = byte;
      this.ram.writeUInt32LE((write + 1) % size, at + 12);
    }
    return Buffer.alloc(0);
  }

  keys(channel = 0): number[] {
    const { at, data, size, write, read } = this.ring(2 + channel);
    this.ram.writeUInt32LE(write, at + 16);
    return Array.from({ length: (write - read + size) % size }, (_, index) => this.ram[data + ((read + index) % size)]);
  }

  async readWords(address: number, count: number): Promise<number[]> {
    this.step();
    expect(address % 4).toBe(0);
    return Array.from({ length: count }, (_, index) => this.ram.readUInt32LE(address - RAM + 4 * index));
  }

  async write(address: number, bits: 8 | 32, values: number[]): Promise<void> {
    this.step();
    for (const [index, value] of values.entries())
      this.ram.writeUIntLE(value, address - RAM + (index * bits) / 8, bits / 8);
  }
}

function listen(chip: TargetMemory, places: RttPlace[], channel = 0) {
  const seen = { bytes: Buffer.alloc(0), lost: "" };
  const request = { channel, places: async () => places, lost: (message) => Object.assign(seen, { lost: message }) };
  const rtt = pollRtt(chip, request, {
    data: (bytes) => Object.assign(seen, { bytes: Buffer.concat([seen.bytes, bytes]) }),
  });
  onTestFinished(() => rtt.close());
  return { rtt, seen, text: () => seen.bytes.toString() };
}

test("any bytes pass both ways whole, through buffers of any size", async () => {
  const bytes = fc.uint8Array({ maxLength: 300, size: "max" }).map((array) => Buffer.from(array));
  const property = fc.asyncProperty(
    bytes,
    bytes,
    fc.integer({ min: 2, max: 70 }),
    fc.nat(1),
    async (up, down, size, channel) => {
      const chip = new Chip();
      chip.boot(64, size);
      const typed: number[] = [];
      let left: Buffer = up;
      chip.step = () => {
        left = chip.print(left, channel);
        typed.push(...chip.keys(channel));
      };
      const { rtt, seen } = listen(chip, [{ address: RAM + 64 }], channel);
      await rtt.write(down);
      while (seen.bytes.length < up.length) await rtt.drainInput();
      chip.step();
      expect([seen.bytes, Buffer.from(typed)]).toEqual([up, down]);
      void rtt.close();
    },
  );
  await fc.assert(property, { numRuns: 40 });
});

test("a restart in the middle of a read neither repeats nor invents output", async () => {
  for (const restartAt of [2, 3]) {
    const chip = new Chip();
    chip.boot(0, 64);
    chip.print(Buffer.from("a long line of the earlier run\n"));
    let accesses = 0;
    chip.step = () => {
      if (++accesses !== restartAt) return;
      chip.boot(0, 64);
      chip.print(Buffer.from("new\n"));
    };
    const { text } = listen(chip, [{ address: RAM }]);
    await expect.poll(text).toBe("new\n");
  }
});

test("after expectBoot the old buffer is never read, even while startup code has cleared half of its block", async () => {
  const chip = new Chip();
  chip.boot(0, 64);
  chip.print(Buffer.from("old "));
  const { rtt, text } = listen(chip, [{ address: RAM }]);
  await rtt.drainInput();
  await rtt.expectBoot();
  rtt.resume();
  chip.ram.writeUInt32LE(0, 24 + 16);
  await rtt.drainInput();
  chip.boot(0, 64);
  chip.print(Buffer.from("new"));
  await expect.poll(text).toBe("old new");
});

test("a search finds a block on a chunk's edge, and the ELF's block wins once it appears", async () => {
  const chip = new Chip();
  chip.ram.write("SEGGER RTT\0 is only a string here", 256);
  chip.boot(4096 - 4, 64);
  chip.print(Buffer.from("loader "));
  const { text } = listen(chip, [{ address: RAM + 8192 }, { address: RAM, searchBytes: 256 * 1024 }]);
  await expect.poll(text).toBe("loader ");
  chip.boot(8192, 64);
  chip.print(Buffer.from("application"));
  await expect.poll(text).toBe("loader application");
});

test("a channel with no down buffer refuses input", async () => {
  const chip = new Chip();
  chip.boot(0, 16);
  const { rtt } = listen(chip, [{ address: RAM }], 2);
  await expect(rtt.write(Buffer.from("x"))).rejects.toMatchObject({ code: "unsupported" });
});
