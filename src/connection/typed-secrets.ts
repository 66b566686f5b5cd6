import { isUtf8 } from "node:buffer";
import { readBytes } from "../journal/read-bytes.ts";
import type { JournalReader } from "../journal/records.ts";
import { isCommonWord, MASK, Secrets } from "../text/secrets.ts";
import { looksLikeLog, looksLikeRequest, MAX_PROMPT_LENGTH } from "./exec/line-shapes.ts";
import {
  drawsPasswordField,
  endsWithPasswordRequest,
  isPasswordPrompt,
  passwordTypedAhead,
} from "./password-prompt.ts";

/** @limit A write that is searched for credentials. @past It is taken for a file, and not searched. */
const MAX_COMMAND_BYTES = 128 * 1024;
const MAX_PASSWORD_BYTES = 4096;
const RECENT_OUTPUT_BYTES = 4096;
const PARTS_KEPT = 256;
/** Enter, Ctrl-C and Ctrl-D. */
const LINE_ENDS = [0x0d, 0x0a, 0x03, 0x04];
/** Arrow keys, paste marks and a terminal's answers. */
const ESCAPE_SEQUENCE = /\x1b(?:\[[ -?]*[@-~]|O.|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;

/** What is needed of a connection to tell that it asks for a password. */
interface Console {
  journal: JournalReader;
  unfinishedLine(): string;
  fullScreen(): boolean;
}

/** What `bytes` type before their first line ending, as Latin-1. */
function firstLineOf(bytes: Buffer): { text: string; length: number; ended: boolean } {
  const ends = LINE_ENDS.map((end) => bytes.indexOf(end)).filter((at) => at >= 0);
  const length = Math.min(bytes.length, ...ends);
  return { text: bytes.toString("latin1", 0, length).replace(ESCAPE_SEQUENCE, ""), length, ended: ends.length > 0 };
}

/** Applies Backspace and Ctrl-U. */
function edited(keys: string): string {
  const line: string[] = [];
  for (const key of keys) {
    if (key === "\b" || key === "\x7f") line.pop();
    else if (key === "\x15") line.length = 0;
    else line.push(key);
  }
  return line.join("");
}

/** A connection's secrets. Besides those that are marked, it finds passwords typed at a prompt and credentials in commands. */
export class TypedSecrets extends Secrets {
  private readonly console: Console;
  /** The keys sent since the last line ending, and whether they answer a password prompt. */
  private line = "";
  private lineIsPassword = false;
  /** The journal's end when the last line was ended. A prompt before it has been answered. */
  private answeredAt: number;
  /** Parts of a password that a guard may still be holding or previewing. */
  private unsentParts: string[] = [];
  /** The parts of passwords that calls have typed, for the record of those calls. */
  private typedParts: { text: string; atMs: number }[] = [];
  /** The echo that is due of a password that is unfinished or a common word. */
  private dueEcho = "";
  /** The output that was read last. Every write asks for it, and a journal of short replies is slow to read again. */
  private recent = { bytes: Buffer.alloc(0), from: 0, to: 0 };
  private lastRequestCheck = { from: 0, to: 0, asked: false };

  constructor(console: Console, deliver: (bytes: Buffer) => void) {
    super(deliver);
    this.console = console;
    this.answeredAt = console.journal.end;
  }

  /** Whether the next key would be part of a password. */
  get atPasswordPrompt(): boolean {
    const { journal } = this.console;
    const shown = this.console.unfinishedLine().slice(-MAX_PROMPT_LENGTH);
    // A prompt may time out, or take its password without Enter. Another prompt then follows.
    if (this.lineIsPassword) return isPasswordPrompt(shown) || !looksLikeRequest(shown.trimEnd());
    if (journal.end === this.answeredAt) return false;
    // The echo of a half-typed command, such as `grep password:`, is no prompt.
    if (this.line.trim().length > 1 && shown.trimEnd().endsWith(this.line.trim())) return false;
    if (isPasswordPrompt(shown)) return true;
    if (this.console.fullScreen()) return drawsPasswordField(this.outputSince(this.answeredAt));
    if (shown.trim() && !shown.startsWith("(or ") && !looksLikeLog(shown)) return false;
    const [from, to] = [this.answeredAt, journal.end];
    if (this.lastRequestCheck.from !== from || this.lastRequestCheck.to !== to)
      this.lastRequestCheck = { from, to, asked: endsWithPasswordRequest(this.outputSince(from)) };
    return this.lastRequestCheck.asked;
  }

  /** Finds the secrets in bytes that are about to be written. Call it before a guard can show or record them. */
  inspect(bytes: Buffer): void {
    if (this.atPasswordPrompt) {
      const { text } = firstLineOf(bytes);
      if (text.trim()) {
        this.unsentParts = [...this.unsentParts.filter((part) => part !== text), text].slice(-PARTS_KEPT);
        this.noteTyped(text);
      }
    }
    if (bytes.length > MAX_COMMAND_BYTES || !isUtf8(bytes)) return;
    const keys = bytes.toString();
    const ahead = passwordTypedAhead(this.console.unfinishedLine(), keys);
    if (ahead && this.isDistinctive(ahead)) this.add(Buffer.from(ahead));
    this.addCredentialsOf(keys);
  }

  override conceal(data: Buffer): Buffer {
    let masked = super.conceal(data);
    for (const part of this.unsentParts) {
      for (let at = data.indexOf(part, 0, "latin1"); at >= 0; at = data.indexOf(part, at + 1, "latin1")) {
        if (masked === data) masked = Buffer.from(data);
        masked.fill(MASK, at, at + part.length);
      }
    }
    return masked;
  }

  /** Follows bytes as they go on the wire. Returns `recorded` with any part of a password masked. */
  typed(bytes: Buffer, recorded: Buffer): Buffer {
    const { text, length, ended } = firstLineOf(bytes);
    if (!text && !ended) return recorded;
    // The prompt may have gone while a person was approving its answer.
    const isPassword = this.atPasswordPrompt || this.unsentParts.includes(text);
    if (isPassword !== this.lineIsPassword) this.endLine();
    const whole = ended && this.line === "";
    this.lineIsPassword = isPassword;
    this.line = (this.line + text.slice(-MAX_PASSWORD_BYTES)).slice(-MAX_PASSWORD_BYTES);
    if (isPassword && !(whole && this.isDistinctive(text)))
      this.dueEcho = (this.dueEcho + edited(text)).slice(-MAX_PASSWORD_BYTES);
    if (ended) {
      this.endLine();
      this.unsentParts = [];
      this.answeredAt = this.console.journal.end;
    }
    return isPassword ? Buffer.from(recorded).fill(MASK, 0, length) : recorded;
  }

  /** The passwords, and parts of them, that were typed since a time on the clock of `performance.now()`. */
  passwordsSince(sinceMs: number): string[] {
    return this.typedParts
      .filter(({ atMs }) => atMs >= sinceMs)
      .map(({ text }) => Buffer.from(text, "latin1").toString());
  }

  override receive(chunk: Buffer): void {
    const { dueEcho } = this;
    const length = Math.min(dueEcho.length, chunk.length);
    const isEcho = length > 0 && dueEcho.startsWith(chunk.toString("latin1", 0, length));
    this.dueEcho = isEcho ? dueEcho.slice(length) : "";
    super.receive(isEcho ? Buffer.from(chunk).fill(MASK, 0, length) : chunk);
  }

  private endLine(): void {
    const password = this.lineIsPassword ? edited(this.line) : "";
    [this.line, this.lineIsPassword] = ["", false];
    if (!password.trim()) return;
    this.noteTyped(password);
    if (this.isDistinctive(password)) this.add(Buffer.from(password, "latin1"));
  }

  /** False for a common word, and for a name that the device has just printed, such as the user's or the host's. */
  private isDistinctive(password: string): boolean {
    if (isCommonWord(password)) return false;
    return !/^[a-z][\w-]*$/i.test(password) || !this.outputSince(0).includes(password);
  }

  private noteTyped(text: string): void {
    this.typedParts = [...this.typedParts, { text, atMs: performance.now() }].slice(-PARTS_KEPT);
  }

  private outputSince(offset: number): string {
    const { journal } = this.console;
    const from = Math.max(offset, journal.end - RECENT_OUTPUT_BYTES);
    const { recent } = this;
    const kept = recent.bytes.subarray(from < recent.from ? recent.bytes.length : from - recent.from);
    const bytes = Buffer.concat([kept, readBytes(journal, kept.length > 0 ? recent.to : from, journal.end)]);
    this.recent = { bytes, from: journal.end - bytes.length, to: journal.end };
    return bytes.toString().replace(ESCAPE_SEQUENCE, "");
  }
}
