import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { JournalFolder } from "../../../src/journal/folder.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { at, bytesOf, fill, GIB, intactRanges, pattern, scratchFolder, segmentsIn } from "./support.ts";

afterEach(() => vi.useRealTimers());

const BATCHES = 50;
const CHUNK = 4000;
const TOTAL = BATCHES * CHUNK;

/** One segment, in which every third batch has an event. */
function written() {
  const folder = scratchFolder();
  const store = new JournalStore(folder, GIB);
  const writer = store.openWriter("serial");
  const [path] = segmentsIn(folder);
  const batches = [];
  for (let index = 0; index < BATCHES; index++) {
    const from = statSync(path).size;
    if (index % 3 === 0) writer.appendEvent("mark", { index }, at(writer.end));
    fill(writer, CHUNK).flush();
    batches.push({ index, offset: index * CHUNK, from, to: statSync(path).size });
  }
  writer.close();
  return { store, path, batches };
}

/** 100 bytes in each. Every opening has a lower limit than the last, so that it cannot go on in the same segment. */
function threeSegments() {
  const folder = scratchFolder();
  for (const limit of [300_000, 200_000, 100_000])
    fill(new JournalStore(folder, limit).openWriter("serial"), 100).close();
  return { folder, store: new JournalStore(folder, GIB) };
}

function expectOnly(journal, kept) {
  const offsets = kept.map(({ offset }) => offset);
  expect(intactRanges(journal).reduce((sum, [from, to]) => sum + to - from, 0)).toBe(kept.length * CHUNK);
  expect([...journal.eventsNewestFirst()].map((event) => event.detail.index).reverse()).toEqual(
    kept.map(({ index }) => index).filter((index) => index % 3 === 0),
  );
  for (let offset = 0; offset < TOTAL; offset += 3 * CHUNK) {
    expect(journal.stampAt(offset)).toEqual(offsets.includes(offset) ? at(offset) : undefined);
    expect(journal.offsetAt(at(offset).wallUs)).toBe(offsets.find((kept) => kept >= offset) ?? journal.end);
  }
}

test("damage anywhere costs only the batches it touches, and is reported", () => {
  const { store, path, batches } = written();
  const clean = readFileSync(path);
  const spot = fc.record({
    batch: fc.constantFrom(...batches),
    into: fc.oneof(fc.nat(40), fc.nat(CHUNK)),
    length: fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 70_000 })),
  });
  fc.assert(
    fc.property(fc.array(spot, { minLength: 1, maxLength: 3 }), (spots) => {
      const bytes = Buffer.from(clean);
      let kept = batches;
      for (const { batch, into, length } of spots) {
        const start = batch.from + into;
        for (let at = start; at < Math.min(start + length, bytes.length); at++) bytes[at] = ~clean[at];
        kept = kept.filter(({ from, to }) => to <= start || from >= start + length);
      }
      writeFileSync(path, bytes);
      const reader = store.openReader("serial");
      expectOnly(reader, kept);
      expect(reader.end).toBeGreaterThanOrEqual(TOTAL);
      expect(reader.problems.join()).toMatch(/is damaged/);
    }),
    { numRuns: 40 },
  );
});

test("a torn tail costs only itself, and writing goes on after it", () => {
  fc.assert(
    fc.property(fc.nat(BATCHES - 1), fc.oneof(fc.nat(40), fc.nat(CHUNK)), (index, into) => {
      const { store, path, batches } = written();
      truncateSync(path, batches[index].from + 1 + into);
      const reader = store.openReader("serial");
      expect(reader.problems.join()).toMatch(/cut short/);
      expectOnly(reader, batches.slice(0, index));
      const writer = store.openWriter("serial");
      const resumed = writer.end;
      expect([resumed, writer.problems]).toEqual([reader.end, reader.problems]);
      expect(resumed).toBeGreaterThan(index * CHUNK);
      fill(writer, 100).close();
      expect(intactRanges(store.openReader("serial")).at(-1)).toEqual([resumed, resumed + 100]);
    }),
    { numRuns: 12 },
  );
});

test("a write that is under way is not damage", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, GIB);
  const writer = store.openWriter("serial");
  fill(writer, 100).flush();
  fill(writer, 100).flush();
  const [path] = segmentsIn(folder);
  truncateSync(path, statSync(path).size - 10);
  const reader = store.openReader("serial");
  expect([reader.end, intactRanges(reader), reader.problems]).toEqual([100, [[0, 100]], []]);
  writer.close();
});

test("a missing segment is reported", () => {
  const { folder, store } = threeSegments();
  rmSync(segmentsIn(folder)[1]);
  const reader = store.openReader("serial");
  expect(intactRanges(reader).flat()).toEqual([0, 100, 200, 300]);
  expect(reader.problems).toEqual(["The bytes received from offset 100 to 200 are missing from the disk."]);
});

