import { Mutex } from "../base/mutex.ts";
import type { JournalReader } from "../journal/records.ts";
import { Screen } from "../text/screen.ts";
import { TerminalModes } from "../text/terminal-modes.ts";
import type { TerminalSize } from "../transport/transport.ts";

export type Query = "cursor" | "other";

/** Further queries are dropped. So many at once are binary data, not a program that waits for answers. */
const MAX_UNANSWERED = 16;
const ANSWER_WAIT_MS = 250;

const FIXED_ANSWERS = new Map([
  ["[5n", "\x1b[0n"],
  ["[c", "\x1b[?1;2c"],
  ["[0c", "\x1b[?1;2c"],
  ["[>c", "\x1b[>0;276;0c"],
  ["[>0c", "\x1b[>0;276;0c"],
  ["]10;?\x07", "\x1b]10;rgb:ffff/ffff/ffff\x07"],
  ["]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"],
  ["]10;?\x1b\\", "\x1b]10;rgb:ffff/ffff/ffff\x1b\\"],
  ["]11;?\x1b\\", "\x1b]11;rgb:0000/0000/0000\x1b\\"],
]);

interface Keyboard {
  mayAnswer(query: Query): boolean;
  type(text: string): Promise<void>;
}

/** Emulates the terminal: tracks the modes that a program sets, and answers its queries. */
export class Terminal {
  readonly screen: Screen;
  readonly modes = new TerminalModes();
  size: TerminalSize;
  private unanswered = 0;
  private readonly answers = new Mutex();
  private readonly keyboard: Keyboard;

  constructor(journal: JournalReader, size: TerminalSize, keyboard: Keyboard) {
    this.screen = new Screen(journal, journal.end, size);
    this.size = size;
    this.keyboard = keyboard;
  }

  get applicationKeys(): boolean {
    return this.modes.isSet("?1");
  }

  /** True if the line editor takes text between paste marks literally. */
  get bracketedPaste(): boolean {
    return this.modes.isSet("?2004");
  }

  get fullScreen(): boolean {
    return this.modes.fullScreen;
  }

  resize(size: TerminalSize): void {
    this.size = size;
    this.modes.resized();
    this.screen.resize(size);
  }

  /** Handles one escape sequence. `end` is the journal offset after it. */
  escape(sequence: string, end: number): void {
    this.modes.escape(sequence, end);
    // Most sequences set colours, and those need no answer.
    if (sequence.endsWith("m")) return;
    const fixed = sequence === "[18t" ? `\x1b[8;${this.size.rows};${this.size.cols}t` : FIXED_ANSWERS.get(sequence);
    if (fixed) this.answer("other", async () => fixed);
    if (sequence === "[6n") {
      this.answer("cursor", async () => {
        const { row, col } = (await this.screen.at(end)).cursor;
        return `\x1b[${row};${col}R`;
      });
    }
  }

  /** Resolves once the queries so far are answered, or after a short wait. Undefined if none is pending. */
  whenAnswered(): Promise<unknown> | undefined {
    if (this.unanswered === 0) return undefined;
    return this.answers.runExclusive(AbortSignal.timeout(ANSWER_WAIT_MS), async () => {}).catch(() => {});
  }

  private answer(query: Query, compose: () => Promise<string>): void {
    if (this.unanswered >= MAX_UNANSWERED || !this.keyboard.mayAnswer(query)) return;
    this.unanswered++;
    this.answers
      .runExclusive(undefined, async () => this.keyboard.type(await compose()))
      // Ignore a failed write: the program has exited or is not reading.
      .catch(() => {})
      .finally(() => this.unanswered--);
  }
}
