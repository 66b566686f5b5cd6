import { StringDecoder } from "node:string_decoder";

/** Longer lines are cut for parsing only: the log keeps them whole. */
const MAX_LINE_LENGTH = 2000;
/** The limit for output that is data, such as one line of JSON. */
export const DATA_LINE_LENGTH = 16 * 1024 * 1024;
/** Matches colours, the links that gcc wraps around warning options, and stray control characters. */
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f]/g;

/** Turns one output stream of a tool into plain lines. Blank lines are left out, unless `keepBlank` is set. */
export class ToolLines {
  private readonly decoder = new StringDecoder("utf8");
  private readonly onLine: (line: string) => void;
  private readonly maxLength: number;
  private readonly keepBlank: boolean;
  private unfinished = "";
  /** Nothing has been printed since the last LF. A CR alone only redraws a line. */
  private blank = true;

  constructor(onLine: (line: string) => void, { maxLength = MAX_LINE_LENGTH, keepBlank = false } = {}) {
    this.keepBlank = keepBlank;
    this.onLine = onLine;
    this.maxLength = maxLength;
  }

  push(bytes: Uint8Array): void {
    for (const part of this.decoder.write(bytes).split(/([\r\n])/)) {
      if (part !== "\r" && part !== "\n") {
        this.unfinished = (this.unfinished + part).slice(0, this.maxLength);
        continue;
      }
      this.emit(this.unfinished);
      this.unfinished = "";
      if (part === "\r") continue;
      if (this.blank && this.keepBlank) this.onLine("");
      this.blank = true;
    }
  }

  end(): void {
    this.emit(this.unfinished + this.decoder.end());
  }

  private emit(raw: string): void {
    const line = raw.slice(0, this.maxLength).replace(ESCAPE, "").trimEnd();
    if (!line) return;
    this.blank = false;
    this.onLine(line);
  }
}
