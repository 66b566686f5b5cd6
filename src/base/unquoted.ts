/** A quick test before parsing, because most text is not JSON and a failed parse is slow. */
const JSON_START = /^\s*(?:[-\d"[{]|true|false|null)/;

/** Parses a string that holds JSON, since some clients send numbers, lists and objects so. Other values are unchanged. */
export function unquoted(value: unknown): unknown {
  try {
    return typeof value === "string" && JSON_START.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
