import { isTable } from "../../base/table.ts";
import type { Draft } from "./draft.ts";
import { STEPS_VERSION } from "./format.ts";

const LINE_CHARACTERS = 100;

function escapeControls(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Prefers a literal string, because regexes and shell commands read best without doubled backslashes. */
function quoted(given: string): string {
  const text = Buffer.from(given).toString();
  return /["\\]/.test(text) && !/['\p{Cc}]/u.test(text) ? `'${text}'` : escapeControls(JSON.stringify(text));
}

function pairs(table: object, prefix = ""): string[] {
  return Object.entries(table).flatMap(([key, value]) =>
    value === undefined ? [] : `${prefix}${/^[\w-]+$/.test(key) ? key : quoted(key)} = ${inline(value)}`,
  );
}

/** Writes a value on one line. smol-toml is not used: it gives each table a section, and cannot write comments. */
function inline(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (isTable(value)) return `{ ${pairs(value).join(", ")} }`;
  // TOML has no null. In the journal's JSON, null stands for NaN or for a pin that was disconnected.
  if (!Array.isArray(value))
    return Number.isInteger(value) && !Number.isSafeInteger(value)
      ? Number(value).toExponential()
      : String(value ?? "nan");
  const items = value.map(inline);
  const oneLine = `[${items.join(", ")}]`;
  return oneLine.length > LINE_CHARACTERS && typeof value[0] === "string" ? `[\n  ${items.join(",\n  ")},\n]` : oneLine;
}

function comment(text: string): string {
  return `# ${escapeControls(text)}`;
}

export function headerText(notes: string[]): string {
  return `${[...notes.map(comment), `version = ${STEPS_VERSION}`].join("\n")}\n`;
}

export function stepText({ call, args, expect, pause_ms, notes, leftOut }: Draft): string {
  const body = ["[[step]]", ...pairs({ call, pause_ms, ...args }), ...pairs(expect, "expect.")].join("\n");
  return `\n${[...notes.map(comment), leftOut ? body.replace(/^/gm, "# ") : body].join("\n")}\n`;
}
