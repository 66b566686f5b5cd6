import type { RE2JS } from "re2js";
import { invalidArgument } from "../base/errors.ts";
import { globToRegex } from "../base/glob.ts";
import type { Block } from "../journal/records.ts";
import { compileRegex, searchWithTimeLimit } from "../text/regex.ts";

export interface ByteMatch {
  start: number;
  end: number;
  /** True if the match reaches the last byte, so more bytes could lengthen or undo it. */
  tentative: boolean;
}

/** Given each piece of a stream in turn, finds the first match. */
export type ByteMatcher = (block: Block) => ByteMatch | undefined;

/** How far before the newest piece a regex or a glob can begin. */
const REACH_BYTES = 4096;

/** A pattern for bytes as they came: nothing is cleaned, and a regex can span lines. */
export class BytePattern {
  /** The literal or the regex. Each character stands for one byte. */
  private readonly needle: string | RE2JS;

  private constructor(needle: string | RE2JS) {
    this.needle = needle;
  }

  static async compile(pattern: Buffer, mode: "literal" | "regex" | "glob", argument: string): Promise<BytePattern> {
    if (pattern.length === 0) throw invalidArgument(`${argument} has no bytes.`, "Give some, or leave it out.");
    const source = pattern.toString("latin1");
    if (mode === "literal") return new BytePattern(source);
    // Drop (?-u), Rust's flag for matching bytes: every match here is on bytes.
    const regex = mode === "regex" ? source.replaceAll("(?-u)", "").replaceAll("(?-u:", "(?:") : undefined;
    return new BytePattern(await compileRegex(regex ?? `(?m)${globToRegex(source).slice(0, -1)}\\r?$\\n?`, argument));
  }

  matcher(): ByteMatcher {
    const { needle } = this;
    // Keep one byte more than a regex can reach, so that ^ and \b see what came before.
    const kept = typeof needle === "string" ? needle.length : REACH_BYTES + 1;
    let [tail, trimmed] = ["", false];
    return ({ bytes, offset }) => {
      const window = tail + bytes.toString("latin1");
      const base = offset - tail.length;
      const found = this.find(window, Number(trimmed));
      trimmed ||= window.length > kept;
      tail = window.slice(-kept);
      if (!found) return undefined;
      const [start, end] = found;
      const tentative = typeof needle !== "string" && end === window.length && !window.endsWith("\n");
      return { start: base + start, end: base + end, tentative };
    };
  }

  private find(window: string, from: number): [start: number, end: number] | undefined {
    const { needle } = this;
    if (typeof needle === "string") {
      const at = window.indexOf(needle, from);
      return at < 0 ? undefined : [at, at + needle.length];
    }
    return searchWithTimeLimit(window.length * needle.programSize(), () => {
      const matcher = needle.matcher(window);
      return matcher.find(from) ? [matcher.start(), matcher.end()] : undefined;
    });
  }
}
