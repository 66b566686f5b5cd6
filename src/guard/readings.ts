// A reading is one way in which a device could interpret a line. How a device edits its input is not known, so a
// line is refused if any of its likely readings is. Strings here have one character for each byte.

import { EDIT_OF_KEY } from "../text/line-edits.ts";

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: control keys are the subject here
const ESCAPE_OR_KEY = /\x1b(?:\[[0-?]*[@-~]|O[A-Z])|./gs;
const UNPRINTABLE = /\x1b(?:\[[0-?]*[@-~]|O[A-Z])|[^ -~]/g;
const COMMAND_SEPARATOR = /[;&|`(\x00-\x07\x0a-\x1a]/;
/** Up, down, page up and down, shift-tab, and readline's alt-dot and similar keys. */
const RECALL_SEQUENCE = /\x1b(?:\[[\d;]*[ABZ]|O[AB]|\[[56]~)/;
/** Tab, ctrl-N, -O, -P, -R, -Y, and readline's alt keys for history and completion. */
const RECALL_KEY = /[\t\x0e\x0f\x10\x12\x19]|\x1b[._<>*/?npy\x1b]/;
const BINARY_CONTROL = /[\x00-\x07\x0b\x0c\x0e-\x1f]/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: control keys are the subject here

export const PRINTABLE = /^[ -~]*$/;

/** The line that a line editor ends up with. */
export function edited(line: string): string {
  let editor = { left: "", right: "" };
  for (const [key] of line.matchAll(ESCAPE_OR_KEY)) {
    editor = EDIT_OF_KEY.get(key)?.(editor) ?? { ...editor, left: editor.left + (PRINTABLE.test(key) ? key : "") };
  }
  return editor.left + editor.right;
}

const tidied = (text: string): string => text.replace(/\s+/g, " ").trim();

/** The line as it is, with its blanks collapsed, and without unprintable characters. */
export function plainReadings(line: string): string[] {
  return [...new Set([line, tidied(line), tidied(line.replace(UNPRINTABLE, ""))])];
}

/** The plain readings of the line, also after editing keys, as UTF-8, and split into several commands. */
export function readingsOf(line: string): string[] {
  const whole = PRINTABLE.test(line) ? [line] : [line, edited(line), Buffer.from(line, "latin1").toString()];
  return [...new Set(whole.flatMap((text) => [text, ...text.split(COMMAND_SEPARATOR)]).flatMap(plainReadings))];
}

/** The data as it arrives over a line with seven data bits. */
export function sevenBit(data: string): string {
  return data.replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(byte.charCodeAt(0) & 0x7f));
}

export function isText(data: string): boolean {
  return !data.includes("\0") && !Buffer.from(data, "latin1").toString().includes("\ufffd");
}

/** True for text, line ends, tabs and backspaces. Anything else is binary data, which has no unfinished line. */
export function isTyping(data: string): boolean {
  return isText(data) && !BINARY_CONTROL.test(data);
}

/** True if `data` has a history or completion key. In binary data, such a byte counts only within a finished line of text. */
export function recallsOrCompletes(data: string): boolean {
  if (RECALL_SEQUENCE.test(data)) return true;
  if (!RECALL_KEY.test(data)) return false;
  const entered = data.split(/[\r\n]/).slice(0, -1);
  return isTyping(data.split(RECALL_KEY).join("")) || entered.some((line) => isText(line) && RECALL_KEY.test(line));
}
