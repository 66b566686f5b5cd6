import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { EXAMPLE_TABLES } from "../../src/base/config-examples.ts";
import { Manual } from "../../src/mcp/resources/manual.ts";
import { startServer } from "../support/client.ts";
import { folderWith } from "../support/stand-ins.ts";

const DOCS = "benchwire://docs/";
const FLASH = [
  "# Flashing",
  "Build and [boot](../troubleshooting.md)\nfirmware. More follows.",
  "See [`[[crash]]`](../reference/tools.md#read-from), [below](#variations), [tests](../checked.md), [gone](../../x.md).",
  "```sh\n# Variations\n[a](b.md)\n```",
  "## Variations",
  "`[a](b.md)` and [web](https://example.com/a.md).",
  "### Deeper",
  "## Limits",
].join("\n\n");

describe("a manual", () => {
  function manual() {
    const folder = folderWith({
      "docs/guides/flash.md": FLASH.replaceAll("\n", "\r\n"),
      "docs/reference/tools.md": "# Tools\n\n<!-- Generated. -->\n\nEvery tool.\n".padEnd(20_000, "\nMore."),
      "docs/troubleshooting.md": "# Trouble\n\nBy symptom.\n",
      "docs/checked.md": "",
      "secret.md": "",
    });
    const pages = new Manual(join(folder, "docs"));
    return { folder, pages, read: (page) => pages.read(DOCS + page).contents[0].text };
  }

  test("lists each page with its title and first sentence", () => {
    expect(manual().pages.list()).toMatchObject([
      { uri: `${DOCS}guides/flash.md`, title: "Flashing", description: "Build and boot firmware." },
      {
        uri: `${DOCS}reference/tools.md`,
        title: "Tools",
        description: expect.stringMatching(/^Every tool\. .*#HEADING/),
      },
      { uri: `${DOCS}troubleshooting.md`, mimeType: "text/markdown" },
    ]);
  });

  test("gives links that a model can follow, and leaves code alone", () => {
    const { folder, read } = manual();
    const text = read("guides/flash.md");
    expect(text).toContain(
      `[\`[[crash]]\`](${DOCS}reference/tools.md#read-from), [below](${DOCS}guides/flash.md#variations)`,
    );
    expect(text).toContain(`[tests](<${join(folder, "docs", "checked.md")}>), gone.`);
    expect(text).toContain("# Variations\n[a](b.md)\n```");
  });

  test("gives only the section that an anchor names", () => {
    const { read } = manual();
    expect(read("guides/flash.md#variations")).toBe(
      "## Variations\n\n`[a](b.md)` and [web](https://example.com/a.md).\n\n### Deeper\n\n",
    );
    expect(read("guides/flash.md#Limits")).toBe("## Limits");
    expect(() => read("guides/flash.md#none")).toThrow("It has: #flashing, #variations, #deeper, #limits.");
  });

  test.for([
    "../secret.md",
    "guides/../../secret.md",
    "guides/%2e%2e/checked.md",
    "guides\\..\\checked.md",
    "guides",
    "",
  ])("has no page %j", (page) => expect(() => manual().read(page)).toThrow("no such page"));
});

test("a client can read every listed page, and a dialect lists none", async () => {
  const { client } = await startServer();
  const pages = (await client.listResources()).resources.filter(({ uri }) => uri.startsWith(DOCS));
  expect(pages.length).toBeGreaterThan(0);
  for (const { uri, title, description } of pages) {
    expect([uri, Boolean(title), Boolean(description)]).toEqual([uri, true, true]);
    const [{ text }] = (await client.readResource({ uri })).contents;
    expect(text.length, uri).toBeGreaterThan(title.length);
  }
  const { client: dialect } = await startServer({ args: ["--dialect", "serial-mcp"] });
  expect((await dialect.listResources()).resources.filter(({ uri }) => uri.startsWith(DOCS))).toEqual([]);
});

test("every section that a page or a hint about benchwire.toml links to can be read", () => {
  const manual = new Manual("docs");
  const textOf = (uri) => manual.read(uri).contents[0].text;
  const linked = manual.list().flatMap(({ uri }) => textOf(uri).match(/(?<=\]\()benchwire:[^)]*#[^)]*/g) ?? []);
  const hinted = Object.keys(EXAMPLE_TABLES).map((table) => `${DOCS}reference/configuration.md#${table}`);
  expect(linked).not.toEqual([]);
  for (const uri of new Set([...linked, ...hinted])) expect(textOf(uri), uri).toMatch(/^#/);
});
