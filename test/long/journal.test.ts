import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { buildSync } from "esbuild";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { JournalStore } from "../../src/journal/store.ts";
import { fill, folderBytes, GIB, intactRanges, scratchFolder } from "../unit/journal/support.ts";

const linuxTest = test.runIf(process.platform === "linux");
let script = "";

beforeAll(() => {
  // Under node_modules, where the bundle finds koffi.
  const cache = resolve("node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "journal-"));
  script = join(folder, "writer.mjs");
  const entryPoints = ["test/unit/journal/writer-child.ts"];
  buildSync({ entryPoints, outfile: script, bundle: true, platform: "node", format: "esm" });
  return () => rmSync(folder, { recursive: true });
});

function startWriter(folder, maxBytes, name) {
  const child = spawn(process.execPath, [script, folder, String(maxBytes), name], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "close");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const writer = {
    child,
    exited,
    shown: { end: -1, problems: [] },
    append: (count) => child.stdin.write(`${count}\n`),
    async until(end) {
      while (writer.shown.end < end) {
        const { done, value } = await lines.next();
        if (done) break;
        writer.shown = JSON.parse(value);
      }
      return writer.shown;
    },
  };
  return writer;
}

test("100 kills under load lose nothing that was shown", async () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, 32_000_000);
  let end = 0;
  for (let round = 0; round < 100; round++) {
    const writer = startWriter(folder, 32_000_000, "serial");
    writer.append(GIB);
    await writer.until(end + 1 + ((round * 104_729) % 1_500_000));
    writer.child.kill("SIGKILL");
    const shown = await writer.until(Number.POSITIVE_INFINITY);
    await writer.exited;
    const reader = store.openReader("serial");
    const [from, to] = intactRanges(reader, end).at(-1);
    expect(shown.end).toBeGreaterThan(end);
    expect(from).toBe(Math.max(end, reader.start));
    expect(to).toBeGreaterThanOrEqual(shown.end);
    end = reader.end;
  }
  expect(folderBytes(folder)).toBeLessThanOrEqual(32_000_000);
});

test("two processes share a small limit while a third reads", async () => {
  const folder = scratchFolder();
  const store = new JournalStore(folder, 256_000);
  const writers = ["a", "b"].map((name) => startWriter(folder, 256_000, name));
  for (const writer of writers) writer.append(0);
  for (const writer of writers) await writer.until(0);
  expect(store.openWriter("a")).toBeUndefined();
  for (const writer of writers) writer.append(10_000_000);
  for (let end = 0; end <= 10_000_000; end += 100_000) {
    for (const writer of writers) expect((await writer.until(end)).problems).toEqual([]);
    const reader = store.openReader("a");
    intactRanges(reader);
    expect(reader.problems).toEqual([]);
  }
  expect(folderBytes(folder)).toBeLessThanOrEqual(256_000);
  for (const name of ["a", "b"]) expect(store.openReader(name).end).toBe(10_000_000);
  writers[0].child.stdin.end();
  await writers[0].exited;
  const next = store.openWriter("a");
  expect(next.end).toBe(10_000_000);
  next.close();
});

linuxTest("a disk that refuses writes partway loses nothing once it takes them again", async () => {
  const folder = scratchFolder();
  const writer = startWriter(folder, GIB, "serial");
  const limitFiles = (bytes) => execFileSync("prlimit", [`--pid=${writer.child.pid}`, `--fsize=${bytes}:`]);
  limitFiles(100_000);
  writer.append(500_000);
  expect((await writer.until(500_000)).problems.join()).toMatch(/in memory only.*EFBIG/);
  limitFiles("unlimited");
  writer.append(1);
  expect((await writer.until(500_001)).problems).toEqual([]);
  const reader = new JournalStore(folder, GIB).openReader("serial");
  expect([intactRanges(reader), reader.problems]).toEqual([[[0, 500_001]], []]);
});

linuxTest("1,000 opens and closes, and unfinished walks, leave no descriptor", () => {
  const store = new JournalStore(scratchFolder(), 64_000);
  store.openWriter("serial").close();
  const before = readdirSync("/proc/self/fd").length;
  for (let round = 0; round < 1000; round++) {
    fill(store.openWriter("serial"), 100).close();
    store.openReader("serial").records(0, GIB)[Symbol.iterator]().next();
  }
  expect([readdirSync("/proc/self/fd").length, store.openReader("serial").end]).toEqual([before, 100_000]);
});
