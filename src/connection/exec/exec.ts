import { checkGuardedSize } from "../../guard/held-lines.ts";
import { excerpt } from "../../text/excerpt.ts";
import { LineRegex } from "../../text/regex.ts";
import type { Connection } from "../connection.ts";
import { exceptionIn, isPythonBlock, isPythonPrompt, RUN_BLOCK, spacedForTyping } from "../python/prompt.ts";
import { checkWriteSize } from "../send.ts";
import { LINE_ENDINGS } from "../settings.ts";
import { follow, type Hit } from "../wait/follow.ts";
import type { Wait, Waited } from "../wait/wait.ts";
import { waitOn } from "../wait/wait-on.ts";
import { isContinuation, isQuestion, looksLikeRequest, MAX_PROMPT_LENGTH } from "./line-shapes.ts";
import { PromptCondition, type PromptWatch } from "./prompt-condition.ts";
import { givenPrompt, type PromptMatcher } from "./prompts.ts";

export interface ExecRequest {
  command?: string;
  prompt?: string;
  exit_code?: boolean;
  exit_code_command?: string;
  interrupt?: boolean;
  /** After this time a line fails if the device does not take it. */
  writeDeadlineMs?: number;
}

export interface Executed {
  waited: Waited;
  fields: {
    /** The command's exit code, if it was asked for. */
    exit_code?: number;
    /** The traceback of an exception that reached a Python prompt. */
    exception?: string;
    /** Ctrl-C was sent at the timeout. */
    interrupted?: true;
    /** Whether the prompt came back after that. */
    prompt_recovered?: boolean;
    /** Lines of `command` that were not typed, as after a question. */
    unsent_lines?: number;
    /** The likely cause of a surprise, and what to try. */
    hint?: string;
  };
  /** The cursor's new offset, if it is past `waited.next`. This hides the command that asked for the exit code. */
  next?: number;
  /** Where the call began, if it stored a block before `waited.from`. */
  beganAt?: number;
}

/** A program that has just started, or a board that reset on opening, gets this long to show its first prompt. */
const FIRST_PROMPT_MS = 3000;
/** After a write, or output that did not end at a prompt, a prompt gets this long to appear. */
const LATE_PROMPT_MS = 300;
const SETTLE_MS = 20;
const RECOVERY_MS = 2000;
const PROBE_MS = 3000;
const PROBE_BYTES = 4096;
const CTRL_C = Buffer.of(0x03);
/** Such as `C:\Users\me>`, also after a virtual environment's name or ssh's `me@HOST`. */
const CMD_PROMPT = /(?:^| )[A-Za-z]:\\[^<>|]*>$/;
const UNTIL_NOT_SEEN = "The prompt returned, and until has not matched. To wait on for it, read with the same until.";
/** After such a command the prompt is guessed anew: one that shows only the folder name matches no known prompt. */
const CHANGES_DIRECTORY = /^ *(?:cd|pushd|popd)(?: [^;&|]*)?$/;

/**
 * Splits a command into lines. A final line ending adds no empty line, which would repeat the last command in gdb and
 * U-Boot. It only closes a block.
 */
function linesOf(command: string): { lines: string[]; closesBlock: boolean } {
  const lines = command.split(/\r\n|\r|\n/);
  const closesBlock = lines.length > 1 && lines.at(-1) === "";
  return { lines: closesBlock ? lines.slice(0, -1) : lines, closesBlock };
}

/** The command that prints the last exit code, in the shell that shows `prompt`. */
function exitCodeCommand(prompt: string): string {
  if (/^(?:\([^)]*\) )?PS /.test(prompt)) return "echo $LASTEXITCODE";
  return CMD_PROMPT.test(prompt.slice(-MAX_PROMPT_LENGTH).trimEnd()) ? "echo %ERRORLEVEL%" : "echo $?";
}

/** One `exec` call, from learning the prompt to reading the exit code. Run it within an exchange. */
export class Exec {
  private readonly connection: Connection;
  private readonly request: ExecRequest;
  private readonly wait: Wait;
  private readonly signal: AbortSignal;
  private readonly given: PromptMatcher | undefined;
  private deadlineMs = 0;
  private answered = true;
  private storedBlockAt: number | undefined;
  /** The command for the exit code that the guard has judged. A guarded connection gets no other. */
  private admittedProbe: string | undefined;

