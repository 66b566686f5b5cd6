/** A line that is being edited, split at its cursor. */
export interface EditedLine {
  left: string;
  right: string;
}

export type LineEdit = (line: EditedLine) => EditedLine;

/** The length of a text's first or last character, which is 2 for a surrogate pair. */
const firstLength = (text: string): number => ((text.codePointAt(0) ?? 0) > 0xffff ? 2 : 1);
const lastLength = (text: string): number => firstLength(text.slice(-2));

/** Where the last word of `text` begins. */
export const lastWordAt = (text: string): number => text.trimEnd().lastIndexOf(" ") + 1;

/** Moves the cursor left by `count` UTF-16 units. */
export function movedBack({ left, right }: EditedLine, count: number): EditedLine {
  const at = Math.max(0, left.length - count);
  return { left: left.slice(0, at), right: left.slice(at) + right };
}

export function movedForward({ left, right }: EditedLine, count: number): EditedLine {
  return { left: left + right.slice(0, count), right: right.slice(count) };
}

export function editsByKey(edits: [keys: string[], edit: LineEdit][]): Map<string, LineEdit> {
  return new Map(edits.flatMap(([keys, edit]) => keys.map((key) => [key, edit] as const)));
}

/** The keys that nearly every line editor has. */
export const EDIT_OF_KEY = editsByKey([
  [["\b", "\x7f"], ({ left, right }) => ({ left: left.slice(0, -lastLength(left)), right })],
  [["\x04", "\x1b[3~"], ({ left, right }) => ({ left, right: right.slice(firstLength(right)) })],
  [["\x03"], () => ({ left: "", right: "" })],
  [["\x15"], ({ right }) => ({ left: "", right })],
  [["\x0b"], ({ left }) => ({ left, right: "" })],
  [["\x17"], ({ left, right }) => ({ left: left.slice(0, lastWordAt(left)), right })],
  [["\x01", "\x1b[H", "\x1bOH", "\x1b[1~"], ({ left, right }) => ({ left: "", right: left + right })],
  [["\x05", "\x1b[F", "\x1bOF", "\x1b[4~"], ({ left, right }) => ({ left: left + right, right: "" })],
  [["\x02", "\x1b[D", "\x1bOD"], (line) => movedBack(line, lastLength(line.left))],
  [["\x06", "\x1b[C", "\x1bOC"], (line) => movedForward(line, firstLength(line.right))],
]);
