import fc from "fast-check";
import { expect, test } from "vitest";
import { ListedMatcher, listedPattern } from "../../../src/dialects/expty/listed-matcher.ts";

const matcherOf = async (...sources) =>
  new ListedMatcher(await Promise.all(sources.map((source) => listedPattern(source, "patterns"))));

test("however text is cut, the last piece gives the first match in all of it", async () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "\n", " "), minLength: 1 }), { minLength: 1 });
  const sources = fc.constantFrom("a\\sb", "^a+", "b\\n+a", "a[^b]*b", "(ab)+ ", "\\bb");
  await fc.assert(
    fc.asyncProperty(pieces, sources, async (texts, source) => {
      const matcher = await matcherOf(source);
      const found = texts.map((text, at) => matcher.push({ text, index: texts.slice(0, at).join("").length })).at(-1);
      const wanted = new RegExp(source).exec(texts.join(""));
      expect(found.map(({ start, text }) => [start, text])).toEqual(wanted ? [[wanted.index, wanted[0]]] : []);
    }),
  );
});

test.each([
  ["# $", "# $HOME\n", undefined],
  ["# $", "root# ", "# "],
  ["me:~$", "me:~$ ", "me:~$"],
  ["done$", "done\n", "done"],
  ["done\\Z", "done\n", undefined],
  ["done\\Z", "done", "done"],
  ["(y/n)?", "Sure", undefined],
  ["***", "a *** b", "***"],
  [".*", "\nfirst\n", "first"],
])("%j in %j matches %j", async (source, text, match) => {
  expect((await matcherOf(source)).push({ text, index: 0 })[0]?.text).toBe(match);
});

test("^ is the start of the text, not of what is searched again", async () => {
  const matcher = await matcherOf("^a+b", "x[^y]*b");
  expect(matcher.push({ text: `x${"a".repeat(60_000)}`, index: 0 })).toEqual([]);
  expect(matcher.push({ text: "b.", index: 60_001 })).toMatchObject([{ pattern: 1, start: 0, end: 60_002 }]);
});