  private constructor(
    connection: Connection,
    request: ExecRequest,
    wait: Wait,
    signal: AbortSignal,
    given?: PromptMatcher,
  ) {
    this.connection = connection;
    this.request = request;
    this.wait = wait;
    this.signal = signal;
    this.given = given;
  }

  static async prepare(connection: Connection, request: ExecRequest, wait: Wait, signal: AbortSignal): Promise<Exec> {
    checkWriteSize(Buffer.byteLength(request.command ?? ""));
    const source = request.prompt ?? connection.settings.prompt;
    return new Exec(
      connection,
      request,
      wait,
      signal,
      source ? givenPrompt(await LineRegex.compile(source, "prompt")) : undefined,
    );
  }

  /** Types the command and waits for the prompt. Without a command, resumes waiting from `cursor`. */
  async run(cursor: number): Promise<Executed> {
    const executed = await this.typeAndWait(cursor);
    const fields = { exception: this.exceptionOf(executed.waited), ...executed.fields };
    return { ...executed, fields, beganAt: this.storedBlockAt };
  }

  private async typeAndWait(cursor: number): Promise<Executed> {
    const { command, exit_code, exit_code_command, interrupt } = this.request;
    const lines = command === undefined ? [] : linesOf(command).lines;
    const previewedAsBlock = this.connection.guard.rules && isPythonBlock(this.connection, lines);
    this.admitAll(previewedAsBlock === true);
    if (command !== undefined) await this.findPrompt();
    const isStored = (previewedAsBlock ?? isPythonBlock(this.connection, lines)) && (await this.storeBlock(lines));
    this.deadlineMs = performance.now() + this.wait.timeoutMs;
    const { waited, fields } =
      command === undefined
        ? { waited: await this.awaitPrompt(cursor, {}), fields: {} }
        : await this.typeLines(isStored ? RUN_BLOCK : (spacedForTyping(this.connection, lines) ?? command));
    if (waited.stop === "timeout" && interrupt) return this.interrupt(waited, fields);
    if (waited.stop === "timeout") return { waited, fields: { ...fields, hint: this.timeoutHint() } };
    if (waited.stop !== "prompt") return { waited, fields };
    const hint = this.wait.args.until?.length ? UNTIL_NOT_SEEN : undefined;
    if (!(exit_code || exit_code_command)) return { waited, fields: { ...fields, hint } };
    const probed = await this.probeExitCode(waited.prompt ?? "");
    return { waited, ...probed, fields: { hint, ...probed.fields } };
  }

  /** Has the guard judge every line that this call may type, before the first is sent. */
  private admitAll(asBlock: boolean): void {
    const { connection } = this;
    const { command, exit_code, exit_code_command } = this.request;
    const probe = exit_code_command ?? (exit_code ? exitCodeCommand(connection.unfinishedLine) : undefined);
    if (connection.guard.rules) this.admittedProbe = probe;
    if (connection.guard.rules) checkGuardedSize(Buffer.byteLength(command ?? ""));
    const typed = [...(command === undefined ? [] : linesOf(command).lines), ...(probe === undefined ? [] : [probe])];
    if (command !== undefined) connection.requireTransport();
    if (connection.guard.rules) connection.secrets.inspect(Buffer.from(typed.join("\n")));
    const lines = asBlock ? [...typed, RUN_BLOCK] : typed;
    const writes = lines.map((line) => ({ type: "write" as const, bytes: this.entered(line) }));
    connection.guard.admit(...(asBlock ? [{ type: "transfer" as const, detail: "a Python block" }] : []), ...writes);
  }

  private async storeBlock(lines: string[]): Promise<boolean> {
    const { storeBlock } = await import("../python/block.ts");
    this.storedBlockAt = this.connection.journal.end;
    return storeBlock(this.connection, lines, this.signal);
  }

  private exceptionOf({ from, next, prompt = "" }: Waited): string | undefined {
    if (!isPythonPrompt(prompt)) return undefined;
    const { text } = excerpt(this.connection, "text", Math.max(from, next - PROBE_BYTES), next, 2 * PROBE_BYTES);
    return exceptionIn(text);
  }

