import type { ErrorCode } from "../../base/error-codes.ts";
import { BenchError } from "../../base/errors.ts";
import type { BorrowedWire } from "../borrowed-wire.ts";
import { quotable, WireReader } from "../wire-reader.ts";

export const RAW_BANNER = /raw REPL; CTRL-B to exit\r*\n>/;
const [CTRL_A, CTRL_B, CTRL_C, CTRL_D] = ["\x01", "\x02", "\x03", "\x04"];
const ASK_FOR_RAW_PASTE = "\x05A\x01";
/** "R", then whether raw-paste is offered, and if so its window. Older firmware prints the banner again. */
const RAW_PASTE_ANSWER = new RegExp(String.raw`R\x01([^]{2})|R\x00>?|${RAW_BANNER.source}`);
/** The plain raw REPL has no flow control, and the micro:bit's input buffer holds 64 bytes. */
const PIECE_BYTES = 32;
const PIECE_PAUSE_MS = 4;
const INTERRUPT_ATTEMPTS = 8;
const INTERRUPT_MS = 600;
const LEAVE_MS = 2000;
/** Python code that erases the line, so that the raw REPL's "OK" and ">" do not pile up in the log. */
const ERASE = String.raw`print(end='\r\x1b[K')`;

/** A Python literal's content, in ASCII. `text` has one character a byte, unless the literal is a string. */
export function escaped(text: string): string {
  return text.replace(/[^ -&(-[\]-~]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (character === "\n") return "\\n";
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\U${code.toString(16).padStart(8, "0")}`;
  });
}

/** Text as a MicroPython string. Its UTF-8 bytes go as they are, since firmware may lack Unicode escapes. */
export function literal(text: string): string {
  return `'${Buffer.from(text)
    .toString("latin1")
    .replace(/[\0-\x1f'\\\x7f]/g, escaped)}'`;
}

/** MicroPython's REPL for programs: it takes code without echo, and returns the output and the traceback apart. */
export class RawRepl {
  private readonly wire: BorrowedWire;
  private readonly reader: WireReader;
  private readonly timeoutMs: number;
  private readonly signal: AbortSignal;
  private mayPaste = true;

  constructor(wire: BorrowedWire, timeoutMs: number, signal: AbortSignal) {
    this.wire = wire;
    this.reader = new WireReader(wire);
    this.timeoutMs = timeoutMs;
    this.signal = signal;
  }

  /** Interrupts a running program. One that catches the interrupt or is still booting needs several tries. */
  async enter(): Promise<void> {
    for (let attempt = 0; attempt < INTERRUPT_ATTEMPTS; attempt++) {
      this.signal.throwIfAborted();
      await this.write(CTRL_C);
      // An interrupt may flush the input that follows it closely.
      await this.reader.take(/>>> $/, INTERRUPT_MS / 4);
      await this.write(CTRL_A);
      if (await this.reader.take(RAW_BANNER, INTERRUPT_MS)) return;
    }
    const failure = this.failure(
      "no_repl",
      "No MicroPython REPL answered Ctrl-C and Ctrl-A.",
      "Check that the board runs MicroPython, the baud rate, and that its program lets KeyboardInterrupt through.",
    );
    this.reader.release();
    throw failure;
  }

  /** Drops what a raw REPL that is already entered has been sent. */
  async restart(): Promise<void> {
    await this.write(CTRL_A);
    await this.expect(RAW_BANNER);
  }

  /**
   * Runs code, and returns its output. An exception is thrown as the board's own error. A cancel takes effect between
   * two pieces of code, so that the board is never left in the middle of one.
   */
  async run(code: string, { evenIfCancelled = false, busyMs = 0 } = {}): Promise<string> {
    if (!evenIfCancelled) this.signal.throwIfAborted();
    const source = `${ERASE}\n${code}\n`;
    this.reader.text = "";
    if (!(await this.paste(source))) await this.type(source);
    const [, output = "", traceback = ""] = await this.expect(/^([^\x04]*)\x04([^\x04]*)\x04>/, busyMs);
    if (!traceback) return output;
    const cause = quotable(traceback.trim().split("\n").at(-1) ?? "");
    throw new BenchError("device_error", `The board says: ${cause}`, "Check the path and the board's free space.");
  }

  /** Returns to the usual prompt, and hands that back as console text. */
  async leave(): Promise<void> {
    const { reader } = this;
    reader.text = "";
    await this.write(CTRL_B);
    const atPrompt = (text: string): RegExpExecArray | null => />>> $/.exec(text);
    if (!(await reader.until(atPrompt, LEAVE_MS))) {
      await this.write(CTRL_C + CTRL_B);
      await reader.until(atPrompt, LEAVE_MS);
    }
    // The banner before the prompt is left out, since it would pass for the end of a program.
    await reader.take(/(?=\n>>> $)/, 0);
    reader.release();
  }

  /** False if the firmware has no raw-paste. */
  private async paste(source: string): Promise<boolean> {
    if (!this.mayPaste) return false;
    await this.write(ASK_FOR_RAW_PASTE);
    const [, size] = await this.expect(RAW_PASTE_ANSWER);
    this.mayPaste = size !== undefined;
    if (size === undefined) return false;
    const window = Buffer.from(size, "latin1").readUInt16LE();
    for (let at = 0; at < source.length; at += window) {
      // The board ends the paste early at a syntax error.
      if (at > 0 && (await this.expect(/[\x01\x04]/))[0] === CTRL_D) {
        await this.write(CTRL_D);
        return true;
      }
      await this.write(source.slice(at, at + window));
    }
    await this.write(CTRL_D);
    await this.expect(/\x04/);
    return true;
  }

  private async type(source: string): Promise<void> {
    for (let at = 0; at < source.length; at += PIECE_BYTES) {
      await this.write(source.slice(at, at + PIECE_BYTES));
      await this.reader.until(() => undefined, PIECE_PAUSE_MS);
    }
    await this.write(CTRL_D);
    await this.expect(/OK/);
  }

  private async expect(pattern: RegExp, busyMs = 0): Promise<RegExpExecArray> {
    const match = await this.reader.take(pattern, this.timeoutMs + busyMs);
    if (match) return match;
    throw this.failure("transfer_timeout", "The board stopped answering.", "Reset it, and start again.");
  }

  private write(text: string): Promise<void> {
    return this.wire.write(Buffer.from(text, "latin1"));
  }

  private failure(code: ErrorCode, message: string, hint: string): BenchError {
    const text = quotable(this.reader.text);
    return new BenchError(code, text ? `${message} Its last output: ${JSON.stringify(text)}` : message, hint);
  }
}
