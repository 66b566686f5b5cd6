import type { CallToolResult } from "@modelcontextprotocol/server";
import { reportOf } from "../base/errors.ts";
import type { Fields } from "../tools/tool.ts";

/**
 * Formats a result for clients that read only text: the fields as one line of JSON, then `text` unescaped. A dialect
 * returns a bare string or list as a lone `result` field.
 */
function textOf(fields: Fields): string {
  const { text, ...rest } = fields;
  const { result } = fields;
  if (result !== undefined && Object.keys(fields).length === 1)
    return typeof result === "string" ? result : JSON.stringify(result);
  return typeof text === "string" && text !== "" ? `${JSON.stringify(rest)}\n${text}` : JSON.stringify(fields);
}

/** Builds a tool's result. The base64 field `png` is sent only as an image block. */
export function toolResult({ png, ...fields }: Fields): CallToolResult {
  const images = typeof png === "string" ? [{ type: "image" as const, mimeType: "image/png", data: png }] : [];
  return { content: [{ type: "text", text: textOf(fields) }, ...images], structuredContent: fields };
}

export function errorResult(failure: unknown): CallToolResult {
  const error = reportOf(failure);
  return {
    isError: true,
    content: [{ type: "text", text: `${error.code}: ${error.message}\n${error.hint}` }],
    structuredContent: { error },
  };
}
