import { readBytes } from "../../journal/read-bytes.ts";
import type { Block } from "../../journal/records.ts";
import type { StreamText } from "../../text/match-stream.ts";
import type { Connection } from "../connection.ts";
import type { Condition, Hit } from "../wait/follow.ts";
import { PrimedStream } from "../wait/primed-stream.ts";
import type { Typed } from "./echo.ts";
import { InputLine } from "./input-line.ts";
import {
  isContinuation,
  isQuestion,
  looksLikeLog,
  looksLikePrompt,
  looksLikeRequest,
  MAX_PROMPT_LENGTH,
} from "./line-shapes.ts";
import type { PromptMatcher } from "./prompts.ts";

const INPUT_MS = 500;
/** The silence that a prompt needs before the echo was seen, when it may be a line editor redrawing its line. */
const UNCONFIRMED_MS = 100;
/** The silence that a continuation prompt needs between the lines of one command, where it is expected. */
const NEXT_LINE_MS = 20;
/** A prompt that other output has followed counts as the real one after this much silence. */
const BURIED_MS = 2000;
const BACKGROUND_SAMPLE_BYTES = 4096;

export interface PromptWatch {
  prompts: PromptMatcher;
  /** True if no prompt is known, or it is about to change. Anything that looks like a prompt then counts as one. */
  guessing: boolean;
  /** The typed command. Absent if the call only waits. */
  typed?: Typed;
  moreLines: boolean;
  /** What `repeat` types, which lands on the prompt's line. */
  repeated?: string;
}

function shapeOf(line: string): string {
  return line.trim().replace(/\d+/g, "0");
}

/** Ends a wait at the prompt's return, or at a request for input. */
export class PromptCondition implements Condition {
  private readonly text: PrimedStream;
  private readonly connection: Connection;
  private readonly watch: PromptWatch;
  private readonly from: number;
  private position: number;
  private heard: boolean;
  /** The start of the stream's unfinished line. */
  private line: StreamText = { text: "", index: 0 };
  private buried: (Hit & { bare: boolean }) | undefined;
  /** The unfinished line, and the time since which only the echo of `repeat` has come. */
  private steadyLine: { text: string; sinceMs: number } | undefined;
  private background: Set<string> | undefined;
  private readonly input: InputLine | undefined;
  private readonly typedMs = performance.now();
  /** A prompt that a log line followed, while it may have been only a redraw. */
  private doubted: Hit | undefined;

  constructor(connection: Connection, from: number, watch: PromptWatch) {
    const { typed, prompts } = watch;
    // An answer to a question, such as a password, need not be echoed as commands are.
    const echoes = typed && isQuestion(typed.prompt.trimEnd()) ? undefined : connection.prompts.echoes;
    this.input = typed && new InputLine(typed, prompts, echoes);
    this.text = new PrimedStream(connection, from, typed, (lines) =>
      this.input?.take(lines, this.text.stream.view, this.text.stream.length),
    );
    this.connection = connection;
    this.watch = watch;
    this.from = this.position = from;
    this.heard = !watch.typed;
  }

  /** Whether anything came that was not the command's echo. */
  get answered(): boolean {
    const { echo, stream } = this.text;
    const unfinished = stream.view.unfinished.trim();
    return !echo || echo.otherLines > 0 || (this.heard && !echo.typing && unfinished !== "");
  }

  /** Whether the command was echoed. Undefined if no command was typed at a prompt. */
  get echoed(): boolean | undefined {
    const { typed } = this.watch;
    if (!typed?.command.trim() || isQuestion(typed.prompt.trimEnd())) return undefined;
    return this.input?.echoed || this.text.echo?.complete;
  }

  /** How much longer a prompt may be a redraw from before the command ran. */
  private get doubtLeftMs(): number {
    const doubtMs = this.input?.doubtMs(Boolean(this.text.echo?.complete)) ?? 0;
    return doubtMs && Math.max(0, this.typedMs + doubtMs - performance.now());
  }

  push(block: Block): Hit | undefined {
    this.position = block.offset + block.bytes.length;
    const before = this.text.stream.length;
    const pieces = this.text.push(block);
    // Prompts from before the line was entered were redraws.
    if ((this.input?.enteredAt ?? 0) > before) this.doubted = this.buried = undefined;
    this.heard ||= this.text.stream.length > before;
    return pieces.reduce<Hit | undefined>((hit, piece) => hit ?? this.readLines(piece), undefined);
  }

