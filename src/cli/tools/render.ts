import type { Progress } from "../../base/jobs.ts";
import type { Fields } from "../../tools/tool.ts";
import { printable } from "../output.ts";

/** Result fields that are left out when the device's text is shown. */
const QUIET = ["connection", "from", "next", "elapsed_ms", "prompt", "sent_bytes", "matched"];
const EXPECTED_STOPS: unknown[] = ["data", "match", "prompt"];

function isPlain(value: unknown): boolean {
  return typeof value !== "object" || value === null;
}

function indented(text: string): string {
  return text.replaceAll("\n", "\n  ");
}

/** Formats a diagnostic as compilers do, so that terminals and editors make it a link. */
function diagnostic({ file, line, column, severity, message, origin, used_at }: Fields): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(":");
  const others = `${origin ? `\n  ${origin}: found here` : ""}${used_at ? `\n  ${used_at}: used here` : ""}`;
  return `${place && `${place}: `}${severity}: ${message}${others}`;
}

function outline(value: unknown): string {
  if (isPlain(value)) return String(value);
  if (Array.isArray(value)) return value.map((item) => `- ${indented(outline(item))}`).join("\n");
  const rows = Object.entries(value as Fields).flatMap(([name, field]) => {
    if (field === undefined) return [];
    if (name === "diagnostics" && Array.isArray(field)) return field.map(diagnostic);
    const inline = isPlain(field) || (Array.isArray(field) && field.every((item) => /^[\w./:-]+$/.test(`${item}`)));
    const text = inline ? [field].flat().join(", ") : outline(field);
    return text.includes("\n") || !inline ? `${name}:${indented(`\n${text.trimEnd()}`)}` : `${name}: ${text}`;
  });
  return rows.join("\n");
}

function withNewline(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

/** Formats a result. When it has a device's text, only that goes to stdout, so that it can be piped. */
export function renderResult({ text, ...rest }: Fields): { stdout: string; stderr: string } {
  // A debugger's answer is the backtrace, and what the console printed meanwhile is one more field.
  if (rest.state !== undefined && rest.stop !== undefined)
    return { stdout: withNewline(outline({ ...rest, text })), stderr: "" };
  if (typeof text !== "string" || rest.frames !== undefined) return { stdout: withNewline(outline(rest)), stderr: "" };
  const notes = Object.entries(rest).filter(
    ([name, value]) => !QUIET.includes(name) && !(name === "stop" && EXPECTED_STOPS.includes(value)),
  );
  return { stdout: withNewline(text), stderr: withNewline(outline(Object.fromEntries(notes))) };
}

const CELLS = 24;
const ERASE_LINE = "\r\x1b[K";

/** A one-line progress bar on stderr. It draws nothing unless stderr is a terminal. */
export class ProgressBar {
  private shown = false;

  show({ message, fraction, elapsedMs }: Progress & { elapsedMs: number }): void {
    const { isTTY, columns } = process.stderr;
    if (!isTTY) return;
    const done = Math.min(1, fraction ?? 0);
    const bar = `[${"#".repeat(Math.round(done * CELLS)).padEnd(CELLS, "-")}] ${Math.floor(done * 100)}% `;
    const line = `${fraction === undefined ? "" : bar}${Math.floor(elapsedMs / 1000)} s  ${message}`;
    process.stderr.write(ERASE_LINE + printable(line.replace(/\s/g, " ")).slice(0, (columns || 80) - 1));
    this.shown = true;
  }

  clear(): void {
    if (this.shown) process.stderr.write(ERASE_LINE);
    this.shown = false;
  }
}
