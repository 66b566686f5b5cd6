// `npm run docs`: writes docs/tools.md from what the built server lists. With an argument, writes that file instead.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const EXECUTABLE = join(process.env.BENCHWIRE_DIST ?? "dist", "benchwire.js");
const GUARD = '[[guard]]\nport = "sim://uno"\n';

/** Arguments that many tools take and one describes. */
const SHARED = {
  read: "until fail_on match timeout_ms idle_ms on_crash format max_bytes wait_ms",
  send: "repeat repeat_ms",
  open: "baud data_bits parity stop_bits flow_control eol prompt protocol framing reset_style",
};

const INTRODUCTION = `# Tools

<!-- Made by \`npm run docs\` from the tool definitions. Edit those, not this page. -->

- \`connection\` is a name from \`open\` or \`spawn\`. Leave it out when only one is open.
- A result is in \`structuredContent\`, and again as text. Claude Code and Codex get [only the text](clients.md#what-the-model-is-shown).
- A timeout or a failed build is an ordinary result.
- An error has a \`code\`, a \`message\` and a \`hint\`.
- [Waiting](waiting.md) explains \`until\` and the result of a wait.
- With a [guard](safety.md), more tools are listed, and those that act on a device take a \`token\`.`;

async function listedTools(config, ...flags) {
  const project = mkdtempSync(join(tmpdir(), "benchwire-docs-"));
  const client = new Client({ name: "tool-reference", version: "1" });
  try {
    writeFileSync(join(project, "benchwire.toml"), config);
    const args = [EXECUTABLE, "-C", project, "--state-dir", join(project, "state"), ...flags];
    await client.connect(new StdioClientTransport({ command: process.execPath, args }));
    return (await client.listTools()).tools;
  } finally {
    await client.close();
    rmSync(project, { recursive: true, force: true });
  }
}

const code = (name) => `\`${name}\``;
const link = (name) => `[${code(name)}](#${name})`;
const plain = (text = "") => text.replace(/[|*<]/g, "\\$&");
const row = (...cells) => `| ${cells.join(" | ")} |`;
const table = (head, rows) => [row(...head), row(...head.map(() => "---")), ...rows].join("\n");

function typeOf({ type, items, enum: choices }) {
  return choices?.map(code).join(", ") ?? (items ? `list of ${typeOf(items)}` : type);
}

/** The tool that describes this argument, if that is another. */
function describedBy(name, schema, tool, tools) {
  const owner = tools.find((other) => SHARED[other.name]?.split(" ").includes(name));
  if (!owner || owner === tool) return undefined;
  const theirs = owner.inputSchema.properties[name];
  const same = isDeepStrictEqual({ ...theirs, description: schema.description }, { description: undefined, ...schema });
  return same && [undefined, theirs.description].includes(schema.description) ? owner.name : undefined;
}

function section(tool, tools) {
  const { properties, required = [] } = tool.inputSchema;
  const rows = [];
  const borrowed = {};
  for (const [name, schema] of Object.entries(properties)) {
    const owner = describedBy(name, schema, tool, tools);
    const fallback = "default" in schema ? `Default ${schema.default}` : required.includes(name) && "Required";
    const meaning = [fallback, plain(schema.description)].filter(Boolean).join(". ");
    if (owner) borrowed[owner] = [...(borrowed[owner] ?? []), code(name)];
    else rows.push(row(code(name), typeOf(schema), meaning));
  }
  return [
    `## ${tool.name}`,
    plain(tool.description),
    ...(rows.length > 0 ? [table(["Argument", "Type", "Meaning"], rows)] : []),
    ...Object.entries(borrowed).map(([owner, names]) => `As for ${link(owner)}: ${names.join(", ")}.`),
  ].join("\n\n");
}

const [tools, unguarded, readOnly] = await Promise.all([
  listedTools(GUARD),
  listedTools(""),
  listedTools(GUARD, "--read-only"),
]);
const index = tools.map(({ name, annotations: { readOnlyHint, destructiveHint } }) => {
  const among = (list) => list.some((tool) => tool.name === name);
  const effect = readOnlyHint ? "only looks" : destructiveHint ? "may not be undoable" : "changes state";
  return row(link(name), effect, among(unguarded) ? "always" : "with a guard", among(readOnly) ? "yes" : "no");
});
const parts = [INTRODUCTION, table(["Tool", "Effect", "Listed", "Under `--read-only`"], index)];
writeFileSync(
  process.argv[2] ?? "docs/tools.md",
  `${[...parts, ...tools.map((tool) => section(tool, tools))].join("\n\n")}\n`,
);
