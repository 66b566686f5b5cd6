import { invalidArgument, limitExceeded } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { checkWriteSize } from "../../connection/send.ts";
import { type Argument, decimal, withDefault } from "../../tools/arguments.ts";

const ESCAPED: Record<string, string> = { n: "\n", r: "\r", t: "\t", 0: "\0", "\\": "\\" };

/** Decodes \xNN and the escapes in ESCAPED. Any other backslash stays as it is. */
export function decodeEscapes(text: string): Buffer {
  const decoded = Buffer.from(text)
    .toString("latin1")
    .replace(/\\(?:x[\da-fA-F]{2}|[nrt0\\])/g, (found) =>
      found.length > 2 ? String.fromCharCode(Number.parseInt(found.slice(2), 16)) : (ESCAPED[found.charAt(1)] ?? ""),
    );
  checkWriteSize(decoded.length);
  return Buffer.from(decoded, "latin1");
}

export function withEnter(text: string): Buffer {
  const bytes = decodeEscapes(text);
  return bytes.at(-1) === 0x0a || bytes.at(-1) === 0x0d ? bytes : Buffer.concat([bytes, Buffer.of(0x0a)]);
}

export function seconds(fallback: number): Argument<number, true> {
  const number = decimal("Seconds");
  return withDefault(fallback, {
    ...number,
    read(value, name) {
      const given = number.read(value, name);
      const hint = `Give ${name} in seconds, from 0 to ${LIMITS.timeoutMs / 1000}.`;
      if (given < 0) throw invalidArgument(`${name} is negative.`, hint);
      if (given * 1000 > LIMITS.timeoutMs) throw limitExceeded(`${name} is longer than a day.`, hint);
      return given;
    },
  });
}

/** Reads an argument that has several names. Throws if they are given different values. */
export function resolveAliases<Value>(values: Record<string, Value | undefined>): Value | undefined {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  // Some clients send every argument, with an empty value.
  const filled = given.filter(([, value]) => String(value) !== "");
  if (new Set(filled.map(([, value]) => JSON.stringify(value))).size <= 1) return (filled[0] ?? given[0])?.[1];
  throw invalidArgument(`${filled.map(([name]) => name).join(" and ")} mean the same, but differ.`, "Give one.");
}

export function missing(tool: string, argument: string): never {
  throw invalidArgument(`${tool} needs ${argument}.`, `Give ${argument}.`);
}
