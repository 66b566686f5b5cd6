import { reportOf } from "../base/errors.ts";
import { packagePath } from "../base/package-root.ts";
import { MANUAL_URI } from "../mcp/resources/uris.ts";

const PAGE_URI = new RegExp(`${MANUAL_URI}([\\w/-]+\\.md)`, "g");

/** An error's report for a person. Only an MCP client can open a page's URI, so the hint names the installed file. */
export function reportForPerson(error: unknown): ReturnType<typeof reportOf> {
  const report = reportOf(error);
  return { ...report, hint: report.hint.replace(PAGE_URI, (_uri, page: string) => packagePath("docs", page)) };
}

/** Escapes control characters, with which a device's text could drive the person's terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** Prints a message for the person on stderr. Stdout is kept for results, or for MCP. */
export function printNotice(message: string): void {
  process.stderr.write(`benchwire: ${printable(message)}\n`);
}

export function printError(error: unknown): void {
  const { message, hint } = reportForPerson(error);
  printNotice(`${message}\n${hint}`);
}

export function printLines(...lines: string[]): void {
  process.stdout.write(`${lines.join("\n")}\n`);
}

export function indented(text: string, spaces = 2): string {
  return text.trimEnd().replace(/^(?=.)/gm, " ".repeat(spaces));
}
