import { CONFIG_FILE } from "../../bench/config.ts";
import { GUARDED_TOOLS } from "../../tools/table.ts";
import type { Tool } from "../../tools/tool.ts";
import { SERVER_NAME } from "./clients.ts";
import { valueAt } from "./config-file.ts";
import { addToList, JSON_FORMAT } from "./json-format.ts";

const SHELLS = ["Bash", "PowerShell"];

function toolRules(...effects: Tool["effect"][]): string[] {
  return GUARDED_TOOLS.filter(({ effect }) => effects.includes(effect)).map(
    ({ name }) => `mcp__${SERVER_NAME}__${name}`,
  );
}

/** Claude Code tries deny, then ask, then allow. A tool in none of them gets its ordinary prompt. */
const RULES = {
  // Only a person may approve a write, or edit the files that say what is guarded.
  deny: [
    ...SHELLS.map((shell) => `${shell}(*benchwire* approve*)`),
    ...[CONFIG_FILE, ".mcp.json", ".claude/settings*.json"].map((file) => `Edit(/${file})`),
  ],
  // The command line runs the same tools.
  ask: [...toolRules("device", "host"), ...SHELLS.map((shell) => `${shell}(benchwire *)`)],
  allow: toolRules("none"),
};

/** Adds the rules to Claude Code's settings. A rule that the user has already put in any list stays there. */
export function withPermissions(settings: string): string {
  const table = JSON_FORMAT.parse(settings);
  const present = new Set(Object.keys(RULES).flatMap((list) => valueAt(table, ["permissions", list])));
  let text = settings;
  for (const [list, rules] of Object.entries(RULES)) {
    for (const rule of rules) if (!present.has(rule)) text = addToList(text, ["permissions", list], rule);
  }
  return text;
}
