import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { JournalStore } from "../../../src/journal/store.ts";
import { at, bytesOf, fill, folderBytes, GIB, pattern, scratchFolder, segmentsIn } from "./support.ts";

afterEach(() => vi.useRealTimers());

const step = fc.record({
  action: fc.constantFrom("received", "received", "received", "sent", "event", "call", "flush", "reopen"),
  length: fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 60_000 })),
  jumpUs: fc.integer({ min: -500, max: 1000 }),
});

function summary(record) {
  return { ...record, bytes: record.bytes?.toString("latin1") };
}

function expectToMatch(journal, all, [a, b]) {
  const model = all.filter((record) => record.kind !== "call");
  const received = model.filter((record) => record.kind === "received");
  const end = received.reduce((sum, record) => sum + record.bytes.length, 0);
  const [from, to] = [a % (end + 1), b % (end + 1)].sort((x, y) => x - y);
  expect([journal.start, journal.end, journal.problems]).toEqual([0, end, []]);
  expect(bytesOf(journal, from, to).equals(pattern(from, to))).toBe(true);
  expect([...journal.records(0, end)].map(summary)).toEqual(model.map(summary));
  expect([...journal.recordsAndCalls(0, end)].map(summary)).toEqual(all.map(summary));
  const cut = model.flatMap((record) => {
    if (record.kind !== "received") return from <= record.offset && record.offset <= to ? [record] : [];
    const [first, last] = [Math.max(from, record.offset), Math.min(to, record.offset + record.bytes.length)];
    return first < last ? [{ ...record, offset: first, bytes: pattern(first, last) }] : [];
  });
  expect([...journal.records(from, to)].map(summary)).toEqual(cut.map(summary));
  expect([...journal.eventsNewestFirst()]).toEqual(model.filter((record) => record.kind === "event").reverse());
  for (const { offset, bytes, wallUs, monoUs } of received) {
    expect(journal.stampAt(offset + bytes.length - 1)).toEqual({ wallUs, monoUs });
    expect(journal.offsetAt(wallUs + 1)).toBe(received.find((record) => record.wallUs > wallUs)?.offset ?? end);
  }
  expect(journal.stampAt(end)).toBeUndefined();
}

test("any mix of records, flushes, restarts and clock jumps reads back as written", () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), fc.tuple(fc.nat(), fc.nat()), (steps, range) => {
      const store = new JournalStore(scratchFolder(), 4_000_000);
      let writer = store.openWriter("serial");
      const model = [];
      let wallUs = 1_800_000_000_000_000;
      for (const [index, { action, length, jumpUs }] of steps.entries()) {
        wallUs += jumpUs;
        const stamp = { wallUs, monoUs: index * 7 };
        const offset = writer.end;
        const bytes = pattern(offset, offset + length);
        if (action === "received") writer.appendReceived(bytes, stamp);
        if (action === "sent") writer.appendSent(bytes, stamp);
        if (action === "received" || action === "sent") model.push({ kind: action, offset, bytes, ...stamp });
        if (action === "event") {
          const detail = { note: "é".repeat(length / 2) };
          writer.appendEvent("reset", detail, stamp);
          model.push({ kind: "event", offset: writer.end, event: "reset", detail, ...stamp });
        }
        if (action === "call") {
          const json = JSON.stringify({ tool: "é".repeat(length / 2) });
          writer.appendCall(json, stamp);
          model.push({ kind: action, offset, bytes: Buffer.from(json), ...stamp });
        }
        if (action === "flush") writer.flush();
        if (action === "reopen") {
          writer.close();
          writer = store.openWriter("serial");
        }
      }
      expectToMatch(writer, model, range);
      writer.close();
      expectToMatch(writer, model, range);
      const reader = store.openReader("serial");
      if (model.length > 0) expectToMatch(reader, model, range);
      else expect(reader).toBeUndefined();
    }),
    { numRuns: 15 },
  );
});

