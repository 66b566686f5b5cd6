import { readFileSync, statSync } from "node:fs";
import { parse, TomlError } from "smol-toml";
import type * as z from "zod";
import { BenchError, messageOf } from "./errors.ts";
import { LIMITS } from "./limits.ts";

function invalid(where: string, problem: string, hint = "Correct the file, and try again."): BenchError {
  return new BenchError("invalid_config", `${where}: ${problem}`, hint);
}

function hasKey(table: unknown, path: readonly PropertyKey[]): boolean {
  return (
    path.reduce((value, key) => (typeof value === "object" && value ? Reflect.get(value, key) : undefined), table) !==
    undefined
  );
}

/** The line of a key. The parser keeps no positions, so this bisects for the fewest lines that define the key. */
export function lineOf(text: string, path: readonly PropertyKey[]): number {
  const lines = text.split("\n");
  const definedBy = (count: number): boolean => {
    for (let end = count; end <= lines.length; end++) {
      try {
        return hasKey(parse(`${lines.slice(0, end).join("\n")}\n`), path);
      } catch {
        // These lines end inside a multi-line value, so try one more.
      }
    }
    return true;
  };
  let [low, high] = [1, lines.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (definedBy(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function readText(path: string, maxBytes: number): string | undefined {
  try {
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) return undefined;
    if (size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw invalid(path, `cannot be read as UTF-8 text (${messageOf(error)}).`);
  }
}

export interface TomlFile {
  text: string;
  table: Record<string, unknown>;
}

/** Undefined when there is no such file. `rewrite` changes the text before it is parsed, and must keep its lines. */
export function parseTomlFile(
  path: string,
  maxBytes: number,
  rewrite?: (text: string) => string,
): TomlFile | undefined {
  const stored = readText(path, maxBytes);
  if (stored === undefined) return undefined;
  const text = rewrite?.(stored) ?? stored;
  try {
    return { text, table: parse(text) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const advice = /^.*escape/.test(error.message) ? "\nPut text that has backslashes in single quotes." : "";
    throw invalid(`${path}, line ${error.line}`, error.message.trimEnd() + advice);
  }
}

/** Undefined when there is no such file. */
export function readTomlFile<Schema extends z.ZodType>(path: string, schema: Schema): z.output<Schema> | undefined {
  const file = parseTomlFile(path, LIMITS.configBytes);
  return file && checkTomlFile(path, file, schema);
}

/** Checks a parsed file against its schema, and reports a mistake with its line and key. `hintFor` gets its top table. */
export function checkTomlFile<Schema extends z.ZodType>(
  path: string,
  { text, table }: TomlFile,
  schema: Schema,
  hintFor?: (table: string) => string,
): z.output<Schema> | undefined {
  const { data, error } = schema.safeParse(table);
  // A misspelt key also makes the right one look missing: report the misspelling.
  const issue = error?.issues.find(({ code }) => code === "unrecognized_keys") ?? error?.issues[0];
  if (!issue) return data;
  const unknown = issue.code === "unrecognized_keys";
  const key = unknown ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  const present = key.filter((_, depth) => hasKey(table, key.slice(0, depth + 1)));
  const name = key.filter((part) => typeof part === "string").join(".");
  throw invalid(
    `${path}, line ${lineOf(text, present)}`,
    unknown ? `unknown key ${name}.` : `${name}: ${issue.message}`,
    hintFor?.(String(key[0])),
  );
}
