import type { ErrorCode } from "../../base/error-codes.ts";
import { BenchError } from "../../base/errors.ts";
import type { BorrowedWire } from "../../connection/borrowed-wire.ts";
import type { Connection } from "../../connection/connection.ts";
import { LINE_ENDINGS } from "../../connection/settings.ts";
import { quotable, WireReader } from "../../connection/wire-reader.ts";
import { MAX_ATTEMPTS } from "../blocks.ts";
import { CTRL_U } from "../choose-method.ts";

export interface Answer {
  ok: boolean;
  /** What the command left in `$v`. */
  value: string;
  /** All that it printed. */
  output: string;
}

interface RunOptions {
  /** A line for the command to `read`. */
  data?: string;
  /** How much the command may print. */
  replyBytes?: number;
  /** How long it may work, beyond the time that any answer may take. */
  busyMs?: number;
  timeoutMs?: number;
}

/**
 * A shell of its own leaves the user's variables, aliases and history alone. It runs a line only when it comes twice, so
 * noise cannot make a command. Every line starts with "#", so the user's shell ignores any that reaches it.
 */
const LOOP = ` sh -c 'echo Benchwire"" transfer;while read -r a;do [ "$a" = "$b" ]&&eval "\${a#?}";b=$a;done'`;
const STARTED = /Benchwire transfer\r*\n/;
/** `A NUMBER` answers a command with its status and `$v`, twice for the same reason. */
const DEFINE_ANSWER = String.raw`A(){ r="<$1 $? $v>";printf '%s\r\033[K' "$r$r";v=;};t=;s=;v=`;
const ECHO_OFF = '[ "$s" ]||s=$(stty -g 2>/dev/null);[ "$s" ]&&stty -echo -ixon';
/** However the shell ends, it removes the unfinished file `$t`, restores the terminal and answers with number 0. */
const TRAPS = `trap 'trap "" INT;[ "$t" ]&&rm -f "$t";[ "$s" ]&&stty "$s";A 0' EXIT;trap 'exit 0' INT HUP TERM;trap '' QUIT TSTP;e=set`;
const ENDED = /<0 \d+ [^<>]*>(?=\r)/;
const KERNEL_MESSAGE = /\[ *\d+\.\d{6}\][^\n]*\n/g;
const START_ATTEMPTS = 3;
const START_MS = 4000;
const FIRST_PING_MS = 250;
const MAX_PING_MS = 2000;
const EXIT_MS = 1500;
/** The silence after which a prompt means that the shell did not start. */
const PROMPT_MS = 300;

const twice = (command: string): string => `\n#${command}\n#${command}\n`;
/** A shell that was cancelled before it had its traps answers too. */
const EXIT = twice(String.raw`[ "$e" = set ]||printf '<%s 0 >\r\033[K' 0;exit 0`);

/** Runs commands on a device over a line that may lose, change or add bytes. Each must be safe to run again. */
export class RemoteShell {
  private readonly connection: Connection;
  private readonly wire: BorrowedWire;
  private readonly reader: WireReader;
  private readonly timeoutMs: number;
  private readonly signal: AbortSignal;
  private number = 0;
  private running = false;
  /** How long the last answer took. Behind a network port it is all that is known of the line's speed. */
  private answerMs = 0;

  constructor(connection: Connection, wire: BorrowedWire, timeoutMs: number, signal: AbortSignal) {
    this.connection = connection;
    this.wire = wire;
    this.reader = new WireReader(wire);
    this.timeoutMs = timeoutMs;
    this.signal = signal;
  }

