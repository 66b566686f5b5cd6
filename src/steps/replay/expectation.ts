import { isTable, type Table } from "../../base/table.ts";
import { type Argument, choice, flag, integer, list, readArguments, text } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import { isGiven, type Step, typedBy } from "../record/format.ts";
import { lineMatcher } from "../record/line-pattern.ts";

const STOPS = ["any", "match", "fail", "prompt", "input", "crash", "idle", "timeout", "exit", "data"] as const;
const MAX_LINES = 1000;
const COMPARED_CHARACTERS = 300;
/** An output line that one of this many later patterns expects is not shown in place of a missing line. */
const NEXT_LINES = 20;
const anything: Argument<unknown, false> = { schema: { type: "object" }, required: false, read: (value) => value };

/** The keys of `expect`. All but `stop` and `lines` are compared with the result's field of that name. */
const EXPECT = {
  stop: list(choice(STOPS), STOPS.length),
  lines: list(text(), MAX_LINES),
  matched: text(),
  groups: list(text(), MAX_LINES),
  exit_code: integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
  ok: flag(),
  reply: text(),
  values: anything,
  exception: anything,
  data: anything,
  value: anything,
};

export function readExpectation(given: unknown): Table {
  return readArguments(EXPECT, given, "expect", "expect.");
}

/** A result's text, or its frames with one on each line. */
export function outputOf({ text, frames }: Fields): string {
  if (Array.isArray(frames)) return frames.map(({ data }: Fields) => data).join("\n");
  return typeof text === "string" ? text : "";
}

/** The share of their pairs of adjacent characters that two lines have in common. */
function similarity(a: string, b: string): number {
  const pairsOf = (line: string): Set<string> =>
    new Set([...` ${line.slice(0, COMPARED_CHARACTERS)}`].map((character, at) => character + (line[at] ?? "")));
  const [first, second] = [pairsOf(a), pairsOf(b)];
  return [...first].filter((pair) => second.has(pair)).length / (first.size + second.size);
}

/** Names the first expected line that did not come, and the line that most likely came in its place. */
function missingLine(patterns: string[], { call, args, version }: Step, result: Fields): string | undefined {
  const lines = outputOf(result).split(/\r\n|\r|\n/);
  const [typed = ""] = (typedBy(args) ?? "").trim().split(/[\r\n]/);
  // Drop the command's echo, so that it cannot match as the answer.
  if (call !== "read" && !result.frames && typed !== "" && lines[0]?.trimEnd().endsWith(typed)) lines.shift();
  let at = 0;
  for (const [index, pattern] of patterns.entries()) {
    const matches = lineMatcher(pattern, version);
    const from = at;
    while (at < lines.length && !matches(lines[at] ?? "")) at++;
    if (at++ < lines.length) continue;
    const expected = `Expected the line ${JSON.stringify(pattern)}`;
    if (lines.some(matches)) return `${expected} after ${JSON.stringify(patterns[index - 1])}, but it came earlier.`;
    const isExpectedNext = patterns.slice(index + 1, index + 1 + NEXT_LINES).map((next) => lineMatcher(next, version));
    const [nearest] = lines
      .slice(from, result.stop === "prompt" ? -1 : undefined)
      .map((line) => line.trim())
      .filter((line) => line && !isExpectedNext.some((matchesNext) => matchesNext(line)))
      .map((line) => ({ line, score: similarity(pattern, line) }))
      .toSorted((a, b) => b.score - a.score);
    return `${expected}, but got ${nearest ? JSON.stringify(nearest.line.slice(0, COMPARED_CHARACTERS)) : "none"}.`;
  }
  return undefined;
}

/** Compares an expected value with a result's. In a table, only the expected keys count. */
function agrees(wanted: unknown, got: unknown): boolean {
  if (isTable(wanted)) return isTable(got) && Object.entries(wanted).every(([key, value]) => agrees(value, got[key]));
  return JSON.stringify(wanted) === JSON.stringify(got);
}

function wrongStop({ call, args, expect }: Step, { stop, matched, elapsed_ms }: Fields): string | undefined {
  const awaited = isGiven(args.until) ? "match" : call === "exec" ? "prompt" : args.max_frames ? "data" : undefined;
  const stops = isGiven(expect.stop) ? (expect.stop as unknown[]) : awaited ? [awaited] : ["any"];
  if (stops.includes(stop)) return undefined;
  if (stop === "crash") return "The device crashed.";
  if (stop === "fail" && matched === undefined) {
    // A step that lists its reply's lines is judged by them, also when the reply is an error.
    return stops.includes("match") && isGiven(expect.lines) && !isGiven(args.until)
      ? undefined
      : "The device replied with an error.";
  }
  if (stop === "fail") return `fail_on matched ${JSON.stringify(matched)}.`;
  if (stop === "disconnect") return "The port went away.";
  if (stops.includes("any")) return undefined;
  const names = stops.map((each) =>
    each === "match" && args.until
      ? [args.until]
          .flat()
          .map((one) => JSON.stringify(one))
          .join(" or ")
      : each,
  );
  const got = stop === undefined ? "it did not wait" : `it stopped with ${stop} after ${elapsed_ms} ms`;
  return `Expected ${names.join(" or ")}, but ${got}.`;
}

export function crashesIn({ events }: Fields): Fields[] {
  return Array.isArray(events)
    ? events.filter(({ type, crash }: Fields) => type === "crash" && !(crash as Fields | undefined)?.survived)
    : [];
}

/** Says how a result differs from what its step expects. Undefined if the step passed. */
export function missOf(step: Step, result: Fields): string | undefined {
  const { stop: stops, lines, ...fields } = step.expect;
  const { stop, ok, stage, exit_code } = result;
  if (ok === false && (stage === "build" || stage === "flash") && fields.ok !== false) return `The ${stage} failed.`;
  const expectsCrash = step.args.on_crash === "ignore" || (Array.isArray(stops) && stops.includes("crash"));
  if (crashesIn(result).length > 0 && !expectsCrash) return "The device crashed.";
  const wrong = wrongStop(step, result);
  if (wrong) return wrong;
  const implied = {
    ...(ok !== undefined && fields.exception === undefined && stop !== "crash" && { ok: true }),
    ...(exit_code !== undefined && (stop === "prompt" || stop === "exit") && { exit_code: 0 }),
    // If the step asked for the exit code, a missing one fails it.
    ...(stop === "prompt" && Boolean(step.args.exit_code || step.args.exit_code_command) && { exit_code: 0 }),
  };
  for (const [name, wanted] of Object.entries({ ...implied, ...fields })) {
    if (!agrees(wanted, result[name]))
      return `Expected ${name} ${JSON.stringify(wanted)}, but got ${JSON.stringify(result[name]) ?? "none"}.`;
  }
  const missing = Array.isArray(lines) ? missingLine(lines, step, result) : undefined;
  if (missing === undefined) return undefined;
  const waited = stop !== undefined && (stop !== "data" || result.frames !== undefined);
  const why = waited ? "" : " This step does not wait for output: give it until or idle_ms, or follow it with a read.";
  return missing + why;
}
