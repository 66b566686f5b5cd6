// `npm run docs`: writes docs/reference from the code. With an argument, writes into that folder instead.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { commandsPage } from "./reference/commands.mjs";
import { configurationPage, configurationSchema } from "./reference/configuration.mjs";
import { errorsPage } from "./reference/errors.mjs";
import { libraryPage } from "./reference/library.mjs";
import { limitsPage } from "./reference/limits.mjs";
import { blankRows } from "./reference/markdown.mjs";
import { toolsPage } from "./reference/tools.mjs";
import { compile, load } from "./source.mjs";

const folder = process.argv[2] ?? "docs/reference";
const source = compile();
const values = await load(
  "src/base/errors.ts",
  "src/bench/config.ts",
  "src/cli/commands.ts",
  "src/cli/exit-codes.ts",
  "src/cli/flags.ts",
  "src/firmware/probe-settings.ts",
  "src/tools/table.ts",
);
const schema = configurationSchema(source, values);
const files = {
  "tools.md": toolsPage(source, values),
  "library.md": libraryPage(source, values),
  "commands.md": commandsPage(source, values),
  "configuration.md": configurationPage(schema),
  "errors.md": errorsPage(source, values),
  "limits.md": limitsPage(),
  "benchwire.schema.json": `${JSON.stringify(schema, undefined, 2)}\n`,
};

mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries(files)) {
  writeFileSync(join(folder, name), text);
  for (const row of blankRows(text)) {
    console.error(`${name} lacks a doc comment for ${row}`);
    process.exitCode = 1;
  }
}
