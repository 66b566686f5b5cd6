import fc from "fast-check";
import { expect, test } from "vitest";
import { BytePattern } from "../../../src/dialects/byte-pattern.ts";
import { coinTosses, TOO_SLOW } from "../../support/hostile-regex.ts";

const compile = (pattern, mode) => BytePattern.compile(Buffer.from(pattern, "latin1"), mode, "pattern");

/** The first match that more bytes cannot change. */
function search(pattern, pieces) {
  const matcher = pattern.matcher();
  let offset = 100;
  for (const piece of pieces) {
    const match = matcher({ bytes: Buffer.from(piece, "latin1"), offset });
    if (match && !match.tentative) return [match.start - 100, match.end - 100];
    offset += piece.length;
  }
  return undefined;
}

test.each([
  ["a\xffa", "literal", /a\xffa/],
  ["a\\xff+\\n", "regex", /a\xff+\n/],
  ["^a+\\xff", "regex", /^a+\xff/],
  ["a*\xff", "glob", /(?<=^|\n)a[^\n]*\xff\r?\n/],
])("%j as a %s is found in the same place however the stream is cut", async (source, mode, oracle) => {
  const pattern = await compile(source, mode);
  const piece = fc.string({ unit: fc.constantFrom(..."aa\xff\xff\r\n"), minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const found = oracle.exec(`${pieces.join("")}\n`);
      expect(search(pattern, [...pieces, "\n"])).toEqual(
        found ? [found.index, found.index + found[0].length] : undefined,
      );
    }),
  );
});

test("what a long stream has pushed out of reach makes no false start", async () => {
  const pieces = [`x${"a".repeat(5000)}`, "a".repeat(5000), "b\nab\n"];
  expect(search(await compile("^a+b", "regex"), pieces)).toBeUndefined();
  expect(search(await compile("a*b", "glob"), pieces)).toEqual([10_003, 10_006]);
});

test("a regex that would hold up other connections is stopped", async () => {
  const bytes = coinTosses(16_384);
  const hostile = await compile(TOO_SLOW, "regex");
  expect(() => hostile.matcher()({ offset: 0, bytes })).toThrow(expect.objectContaining({ code: "limit_exceeded" }));
});
