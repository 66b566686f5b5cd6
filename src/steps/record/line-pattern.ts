// The patterns of `expect.lines`. `*` is one word, `**` is any text, and `\*` is an asterisk.

const WORD = Symbol("word");
const ANY_TEXT = Symbol("any text");
type Token = string | typeof WORD | typeof ANY_TEXT;

/** Stands in a line for the text that `patternOf` turns into `*`. */
export const VARIES = "\ue000";

/** Columns are padded to the width of their values, so a run of spaces counts as one. */
function normalised(text: string, version: number | undefined): string {
  const trimmed = text.normalize().trim();
  return version === 1 ? trimmed : trimmed.replace(/\s+/g, " ");
}

function tokensOf(pattern: string, version: number | undefined): Token[] {
  // In files of version 1, `*` is any text.
  if (version === 1) return pattern.split(/(\*)/).map((part) => (part === "*" ? ANY_TEXT : part));
  return pattern.split(/(\\\*|\*+)/).map((part) => {
    if (part === "\\*") return "*";
    return part === "*" ? WORD : part.startsWith("**") ? ANY_TEXT : part;
  });
}

/** The places at which `token` can end in `line`, given those at which it can start. Both lists ascend. */
function endsOf(token: Token, line: string, starts: number[]): number[] {
  if (typeof token === "string")
    return starts.filter((at) => line.startsWith(token, at)).map((at) => at + token.length);
  const ends: number[] = [];
  for (const start of starts) {
    // A value after "=" or "[" may be padded on its left.
    const first = token === WORD ? start + Number(line[start] === " ") : start - 1;
    for (let at = Math.max(first, ends.at(-1) ?? first); at < line.length && (token !== WORD || line[at] !== " "); at++)
      ends.push(at + 1);
  }
  return ends;
}

/** Tells whether a whole line fits the pattern, in time proportional to the product of their lengths. */
export function lineMatcher(pattern: string, version?: number): (line: string) => boolean {
  const tokens = tokensOf(normalised(pattern, version), version);
  return (given) => {
    const line = normalised(given, version);
    return tokens.reduce((starts, token) => endsOf(token, line, starts), [0]).at(-1) === line.length;
  };
}

/** The pattern for a line in which `VARIES` marks what may change. A run of asterisks may be a masked secret. */
export function patternOf(line: string): string {
  return line
    .trim()
    .replace(/\*{3,}/g, VARIES)
    .replace(/([=:[(]) +(?=\ue000)/g, (padded, mark: string) => (padded.length > 2 || mark !== ":" ? mark : padded))
    .replace(/[\\*\ue000]+/g, (run) => (run.includes(VARIES) ? "*" : run.replaceAll("*", "\\*")));
}
