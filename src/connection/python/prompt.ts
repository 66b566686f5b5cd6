// What `exec` needs to know of Python's prompt before it loads the code for blocks.
import type { Connection } from "../connection.ts";

/** Runs the block that `storeBlock` has stored. */
export const RUN_BLOCK = "exec(globals().pop('_bw'))";
const HEADER = "Traceback (most recent call last):\n";
/** An exception that reached the prompt starts at the typed line. One that was caught and printed does not. */
const TYPED_FRAME = /^ {2}File "<(?:stdin|console|python-input)[^"]*>", line \d+.*\n(?: {4}.*\n)*/gm;
/** The frames of CPython's way from `RUN_BLOCK` to the block. */
const WRAPPER_FRAMES =
  /^ {2}File "<string>", line 1, in <module>\n(?: {4}.*\n)*(?: {2}File ".*ast\.py".*\n(?: {4}.*\n)*)?(?= {2}File "<block>")/;
const COMPOUND = /^(?:async|class|def|elif|else|except|finally|for|if|try|while|with)\b/;
const CONTINUES = /^(?:[\s)\]}]|(?:elif|else|except|finally)\b)/;
const MAX_EXCEPTION_LENGTH = 2000;

export const isPythonPrompt = (line: string): boolean => line.trim() === ">>>";

/**
 * True if these lines are to go as one block. They are typed one by one if they hold a secret, whose echo only typing
 * masks, and where a guard has setpoints, whose values it follows only in typed lines.
 */
export function isPythonBlock(connection: Connection, lines: string[]): boolean {
  if (lines.length < 2 || !isPythonPrompt(connection.unfinishedLine)) return false;
  return !holdsSecret(connection, lines) && !connection.guard.rules?.setpoints.length;
}

function holdsSecret(connection: Connection, lines: string[]): boolean {
  const text = Buffer.from(lines.join("\n"));
  connection.secrets.inspect(text);
  return !connection.conceal(text).equals(text);
}

/**
 * Python's prompt ends a compound statement at an empty line, and only there. So a block with a secret, which must be
 * typed, gets empty lines just where such statements end. Undefined if the command is to be typed as it is: a guard has
 * previewed it so, or its empty lines may be in a string.
 */
export function spacedForTyping(connection: Connection, lines: string[]): string | undefined {
  if (lines.length < 2 || !isPythonPrompt(connection.unfinishedLine) || connection.guard.rules) return undefined;
  if (!holdsSecret(connection, lines) || lines.some((line) => /"""|'''/.test(line))) return undefined;
  const code = lines.filter((line) => !/^\s*(?:#|$)/.test(line));
  const endsStatement = (line: string, next = ""): boolean =>
    (/^\s/.test(line) || COMPOUND.test(line)) && !CONTINUES.test(next);
  return code.map((line, index) => `${line}\n${endsStatement(line, code[index + 1]) ? "\n" : ""}`).join("");
}

/** The traceback that ends `text` before the prompt. For a block it has only the block's own frames. */
export function exceptionIn(text: string): string | undefined {
  const output = text.replace(/>>> ?$/, "");
  const header = output.lastIndexOf(HEADER);
  const traceback = output.slice(header < 0 ? 0 : header + HEADER.length);
  const [typed] = traceback.matchAll(TYPED_FRAME);
  if (!typed || (header >= 0 && typed.index > 0)) return undefined;
  const inner = traceback.slice(typed.index + typed[0].length);
  const isBlock = /^ {2}File "<string>"/.test(inner);
  const frames = isBlock ? inner.replace(WRAPPER_FRAMES, "") : typed[0] + inner;
  return ((header < 0 ? "" : HEADER) + frames).trimEnd().slice(-MAX_EXCEPTION_LENGTH);
}
