import type { StreamText } from "../../text/match-stream.ts";

/** A typed command, and the prompt that it was typed at. */
export interface Typed {
  command: string;
  prompt: string;
}

/** A line that repeats at least this many characters of the command is part of a wrapped echo. */
const MIN_WRAPPED_CHARACTERS = 20;
/** After this many other lines, the device is taken not to echo. */
const MAX_LINES_BEFORE_ECHO = 50;

/** Removes white space before a comparison, because line editors pad and wrap with it. */
export function withoutSpaces(text: string): string {
  return text.replace(/\s+/g, "");
}

/** Removes a command's echo from the output, however it is redrawn or wrapped. Output without an echo passes unchanged. */
export class EchoFilter {
  /** True once the whole echo has been seen. */
  complete = false;
  /** The count of lines that are neither echo nor blank. */
  otherLines = 0;
  private partSeen = false;
  private done = false;
  private held: StreamText = { text: "", index: 0 };
  /** True if the start of the unfinished line has already been passed on. */
  private passing = false;
  private readonly command: string;
  private readonly prompt: string;

  constructor({ command, prompt }: Typed) {
    this.command = withoutSpaces(command);
    this.prompt = withoutSpaces(prompt);
  }

  /** True while the unfinished line is the start of the echo. */
  get typing(): boolean {
    return !this.prompt.startsWith(withoutSpaces(this.held.text));
  }

  filter({ text, index }: StreamText): StreamText[] {
    const passed: StreamText[] = [];
    let rest = { text: this.held.text + text, index: index - this.held.text.length };
    for (let end = rest.text.indexOf("\n") + 1; end > 0 && !this.done; end = rest.text.indexOf("\n") + 1) {
      const line = rest.text.slice(0, end);
      if (this.passing || !this.isEcho(withoutSpaces(line))) {
        passed.push({ text: line, index: rest.index });
        if (this.passing || line.trim()) this.otherLines++;
        this.done = this.complete || this.otherLines > MAX_LINES_BEFORE_ECHO;
      }
      this.passing = false;
      rest = { text: rest.text.slice(end), index: rest.index + end };
    }
    this.held = rest;
    return this.done || this.passing || !this.couldBecomeEcho(withoutSpaces(rest.text))
      ? [...passed, ...this.pass()]
      : passed;
  }

  /** Call after a silence. Passes on a bare prompt that was held back in case it began a redraw. */
  release(): StreamText[] {
    return this.typing ? [] : this.pass();
  }

  private pass(): StreamText[] {
    const { held } = this;
    if (!held.text) return [];
    this.passing = true;
    this.held = { text: "", index: held.index + held.text.length };
    return [held];
  }

  private couldBecomeEcho(line: string): boolean {
    const { prompt, command } = this;
    const whole = prompt + command;
    if (line.length > 2 * whole.length + 1024) return false;
    if (prompt && (whole.startsWith(line) || (command && line.startsWith(whole)))) return true;
    if (this.complete) return line === "";
    return command.startsWith(line) || (this.partSeen && whole.includes(line));
  }

  private isEcho(line: string): boolean {
    const { prompt, command } = this;
    const redrawn = prompt !== "" && line.startsWith(prompt);
    if (this.complete) return redrawn && command !== "" && line.startsWith(command, prompt.length);
    const typed = redrawn ? line.slice(prompt.length) : line;
    const afterOtherPrompt = command !== "" && line.endsWith(command) && /[>#$%]$/.test(line.slice(0, -command.length));
    if (line === command || (redrawn && typed.startsWith(command)) || afterOtherPrompt) {
      this.complete = true;
      return true;
    }
    if (typed === "") return redrawn;
    const firstPart = redrawn
      ? typed[0] === command[0]
      : typed.length >= MIN_WRAPPED_CHARACTERS && command.startsWith(typed);
    // An editor that scrolls sideways marks the cut with one character.
    const scrolled = typed.length > MIN_WRAPPED_CHARACTERS && /^[<$]/.test(typed) && command.includes(typed.slice(1));
    if (!firstPart && !scrolled && !(this.partSeen && (prompt + command).includes(line))) return false;
    this.partSeen = true;
    this.complete = (prompt + command).endsWith(scrolled ? typed.slice(1) : line);
    return true;
  }
}
