import type { JunitCase } from "../base/junit.ts";
import { crashesIn, outputOf } from "../steps/replay/expectation.ts";
import type { PlannedStep } from "../steps/replay/planned-step.ts";
import type { Outcome } from "../steps/replay/replay.ts";
import type { Fields } from "../tools/tool.ts";
import { reportForPerson } from "./output.ts";
import { renderResult } from "./tools/render.ts";

const OUTPUT_CHARACTERS = 4096;
/** The fields of a result that say why it went wrong. */
const EXPLAINING = ["crash", "diagnostics", "cause", "tail", "exception", "reply", "held", "hint"];

function tailOf(text: string): string {
  return text.length > OUTPUT_CHARACTERS ? `...${text.slice(-OUTPUT_CHARACTERS)}` : text;
}

function block(heading: string, text: string | undefined): string {
  return text?.trim() ? `${heading}\n${text.trimEnd().replace(/^/gm, "  | ")}\n` : "";
}

function explanation(result: Fields, output: string, around: string | undefined): string {
  const fields: Fields = { crash: crashesIn(result).at(-1)?.crash, ...result };
  const notes = renderResult(Object.fromEntries(EXPLAINING.map((name) => [name, fields[name]]))).stdout;
  const shownBelow = around?.includes(output.trim());
  const last = around?.trim() === "" ? "The connection printed nothing.\n" : block("The last output:", around);
  return notes + block("This step's output:", shownBelow ? undefined : tailOf(output)) + last;
}

export function errorProblem(error: unknown, more = ""): JunitCase["problem"] {
  const { code, message, hint } = reportForPerson(error);
  return { kind: "error", type: code, message, details: `${message}\n${hint}\n${more}` };
}

export function caseName({ title }: PlannedStep, index: number): string {
  return `${index + 1} ${title}`;
}

/** Turns a step's outcome into a test case. `hide` masks secrets in every text. */
export function caseOf(outcome: Outcome, index: number, hide: (text: string) => string): JunitCase {
  const { step, ms, result = {}, miss, error, around } = outcome;
  const output = hide(outputOf(result));
  const details = miss || error ? explanation(result, output, around && hide(around)) : "";
  const problem: JunitCase["problem"] = miss
    ? { kind: "failure", type: "miss", message: miss, details: `${miss}\n${details}` }
    : error
      ? errorProblem(error, details)
      : undefined;
  return {
    name: caseName(step, index),
    line: step.line,
    ms,
    output: tailOf(output),
    problem: problem && { ...problem, message: hide(problem.message), details: hide(problem.details) },
  };
}

export function caseText({ name, line, ms = 0, problem }: JunitCase, file: string): string {
  const row = `${problem ? "FAIL" : "ok  "} ${name} (${Math.round(ms)} ms)\n`;
  return problem ? `${row}\n${file}${line ? `:${line}` : ""}: ${problem.details}\n` : row;
}