test("a journal that a device prints is only data", () => {
  const inner = readFileSync(written().path);
  const store = new JournalStore(scratchFolder(), GIB);
  const writer = store.openWriter("serial");
  writer.appendReceived(inner, at(1));
  writer.close();
  const reader = store.openReader("serial");
  expect([reader.end, [...reader.eventsNewestFirst()]]).toEqual([inner.length, []]);
  expect(bytesOf(reader, 150_000).equals(inner.subarray(150_000))).toBe(true);
});

function blocked() {
  const obstacle = join(scratchFolder(), "state");
  writeFileSync(obstacle, "");
  return { store: new JournalStore(join(obstacle, "journals"), GIB), unblock: () => rmSync(obstacle) };
}

test("without a folder it goes on in bounded memory, and saves by itself when it can", () => {
  vi.useFakeTimers();
  const { store, unblock } = blocked();
  const writer = store.openWriter("serial");
  expect(writer.problems.join()).toMatch(/in memory only.*ENOTDIR/);
  fill(writer, 5_000_000).flush();
  const { start } = writer;
  expect(5_000_000 - start).toBeGreaterThan(1_900_000);
  expect(5_000_000 - start).toBeLessThan(2 ** 21);
  expect(intactRanges(writer)).toEqual([[start, 5_000_000]]);
  unblock();
  vi.advanceTimersByTime(1000);
  expect(writer.problems).toEqual([`${start} received bytes were dropped while the journal could not be written.`]);
  expect(intactRanges(store.openReader("serial"))).toEqual([[start, 5_000_000]]);
  expect([store.openWriter("serial"), vi.getTimerCount()]).toEqual([undefined, 0]);
  writer.close();
});

test("a writer that began without its lock never writes over another", () => {
  const { store, unblock } = blocked();
  const late = store.openWriter("serial");
  late.appendReceived(Buffer.from("late"), at(1));
  unblock();
  const other = fill(store.openWriter("serial"), 100);
  late.flush();
  expect(late.problems.join()).toMatch(/another server is writing/);
  other.close();
  late.flush();
  expect(late.problems.join()).toMatch(/another server has written/);
  const next = store.openWriter("serial");
  expect(bytesOf(next).equals(pattern(0, 100))).toBe(true);
  next.close();
  late.close();
  expect(bytesOf(late).toString()).toBe("late");
});

test("a writer that began without its lock notices that another went on in the same segment", () => {
  const store = new JournalStore(scratchFolder(), GIB);
  fill(store.openWriter("serial"), 100).close();
  const lock = vi.spyOn(JournalFolder.prototype, "withLock").mockImplementationOnce(() => {
    throw new Error("another server is holding the folder");
  });
  const late = store.openWriter("serial");
  lock.mockRestore();
  fill(store.openWriter("serial"), 100).close();
  late.appendReceived(Buffer.from("late"), at(1));
  late.close();
  expect(late.problems.join()).toMatch(/another server has written/);
  expect(intactRanges(store.openReader("serial"))).toEqual([[0, 200]]);
});

test.skipIf(process.platform === "win32")("a folder that someone removes is made again", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, 64_000);
  const writer = fill(store.openWriter("serial"), 1000);
  rmSync(folder, { recursive: true });
  fill(writer, 20_000).flush();
  expect([store.openReader("serial").end, store.openWriter("serial")]).toEqual([21_000, undefined]);
  writer.close();
});

test("a writer that wrote nothing leaves no journal, and no segment in one", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, GIB);
  store.openWriter("unused").close();
  fill(store.openWriter("serial"), 100).close();
  store.openWriter("serial").close();
  expect([store.names(), segmentsIn(folder).length, store.openReader("serial").end]).toEqual([["serial"], 1, 100]);
});

test("the newest 32 journals that were closed without a disk are saved once there is one", () => {
  vi.useFakeTimers();
  const { store, unblock } = blocked();
  const names = Array.from({ length: 33 }, (_, index) => `j${index + 10}`);
  for (const name of names) fill(store.openWriter(name), 100).close();
  expect(store.names()).toEqual(names.slice(1));
  unblock();
  vi.advanceTimersByTime(1000);
  expect([store.names(), vi.getTimerCount()]).toEqual([names.slice(1), 0]);
  const reader = store.openReader("j42");
  expect([intactRanges(reader), reader.problems, "close" in reader]).toEqual([[[0, 100]], [], false]);
});

test.each([
  { source: 1, target: 0, kept: [100, 300] },
  { source: 0, target: 1, kept: [0, 100, 200, 300] },
  { source: 2, target: 1, kept: [0, 100, 200, 300] },
  { source: 0, target: 2, kept: [0, 200] },
])("segment $source copied over segment $target is damage, and nothing is read twice", ({ source, target, kept }) => {
  const { folder, store } = threeSegments();
  const paths = segmentsIn(folder);
  writeFileSync(paths[target], readFileSync(paths[source]));
  const reader = store.openReader("serial");
  expect(intactRanges(reader).flat()).toEqual(kept);
  expect(reader.problems.join()).toContain(`${paths[target]} is damaged`);
  expect(reader.end).toBeGreaterThanOrEqual(300);
});
