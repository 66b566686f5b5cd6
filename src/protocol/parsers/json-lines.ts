import type { Parser } from "./parser.ts";

/**
 * The deepest nesting accepted. JSON.parse takes any depth, but JSON.stringify would overflow the stack in the reply.
 * @limit Levels of JSON nesting in a frame.
 * @past The line is `raw`.
 */
const MAX_DEPTH = 64;
const RESERVED_FIELDS = ["parser", "checksum_valid"];

/** Copies a value, prefixing the keys that a device must not set. */
function sanitized(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_DEPTH) throw new RangeError("nested too deeply");
  if (Array.isArray(value)) return value.map((item) => sanitized(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => {
      const reserved = key === "__proto__" || (depth === 1 && RESERVED_FIELDS.includes(key));
      return [reserved ? `device_${key}` : key, sanitized(field, depth + 1)];
    }),
  );
}

function parse(payload: Buffer): object | undefined {
  const text = payload.toString().trim();
  if (!text.startsWith("{")) return undefined;
  try {
    return { parser: "json", ...(sanitized(JSON.parse(text), 1) as object) };
  } catch {
    return undefined;
  }
}

export function jsonLinesParser(): Parser {
  return { parse };
}
