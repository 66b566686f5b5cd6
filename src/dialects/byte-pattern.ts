import type { RE2JS } from "re2js";
import { invalidArgument } from "../base/errors.ts";
import { globToRegex } from "../base/glob.ts";
import type { Block } from "../journal/records.ts";
import { compileRegex } from "../text/regex.ts";
import { searchInTime } from "../text/regex-time.ts";

export interface ByteMatch {
  start: number;
  end: number;
  /** It ends where the bytes do, so the next ones could lengthen or spoil it. */
  tentative: boolean;
}

/** Given each piece of a stream in turn, finds the first match. */
export type ByteMatcher = (block: Block) => ByteMatch | undefined;

/** How far before the newest piece a regex or a glob can begin. */
const REACH_BYTES = 4096;

/** A pattern for bytes as they came: nothing is cleaned, and a regex can span lines. */
export class BytePattern {
  /** With one character for each byte. */
  private readonly sought: string | RE2JS;

  private constructor(sought: string | RE2JS) {
    this.sought = sought;
  }

  static async compile(pattern: Buffer, mode: "literal" | "regex" | "glob", argument: string): Promise<BytePattern> {
    if (pattern.length === 0) throw invalidArgument(`${argument} has no bytes.`, "Give some, or leave it out.");
    const source = pattern.toString("latin1");
    if (mode === "literal") return new BytePattern(source);
    // Rust's way to ask for bytes, which is all there is here.
    const regex = mode === "regex" ? source.replaceAll("(?-u)", "").replaceAll("(?-u:", "(?:") : undefined;
    return new BytePattern(await compileRegex(regex ?? `(?m)${globToRegex(source).slice(0, -1)}\\r?$\\n?`, argument));
  }

  matcher(): ByteMatcher {
    const { sought } = this;
    // One more than a regex can reach, so that ^ and \b see what came before.
    const kept = typeof sought === "string" ? sought.length : REACH_BYTES + 1;
    let [tail, slid] = ["", false];
    return ({ bytes, offset }) => {
      const window = tail + bytes.toString("latin1");
      const base = offset - tail.length;
      const found = this.find(window, Number(slid));
      slid ||= window.length > kept;
      tail = window.slice(-kept);
      if (!found) return undefined;
      const [start, end] = found;
      const tentative = typeof sought !== "string" && end === window.length && !window.endsWith("\n");
      return { start: base + start, end: base + end, tentative };
    };
  }

  private find(window: string, from: number): [start: number, end: number] | undefined {
    const { sought } = this;
    if (typeof sought === "string") {
      const at = window.indexOf(sought, from);
      return at < 0 ? undefined : [at, at + sought.length];
    }
    return searchInTime(window.length * sought.programSize(), () => {
      const matcher = sought.matcher(window);
      return matcher.find(from) ? [matcher.start(), matcher.end()] : undefined;
    });
  }
}
