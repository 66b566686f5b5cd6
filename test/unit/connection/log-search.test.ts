import "../../support/seed.ts";
import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { TimeSlicer } from "../../../src/base/time-slices.ts";
import { searchLog } from "../../../src/connection/log/search.ts";
import { WINDOW_BYTES } from "../../../src/connection/log/windows.ts";
import { JournalStore } from "../../../src/journal/store.ts";
import { FinalLines } from "../../../src/text/final-lines.ts";
import { plainLines } from "../../../src/text/plain-lines.ts";
import { LineRegex } from "../../../src/text/regex.ts";
import { requiredWords } from "../../../src/text/required-words.ts";
import { at, GIB, scratchFolder } from "../journal/support.ts";

const WIDTH = 80;
/** Output is written as Latin-1 here, one character for each byte, so that a UTF-8 character can be divided. */
const raw = (text) => Buffer.from(text).toString("latin1");
const joined = (parts, maxLength) => fc.array(parts, { maxLength, size: "max" }).map((all) => all.join(""));

const COLOURS = ["\x1b[0;32m", "\x1b[0m", "\x1b[m", "\x1b[38:5:1m"];
const EDITS = ["\r", "\b", "x\b", "x\b \b", "\0", "\x7f", "\x1b", "\x1b[K", "x\x1b[D", "\r\x1b[4C", "\x1b]0;heap\x07"];
const WORDS = ["timeout", "TimeOut", "heap", "E (12) ", "32m", " 7", "\t", "température", "ÉTÉ", "o\u212a", "1.5"].map(
  raw,
);
const PATTERNS = [
  ...[
    "timeout",
    "heap",
    "32m",
    "0m",
    "e",
    "été",
    "température",
    "ok",
    "1\\.5",
    "timeout|heap",
    "heap|\\d",
    "t\\nh|heap",
  ],
  ...[
    "^E .*timeout \\d+",
    "(?i)timeout",
    "(?i:time)Out",
    "time(out)?$",
    "(heap)+ ?7",
    "\\bheap\\b",
    "\\Aheap",
    "^$",
    "\\d\\d",
  ],
];

/** A word, often with one of `dividers` inside it. */
const wordWith = (dividers) =>
  fc
    .tuple(fc.constantFrom(...WORDS), fc.nat(12), fc.constantFrom(...dividers))
    .map(([word, cut, divider]) => word.slice(0, cut) + divider + word.slice(cut));
const lineWith = (dividers) =>
  fc
    .tuple(joined(wordWith(dividers), 4), fc.constantFrom("\n", "\r\n", "\x1b[0m\r\n", "\r\r\n", "\n\r"))
    .map((parts) => parts.join(""));
const someLines = fc.oneof(joined(lineWith(COLOURS), 12), joined(lineWith([...COLOURS, ...EDITS]), 3));

function asShown(bytes) {
  const lines = new FinalLines(WIDTH);
  lines.view.push(bytes, 0);
  return lines.text;
}

/** A journal on disk, whose limit is so low that it takes several segments. */
function journalOf(bytes, chunkBytes) {
  const store = new JournalStore(scratchFolder(), 2 * bytes.length + (6 * bytes.length) / chunkBytes + 8192);
  const writer = store.openWriter("board");
  for (let from = 0; from < bytes.length; from += chunkBytes)
    writer.appendReceived(bytes.subarray(from, from + chunkBytes), at(from));
  writer.close();
  return store.openReader("board");
}

async function search(journal, pattern, ignoreCase) {
  const grep = await LineRegex.compile(pattern, "grep", ignoreCase);
  const all = { from: 0, to: journal.end, lines: GIB, maxBytes: GIB, context: 0, timed: false };
  const { lines, matches } = await searchLog({ journal, start: 0, width: WIDTH }, { ...all, grep }, new TimeSlicer());
  return { lines: lines.map(({ text }) => text), matches };
}

test("the quick text of plain lines is the terminal's, and coloured lines take the quick way", () => {
  const odd = fc.constantFrom(
    ...COLOURS,
    ...EDITS,
    "\n",
    "\r\n",
    "ab",
    "~ é",
    "\xc3",
    "\xa9",
    "\xff",
    "\x1f",
    "[",
    "m",
  );
  const longColour = fc.integer({ min: 62, max: 66 }).map((count) => `\x1b[${"1".repeat(count)}m`);
  fc.assert(
    fc.property(fc.oneof(someLines, joined(odd, 4), longColour), (output) => {
      const bytes = Buffer.from(`${output}\n`, "latin1");
      expect([undefined, asShown(bytes)]).toContain(plainLines(bytes));
    }),
    { numRuns: 20 * fc.readConfigureGlobal().numRuns },
  );
  expect(plainLines(Buffer.from("\x1b[0;32mI (1) t:\t20 °C\x1b[0m\r\n\r\r\n"))).toBe("I (1) t:\t20 °C\n\n");
});

test("a search finds what matching each shown line finds, whatever divides a word", async () => {
  const query = fc.tuple(fc.constantFrom(...PATTERNS), fc.boolean());
  const queries = fc.array(query, { minLength: 4, maxLength: 4 });
  const blocks = fc.array(fc.tuple(someLines, fc.integer({ min: 1, max: 30 })), { minLength: 1, maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(blocks, fc.integer({ min: 1, max: 3000 }), queries, async (repeated, chunkBytes, asked) => {
      const bytes = Buffer.from(`${repeated.map(([lines, times]) => lines.repeat(times)).join("")}\n`, "latin1");
      const journal = journalOf(bytes, chunkBytes);
      const shown = asShown(bytes).split("\n").slice(0, -1);
      for (const [pattern, ignoreCase] of asked) {
        const regex = RE2JS.compile(pattern, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
        const lines = shown.filter((line) => regex.matcher(line).find());
        expect(await search(journal, pattern, ignoreCase)).toEqual({ lines, matches: lines.length });
      }
    }),
    { numRuns: fc.readConfigureGlobal().numRuns / 4 },
  );
});

test("a word is found wherever the edge of a window divides a very long line", async () => {
  const word = "ti\x1b[1mmeout";
  for (let after = WINDOW_BYTES - word.length - 1; after <= WINDOW_BYTES + 1; after++) {
    const journal = journalOf(Buffer.from(`first\n${"x".repeat(100)}${word}${"x".repeat(after)}`), 4096);
    expect((await search(journal, "timeout", false)).matches).toBe(1);
  }
});

test.each([
  ["timeout", ["timeout"]],
  ["^E .*timeout \\d+", ["timeout "]],
  ["(panic|abort)+ed", ["panic", "abort"]],
  ["(timeout)?x", ["x"]],
  ["heap|\\d", []],
])("every match of %s contains one of %j", (pattern, words) => {
  expect(requiredWords(RE2JS.compile(pattern))).toEqual(words);
});
