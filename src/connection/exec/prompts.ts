import { escapeRegex } from "../../base/escape-regex.ts";
import type { LineRegex } from "../../text/regex.ts";
import { isQuestion, looksLikePrompt, MAX_PROMPT_LENGTH } from "./line-shapes.ts";

/** The silence that confirms a one-character prompt, which could also be the start of a longer line. */
const SHORT_PROMPT_MS = 20;
const MID_LINE_MS = 100;
const PROMPTS_KEPT = 16;
/** Matches prompts of other programs that end like a short known one: ">>>" like ">", and "root@box:~#" like "#". */
const OWN_PROMPT = /\w@\w|[>#$]{2}$/;

/** Tells a prompt from other text. */
export interface PromptMatcher {
  /** How much silence makes this unfinished line the prompt; undefined if none does. */
  silenceFor(line: string): number | undefined;
  /** The length of the prompt that starts this line, if one does. */
  leading(line: string): number | undefined;
}

interface KnownPrompt {
  /** The prompt without trailing spaces. */
  text: string;
  spaced: boolean;
  /** Matches the same prompt in another directory or with another count. */
  variants: RegExp;
  /** True for text that does not look like a prompt and was seen once. It may be a stalled line, such as "Flash: ". */
  doubtful: boolean;
}

function variantsOf(text: string): RegExp {
  // oh-my-zsh has its mark first, and then the directory and the branch.
  if (text.startsWith("➜ ")) return /^➜ /;
  const [, stem = "", path = ""] = /^(.*?\w@[\w.-]+[: ])/.exec(text) ?? /^(.*?)(~|\/|\b[A-Z]:\\)/.exec(text) ?? [];
  if (!stem && !path) return new RegExp(`^${escapeRegex(text).replace(/\d+/g, "\\d+")}$`);
  // A virtual environment puts its name in front.
  return new RegExp(
    `^(?:\\([^)]*\\) )?${escapeRegex(stem)}${path && "(?:~|/|[A-Z]:\\\\)"}.*${escapeRegex(text.slice(-1))}$`,
  );
}

/** The prompts that a connection has shown. Earlier ones are kept, because leaving python returns to the shell's. */
export class Prompts implements PromptMatcher {
  private readonly seen = { lineTyped: false, returnedMs: -1, repeats: false, questionAt: -1 };
  private known: KnownPrompt[] = [];
  private echoed: boolean | undefined;

  /** True once someone has typed a line on this connection. */
  get lineTyped(): boolean {
    return this.seen.lineTyped;
  }

  /** When a wait last ended at a prompt, on the clock of `performance.now()`. */
  get returnedMs(): number {
    return this.seen.returnedMs;
  }

  /** True if `repeat` has typed since the last command, so that the device may still be answering it. */
  get answeringRepeats(): boolean {
    return this.seen.repeats;
  }

  /** The offset at which a wait last ended at a request for input. */
  get askedAt(): number {
    return this.seen.questionAt;
  }

  /** Whether the last command was echoed. Undefined before the first. */
  get echoes(): boolean | undefined {
    return this.echoed;
  }

  /** True if a known prompt is certain enough that an unknown one must be another program's. */
  get settled(): boolean {
    return this.known.some(({ text }) => looksLikePrompt(text));
  }

  get any(): boolean {
    return this.known.length > 0;
  }

  noteLineTyped(): void {
    this.seen.lineTyped = true;
  }

  noteRepeating(): void {
    this.seen.repeats = true;
  }

  noteCaughtUp(): void {
    this.seen.repeats = false;
  }

  noteQuestion(offset: number): void {
    this.seen.questionAt = offset;
  }

  noteEcho(echoed: boolean | undefined): void {
    this.echoed = echoed ?? this.echoed;
  }

  noteReturn(prompt: string): void {
    this.learn(prompt);
    this.seen.returnedMs = performance.now();
  }

  /** Remembers the unfinished line before a write as a prompt, if it can be one. */
  learn(line: string): void {
    const text = line.trimEnd();
    if (!text || text.length > MAX_PROMPT_LENGTH || text === "..." || isQuestion(text)) return;
    const again = this.known.find((prompt) => prompt.text === text);
    if (again) again.doubtful = false;
    if (again || (this.any && !looksLikePrompt(text))) return;
    const learned = { text, spaced: text !== line, variants: variantsOf(text), doubtful: !looksLikePrompt(text) };
    // Output without a line ending runs into the prompt. Keep the bare prompt, so that such lines never evict it.
    const inside = this.ending(text);
    const others = this.known.filter((prompt) => prompt !== inside && !prompt.doubtful);
    this.known = [learned, ...(inside ? [inside] : []), ...others].slice(0, PROMPTS_KEPT);
  }

  /** The shortest known prompt at the end of `text`. */
  private ending(text: string): KnownPrompt | undefined {
    return this.known
      .filter((prompt) => text.endsWith(prompt.text))
      .toSorted((a, b) => a.text.length - b.text.length)[0];
  }

  silenceFor(line: string): number | undefined {
    const text = line.trimEnd();
    const same = text.length <= MAX_PROMPT_LENGTH ? this.known.find(({ variants }) => variants.test(text)) : undefined;
    if (same?.spaced && text === line) return MID_LINE_MS;
    if (same) return text.length > 1 && (same.text === text || !/^[~/]/.test(text)) ? 0 : SHORT_PROMPT_MS;
    const lastCharacterOnly = (prompt: KnownPrompt): boolean =>
      prompt === this.known[0] && prompt.spaced === (text !== line) && !OWN_PROMPT.test(text.slice(-MAX_PROMPT_LENGTH));
    const preceded = this.known.some(
      (prompt) => text.endsWith(prompt.text) && (prompt.text.length > 1 || lastCharacterOnly(prompt)),
    );
    return preceded ? MID_LINE_MS : undefined;
  }

  leading(line: string): number | undefined {
    const prompt = this.known.find(({ text, spaced }) => line.startsWith(spaced ? `${text} ` : text));
    return prompt && prompt.text.length + Number(prompt.spaced);
  }
}

/** A prompt that the caller gave as a regex. */
export function givenPrompt(regex: LineRegex): PromptMatcher {
  const find = (line: string): ReturnType<LineRegex["find"]> => regex.find(line) ?? regex.find(line.trimEnd());
  return {
    silenceFor(line) {
      const match = find(line.slice(-MAX_PROMPT_LENGTH));
      if (!match) return undefined;
      if (match.start > 0 || line.slice(match.end).trim()) return MID_LINE_MS;
      return line.trimEnd().length > 1 ? 0 : SHORT_PROMPT_MS;
    },
    leading(line) {
      const match = regex.find(line.slice(0, MAX_PROMPT_LENGTH));
      return match?.start === 0 && match.end > 0 ? match.end : undefined;
    },
  };
}
