// The JSON Schema of benchwire.toml is its zod schema plus the comments on its keys. The page is made from that schema.
import ts from "typescript";
import * as z from "zod";
import { meaningOf, paragraphsOf, splitDefault } from "../source.mjs";
import { code, codes, page, prose, table } from "./markdown.mjs";

const INTRODUCTION = `Every key of \`benchwire.toml\`, and where Benchwire keeps its files.

The file is optional, and lies in the project folder. \`benchwire doctor\` checks it.

- A command is one string, quoted as in a shell, or a list with a string for each argument. No shell runs it.
- Put text that has backslashes in single quotes: in \`"build\\firmware.elf"\`, \`\\f\` is a control character.
- An unknown key is a mistake. So are a link to a missing file, and a name such as \`Benchwire.toml\` or \`benchwire.toml.txt\`.
- An edit applies from the next call, and connections stay open. It can tighten the guards and \`[spawn]\` at once, but
  loosening those that the server started with takes a restart.
- While the file has a mistake, whatever opens or changes something is refused with \`invalid_config\` and the line.
  Calls that only look, \`close\`, \`job\`, \`export\`, running jobs and keep-alives go on under its last valid version.

## In an editor

[\`benchwire.schema.json\`](benchwire.schema.json) lets an editor complete and explain keys, and mark typos. For Taplo and
VS Code's Even Better TOML, name it in the file's first line:

\`\`\`toml
#:schema ./node_modules/benchwire/docs/reference/benchwire.schema.json
\`\`\`

After a global install, put the folder that \`npm root -g\` prints in place of \`./node_modules\`. The schema takes each
name in its usual letter case only, and leaves patterns and rules between keys to \`benchwire doctor\`.`;

const FILES = `## Where files are kept

| System | State, in a folder for each project | \`profiles.toml\` |
| --- | --- | --- |
| Linux | \`~/.local/state/benchwire\` | \`~/.config/benchwire\` |
| macOS | \`~/Library/Application Support/benchwire\` | The same |
| Windows | \`%LOCALAPPDATA%\\benchwire\` | \`%APPDATA%\\benchwire\` |
| Moved by | \`--state-dir\`, \`XDG_STATE_HOME\` | \`--profiles-path\`, \`XDG_CONFIG_HOME\` |

The state has the journals, the boards' names and copies of flashed ELF files. It follows a project whose folder is renamed.

| In the project | Holds |
| --- | --- |
| \`.benchwire/captures\` | What \`export\` writes, unless \`--capture-dir\` is given |
| \`.benchwire/logs\` | Build and flash logs. They go to the state if \`--state-dir\` is given or the project is read-only |
| \`logs/NAME.log\` | With \`-C\`, each port's text |

Git ignores all three.`;

/** Adds to a key's schema the string that its preprocessor takes in place of a list, a table or a number. */
function acceptShorthand({ zodSchema, jsonSchema }) {
  // The patterns are JavaScript's, and some need flags that JSON Schema lacks.
  delete jsonSchema.pattern;
  const converted = zodSchema.def.in?.def.transform?.("303a", {});
  if (converted === undefined || typeof converted === "string") return;
  const full = { ...jsonSchema };
  const shorthand =
    typeof converted === "number"
      ? { type: "string", pattern: "^(0[xX])?[0-9a-fA-F]{1,4}$" }
      : (full.items ?? full.properties[Object.keys(converted)[0]]);
  for (const key in jsonSchema) delete jsonSchema[key];
  jsonSchema.anyOf = [structuredClone(shorthand), full];
}

/** zod reuses one object for a schema that several keys share, so the result is copied before it gets descriptions. */
const toJsonSchema = (schema) =>
  JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input", target: "draft-7", override: acceptShorthand })));

const formsOf = (schema) => schema.anyOf?.flatMap(formsOf) ?? [schema];
const entryOf = (form) => form.items ?? (form.additionalProperties || undefined);

export function configurationSchema({ checker, exported }, { configSchema, probeTable, PROBE_SERVER_NAMES }) {
  function addDescriptions(schema, given) {
    const type = checker.getNonNullableType(given);
    const entry = checker.getIndexTypeOfType(
      type,
      checker.isArrayType(type) ? ts.IndexKind.Number : ts.IndexKind.String,
    );
    for (const form of formsOf(schema)) {
      if (entry && entryOf(form)) addDescriptions(entryOf(form), entry);
      // One table may stand for a list of them.
      const owner = checker.isArrayType(type) ? entry : type;
      for (const [name, key] of Object.entries(form.properties ?? {})) {
        key.description = paragraphsOf(owner.getProperty(name))
          .map((text) => meaningOf(text))
          .join("\n\n");
        addDescriptions(key, checker.getTypeOfSymbol(owner.getProperty(name)));
      }
    }
  }

  const schema = { title: "benchwire.toml", ...toJsonSchema(configSchema) };
  // `[probe]` and its `server` are checked by functions, which zod cannot describe.
  const { $schema: _, ...probe } = toJsonSchema(probeTable);
  probe.properties.server = {
    ...structuredClone(schema.properties.firmware.properties.build),
    examples: PROBE_SERVER_NAMES,
  };
  schema.properties.probe = { anyOf: [probe, { type: "array", items: probe }] };
  addDescriptions(schema, checker.getDeclaredTypeOfSymbol(exported("src/bench/config.ts", "Config")));
  return schema;
}

function typeOf(schema) {
  const words = formsOf(schema).map((form) => {
    if (form.enum) return codes(form.enum);
    if (form.items) return formsOf(schema).length > 1 ? "list" : `list of ${typeOf(form.items)}`;
    return form.type === "object" ? "table" : form.type;
  });
  return [...new Set(words)].join(" or ");
}

/** The rows of the keys in a table, a list of tables or a table of tables, and of the keys nested in those. */
function keyRows(schema, prefix = "") {
  const form = formsOf(schema).find((form) => form.properties ?? entryOf(form));
  if (!form) return [];
  if (!form.properties) return keyRows(entryOf(form), form.items || !prefix ? prefix : `${prefix}NAME.`);
  return Object.entries(form.properties).flatMap(([name, key]) => {
    const { meaning, fallback } = splitDefault(...key.description.split("\n\n"));
    const stated = fallback.replace(/^Default:? |\.$/g, "");
    const isEmpty = key.default === undefined || typeof key.default === "object";
    const unset = form.required?.includes(name) ? "Required" : stated || (isEmpty ? "-" : code(key.default));
    return [[code(prefix + name), typeOf(key), unset, meaning], ...keyRows(key, `${prefix}${name}.`)];
  });
}

function section([name, schema]) {
  const rows = keyRows(schema);
  const entry = schema.additionalProperties;
  const header = schema.items ? `[[${name}]]` : entry?.properties ? `[${name}.NAME]` : `[${name}]`;
  const head = ["Key", "Type", "Default", "Meaning"];
  if (rows.length === 0)
    return [`## ${code(header)}`, table(head, [[code("NAME"), typeOf(entry), "-", schema.description]])];
  return [`## ${code(header)}`, prose(schema.description), table(head, rows)];
}

export function configurationPage(schema) {
  return page("Configuration", INTRODUCTION, Object.entries(schema.properties).map(section), FILES);
}
