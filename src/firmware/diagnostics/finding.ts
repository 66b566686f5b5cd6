export interface Place {
  file: string;
  line?: number;
  column?: number;
}

export type Severity = "error" | "warning";

/** A setting that a tool complains of without giving its place. The project's files are searched for it. */
export interface Search {
  among: "config" | "manifest" | "overlay" | "partitions" | { component: string } | { source: string };
  /** What the line must match. Without it, the first of the files is taken. */
  text?: RegExp;
  /** The line to try first. */
  line?: number;
  /** Take the first of the files even if no line matches. */
  orFirstFile?: boolean;
}

/** A tool's message, with paths as it printed them. */
export interface Finding extends Partial<Place> {
  severity: Severity;
  message: string;
  /** The macro uses, template instantiations or calls that led here, innermost first. */
  callers?: Place[];
  /** Places that count only for an error with no caller in the project: related declarations, then includes. */
  leads?: Place[];
  search?: Search;
  /** The message only says that a step failed, so it is dropped if any other error is found. */
  vague?: boolean;
  /** The outermost caller only loads the SDK, as `project()` does, so it is unlikely to be at fault. */
  fromSdkEntry?: boolean;
}

export interface Findings {
  report(finding: Finding): void;
  /** Takes a tool's own advice on what to do next. */
  advise(text: string): void;
}

/** Reads one tool's messages from one output stream. */
export interface Reader {
  /** Returns true if the line is this reader's, so that no later one reads it. Blank lines come too. */
  read(line: string): boolean;
  end(): void;
}

export type Groups = Record<string, string | undefined>;

export const FILE = String.raw`(?<file>(?:[A-Za-z]:)?[^:\s][^:]*)`;
export const MAX_PLACES = 100;
const MAX_MESSAGE_LENGTH = 400;

export function placeOf({ file = "", line, column }: Groups): Place {
  const place: Place = { file };
  if (line) place.line = Number(line);
  if (column) place.column = Number(column);
  return place;
}

/** Named groups fill the finding. The severity is `error` unless the line says otherwise. */
export function findingOf(groups: Groups): Finding {
  const severity: Severity = groups.severity?.toLowerCase() === "warning" ? "warning" : "error";
  // Spreading would take several times as long, and a build can print a finding on every line.
  return Object.assign(groups.file ? placeOf(groups) : {}, { severity, message: extended("", groups.message ?? "") });
}

/** The text with one more line of it, cut at `limit`. */
export function extended(text: string, line: string, limit = MAX_MESSAGE_LENGTH): string {
  const whole = `${text} ${line.trim()}`.trim();
  return whole.length > limit ? `${whole.slice(0, limit - 1)}…` : whole;
}

/** Matches `word` where it is not part of a longer name. */
export function wholeWord(word: string): RegExp {
  return RegExp(String.raw`(?<![\w-])${word.replace(/\W/g, "\\$&")}(?![\w-])`);
}
