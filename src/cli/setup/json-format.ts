import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { type Format, lineEnding } from "./config-file.ts";

// jsonc-parser's own `modify` reformats the neighbouring line and moves its comment, so the edits are made here.

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (first) {
    const line = text.slice(0, first.offset).split(lineEnding(text)).length;
    throw new Error(`line ${line} is not valid JSON (${printParseErrorCode(first.error)}).`);
  }
  if (root && root.type !== "object") throw new Error("it must hold a JSON object.");
  return root;
}

/** Finds an object's member. If two have the same name, the last one wins, as in `JSON.parse`. */
function memberOf(object: Node, key: string): Node | undefined {
  return object.children?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];
}

function indentAt(text: string, offset: number): string {
  const lineStart = Math.max(text.lastIndexOf("\n", offset), text.lastIndexOf("\r", offset)) + 1;
  return /^[ \t]*/.exec(text.slice(lineStart))?.[0] ?? "";
}

function indentStep(text: string): string {
  return /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
}

function formatValue(text: string, value: unknown, indent: string): string {
  return JSON.stringify(value, null, indentStep(text)).replaceAll("\n", lineEnding(text) + indent);
}

/** Puts a value last in an array, or under `key` in an object, after any comment there. */
function append(text: string, container: Node, value: unknown, key?: string): string {
  const close = container.offset + container.length - 1;
  const end = text.slice(0, close).trimEnd().length;
  const last = container.children?.at(-1);
  const lastEnd = last ? last.offset + last.length : container.offset + 1;
  const gap = text.slice(lastEnd, end);
  const trailingComma = gap.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, "").includes(",");
  const before = `${text.slice(0, lastEnd)}${last && !trailingComma ? "," : ""}${gap}`;
  const label = key === undefined ? "" : `${JSON.stringify(key)}: `;
  const comma = trailingComma ? "," : "";
  const closesOnOwnLine = /[\r\n]/.test(text.slice(end, close));
  if (last && !closesOnOwnLine) return `${before} ${label}${JSON.stringify(value)}${comma}${text.slice(end)}`;
  const outer = indentAt(text, container.offset);
  const inner = outer + indentStep(text);
  const eol = lineEnding(text);
  const member = `${eol}${inner}${label}${formatValue(text, value, inner)}${comma}`;
  return `${before}${member}${closesOnOwnLine ? "" : eol + outer}${text.slice(end)}`;
}

/** Sets the value at `path`, creating parent objects as needed. `onFound` edits a value that is there already. */
function put(text: string, path: string[], value: unknown, onFound: (node: Node) => string): string {
  const nested = (depth: number): unknown => path.slice(depth).reduceRight((inner, key) => ({ [key]: inner }), value);
  let node = treeOf(text);
  if (!node) {
    const eol = lineEnding(text);
    return `${text}${/[^\r\n]$/.test(text) ? eol : ""}${formatValue(text, nested(0), "")}${eol}`;
  }
  for (const [depth, key] of path.entries()) {
    if (node.type !== "object") throw new Error(`"${path[depth - 1]}" must be an object.`);
    const member = memberOf(node, key);
    if (!member) return append(text, node, nested(depth + 1), key);
    node = member;
  }
  return onFound(node);
}

function setAt(text: string, path: string[], value: unknown): string {
  return put(text, path, value, ({ offset, length }) => {
    return text.slice(0, offset) + formatValue(text, value, indentAt(text, offset)) + text.slice(offset + length);
  });
}

export function addToList(text: string, path: string[], item: string): string {
  return put(text, path, [item], (list) => {
    if (list.type !== "array") throw new Error(`"${path.at(-1)}" must be a list.`);
    return append(text, list, item);
  });
}

/** JSON, with the comments and trailing commas that editors allow. */
export const JSON_FORMAT: Format = {
  parse(text) {
    const root = treeOf(text);
    return root ? getNodeValue(root) : {};
  },
  add: setAt,
  set: (text, path, key, value) => setAt(text, [...path, key], value),
};
