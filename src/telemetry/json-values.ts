import { DATE_UNIT, type Reading, readingOf } from "./readings.ts";

/** @limit Levels of JSON nesting in a sample. @past Not read. */
const MAX_DEPTH = 4;

/**
 * Repairs the near-JSON that printf and MicroPython print: nan, single quotes, bare keys, True and a trailing comma.
 */
function repaired(text: string): string {
  return text
    .replaceAll("'", '"')
    .replace(/([{,] ?)([a-z_]\w*):/gi, '$1"$2":')
    .replace(/([:,[] ?)[-+]?(?:nan|inf|infinity|ovf|none)\b/gi, "$1null")
    .replace(/\b(?:True|False)\b(?!")/g, (word) => word.toLowerCase())
    .replace(/, ?}/g, "}");
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function flatten(value: unknown, name: string, depth: number, into: Reading[]): void {
  if (typeof value === "number" || typeof value === "boolean") into.push({ name, value: Number(value) });
  else if (value === null) into.push({ name, value: Number.NaN });
  else if (typeof value === "string") {
    const reading = readingOf(name, value.trim());
    // A string such as "12ab" is more likely a name than a number with a unit.
    if (reading && (!reading.unit || reading.unit === DATE_UNIT)) into.push(reading);
  } else if (typeof value === "object" && depth < MAX_DEPTH) {
    for (const [key, inner] of Object.entries(value)) flatten(inner, name ? `${name}.${key}` : key, depth + 1, into);
  }
}

/**
 * Returns the numbers in a line's JSON object, named `a.b` or `a.0` if nested. Undefined if the line has no whole
 * object.
 */
export function jsonReadings(line: string): Reading[] | undefined {
  const [start, end] = [line.indexOf("{"), line.lastIndexOf("}")];
  // A quoted key before the brace means that the line's beginning was lost, and this is an inner object.
  if (start < 0 || end < start || line.slice(0, start).includes('":')) return undefined;
  const text = line.slice(start, end + 1);
  const object = parsed(text) ?? parsed(repaired(text));
  if (object === undefined) return undefined;
  const readings: Reading[] = [];
  flatten(object, "", 0, readings);
  return readings;
}
