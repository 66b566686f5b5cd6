import { type Context, createContext, Script } from "node:vm";
import type { RE2JS } from "re2js";
import { invalidArgument, limitExceeded, messageOf } from "../base/errors.ts";

/** Time per character grows with the compiled size, and counted repeats multiply it. */
const MAX_PROGRAM_SIZE = 2000;

/**
 * Matches plain alternatives such as `error|panic`. With no repeats, Node's engine is linear too, and several times as
 * fast.
 */
const ALTERNATIVE_WORDS = /^[\w |:=,/-]{1,256}$/;

export interface LineMatch {
  start: number;
  end: number;
  groups: (string | null)[];
}

/** Compiles a caller's regex. Without `multiline`, `^` and `$` match only at the ends of the whole text. */
export async function compileRegex(
  source: string,
  argument: string,
  { multiline = false, ignoreCase = false } = {},
): Promise<RE2JS> {
  const { RE2JS } = await import("re2js");
  let regex: RE2JS;
  try {
    regex = RE2JS.compile(source, (multiline ? RE2JS.MULTILINE : 0) | (ignoreCase ? RE2JS.CASE_INSENSITIVE : 0));
  } catch (error) {
    // re2js quotes the pattern with our flags in front, so remove them from the message.
    throw invalidArgument(
      `${argument} is not a valid regex: ${messageOf(error).replace(/`(?:\(\?[im]\))+/, "`")}`,
      "Use RE2 syntax (no lookaround or backreferences), and put a backslash before literal ( [ * + ?.",
    );
  }
  if (regex.programSize() > MAX_PROGRAM_SIZE) {
    throw limitExceeded(`${argument} compiles to over ${MAX_PROGRAM_SIZE} steps.`, "Use smaller counted repeats.");
  }
  return regex;
}

/** A caller's regex, matched in linear time against one line at a time. */
export class LineRegex {
  /** The compiled size, which bounds the work for each character of text. */
  readonly steps: number;
  private readonly regex: RE2JS;
  private readonly tester: { test(text: string): boolean };
  /** True if the regex has `\A`, `\z` or `(?-m)`, which would match differently in text of several lines. */
  private readonly needsSingleLines: boolean;

  private constructor(regex: RE2JS, ignoreCase: boolean) {
    this.regex = regex;
    this.steps = regex.programSize();
    const source = regex.pattern();
    this.tester = ALTERNATIVE_WORDS.test(source) ? new RegExp(source, ignoreCase ? "iu" : "") : regex;
    this.needsSingleLines = /\\[Az]|\(\?\w*-\w*m/.test(source);
  }

  static async compile(source: string, argument: string, ignoreCase = false): Promise<LineRegex> {
    // Lines are matched without their ending, so a trailing \r or \n in the pattern becomes `$`.
    const anchored = source.replace(/(?<!\\)(?:\\r\??|\r)?(?:\\n|\n)$/, "$");
    return new LineRegex(await compileRegex(anchored, argument, { multiline: true, ignoreCase }), ignoreCase);
  }

  /** A quick check of many lines at once. Returns false only if none of them can match. */
  mayMatch(lines: string): boolean {
    return this.needsSingleLines || this.tester.test(lines);
  }

  /** Yields the matching lines with their indexes. Every line of `text` must end with LF. */
  *matching(text: string): Generator<[index: number, line: string]> {
    if (!this.mayMatch(text)) return;
    for (const [index, line] of text.slice(0, -1).split("\n").entries())
      if (text && this.tester.test(line)) yield [index, line];
  }

  find(line: string): LineMatch | undefined {
    if (!this.tester.test(line)) return undefined;
    const matcher = this.regex.matcher(line);
    matcher.find();
    const groups = Array.from({ length: matcher.groupCount() }, (_, index) => matcher.group(index + 1));
    return { start: matcher.start(), end: matcher.end(), groups };
  }
}

/**
 * A search with fewer steps ends about as soon as a timeout would stop it, so it skips the timeout's watchdog thread.
 */
const UNWATCHED_STEPS = 2_000_000;
const MAX_SEARCH_MS = 200;

let sandbox: { script: Script; context: Context } | undefined;

/**
 * Runs a regex search under a time limit, since no other connection is served meanwhile. `steps` is its worst case: the
 * text's length times the regex's size. Few searches come near that, so only measured time refuses one. `search` may be
 * called more than once.
 */
export function searchWithTimeLimit<T>(steps: number, search: () => T): T {
  if (steps < UNWATCHED_STEPS) return search();
  sandbox ??= { script: new Script("search()"), context: createContext() };
  const { script, context } = sandbox;
  const before = process.cpuUsage();
  context.search = search;
  try {
    // Retry if the timeout came from a busy machine, and this process used little CPU.
    while (process.cpuUsage(before).user < (1000 * MAX_SEARCH_MS) / 2) {
      try {
        return script.runInContext(context, { timeout: MAX_SEARCH_MS });
      } catch (error) {
        // The timeout error comes from the other context, so `instanceof Error` is false for it.
        if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      }
    }
  } finally {
    context.search = undefined;
  }
  throw limitExceeded(
    `The regex search took over ${MAX_SEARCH_MS} ms on one piece of this output, and was stopped.`,
    "Use fewer patterns, smaller counted repeats, or literal text. The output is still in the journal.",
  );
}
