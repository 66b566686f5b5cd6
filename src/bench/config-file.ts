import { lstatSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type * as z from "zod";
import { EXAMPLE_TABLES } from "../base/config-examples.ts";
import { BenchError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { editDistance } from "../base/nearest.ts";
import { checkTomlFile, lineOf, parseTomlFile, type TomlFile } from "../base/toml-file.ts";

/** Notepad and TextEdit add an ending of their own, which Explorer and Finder then hide. */
const MISNAMED = /^\.?([a-z_ -]+)(?:\.(?:toml|tml|tom|tmol|tolm|txt|rtf|lnk))*[. ]*$/;

/** Strings and comments come first, so that nothing inside one is taken for a key. */
const BARE_IDENTITY =
  /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*|\b(vid|pid|serial_number)([ \t]*=[ \t]*)([\w:-]+|\[[\w\s,]*\])(?=[ \t]*(?:[,}#\r\n]|$))/gs;

const ESCAPES: Record<string, string> = { "\b": "b", "\t": "t", "\n": "n", "\f": "f", "\r": "r", "\x1b": "e" };
/** Keys that hold one path or name, in which no control character is ever meant. */
const NAME_KEYS = /^(?:elf|image|addr2line|svd|target|port|serial_number|program|gdb|config)$/;
/** A command may mean a tab or a line end, but not in the middle of a word that looks like a path. */
const CONTROL_IN_COMMAND =
  /[\b\f]|(?<=[\w.:])[\t\r\x1b](?=[a-z\d_])|(?<=[\w.:])\n(?=[\w-]+(?:[\\/\b\f\t]|\.\w+(?:$|[ :"'])))/;

const misnamed = new Map<string, { changed: bigint; name: string | undefined }>();

/** A file in the folder that was meant to be `path`. Backups and variants such as benchwire.ci.toml are not. */
export function misnamedFile(path: string): string | undefined {
  const wanted = "benchwire";
  // A file that --config names may have neighbours of any name.
  if (basename(path) !== `${wanted}.toml`) return undefined;
  const isMiss = (name: string): boolean => {
    const stem = MISNAMED.exec(name.toLowerCase())?.[1]?.replace(/[_ -]/g, "");
    if (stem === undefined || name === basename(path) || !name.slice(1).includes(".")) return false;
    return stem.startsWith(wanted) ? stem === wanted : editDistance(stem, wanted) <= 2;
  };
  try {
    // This runs before every call, so the folder is listed again only when its entries have changed.
    const changed = statSync(dirname(path), { bigint: true }).ctimeNs;
    if (misnamed.get(path)?.changed !== changed)
      misnamed.set(path, { changed, name: readdirSync(dirname(path)).find(isMiss) });
    return misnamed.get(path)?.name;
  } catch {
    // A folder that is missing or cannot be listed shows no mistake.
    return undefined;
  }
}

/** Without its file a server has no guards, so a file that was meant to be there must not pass for none. */
function checkAbsent(path: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })) {
    const message = `${path} is a link to ${readlinkSync(path)}, which does not exist.`;
    throw new BenchError("invalid_config", message, "Restore that file, or remove the link.");
  }
  const name = misnamedFile(path);
  if (name === undefined) return;
  throw new BenchError(
    "invalid_config",
    `${dirname(path)} has ${JSON.stringify(name)} but no ${basename(path)}, so no guard or setting in it would apply.`,
    `Rename it to ${basename(path)}. If it is something else, add an empty ${basename(path)}.`,
  );
}

/**
 * `list_ports` shows USB ids in hex, but unquoted `0043` and `303a` are not TOML, and `2341` and `1e10` are other
 * numbers. An id that is also a decimal stands for both, since guarding too much is the safe mistake.
 */
function quoteIdentities(text: string): string {
  const meanings = (id: string): string => (/^[1-9]\d+$/.test(id) ? `"${id}", ${id}` : `"${id}"`);
  return text.replace(BARE_IDENTITY, (all, key?: string, equals?: string, value = "") => {
    const isList = value.startsWith("[");
    if (key === "serial_number" && !isList) return `${key}${equals}"${value}"`;
    if (key !== "vid" && key !== "pid") return all;
    const ids = value.replace(/(?<![\w-])[\da-f]{1,4}(?![\w-])/gi, meanings);
    return `${key}${equals}${!isList && ids.includes(",") ? `[${ids}]` : ids}`;
  });
}

/** In double quotes, the `\f` of "build\firmware.elf" is a form feed. */
function checkBackslashes(path: string, file: TomlFile, value: unknown, key: (string | number)[]): void {
  if (typeof value === "object" && value) {
    for (const [name, inner] of Object.entries(value))
      checkBackslashes(path, file, inner, [...key, Array.isArray(value) ? Number(name) : name]);
  }
  if (typeof value !== "string" || key[0] === "protocols") return;
  const names = key.filter((part) => typeof part === "string");
  const last = names.at(-1) ?? "";
  const isPattern = last === "pattern" || (key[0] === "guard" && (last === "deny" || last === "allow"));
  const found = (isPattern ? /[\b]/ : NAME_KEYS.test(last) ? /[\b\t\n\f\r\x1b]/ : CONTROL_IN_COMMAND).exec(value);
  if (!found) return;
  const typed = `\\${ESCAPES[found[0]]}${/^\w*/.exec(value.slice(found.index + 1))?.[0]}`;
  // A line break in triple quotes, or one written as \u000a, is meant.
  if (!file.text.includes(typed)) return;
  throw new BenchError(
    "invalid_config",
    `${path}, line ${lineOf(file.text, key)}: ${names.join(".")}: in double quotes, ${typed} starts with a control character. Put text that has backslashes in single quotes.`,
    `A path may also have forward slashes. Where the character is meant, write \\u${found[0].charCodeAt(0).toString(16).padStart(4, "0")}.`,
  );
}

function hintFor(table: string): string {
  const example = new Map(Object.entries(EXAMPLE_TABLES)).get(table);
  const page = "benchwire://docs/reference/configuration.md";
  return example
    ? `Correct the file. ${page}#${table} has every key. This is valid:\n${example}`
    : `Correct the file. Its tables are ${Object.keys(EXAMPLE_TABLES).join(", ")}: see ${page}.`;
}

/** Reads benchwire.toml, and refuses the slips that would silently weaken it. Undefined when there is no such file. */
export function readConfigFile<Schema extends z.ZodType>(path: string, schema: Schema): z.output<Schema> | undefined {
  const file = parseTomlFile(path, LIMITS.configBytes, quoteIdentities);
  if (!file) return void checkAbsent(path);
  checkBackslashes(path, file, file.table, []);
  return checkTomlFile(path, file, schema, hintFor);
}