test("a follower sees each chunk once, and keeps buffers that later appends do not change", () => {
  const writer = new JournalStore(scratchFolder(), GIB).openWriter("serial");
  const seen = [];
  for (let offset = 0; offset < 50_000; offset += 10) {
    writer.appendReceived(pattern(offset, offset + 10), at(offset));
    for (const block of writer.blocks(offset, writer.end)) seen.push(block.bytes);
  }
  writer.close();
  expect(Buffer.concat(seen).equals(pattern(0, 50_000))).toBe(true);
});

test("a chunk over 64 KiB comes back in pieces of at most that", () => {
  const writer = new JournalStore(scratchFolder(), GIB).openWriter("serial");
  writer.appendReceived(pattern(0, 200_000), at(1));
  expect([...writer.blocks(-5, GIB)].map((block) => block.bytes.length)).toEqual([65536, 65536, 65536, 3392]);
  writer.close();
});

test("one-byte chunks take about five bytes each", () => {
  const folder = scratchFolder();
  const writer = new JournalStore(folder, GIB).openWriter("serial");
  for (let offset = 0; offset < 10_000; offset++) writer.appendReceived(Buffer.from("x"), at(offset * 1000));
  writer.close();
  expect(folderBytes(folder)).toBeLessThan(51_000);
});

test("appends reach the disk within 25 ms, and leave no timer", () => {
  vi.useFakeTimers();
  const store = new JournalStore(scratchFolder(), GIB);
  const writer = store.openWriter("serial");
  expect(vi.getTimerCount()).toBe(0);
  fill(writer, 10);
  const before = store.openReader("serial");
  vi.advanceTimersByTime(25);
  expect([before.end, store.openReader("serial").end, vi.getTimerCount()]).toEqual([0, 10, 0]);
  expect([...before.records(0, 10)]).toEqual([]);
  writer.close();
});

describe("the folder", () => {
  test("is made only by a writer, for its user alone", () => {
    const folder = join(scratchFolder(), "state");
    const store = new JournalStore(folder, GIB);
    expect([store.names(), store.openReader("serial"), existsSync(folder)]).toEqual([[], undefined, false]);
    store.openWriter("serial").close();
    if (process.platform === "win32") return;
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    for (const file of readdirSync(folder)) expect(statSync(join(folder, file)).mode & 0o777).toBe(0o600);
  });

  test("allows one writer a name", () => {
    const store = new JournalStore(scratchFolder(), GIB);
    const writer = store.openWriter("serial");
    expect(store.openWriter("serial")).toBeUndefined();
    writer.close();
    const next = store.openWriter("serial");
    expect(next.problems).toEqual([]);
    next.close();
  });

  test("keeps names apart where case is ignored or CON is a device", () => {
    const folder = scratchFolder();
    const store = new JournalStore(folder, GIB);
    const names = ["CON", "Con", "a.", "a.v2", "con", "nul.txt", "project.lock"];
    for (const name of names) fill(store.openWriter(name), 1).close();
    expect(store.names()).toEqual(names);
    expect(new Set(segmentsIn(folder).map((path) => path.split("@")[0].toLowerCase())).size).toBe(names.length);
    for (const file of readdirSync(folder)) expect(file).not.toMatch(/^(con|nul)(\.|$)|\.$/i);
  });

  test("refuses a newer format and leaves it alone, under retention too", () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, "j-serial@anything.v2"), "future");
    writeFileSync(join(folder, "j-serial@1-0-512.v1"), "past");
    const store = new JournalStore(folder, 64_000);
    expect(() => store.openWriter("serial")).toThrow(/format 2, from a newer Benchwire/);
    expect(() => store.openReader("serial")).toThrow(expect.objectContaining({ code: "journal_too_new" }));
    expect(readdirSync(folder).filter((file) => file.includes("serial"))).toHaveLength(2);
    fill(store.openWriter("other"), 200_000).close();
    expect(readFileSync(join(folder, "j-serial@anything.v2"), "utf8")).toBe("future");
    expect(readFileSync(join(folder, "j-serial@1-0-512.v1"), "utf8")).toBe("past");
  });
});
