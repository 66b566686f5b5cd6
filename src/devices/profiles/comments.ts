// The TOML library drops comments. This puts a person's comments back when the profiles file is rewritten.

/** A string, a comment or a line end. Strings are matched so that a `#` or a line end in one counts as text. */
const TOKEN = /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\r\n]*|\n|[^"'#\n]+/gs;
const HEADER = /^\[\[?([\w\s."'-]+)\]\]?$/;
const KEY = /^([\w\s."'-]+)=/;

/** A file's text, and the names of its profiles in order. */
export interface Version {
  text: string;
  names: string[];
}

interface Line {
  code: string;
  comment: string;
  /** The profile and the dotted path of the table or key on this line. */
  place?: string;
}

function linesOf({ text, names }: Version): Line[] {
  let line: Line = { code: "", comment: "" };
  const lines = [line];
  for (const [token] of text.matchAll(TOKEN)) {
    if (token.startsWith("#")) line.comment = token;
    else if (token !== "\n") line.code += token;
    else {
      line = { code: "", comment: "" };
      lines.push(line);
    }
  }
  let [table, profile] = ["", -1];
  for (const each of lines) {
    const header = HEADER.exec(each.code.trim())?.[1]?.replace(/[\s"']/g, "");
    const key = KEY.exec(each.code)?.[1]?.replace(/[\s"']/g, "");
    if (header === "profile") profile++;
    table = header ?? table;
    if (header || key) each.place = JSON.stringify([names[profile], key ? `${table}.${key}` : table]);
  }
  return lines;
}

/** Gives `after` with each comment of `before` at its table or key. One whose place is gone moves to the end. */
export function withComments(before: Version, after: Version): string {
  const kept = new Map<string, { above: string[]; beside: string }>();
  const old = linesOf(before);
  const firstCode = old.findIndex(({ code }) => code.trim());
  const commentsOf = (lines: Line[]): string[] => lines.map(({ comment }) => comment).filter(Boolean);
  const heading = commentsOf(old.splice(0, firstCode < 0 ? old.length : firstCode));
  let waiting: string[] = [];
  for (const { place, comment } of old) {
    if (place && !kept.has(place)) {
      kept.set(place, { above: waiting, beside: comment });
      waiting = [];
    } else if (comment) waiting.push(comment);
  }
  const body = linesOf({ ...after, text: after.text.trimEnd() }).flatMap(({ code, place = "" }) => {
    const { above = [], beside = "" } = kept.get(place) ?? {};
    kept.delete(place);
    return [...above, beside ? `${code} ${beside}` : code];
  });
  const placeless = [...kept.values()].flatMap(({ above, beside }) => (beside ? [...above, beside] : above));
  return `${[...heading, ...body, ...placeless, ...waiting].join("\n")}\n`;
}
