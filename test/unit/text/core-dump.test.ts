import fc from "fast-check";
import { expect, test } from "vitest";
import { CORE_DUMP_MARK, CORE_DUMP_START, foldCoreDumps } from "../../../src/text/core-dump.ts";

const LINE = `${"QUJD".repeat(16)}\r\n`;
const PAGE = LINE.replace("\r", "").repeat(2);

/** A journal in memory that counts the bytes read from it. */
function journalOf(output) {
  const bytes = Buffer.from(output);
  return {
    read: 0,
    blocks(from, to) {
      this.read += to - from;
      return [{ offset: from, bytes: bytes.subarray(from, to) }];
    },
  };
}

test("a page is folded if only base64 lies between a start marker and it, in whatever order pages are read", () => {
  const lines = fc.nat(200).map((count) => LINE.repeat(count));
  const parts = fc.array(fc.oneof(lines, fc.constantFrom(`====${CORE_DUMP_START}====\r\n`, "a note\r\n")), {
    maxLength: 8,
  });
  fc.assert(
    fc.property(parts, fc.array(fc.nat(), { maxLength: 12 }), (pieces, places) => {
      const output = pieces.join("");
      const journal = journalOf(output);
      for (const offset of places.map((place) => place % (output.length + 1))) {
        const sections = output.slice(0, offset).split(CORE_DUMP_START);
        const inDump = sections.length > 1 && !sections.at(-1).includes(" ");
        expect(foldCoreDumps(PAGE, journal, offset)).toBe(inDump ? CORE_DUMP_MARK : PAGE);
      }
    }),
  );
});

test.each([
  ["in lines", LINE.repeat(20_000)],
  ["in one line", "x".repeat(20_000 * LINE.length)],
])("paging through other base64 %s does not read it again for every page", (_, base64) => {
  const journal = journalOf(`a file:\r\n${base64}`);
  for (let offset = 8192; offset < base64.length; offset += 8192)
    expect(foldCoreDumps(PAGE, journal, offset)).toBe(PAGE);
  expect(journal.read).toBeLessThan(3 * base64.length);
});
