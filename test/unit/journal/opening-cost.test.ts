import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { expect, test, vi } from "vitest";
import { JournalStore } from "../../../src/journal/store.ts";
import { at, fill, GIB, intactRanges, scratchFolder } from "./support.ts";

const COUNTED = ["readdirSync", "statSync", "existsSync", "openSync", "readSync"];

function openAndClose(store, name) {
  const writer = store.openWriter(name);
  writer.appendEvent("open", {}, at(writer.end));
  fill(writer, 10).close();
}

/** The calls to the file system that one opening makes, and the entries that its listings return. */
function workOf(store) {
  const spies = COUNTED.map((name) => vi.spyOn(fs, name));
  syncBuiltinESMExports();
  try {
    openAndClose(store, "a");
    return {
      ...Object.fromEntries(COUNTED.map((name) => [name, fs[name].mock.calls.length])),
      entries: fs.readdirSync.mock.results.flatMap(({ value }) => value).length,
    };
  } finally {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  }
}

test("an opening does the same work after 2,000 others as after one, in the same server and in a new one", () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, GIB);
  for (const name of ["a", "b"]) openAndClose(store, name);
  const first = workOf(store);
  expect(first).toMatchObject({ readdirSync: 1, entries: 4 });

  for (let count = 0; count < 2000; count++) openAndClose(store, count % 2 ? "b" : "a");
  expect(workOf(store)).toEqual(first);
  openAndClose(store, "b");
  expect(workOf(new JournalStore(folder, GIB))).toEqual(first);

  const journal = store.openReader("a");
  expect([intactRanges(journal), [...journal.eventsNewestFirst()].length]).toEqual([[[0, 10_040]], 1004]);
});
