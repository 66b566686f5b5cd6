import { type Context, createContext, Script } from "node:vm";
import type { RE2JS } from "re2js";
import { invalidArgument, limitExceeded, messageOf } from "../base/errors.ts";
import { escapeRegex } from "../base/escape-regex.ts";
import { requiredWords } from "./required-words.ts";

/**
 * Time per character grows with the compiled size, and counted repeats multiply it.
 * @limit Steps of a compiled regex.
 * @past Refused.
 */
const MAX_PROGRAM_SIZE = 2000;

/**
 * Matches plain alternatives such as `error|panic`. With no repeats, Node's engine is linear too, and several times as
 * fast.
 */
const ALTERNATIVE_WORDS = /^[\w |:=,/-]{1,256}$/;

export type IndexedLine = [index: number, line: string];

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

/** A native regex for words of which every matching line contains one. Undefined if no such words are known. */
async function wordFinder(regex: RE2JS, ignoreCase: boolean): Promise<RegExp | undefined> {
  const source = regex.pattern().replace(/^\(\?i\)/, "");
  const folds = ignoreCase || source !== regex.pattern();
  const { RE2JS } = await import("re2js");
  const words = requiredWords(folds ? RE2JS.compile(source) : regex).filter((word) => !word.includes("\n"));
  // The group keeps V8 from using `indexOf`, which stops at every occurrence of a word's first letter.
  return words.length > 0 ? new RegExp(`(${words.map(escapeRegex).join("|")})`, folds ? "giu" : "g") : undefined;
}

/** A caller's regex, matched in linear time against one line at a time. */
export class LineRegex {
  /** The compiled size, which bounds the work for each character of text. */
  readonly steps: number;
  private readonly regex: RE2JS;
  private readonly tester: { test(text: string): boolean };
  /** True if the regex has `\A`, `\z` or `(?-m)`, which would match differently in text of several lines. */
  private readonly needsSingleLines: boolean;
  private readonly words: RegExp | undefined;

  private constructor(regex: RE2JS, ignoreCase: boolean, words: RegExp | undefined) {
    this.regex = regex;
    this.words = words;
    this.steps = regex.programSize();
    const source = regex.pattern();
    this.tester = ALTERNATIVE_WORDS.test(source) ? new RegExp(source, ignoreCase ? "iu" : "") : regex;
    this.needsSingleLines = /\\[Az]|\(\?\w*-\w*m/.test(source);
  }

  static async compile(source: string, argument: string, ignoreCase = false): Promise<LineRegex> {
    // Lines are matched without their ending, so a trailing \r or \n in the pattern becomes `$`.
    const anchored = source.replace(/(?<!\\)(?:\\r\??|\r)?(?:\\n|\n)$/, "$");
    const regex = await compileRegex(anchored, argument, { multiline: true, ignoreCase });
    return new LineRegex(regex, ignoreCase, await wordFinder(regex, ignoreCase));
  }

  /** A quick check of many lines at once. Returns false only if none of them can match. */
  mayMatch(lines: string): boolean {
    return this.needsSingleLines || this.tester.test(lines);
  }

  /** The matching lines with their indexes, under the time limit. Every line of `text` must end with LF. */
  matching(text: string): IndexedLine[] {
    const candidates = this.candidates(text);
    const length = candidates.reduce((sum, [, line]) => sum + line.length, 0);
    return searchWithTimeLimit(length * this.steps, () => candidates.filter(([, line]) => this.tester.test(line)));
  }

  find(line: string): LineMatch | undefined {
    if (!this.tester.test(line)) return undefined;
    const matcher = this.regex.matcher(line);
    matcher.find();
    const groups = Array.from({ length: matcher.groupCount() }, (_, index) => matcher.group(index + 1));
    return { start: matcher.start(), end: matcher.end(), groups };
  }

  /** The lines that may match. */
  private candidates(text: string): IndexedLine[] {
    if (this.words) return linesWith(this.words, text);
    const mayMatch = searchWithTimeLimit(text.length * this.steps, () => this.mayMatch(text));
    return mayMatch ? indexedLines(text) : [];
  }
}

/** Every line of `text`, which must end with LF. */
export function indexedLines(text: string): IndexedLine[] {
  return [...text.split("\n").slice(0, -1).entries()];
}

/** The lines that contain a match of the global regex `words`. */
function linesWith(words: RegExp, text: string): IndexedLine[] {
  const lines: IndexedLine[] = [];
  let [index, start] = [0, 0];
  for (words.lastIndex = 0; words.test(text); words.lastIndex = start) {
    let end = text.indexOf("\n", start);
    for (; end < words.lastIndex; index++) {
      start = end + 1;
      end = text.indexOf("\n", start);
    }
    lines.push([index++, text.slice(start, end)]);
    start = end + 1;
  }
  return lines;
}

/**
 * A search with fewer steps ends about as soon as a timeout would stop it, so it skips the timeout's watchdog thread.
 */
const UNWATCHED_STEPS = 2_000_000;
/** @limit A regex's time on one piece of output. @past The call fails, and the output stays readable. */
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
