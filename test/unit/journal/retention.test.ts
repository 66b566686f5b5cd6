import { readdirSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { JournalFolder } from "../../../src/journal/folder.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { at, bytesOf, fill, folderBytes, GIB, intactRanges, pattern, scratchFolder, segmentsIn } from "./support.ts";

const LIMIT = 64_000;

test("two servers stay within the limit together, and no offset goes back", () => {
  const step = fc.record({ journal: fc.nat(7), bytes: fc.nat(20_000), close: fc.boolean() });
  fc.assert(
    fc.property(fc.array(step, { minLength: 10, maxLength: 25 }), (steps) => {
      const folder = scratchFolder();
      const stores = [new JournalStore(folder, LIMIT), new JournalStore(folder, LIMIT)];
      const writers = [];
      const ends = [];
      for (const [index, { journal, bytes, close }] of steps.entries()) {
        writers[journal] ??= stores[index % 2].openWriter(`j${journal}`);
        const writer = writers[journal];
        expect(writer.end).toBe(ends[journal] ?? 0);
        fill(writer, bytes).flush();
        ends[journal] = writer.end;
        expect(folderBytes(folder)).toBeLessThanOrEqual(LIMIT);
        expect(intactRanges(writer)).toEqual(writer.start < writer.end ? [[writer.start, writer.end]] : []);
        expect(writer.problems).toEqual([]);
        if (!close) continue;
        writer.close();
        writers[journal] = undefined;
      }
      for (const writer of writers) writer?.close();
    }),
    { numRuns: 8 },
  );
});

test("a segment that grew after another server measured it counts in full", () => {
  const folder = scratchFolder();
  const [first, second] = [new JournalStore(folder, LIMIT), new JournalStore(folder, LIMIT)];
  const names = ["a", "b", "c", "d", "e"];
  for (const name of names) fill(first.openWriter(name), 10).close();
  fill(second.openWriter("flood"), 10).close();
  for (const name of names) fill(first.openWriter(name), 7000, 1000).close();
  expect(segmentsIn(folder)).toHaveLength(names.length + 1);
  fill(second.openWriter("flood"), 200_000).close();
  expect(folderBytes(folder)).toBeLessThanOrEqual(LIMIT);
});

test("a flood uses most of the limit, and erases only its own history", () => {
  const store = new JournalStore(scratchFolder(), LIMIT);
  fill(store.openWriter("closed"), 15).close();
  fill(store.openWriter("open"), 3000).close();
  const open = fill(store.openWriter("open"), 100);
  fill(store.openWriter("flood"), 500_000).close();
  open.close();
  expect(intactRanges(store.openReader("closed"))).toEqual([[0, 15]]);
  expect(intactRanges(store.openReader("open"))).toEqual([[0, 3100]]);
  const { start, end } = store.openReader("flood");
  expect(end - start).toBeGreaterThan(0.5 * LIMIT);
});

test("an old flood gives way to a new one, until the two are alike", () => {
  const store = new JournalStore(scratchFolder(), LIMIT);
  for (const name of ["old", "new"]) fill(store.openWriter(name), 200_000).close();
  for (const { start, end } of ["old", "new"].map((name) => store.openReader(name)))
    expect(end - start).toBeGreaterThan(0.3 * LIMIT);
});

test("a flood of sessions erases only its own, when segments run out before bytes", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, GIB);
  fill(store.openWriter("big"), 5_000_000).close();
  for (let index = 0; index < 4096; index++) writeFileSync(join(folder, `j-busy@${index + 2}-0-512.v1`), "");
  fill(store.openWriter("busy"), 10).close();
  expect(segmentsIn(folder)).toHaveLength(4096);
  expect(store.openReader("big").start).toBe(0);
});