  async start(): Promise<void> {
    const { connection, reader } = this;
    const timeoutMs = Math.min(START_MS, this.timeoutMs);
    for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
      this.signal.throwIfAborted();
      if (attempt > 0) {
        await this.write("\x03");
        await reader.until(() => undefined, PROMPT_MS, this.signal);
      }
      reader.text = "";
      // A half-typed line such as `cat log >` looks like a prompt. A shell without a terminal would not take Ctrl-U.
      await this.write(
        (attempt === 0 && connection.writer.midLine ? CTRL_U : "") + LOOP + LINE_ENDINGS[connection.settings.eol],
      );
      // A cancel waits for this, since only then is it known whether there is a shell to end.
      const outcome = await reader.until((text) => this.startOutcome(text), timeoutMs + connection.wireMs(400));
      if (outcome === "refused" && reader.text.replace(/\s/g, "").includes(LOOP.replace(/\s/g, ""))) break;
      this.running = outcome === "started";
      if (!this.running) continue;
      // No answer means that noise has changed the loop.
      if (!(await this.run(DEFINE_ANSWER, { timeoutMs }).catch(() => undefined))) continue;
      await this.run(`${TRAPS};${ECHO_OFF}`);
      return;
    }
    throw this.failure(
      "transfer_failed",
      "`sh` did not start on the device.",
      'Method "shell" needs the prompt of a Unix shell. For a bootloader, give `command`, such as loady.',
    );
  }

  async run(command: string, options: RunOptions = {}): Promise<Answer> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const answer = await this.ask(command, options);
      if (answer) return answer;
    }
    throw noisyLine();
  }

  /** Runs a command once. Undefined if it or its answer was lost on the line. */
  async ask(command: string, options: RunOptions = {}): Promise<Answer | undefined> {
    const { data, replyBytes = 0, busyMs = 0, timeoutMs = this.timeoutMs } = options;
    const { reader, signal } = this;
    signal.throwIfAborted();
    const number = ++this.number;
    const lines = twice(`${command};A ${number}`) + (data === undefined ? "" : `#${data}\n`);
    const answered = new RegExp(String.raw`(<${number} (\d+) ([^<>]*)>)\1\r\x1b\[K`);
    const find = (raw: string): Answer | "lost" | "ended" | undefined => {
      const text = raw.replace(KERNEL_MESSAGE, "");
      const match = answered.exec(text);
      if (match) return { ok: match[2] === "0", value: match[3] ?? "", output: text.slice(0, match.index) };
      if (ENDED.test(text)) return "ended";
      return text.includes(`<${number}>`) ? "lost" : undefined;
    };
    reader.text = "";
    await this.write(lines);
    const sentMs = performance.now();
    let waitMs = Math.max(this.connection.wireMs(lines.length + replyBytes), this.answerMs) + FIRST_PING_MS;
    const deadlineMs = sentMs + waitMs + busyMs + timeoutMs;
    for (let pingMs = FIRST_PING_MS; performance.now() < deadlineMs; pingMs = Math.min(2 * pingMs, MAX_PING_MS)) {
      const found = await reader.until(find, waitMs, signal);
      if (typeof found === "object") {
        this.answerMs = Math.min(performance.now() - sentMs, MAX_PING_MS);
        return found;
      }
      if (found === "ended") throw this.failure("transfer_cancelled", "The device ended the transfer.", "Start again.");
      if (found === "lost") return undefined;
      // The shell answers this only after the command, which tells a slow command from a lost one.
      await this.write(twice(String.raw`printf '<%s>\r\033[K' ${number}`));
      waitMs = pingMs;
    }
    throw this.failure(
      "transfer_timeout",
      "The device stopped answering.",
      "Check that it is still running. If it is only slow, give a longer timeout_ms.",
    );
  }

  /** Runs a command that must succeed, and returns its value. */
  async require(command: string, options?: RunOptions): Promise<string> {
    const answer = await this.run(command, options);
    if (!answer.ok) throw deviceError(answer);
    return answer.value;
  }

  /** Ends the shell, also after a cancel. Ctrl-C comes second, because a console without job control ignores it. */
  async end(): Promise<void> {
    const { reader } = this;
    const waitMs = EXIT_MS + this.connection.wireMs(4096);
    for (const keys of this.running ? [EXIT, EXIT, "\x03"] : []) {
      if (ENDED.test(reader.text.replace(KERNEL_MESSAGE, ""))) break;
      await this.write(keys);
      await reader.until((text) => ENDED.exec(text.replace(KERNEL_MESSAGE, "")), waitMs);
    }
    await reader.take(ENDED, 0);
    reader.release();
  }

  private startOutcome(text: string): "started" | "refused" | undefined {
    if (STARTED.test(text.replace(KERNEL_MESSAGE, ""))) return "started";
    const { prompts, lastHeardMs } = this.connection;
    const line = text.includes("\n") ? quotable(text.slice(text.lastIndexOf("\n"))) : "";
    const atPrompt = line !== "" && prompts.silenceFor(`${line} `) !== undefined;
    return atPrompt && performance.now() - lastHeardMs > PROMPT_MS ? "refused" : undefined;
  }

  private write(text: string): Promise<void> {
    return this.wire.write(Buffer.from(text, "latin1"));
  }

  private failure(code: ErrorCode, message: string, hint: string): BenchError {
    const text = quotable(this.reader.text);
    return new BenchError(code, text ? `${message} Its last output: ${JSON.stringify(text)}` : message, hint);
  }
}

export function deviceError({ output }: Answer): BenchError {
  return new BenchError(
    "device_error",
    `The device says: ${quotable(output) || "nothing, but the command failed."}`,
    "Check remote_path, and the device's free space and mounts.",
  );
}

export function noisyLine(): BenchError {
  return new BenchError(
    "transfer_failed",
    `A block arrived damaged ${MAX_ATTEMPTS} times in a row.`,
    "Check the wiring and the baud rate. `dmesg -n 1` keeps kernel messages off the console.",
  );
}
