import { isDeepStrictEqual } from "node:util";
import { parse, stringify, TomlError } from "smol-toml";
import type { Table } from "../../base/table.ts";
import { type Format, lineEnding, valueAt } from "./config-file.ts";

/** A string, or a list of strings that may span lines and hold comments. */
const STRING = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const VALUE = String.raw`${STRING}|\[(?:${STRING}|#.*$|[^\]"'#])*\]`;

function parsed(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch (error) {
    throw error instanceof TomlError ? new Error(`line ${error.line}: ${error.message}`) : error;
  }
}

function lines(table: Table, eol: string): string {
  return stringify(table).trimEnd().replaceAll("\n", eol);
}

/** Parses the edited text again and checks the result, because the edits handle only the usual TOML layout. */
function checked(edited: string, path: string[], holds: (table: Table) => boolean): string {
  try {
    if (holds(parsed(edited))) return edited;
  } catch {
    // The edit clashed with an inline table or dotted keys.
  }
  throw new Error(
    `${path.join(".")} cannot be edited unless each server is a table of its own, as [${path.join(".")}].`,
  );
}

export const TOML_FORMAT: Format = {
  parse: parsed,

  add(text, path, table) {
    const eol = lineEnding(text);
    const gap = text === "" || text.endsWith(eol + eol) ? "" : text.endsWith(eol) ? eol : eol + eol;
    const edited = `${text}${gap}[${path.join(".")}]${eol}${lines(table, eol)}${eol}`;
    return checked(edited, path, (now) => valueAt(now, path) !== undefined);
  },

  set(text, path, key, value) {
    const eol = lineEnding(text);
    const name = path.map((part) => `[ \\t]*["']?${part}["']?[ \\t]*`).join("\\.");
    const header = new RegExp(String.raw`^[ \t]*\[${name}\].*`, "m").exec(text);
    const bodyStart = header ? header.index + header[0].length : text.length;
    const [head, body] = [text.slice(0, bodyStart), text.slice(bodyStart)];
    const wanted = parsed(text);
    const table = valueAt(wanted, path) as Table;
    const assignment = lines({ [key]: value }, eol);
    const existing = new RegExp(String.raw`(?<=^[ \t]*)["']?${key}["']?[ \t]*=[ \t]*(?:${VALUE})`, "m");
    const edited = head + (key in table ? body.replace(existing, () => assignment) : eol + assignment + body);
    table[key] = value;
    return checked(edited, path, (now) => isDeepStrictEqual(structuredClone(now), structuredClone(wanted)));
  },
};
