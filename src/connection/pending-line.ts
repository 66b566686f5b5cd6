import { StringDecoder } from "node:string_decoder";
import { EDIT_OF_KEY, type EditedLine, editsByKey, lastWordAt, movedBack, movedForward } from "../text/line-edits.ts";

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: control keys are the subject here
/** A run of text, a line ending, an escape sequence, or one control key. */
const KEY = /[^\x00-\x1f\x7f]+|\r\n|\x1b(?:\[[0-?]*[ -/]*[@-~]|O[@-~]|[ -\x7f])|./gs;
const CONTROL_KEY = /^[\x00-\x1f\x7f]/;
/** Paste marks, focus and mouse reports, and Insert. They are not part of a line, and nobody means to send them. */
const IGNORED_KEY = /^\x1b\[(?:20[01]~|[IO]|<[\d;]+[Mm]|2~)$/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: control keys are the subject here

const EMPTY: EditedLine = { left: "", right: "" };
const firstWordLength = (text: string): number => /^ *[^ ]*/.exec(text)?.[0].length ?? 0;

/** Alt or Ctrl with Left, Right, Backspace and Delete, and readline's Alt-B, Alt-F and Alt-D. */
const WORD_EDITS = editsByKey([
  [["\x1bb", "\x1b[1;3D", "\x1b[1;5D"], (line) => movedBack(line, line.left.length - lastWordAt(line.left))],
  [["\x1bf", "\x1b[1;3C", "\x1b[1;5C"], (line) => movedForward(line, firstWordLength(line.right))],
  [["\x1b\x7f"], ({ left, right }) => ({ left: left.slice(0, lastWordAt(left)), right })],
  [["\x1bd", "\x1b[3;3~", "\x1b[3;5~"], ({ left, right }) => ({ left, right: right.slice(firstWordLength(right)) })],
]);

/** With no line to edit, Ctrl-A, -B, -D and -E are meant for the device: they switch MicroPython's modes. */
const DEVICE_KEYS = ["\x01", "\x02", "\x04", "\x05"];

/** The line that a person types on a guarded port. It is edited here, so the guard judges exactly what the device gets. */
export class PendingLine {
  private line = EMPTY;
  private readonly decoder = new StringDecoder();

  get text(): Readonly<EditedLine> {
    return this.line;
  }

  /** Empties the line, and returns it. */
  take(): string {
    const { left, right } = this.line;
    this.line = EMPTY;
    return left + right;
  }

  /** Applies keys. Returns what is for the guard: finished lines, Ctrl-C, and the keys that edit nothing. */
  edit(keys: Buffer, lineEnding: string): string {
    let entered = "";
    for (const [key] of this.decoder.write(keys).matchAll(KEY)) {
      const { left, right } = this.line;
      const isForDevice = key === "\x03" || (left === "" && right === "" && DEVICE_KEYS.includes(key));
      const edit = EDIT_OF_KEY.get(key) ?? WORD_EDITS.get(key);
      if (edit) this.line = edit(this.line);
      if (/^[\r\n]/.test(key)) entered += this.take() + lineEnding;
      else if (!CONTROL_KEY.test(key)) this.line = { left: left + key, right };
      else if (isForDevice || !(edit || IGNORED_KEY.test(key))) entered += key;
    }
    return entered;
  }
}
