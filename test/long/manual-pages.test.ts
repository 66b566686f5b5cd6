import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { brokenLinksOf, linksOf, pagesIn } from "../support/manual/markdown.ts";

const handWritten = [".", "docs", "docs/start", "docs/guides"].flatMap(pagesIn);
const manual = [...handWritten, ...pagesIn("docs/reference")];

test("every relative link leads to a file, and to a heading in it", () => {
  const folders = ["examples", "test"].flatMap((root) => readdirSync(root, { withFileTypes: true }));
  const readmes = folders
    .filter((entry) => entry.isDirectory())
    .flatMap(({ parentPath, name }) => pagesIn(join(parentPath, name)));
  expect([...manual, ...readmes].flatMap(brokenLinksOf)).toEqual([]);
});

test("the index links to every page under docs", () => {
  const linked = linksOf("docs/README.md").map(({ file }) => file);
  expect(manual.filter((page) => page.startsWith("docs/") && !linked.includes(page))).toEqual(["docs/README.md"]);
});

test("the pages written by hand, reference aside, total at most 120,000 bytes", () => {
  expect(handWritten.reduce((sum, page) => sum + statSync(page).size, 0)).toBeLessThanOrEqual(120_000);
});
