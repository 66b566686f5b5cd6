// Runs the examples of the manual. CONTRIBUTING.md has the notation. UPDATE_MANUAL=1 writes the real replies into a page.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import type { Fixture } from "../support/manual/fixture.ts";
import { type Block, blocksOf, headingsOf, pagesIn } from "../support/manual/markdown.ts";
import { type Reader, startReader } from "../support/manual/reader.ts";
import { bodyOf, type Exchange, exchangesOf, masked } from "../support/manual/transcript.ts";
import { validateCall, validateCommands, validateToml } from "../support/manual/validate.ts";
import { requireRig } from "../support/rigs.ts";

const PAGES = ["README.md", ...pagesIn("docs/start"), ...pagesIn("docs/guides"), "docs/troubleshooting.md"];

/** A first line such as `# benchwire.toml`, `// check.mjs` or `# Add to benchwire.toml`. */
const FILE_COMMENT = /^(?:#|\/\/) (Add to )?([\w./-]*\.\w+|Makefile)\n/;

/** A page's fixtures, by the heading from which each holds. The module's default export holds from the title on. */
async function fixturesOf(path: string, title: string): Promise<Record<string, Fixture>> {
  const file = resolve("test/long/manual", basename(path).toLowerCase().replace(/md$/, "ts"));
  const module = existsSync(file) ? await import(file) : {};
  return { [title]: module.default ?? {}, ...module.sections };
}

function validate({ language, mark, body, offset, headings }: Block, page: string): void {
  expect([undefined, "board"]).toContain(mark);
  if (mark) {
    const section = page.slice(page.lastIndexOf(`# ${headings.at(-1)}\n`, offset), offset);
    expect(`${headings[0]} ${section}`, "The text must say what this needs").toMatch(/\b(real|physical)\b/i);
  }
  if (language !== "mcp" && language !== "console")
    expect(body, "A call in this kind of block would not be run").not.toMatch(/^(→ \w|\$ benchwire)/m);
  if (language === "toml") validateToml(body, FILE_COMMENT.exec(body)?.[2]);
  if (language === "json") JSON.parse(body);
  if (language === "sh") validateCommands(body);
  if (mark && (language === "mcp" || language === "console")) {
    for (const { request, reply } of exchangesOf(language, body)) {
      expect(reply, "An example that is not run shows no reply").toBe("");
      (language === "mcp" ? validateCall : validateCommands)(request);
    }
  }
}

function rewrite(path: string, index: number, body: string): void {
  const page = readFileSync(path, "utf8");
  const old = blocksOf(page)[index];
  writeFileSync(path, page.slice(0, old.offset) + body + page.slice(old.offset + old.body.length));
}

/** Does what a block shows. Returns the block with the real replies, where they differ in more than what varies. */
async function follow({ language, body }: Block, reader: Reader): Promise<string> {
  const [comment, append, file] = FILE_COMMENT.exec(body) ?? [];
  if (comment) reader.save(file, body, Boolean(append));
  if (language === "diff") reader.edit(body);
  if (language !== "mcp" && language !== "console") return body;
  const exchanges: Exchange[] = [];
  let differs = false;
  for (const { request, reply: shown } of exchangesOf(language, body)) {
    const reply = await (language === "mcp" ? reader.call(request) : reader.type(request));
    const same = masked(reply, reader.varying) === masked(shown, reader.varying);
    differs ||= !same;
    exchanges.push({ request, reply: same ? shown : reply });
  }
  return differs ? bodyOf(language, exchanges) : body;
}

for (const path of PAGES.filter((page) => existsSync(page))) {
  const page = readFileSync(path, "utf8");
  const blocks = blocksOf(page);
  const fixtures = await fixturesOf(path, headingsOf(page)[0]);

  describe(path, () => {
    test("is well formed", () => {
      expect(headingsOf(page)).toEqual(expect.arrayContaining(Object.keys(fixtures)));
      expect(page, "An indented block would not be checked").not.toMatch(/^ +```/m);
      for (const block of blocks) expect.soft(() => validate(block, page), `${path}:${block.line}`).not.toThrow();
    });

    for (const [heading, fixture] of Object.entries(fixtures)) {
      const own = blocks.filter(({ mark, headings }) => !mark && headings.findLast((h) => h in fixtures) === heading);
      if (!own.some(({ language }) => language === "mcp" || language === "console")) continue;

      test.skipIf(!(fixture.rigs ?? []).every(requireRig))(heading, { timeout: 300_000 }, async () => {
        const reader = await startReader(fixture);
        for (const block of own) {
          const body = await follow(block, reader);
          if (!process.env.UPDATE_MANUAL) expect.soft(body, `${path}:${block.line}`).toBe(block.body);
          else if (body !== block.body) rewrite(path, blocks.indexOf(block), body);
        }
      });
    }
  });
}
