import { type BenchError, invalidArgument } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/limits.ts";
import { firstUnbroken, readBytes } from "../../journal/read-bytes.ts";
import type { Protocol } from "../../protocol/protocol.ts";
import { type Excerpt, excerpt, page } from "../../text/excerpt.ts";
import type { ScreenImage } from "../../text/screen.ts";
import type { Typed } from "../exec/echo.ts";
import type { Output } from "../output.ts";
import { type Condition, follow, type Outcome, type Stop } from "./follow.ts";
import { FrameCondition, type FramesExcerpt } from "./frames.ts";
import { type PatternArguments, Patterns } from "./patterns.ts";
import { restOfLine } from "./rest-of-line.ts";

export const FORMATS = ["text", "hex", "base64", "frames", "screen"] as const;

export interface WaitArguments extends PatternArguments {
  timeout_ms?: number;
  idle_ms?: number;
  repeat?: string;
  repeat_ms?: number;
  on_crash?: "stop" | "ignore";
  format?: (typeof FORMATS)[number];
  max_bytes?: number;
  max_frames?: number;
}

export interface WaitStart {
  from: number;
  signal: AbortSignal;
  /** Whether a crash ends the wait unless `on_crash` says otherwise. The default is the output's own. */
  stopOnCrash?: boolean;
  /** The payload just sent, whose reply a protocol can recognise. */
  request?: Buffer;
  isReply?(payload: Buffer): boolean;
  /** True if `from` may lie inside a frame. */
  midStream?: boolean;
  /** True if an earlier read stopped at `from`, perhaps in the middle of a marker. */
  resumes?: boolean;
  typed?: Typed;
  also?: Condition;
  timeoutMs?: number;
  /** The bytes that were written just before the wait. */
  sent?: Buffer;
  /** True after a reset or flash. With no other condition, the wait ends at the first silence after some output. */
  boot?: boolean;
}

export interface Waited extends Outcome {
  frames?: FrameCondition;
  restOfLine?: string;
}

export interface WaitResult extends Partial<Excerpt>, Partial<FramesExcerpt>, Partial<Pick<ScreenImage, "cursor">> {
  /**
   * Why the wait ended. `fail`: `fail_on` matched, or a protocol's reply is an error. `input`: `exec` met a question.
   * `disconnect`: the port was still gone at the timeout. `data`: there was nothing more to wait for.
   */
  stop: Stop;
  /** The pattern that matched. */
  matched?: string;
  /** What its regex groups captured. */
  groups?: (string | null)[];
  /** What follows the match on its line. It lies after `next`. */
  rest_of_line?: string;
  /** The prompt or question that `exec` stopped at. */
  prompt?: string;
  /** The last rows of a screen, which `max_bytes` cut off. */
  rows_omitted?: number;
  /** The offset at which the output begins. */
  from: number;
  /** The offset after it. Your cursor moves there. */
  next: number;
  /** Unread bytes after `next`. */
  remaining?: number;
  /** Bytes that retention or damage has removed. */
  lost?: number;
  /** The program's exit code, with stop `exit`. */
  exit_code?: number;
  /** How long the wait took. */
  elapsed_ms: number;
}

const BOOT_SILENCE_MS = 500;
const BOOT_TIMEOUT_MS = 5000;
/** A screen is read once its program has stopped drawing, or after this long. */
const REDRAW = { idleMs: 30, timeoutMs: 300 };

function topRows({ text, cursor }: ScreenImage, maxBytes: number): Partial<WaitResult> {
  const rows = text.split("\n");
  let size = -1;
  const kept = rows.filter((row) => {
    size += Buffer.byteLength(row) + 1;
    return size <= maxBytes;
  });
  return { text: kept.join("\n"), cursor, rows_omitted: rows.length - kept.length || undefined };
}

export function repeatIsNoCount(): BenchError {
  return invalidArgument(
    "repeat is text to type again and again while waiting, not a count. Nothing was sent.",
    "To boot or run several times, use test with times. To type digits, give them as a string, with repeat_ms.",
  );
}

/** A call's wait arguments, compiled. Prepare it before writing, so that a bad argument sends nothing. */
export class Wait {
  readonly args: WaitArguments;
  readonly format: (typeof FORMATS)[number];
  readonly protocol: Protocol | undefined;
  private readonly patterns: Patterns | undefined;
  private readonly maxBytes: number;
  private readonly maxFrames: number | undefined;
  private readonly beganMs = performance.now();

  private constructor(args: WaitArguments, patterns: Patterns | undefined, protocol: Protocol | undefined) {
    this.args = args;
    this.patterns = patterns;
    this.protocol = protocol;
    this.format = args.format ?? (protocol ? "frames" : "text");
    this.maxBytes = args.max_bytes ?? DEFAULTS.replyBytes;
    this.maxFrames = args.max_frames ?? protocol?.maxFrames;
  }

  static async prepare(args: WaitArguments, protocol?: Protocol): Promise<Wait> {
    if (!protocol && (args.format === "frames" || args.max_frames !== undefined)) {
      throw invalidArgument(
        "Frames were asked for, but nothing says how they are framed.",
        "Give `protocol` or `framing`.",
      );
    }
    // One digit may be a bootloader's key, but more are nearly always meant as a count.
    if (/^\d{2,}$/.test(args.repeat ?? "") && args.repeat_ms === undefined) throw repeatIsNoCount();
    return new Wait(args, await Patterns.compile(args), protocol);
  }

  get timeoutMs(): number {
    return this.args.timeout_ms ?? DEFAULTS.timeoutMs;
  }

