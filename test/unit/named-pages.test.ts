import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { EXAMPLE_TABLES } from "../../src/base/config-examples.ts";
import { INSTRUCTIONS } from "../../src/mcp/instructions.ts";
import { Manual } from "../../src/mcp/resources/manual.ts";

const SRC = fileURLToPath(new URL("../../src", import.meta.url));
const DOCS = "benchwire://docs/";
const manual = new Manual();

test("every page that the instructions or a hint name exists", () => {
  const inSource = readdirSync(SRC, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .flatMap((file) => readFileSync(join(SRC, file), "utf8").match(/benchwire:\/\/docs\/[\w/-]+\.\w+/g) ?? []);
  const otherGuides = /guides\/\w+\.md \(or (.*?)\)/.exec(INSTRUCTIONS)[1].split(", ");
  const named = [...inSource, ...otherGuides.map((name) => `${DOCS}guides/${name}.md`)];
  const listed = manual.list().map(({ uri }) => uri);
  expect(inSource.length).toBeGreaterThan(0);
  expect(named.filter((uri) => !listed.includes(uri))).toEqual([]);
});

test.for(Object.keys(EXAMPLE_TABLES))("the reference has the section that a mistake in [%s] links to", (table) => {
  const [{ text }] = manual.read(`${DOCS}reference/configuration.md#${table}`).contents;
  expect(text).toMatch(new RegExp(`^##+ \\W*${table}`));
});