test("a journal that was removed whole says so, and goes on from its end", () => {
  const store = new JournalStore(scratchFolder(), LIMIT);
  fill(store.openWriter("first"), 6000).close();
  for (let index = 0; index < 12; index++) fill(store.openWriter(`later-${index}`), 5000).close();
  expect(store.names()).not.toContain("first");
  expect(store.openReader("first")).toMatchObject({
    start: 6000,
    end: 6000,
    problems: [expect.stringMatching(/6000 received bytes.*--journal-max-bytes/)],
  });
  expect(store.mayHaveRemoved("never")).toBe(false);

  fill(store.openWriter("first"), 10).close();
  expect([intactRanges(store.openReader("first")), store.openReader("first").problems]).toEqual([[[6000, 6010]], []]);
});

test("a journal whose tombstone has gone too keeps its offset", () => {
  const store = new JournalStore(scratchFolder(), LIMIT);
  for (let index = 0; index < 40; index++) fill(store.openWriter(`name-${index}`), 5000).close();
  expect([store.openReader("name-0"), store.mayHaveRemoved("name-0")]).toEqual([undefined, true]);
  const again = store.openWriter("name-0");
  expect(again.end).toBe(5000);
  again.close();
});

test("short sessions, under one name or many, do not pile up", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, 20_000);
  for (let index = 0; index < 120; index++) store.openWriter(index % 2 ? "same" : `name-${index}`).close();
  expect(readdirSync(folder).length).toBeLessThan(20_000 / 512);
});

test("32 writers fit in a small limit", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, LIMIT);
  const writers = Array.from({ length: 32 }, (_, index) => store.openWriter(`port-${index}`));
  for (const writer of writers) fill(writer, 2500).flush();
  expect(folderBytes(folder)).toBeLessThanOrEqual(LIMIT);
  for (const writer of writers) writer.close();
});

test("a clock that went back makes no hole", () => {
  const folder = scratchFolder();
  fill(new JournalStore(folder, LIMIT).openWriter("serial"), 40_000).close();
  utimesSync(segmentsIn(folder)[5], 1, 1);
  const store = new JournalStore(folder, LIMIT);
  fill(store.openWriter("other"), 20_000).close();
  const reader = store.openReader("serial");
  expect(reader.start).toBeGreaterThan(0);
  expect(intactRanges(reader)).toEqual([[reader.start, 40_000]]);
});

test("a walk survives retention, which is not damage", () => {
  const writer = fill(new JournalStore(scratchFolder(), 1_000_000).openWriter("serial"), 800_000);
  let end = 0;
  let read = 0;
  for (const { offset, bytes } of writer.blocks(0, 800_000)) {
    if (read === 0) fill(writer, 1_500_000);
    expect(offset).toBeGreaterThanOrEqual(end);
    expect(bytes.equals(pattern(offset, offset + bytes.length))).toBe(true);
    end = offset + bytes.length;
    read += bytes.length;
  }
  expect([end, read < 800_000, writer.problems]).toEqual([800_000, true, []]);
  writer.close();
});

test("a follower gets the whole of a chunk that is larger than the limit", () => {
  const writer = new JournalStore(scratchFolder(), LIMIT).openWriter("serial");
  writer.appendReceived(pattern(0, 200_000), at(1));
  expect(bytesOf(writer).equals(pattern(0, 200_000))).toBe(true);
  writer.close();
});

test.each([
  { way: "read", look: (store) => store.openReader("a")?.end, found: 100 },
  { way: "listed", look: (store) => store.names(), found: ["a"] },
])("a journal can be $way while its server replaces its only segment", ({ look, found }) => {
  const folder = scratchFolder();
  const writer = new JournalStore(folder, LIMIT).openWriter("a");
  fill(writer, 100).flush();
  const [path] = segmentsIn(folder);
  renameSync(path, `${path}.away`);
  // The other server has its segment by the time it lets go of the folder.
  const turn = vi.spyOn(JournalFolder.prototype, "withLock").mockImplementationOnce((_wait, work) => {
    renameSync(`${path}.away`, path);
    return work();
  });
  onTestFinished(() => {
    turn.mockRestore();
    writer.close();
  });
  expect(look(new JournalStore(folder, LIMIT))).toEqual(found);
});