  /** Whether the caller asked to wait for anything. */
  get conditional(): boolean {
    const { timeout_ms, idle_ms, repeat } = this.args;
    return [this.patterns, timeout_ms, idle_ms, repeat, this.maxFrames].some((given) => given !== undefined);
  }

  async run(output: Output, start: WaitStart): Promise<Waited> {
    const { from, signal } = start;
    const { patterns, args, format } = this;
    const frames = this.frameCondition(output, start, false);
    const inText = format === "frames" ? undefined : patterns;
    const across = start.resumes ? inText?.across(output, from) : undefined;
    const text = inText?.condition(output, from, start.typed);
    const bootDefault = start.boot && !this.conditional;
    const outcome = await follow(output, {
      from,
      conditions: [across, text, frames, start.also].filter((condition) => condition !== undefined),
      timeoutMs: start.timeoutMs ?? (bootDefault ? BOOT_TIMEOUT_MS : this.timeoutMs),
      idleMs: bootDefault ? BOOT_SILENCE_MS : args.idle_ms,
      idleAfterOutput: start.boot,
      stopOnCrash: args.on_crash ? args.on_crash === "stop" : (start.stopOnCrash ?? output.crashEndsWait),
      signal,
    });
    if (outcome.stop !== "match" && outcome.stop !== "fail") return { ...outcome, frames };
    if (format === "screen") await this.letDraw(output, signal);
    const inLine = format === "text" && outcome.matched !== undefined && args.match !== "hex";
    const rest = inLine ? await restOfLine(output, outcome, this.maxBytes, start) : undefined;
    return { ...outcome, frames, restOfLine: rest };
  }

  async letDraw(output: Output, signal: AbortSignal, timing = REDRAW): Promise<void> {
    await follow(output, { from: output.journal.end, conditions: [], stopOnCrash: false, signal, ...timing });
  }

  /** Returns the next page of the output that has already arrived, for a read with no condition. */
  async nextPage(output: Output, start: WaitStart): Promise<WaitResult> {
    const { from: asked, signal } = start;
    const { journal, state } = output;
    const { format } = this;
    const end = journal.end;
    const ending =
      state === "exited" ? "exit" : state === "reconnecting" || state === "disconnected" ? "disconnect" : "data";
    const stopAt = (next: number): Stop => (next < end ? "data" : ending);
    if (format === "screen") return this.result(output, { stop: ending, from: asked, next: end, lost: 0 });
    if (format === "frames") {
      const frames = this.frameCondition(output, start, true);
      const conditions = frames ? [frames] : [];
      const outcome = await follow(output, { from: asked, conditions, timeoutMs: 0, stopOnCrash: false, signal });
      return this.result(output, { ...outcome, stop: outcome.stop === "data" ? "data" : ending, frames });
    }
    // End the page at any lost bytes, so that it does not join the text on both sides of them.
    const whole = firstUnbroken(journal, asked, end, this.maxBytes);
    const { from, to: next, ...shown } = page(output, format, whole.from, whole.to, this.maxBytes);
    return this.assemble(output, { stop: stopAt(next), from, next, lost: from - asked }, shown);
  }

  async result(output: Output, waited: Waited): Promise<WaitResult> {
    const { journal } = output;
    const { format } = this;
    const { frames, stop } = waited;
    // Retention may have removed the start of a long wait while it went on.
    const from = Math.min(waited.next, journal.heldFrom(waited.from));
    const outcome = { ...waited, from, lost: Math.max(waited.lost, from - waited.from) };
    if (format === "screen") {
      const next = journal.end;
      return this.assemble(output, { ...outcome, next }, topRows(await output.screen.at(next), this.maxBytes));
    }
    if (format !== "frames")
      return this.assemble(output, outcome, excerpt(output, format, from, waited.next, this.maxBytes));
    const { full, ...shown } = (await frames?.excerpt(journal)) ?? {};
    const atFrameEnd = !frames || frames.last || stop === "crash" || stop === "prompt";
    const next = full ?? (atFrameEnd ? waited.next : Math.max(from, frames.resumeAt));
    return this.assemble(output, { ...outcome, next, stop: full === undefined ? stop : "data" }, shown);
  }

  private frameCondition({ journal }: Output, start: WaitStart, paging: boolean): FrameCondition | undefined {
    const { from, request, isReply, midStream = false } = start;
    const { protocol, maxBytes, maxFrames, format } = this;
    if (!protocol || (format !== "frames" && maxFrames === undefined && !(request && protocol.awaitsReply)))
      return undefined;
    const patterns = format === "frames" ? this.patterns : undefined;
    // With `until`, do not stop at a reply that succeeds: the pattern may come later, as +CREG does after OK.
    const awaited = request && !this.args.until?.length;
    const watch = { patterns, maxBytes, maxFrames, paging, isReply: awaited ? isReply : () => false };
    const decoder = protocol.decoder({ request, midStream, byteBefore: readBytes(journal, from - 1, from)[0] });
    return new FrameCondition(decoder, watch);
  }

  private assemble(output: Output, outcome: Waited, shown: Partial<WaitResult>): WaitResult {
    const { stop, matched, groups, prompt, from, next, lost } = outcome;
    return {
      stop,
      matched,
      groups,
      rest_of_line: matched === undefined ? undefined : outcome.restOfLine,
      prompt,
      exit_code: output.exitCode,
      ...shown,
      from,
      next,
      remaining: output.journal.end - next || undefined,
      lost: lost || undefined,
      elapsed_ms: Math.round(performance.now() - this.beganMs),
    };
  }
}