  private entered(line: string): Buffer {
    return Buffer.from(line + LINE_ENDINGS[this.connection.settings.eol]);
  }

  /** Waits briefly for a prompt that may be on its way, and learns it. Sends nothing. */
  private async findPrompt(): Promise<void> {
    const { connection, signal } = this;
    const { prompts, writer } = connection;
    connection.requireTransport();
    if (prompts.answeringRepeats || prompts.returnedMs < writer.lastWriteMs) {
      const lastActivityMs = Math.max(connection.lastHeardMs, writer.lastWriteMs);
      // With `repeat`, do not wait for a first prompt: the boot countdown that it must stop would run out.
      const awaitsFirst = !prompts.any && !this.wait.args.repeat;
      const untilMs = Math.max(
        lastActivityMs + LATE_PROMPT_MS,
        awaitsFirst ? connection.openedMs + FIRST_PROMPT_MS : 0,
      );
      const found: Hit = { stop: "prompt", next: 0 };
      let sighting: { line: string; end: number } | undefined;
      const quiet = (silenceMs: number): Hit | number | undefined => {
        const line = connection.unfinishedLine;
        // Ignore a prompt from before the last write: the device has not answered that write yet.
        if (!line.trim() || connection.lastHeardMs < writer.lastWriteMs) return undefined;
        const known = (this.given ?? prompts).silenceFor(line) !== undefined;
        const sure = !prompts.answeringRepeats && (known || looksLikeRequest(line.trimEnd()));
        // A shell that logs is never silent for long, but draws the same prompt after each log line.
        const { end } = connection.journal;
        if (sure && sighting?.line === line && end - sighting.end > line.length) return found;
        if (sure && sighting?.line !== line) sighting = { line, end };
        const neededMs = sure ? SETTLE_MS : LATE_PROMPT_MS;
        return silenceMs < neededMs ? neededMs : found;
      };
      await follow(connection, {
        from: connection.journal.end,
        conditions: [{ push: () => undefined, quiet }],
        timeoutMs: Math.min(untilMs - performance.now(), this.wait.timeoutMs),
        stopOnCrash: false,
        signal,
      });
    }
    prompts.noteCaughtUp();
    prompts.learn(connection.unfinishedLine);
  }

  private async typeLines(command: string): Promise<Pick<Executed, "waited" | "fields">> {
    const { lines, closesBlock } = linesOf(command);
    const from = this.connection.journal.end;
    for (let index = 0; ; index++) {
      const unsent = lines.length - index - 1;
      let waited = await this.typeLine(
        lines[index] ?? "",
        unsent > 0 || (closesBlock && lines.length > 1),
        unsent === 0,
      );
      const asks = waited.stop === "input" ? (waited.prompt ?? "").trim() : undefined;
      // End a Python block with an empty line, except on a guarded port, where that line was not previewed.
      const endsBlock = unsent === 0 && closesBlock && asks?.startsWith("...") && !this.connection.guard.rules;
      if (endsBlock) waited = await this.typeLine("", false, true);
      // Stop at a question, so that the next line does not become its answer or its password.
      const goOn = (waited.stop === "prompt" && !this.exceptionOf(waited)) || (asks !== undefined && !isQuestion(asks));
      if (unsent === 0 || !goOn) return { waited: { ...waited, from }, fields: { unsent_lines: unsent || undefined } };
      if (asks !== undefined && !isContinuation(asks)) this.connection.prompts.learn(this.connection.unfinishedLine);
    }
  }

  private async typeLine(line: string, moreLines: boolean, last: boolean): Promise<Waited> {
    const { from, typed } = await this.write(line);
    return this.awaitPrompt(from, { typed, moreLines }, last);
  }

  private async write(command: string): Promise<{ from: number; typed: PromptWatch["typed"] }> {
    const { connection } = this;
    connection.secrets.inspect(Buffer.from(command));
    const echo = connection.conceal(Buffer.from(command)).toString();
    const start = { from: connection.journal.end, typed: { command: echo, prompt: connection.unfinishedLine } };
    connection.prompts.noteLineTyped();
    // Paste a line with a tab, which would otherwise ask for a completion. A guarded port gets the line as previewed.
    const pasted = command.includes("\t") && connection.terminal.bracketedPaste && !connection.guard.rules;
    const bytes = this.entered(pasted ? `\x1b[200~${command}\x1b[201~` : command);
    await connection.write(bytes, this.signal, { deadlineMs: this.request.writeDeadlineMs });
    return start;
  }

