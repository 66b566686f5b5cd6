import { edited, isText } from "../readings.ts";
import { type Irreversible, irreversibleInLine, mayBeIrreversible } from "./commands.ts";

/** As much as a terminal keeps of one line. */
const REMEMBERED_CHARACTERS = 4096;
const LINE_END = /\r\n|\r|\n/;
const CONTINUATION = /\\(?:\r\n|\r|\n)/g;
const EDITING_KEY = /[\x01-\x08\x0b\x15\x17\x1b\x7f]/;
/** Colours, and the marks around a paste. */
const DECORATION = /\x1b\[(?:[\d;]*m|20[01]~)/g;
const PROMPT = /^.*?[$#>%)] /;

/** The line as a shell or line editor ends up with it. */
function entered(line: string): string {
  if (!EDITING_KEY.test(line) || line.length > REMEMBERED_CHARACTERS || !isText(line)) return line;
  return edited(line.replaceAll("\t", " "));
}

/**
 * Follows the unfinished line that a device or program has been sent, so that a command is recognised however it is
 * split over writes. Nothing is held back: it is the line's ending that needs approval. Text has one character a byte.
 */
export class InputLine {
  /** All since the last line end. A backslash before a line end continues the line. */
  text = "";
  private readonly onScreen: () => string;

  /** `onScreen` gives the line that the other end shows, with its prompt. */
  constructor(onScreen: () => string) {
    this.onScreen = onScreen;
  }

  /** True if the other end has the start of a command. */
  get started(): boolean {
    return /[!-~]/.test(entered(this.text));
  }

  /** The irreversible commands that these writes would enter. */
  irreversibleIn(writes: Buffer[]): Irreversible[] {
    const data = writes.map((bytes) => bytes.toString("latin1")).join("");
    if (!LINE_END.test(data)) return [];
    const all = (this.text + data).replace(CONTINUATION, "").replace(DECORATION, "");
    const lines = mayBeIrreversible(all) || EDITING_KEY.test(all) ? all.split(LINE_END).slice(0, -1) : [];
    if (this.text !== "" && !this.text.endsWith("\\")) {
      // The start of the line may have been keys that a pager or a countdown took, or that recalled a command.
      const [end, rest] = data.replace(CONTINUATION, "").split(LINE_END, 2);
      if (rest !== undefined) lines.push(end ?? "", this.onScreen().replace(PROMPT, "") + end);
    }
    return lines.flatMap((line) => irreversibleInLine(entered(line)));
  }

  sent(bytes: Buffer): void {
    const data = bytes.toString("latin1", Math.max(0, bytes.length - REMEMBERED_CHARACTERS));
    const text = (this.text + data).replace(CONTINUATION, "").slice(-REMEMBERED_CHARACTERS);
    this.text = text.slice(Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r"), text.lastIndexOf("\x03")) + 1);
  }
}
