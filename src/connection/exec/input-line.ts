import type { TextView } from "../../text/text-view.ts";
import { type Typed, withoutSpaces } from "./echo.ts";
import { looksLikeLog } from "./line-shapes.ts";
import type { PromptMatcher } from "./prompts.ts";

/** How long after the write an expected echo may still come. */
const LATE_ECHO_MS = 500;
/** The same, once the console has erased its prompt to print. */
const LATE_ECHO_AFTER_ERASE_MS = 2000;
/** After this many lines of an answer, the command has been taken. */
const MAX_ANSWER_LINES = 50;

/**
 * Follows the line that a command was typed on, until the device has taken it. A shell that logs, such as Zephyr's,
 * erases its prompt for each log line and draws it again. Until the line is entered, a prompt is only such a redraw.
 */
export class InputLine {
  /** The position in the stream at which the device ended the line. */
  enteredAt: number | undefined;
  echoed = false;
  /** What the prompt was erased for, if it was. */
  private erasedFor: "log" | "text" | undefined;
  private endedWithoutEcho = false;
  private partEchoed = false;
  private logLines = 0;
  private answerLines = 0;
  private readonly command: string;
  private readonly typedAt: string;
  private readonly prompts: PromptMatcher;
  private readonly echoes: boolean | undefined;

  /** `echoes` is whether the console echoed its last command, if that is known. */
  constructor({ command, prompt }: Typed, prompts: PromptMatcher, echoes: boolean | undefined) {
    this.command = withoutSpaces(command);
    this.typedAt = looksLikeLog(prompt) ? "" : prompt;
    this.prompts = prompts;
    this.echoes = echoes;
  }

  /** How long after the write a prompt may be a redraw, given what has come so far. */
  doubtMs(echoSeen: boolean): number {
    if (this.enteredAt !== undefined) return 0;
    if (this.erasedFor === "log") return this.echoes ? Number.POSITIVE_INFINITY : LATE_ECHO_AFTER_ERASE_MS;
    if (this.erasedFor && !echoSeen) return LATE_ECHO_AFTER_ERASE_MS;
    if (this.echoes === false) return 0;
    const onlyLogs = this.logLines > 0 && this.answerLines === 0;
    return onlyLogs || (this.echoes && !echoSeen) ? LATE_ECHO_MS : 0;
  }

  /** Takes the lines that `view` has just finished. `end` is the position in the stream after them. */
  take(lines: string, view: TextView, end: number): void {
    for (let start = 0; this.enteredAt === undefined && start < lines.length; ) {
      const next = lines.indexOf("\n", start) + 1 || lines.length;
      if (this.enters(lines.slice(start, next), view)) this.enteredAt = end - (lines.length - next);
      start = next;
    }
  }

  private enters(line: string, view: TextView): boolean {
    const promptLength = this.promptLength(line);
    const afterPrompt = line.slice(promptLength);
    const typed = withoutSpaces(afterPrompt);
    const log = looksLikeLog(afterPrompt);
    if (view.jumped) return false;
    if (promptLength !== undefined && !log) this.erasedFor = undefined;
    if (!log && this.endsEcho(typed, promptLength !== undefined)) {
      // An answer may also quote the command, as in "unknown command: x".
      this.echoed = typed !== "" && this.command.endsWith(typed);
      return true;
    }
    if (promptLength !== undefined && typed === "") {
      this.endedWithoutEcho = true;
      return this.echoes === false;
    }
    const promptErased = promptLength === undefined && this.promptLength(view.overwritten) !== undefined;
    // A console without echo may also erase its prompt to answer.
    if (promptErased && !this.endedWithoutEcho && this.answerLines === 0 && (log || this.echoes !== false))
      this.erasedFor = log ? "log" : (this.erasedFor ?? "text");
    if (log) this.logLines++;
    else if (typed && !this.erasedFor && !this.command.startsWith(typed)) this.answerLines++;
    return this.answerLines > MAX_ANSWER_LINES;
  }

  /** True for the echo, or for the last row of one that is wrapped. An editor may show a hint after the command. */
  private endsEcho(typed: string, atPrompt: boolean): boolean {
    const { command } = this;
    if (command === "") return atPrompt && typed === "";
    if (typed.endsWith(command) || (atPrompt && typed.startsWith(command))) return true;
    const lastRow = this.partEchoed && typed !== "" && command.endsWith(typed);
    this.partEchoed ||= typed !== "" && command.startsWith(typed);
    return lastRow;
  }

  private promptLength(line: string): number | undefined {
    const { typedAt } = this;
    return this.prompts.leading(line) ?? (typedAt && line.startsWith(typedAt) ? typedAt.length : undefined);
  }
}