  private promptCondition(from: number, watch: Partial<PromptWatch>): PromptCondition {
    const { connection, given } = this;
    const guessing = !given && (!connection.prompts.settled || CHANGES_DIRECTORY.test(watch.typed?.command ?? ""));
    return new PromptCondition(connection, from, {
      prompts: given ?? connection.prompts,
      guessing,
      moreLines: false,
      ...watch,
    });
  }

  private async awaitPrompt(from: number, watch: Partial<PromptWatch>, repeating = true): Promise<Waited> {
    const { connection, wait, signal } = this;
    const also = this.promptCondition(from, { ...watch, repeated: wait.args.repeat });
    const start = {
      from,
      signal,
      also,
      typed: watch.typed,
      resumes: !watch.typed,
      timeoutMs: Math.max(0, this.deadlineMs - performance.now()),
    };
    const waited = await (repeating ? waitOn(connection, wait, start) : wait.run(connection, start));
    this.answered = also.answered;
    if (waited.stop === "prompt" || also.echoed) connection.prompts.noteEcho(also.echoed);
    return this.noted(waited);
  }

  private noted<T extends Hit>(hit: T): T {
    if (hit.stop === "input") this.connection.prompts.noteQuestion(hit.next);
    if (hit.stop !== "prompt") return hit;
    this.connection.prompts.noteReturn(hit.prompt ?? "");
    return hit;
  }

  private async returnOfPrompt(from: number, typed: PromptWatch["typed"], timeoutMs: number): Promise<Hit> {
    const conditions = [this.promptCondition(from, { typed })];
    return this.noted(
      await follow(this.connection, { from, conditions, timeoutMs, stopOnCrash: false, signal: this.signal }),
    );
  }

  private async interrupt(waited: Waited, fields: Executed["fields"]): Promise<Executed> {
    const from = this.connection.journal.end;
    await this.connection.write(CTRL_C, this.signal, { deadlineMs: this.request.writeDeadlineMs });
    const { stop, next, prompt } = await this.returnOfPrompt(from, undefined, RECOVERY_MS);
    return {
      waited: { ...waited, next, prompt },
      fields: { ...fields, interrupted: true, prompt_recovered: stop === "prompt" },
    };
  }

  private async probeExitCode(prompt: string): Promise<Pick<Executed, "fields" | "next">> {
    const command = this.request.exit_code_command ?? this.admittedProbe ?? exitCodeCommand(prompt);
    const { from, typed } = await this.write(command);
    const { next, stop } = await this.returnOfPrompt(from, typed, PROBE_MS);
    const { text } = excerpt(this.connection, "text", from, next, PROBE_BYTES);
    const code = /^ *(-?\d+) *$/m.exec(text)?.[1];
    // Skip the probe's output only if it is just the echo, the number and the prompt. Anything more must stay unread.
    const nothingElse = stop === "prompt" && text.split("\n").filter((line) => line.trim()).length <= 3;
    if (code !== undefined) return { fields: { exit_code: Number(code) }, next: nothingElse ? next : undefined };
    return { fields: { hint: `\`${command}\` printed no number. Give the right exit_code_command for this program.` } };
  }

  private timeoutHint(): string {
    const { settings, prompts, line } = this.connection;
    if (prompts.askedAt === this.connection.journal.end && this.request.command === undefined)
      return "Nothing has followed the request for input. Answer it with a command, or send a key.";
    if (!this.answered && line) {
      return `No reply to a line ended with ${settings.eol.toUpperCase()}. If the device needs another ending, set eol with control. If the command is only slow, exec without a command goes on waiting.`;
    }
    if (!this.given && !prompts.any)
      return "No prompt is known here. Give `prompt`, or use send with `until` or `idle_ms`.";
    return 'Still running: exec without a command goes on waiting, and send with keys "ctrl-c" stops it.';
  }
}
