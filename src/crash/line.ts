// Removes what consoles, loggers and shells put before a line, so that no crash format has to know of it.

export interface Line {
  /** The text without its prefixes, its line ending or trailing spaces. Indentation stays. */
  text: string;
  /** The line as it was printed, without its ending. */
  raw: string;
  /** The shell's prompt that began the line, or "". The text may then be a typed command. */
  prompt: string;
  from: number;
  /** The position after the line ending. */
  to: number;
}

/**
 * Only the end of a longer line is read. A crash can interrupt any output, so it starts near the end.
 * @limit A line of a crash dump.
 * @past Its end is read.
 */
export const MAX_LINE_CHARS = 4096;

const DAY = String.raw`(?:\d{4}[-/]\d\d[-/]\d\d[T _]|\d\d?[./]\d\d?[./]\d{2,4} |(?:[A-Z][a-z]{2} ){1,2} ?\d\d? )`;
const CLOCK = String.raw`\d\d?:\d\d:\d\d(?:[.,:]\d{1,9})?(?:Z|[+-]\d\d:?\d\d| [AP]M)?`;

const PREFIXES = [
  // syslog, logread and journalctl
  String.raw`${DAY}?${CLOCK}(?: \d{4})?(?: [\w.-]{1,64}){1,2} kernel: ?`,
  // Console servers, terminals, the Arduino IDE ("->") and PlatformIO (">")
  String.raw`(?:${DAY}?${CLOCK}|\d{1,10}\.\d{3,9})(?: ?(?:->|[>|:-]))?(?:[ \t]|$)`,
  // Times, thread and CPU numbers, levels, and the names of ports. Linux's "[<address>]" is none of them.
  String.raw`\[(?![^\]]{0,40}(?:[Ff]ault|FAULT|[Aa]ssert|ASSERT|[Oo]verflow|OVERFLOW|BackTrace))[\w .,:/+-]{1,40}\]:? ?`,
  // Levels: ESP-IDF's, Zephyr's in full and minimal logging, and printk's
  String.raw`[EWIDV] \(\d[\d:. -]{0,30}\) |<(?:err|wrn|inf|dbg|error|warning|info|\d)> ?|[EWID]:(?: |$)`,
  // A colour whose ESC was lost or spelt out on the way
  String.raw`(?:\^\[|␛)?\[[\d;]{1,12}m`,
];
const PREFIX = new RegExp(`(?:${PREFIXES.join("|")}){0,8}`, "y");
const LOST_COLOUR_AT_END = /(?:\^\[|␛)?\[0?m$/;

/** A MIPS register row, "$ 4   : ...", has no prompt. */
const USUAL_PROMPT =
  /(?:\[[\w@.-]{1,60} [^\]]{1,80}\]|[\w@.:~/()-]{0,100}(?:(?<=[~/]|:[~/]\S{1,80}) )?|=)[$#>] (?!\d+ +:)/y;
/** Any other prompt is known only where it stands alone, or before the time of a log line that interrupted it. */
const OTHER_PROMPT = /.{1,60}[$#>%] (?=$)|.{1,80}?(?=\[ *\d{1,10}\.\d{6}\]|\[\d\d:\d\d:\d\d\.\d{3},\d{3}\] <)/y;

function endOfMatch(pattern: RegExp, text: string, from: number): number | undefined {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** Reads a line whose content ends at the position `end`. */
export function lineOf(content: string, end: number, lineEndLength: number): Line {
  const raw = content.slice(-MAX_LINE_CHARS);
  const start = endOfMatch(PREFIX, raw, 0) ?? 0;
  const afterPrompt = endOfMatch(USUAL_PROMPT, raw, start) ?? endOfMatch(OTHER_PROMPT, raw, start) ?? start;
  const text = raw.slice(afterPrompt > start ? endOfMatch(PREFIX, raw, afterPrompt) : start).trimEnd();
  return {
    text: text.endsWith("m") ? text.replace(LOST_COLOUR_AT_END, "") : text,
    raw,
    prompt: raw.slice(start, afterPrompt),
    from: end - raw.length,
    to: end + lineEndLength,
  };
}