  quiet(silenceMs: number): Hit | number | undefined {
    const { echo, stream } = this.text;
    if (!this.heard || echo?.typing || this.connection.state !== "open") return undefined;
    const { doubtLeftMs } = this;
    if (doubtLeftMs > 0) return Number.isFinite(doubtLeftMs) ? silenceMs + doubtLeftMs : undefined;
    const line = this.withoutRepeats(stream.view.unfinished);
    const [stop, neededMs] = this.judge(line) ?? [];
    if (stop && neededMs !== undefined) {
      const confirmed = !echo || echo.complete || echo.otherLines > 0;
      const waitMs = confirmed ? neededMs : Math.max(neededMs, UNCONFIRMED_MS);
      const leftMs = waitMs - this.steadyMs(line, silenceMs);
      return leftMs > 0 ? silenceMs + leftMs : { stop, next: this.position, prompt: line.slice(-MAX_PROMPT_LENGTH) };
    }
    if (this.doubted) return this.doubted;
    if (!this.buried || !this.connection.printsUnasked) return undefined;
    return silenceMs < BURIED_MS ? BURIED_MS : { stop: "prompt", next: this.position, prompt: this.buried.prompt };
  }

  private judge(line: string): ["prompt" | "input", number] | undefined {
    const { prompts, guessing, moreLines } = this.watch;
    const text = line.trimEnd();
    const promptMs = text ? prompts.silenceFor(line) : undefined;
    if (promptMs !== undefined) return ["prompt", promptMs];
    if (moreLines && isContinuation(text)) return ["input", NEXT_LINE_MS];
    if (guessing && looksLikePrompt(text) && !isQuestion(text)) return ["prompt", INPUT_MS];
    // The caller was already told of this request and waits on, so treat it as a slow line such as "Erasing: ".
    if (!this.watch.typed && this.position === this.connection.prompts.askedAt) return undefined;
    // Do not stop at a stalled boot line such as "Net: ": `repeat` must go on until the countdown.
    if (this.watch.repeated && text.endsWith(":") && !isQuestion(text) && !looksLikePrompt(text)) return undefined;
    if (looksLikeRequest(text) || this.connection.terminal.fullScreen) return ["input", INPUT_MS];
    return undefined;
  }

  /** How long the line has been unchanged. Plain silence would not do, because a prompt echoes what `repeat` types. */
  private steadyMs(line: string, silenceMs: number): number {
    if (!this.watch.repeated) return silenceMs;
    const [text, nowMs] = [line.trimEnd(), performance.now()];
    if (this.steadyLine?.text !== text) this.steadyLine = { text, sinceMs: nowMs - silenceMs };
    return nowMs - this.steadyLine.sinceMs;
  }

  private withoutRepeats(line: string): string {
    const repeated = this.watch.repeated?.trim();
    let end = line.length;
    while (repeated && line.endsWith(repeated, end)) end -= repeated.length;
    return line.slice(0, end);
  }

  /** Looks for a prompt that a log line has followed, so that it is no longer the unfinished line. */
  private readLines({ text, index }: StreamText): Hit | undefined {
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      const begun = this.line.text ? this.line : { text: "", index: index + start };
      const hit = this.readLine(
        begun.text + text.slice(start, Math.min(end, start + 2 * MAX_PROMPT_LENGTH)),
        begun.index,
      );
      if (hit && this.doubtLeftMs === 0) return hit;
      this.doubted = hit ?? this.doubted;
      this.line = { text: "", index: 0 };
      start = end + 1;
    }
    const begun = this.line.text ? this.line : { text: "", index: index + start };
    this.line = { ...begun, text: (begun.text + text.slice(start)).slice(0, 2 * MAX_PROMPT_LENGTH) };
    return undefined;
  }

  private readLine(line: string, index: number): Hit | undefined {
    const { steadyLine, input } = this;
    if (steadyLine && line.trim() && !line.startsWith(steadyLine.text)) this.steadyLine = undefined;
    if (index < (input?.enteredAt ?? 0)) return undefined;
    const { buried } = this;
    if (buried?.bare && line.trim()) {
      if (this.isBackgroundOutput(line, buried.prompt ?? ""))
        return { stop: "prompt", next: buried.next, prompt: buried.prompt };
      buried.bare = false;
    }
    const length = this.watch.prompts.leading(line);
    if (length === undefined) return undefined;
    const [prompt, rest] = [line.slice(0, length), line.slice(length).trim()];
    const background = rest !== "" && this.isBackgroundOutput(rest, prompt);
    // A one-character prompt with text after it is more likely a line of output, such as a "# comment".
    if (!background && rest && prompt.trim().length === 1) return undefined;
    const hit = { stop: "prompt", next: this.text.stream.offsetAt(index + length), prompt } as const;
    this.buried = { ...hit, bare: rest === "" };
    return background ? hit : undefined;
  }

  /** True for a log line, or for one like those that the device printed by itself before the command. */
  private isBackgroundOutput(line: string, prompt: string): boolean {
    if (looksLikeLog(line)) return true;
    if (!this.connection.printsUnasked || prompt.trim().length === 1) return false;
    const earlier = (): string =>
      readBytes(this.connection.journal, this.from - BACKGROUND_SAMPLE_BYTES, this.from).toString();
    this.background ??= new Set(
      earlier()
        .split(/[\r\n]+/)
        .map(shapeOf),
    );
    return /^\[\w+\] /.test(line) || (/\d/.test(line) && this.background.has(shapeOf(line)));
  }
}
