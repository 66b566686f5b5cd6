import { StringDecoder } from "node:string_decoder";

/** Longer lines are cut for parsing only: the log keeps them whole. */
const MAX_LINE_LENGTH = 2000;
/** The limit for output that is data, such as one line of JSON. */
export const DATA_LINE_LENGTH = 16 * 1024 * 1024;
/** Matches colours, the links that gcc wraps around warning options, and stray control characters. */
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f]/g;

/** Turns one output stream of a tool into plain lines. Blank lines are left out. */
export class ToolLines {
  private readonly decoder = new StringDecoder("utf8");
  private readonly onLine: (line: string) => void;
  private readonly maxLength: number;
  private unfinished = "";

  constructor(onLine: (line: string) => void, maxLength = MAX_LINE_LENGTH) {
    this.onLine = onLine;
    this.maxLength = maxLength;
  }

  push(bytes: Uint8Array): void {
    const lines = this.decoder.write(bytes).split(/[\r\n]/);
    lines[0] = this.unfinished + lines[0];
    this.unfinished = (lines.pop() ?? "").slice(0, this.maxLength);
    for (const line of lines) this.emit(line);
  }

  end(): void {
    this.emit(this.unfinished + this.decoder.end());
  }

  private emit(raw: string): void {
    const line = raw.slice(0, this.maxLength).replace(ESCAPE, "").trimEnd();
    if (line) this.onLine(line);
  }
}
