import { BenchError, limitExceeded } from "../../base/errors.ts";
import { isTable } from "../../base/table.ts";
import { TimeSlicer } from "../../base/time-slices.ts";
import type { Span } from "../../connection/moments.ts";
import type { Output } from "../../connection/output.ts";
import type { Draft } from "./draft.ts";
import { type FromEnvironment, isCheck, isGiven, MAX_FILE_BYTES, MAX_STEPS } from "./format.ts";
import { openingsOf, tooManySteps } from "./openings.ts";
import { isWithheld } from "./recording.ts";
import { stepsOf } from "./sequence.ts";
import { headerText, stepText } from "./toml-text.ts";

export interface ExportedSteps {
  content: Buffer;
  summary: {
    /** Steps: how many the file has. */
    steps: number;
    /** Steps: how many of them check something. */
    checks: number;
    /** Steps: how many calls it leaves out. */
    left_out?: number;
    /** Steps: the environment variables that a replay needs. */
    needs_env: string[];
    /** Steps: how to replay them. */
    hint: string;
  };
}

/** Whether a step types the start of a password, and leaves its line unfinished. */
function startsPassword({ call, args: { data, enter, keys } }: Draft): boolean {
  return call === "send" && isWithheld(data) && data.password === true && !data.suffix && !enter && !isGiven(keys);
}

/** A password that was typed in several calls comes from one variable, so the first of those steps types all of it. */
function joinPasswords(drafts: Draft[]): Draft[] {
  let started: Draft | undefined;
  return drafts.filter((draft) => {
    const { args } = draft;
    const name = draft.call === "exec" ? "command" : "data";
    const part = args[name];
    if (!started || !isWithheld(part) || !part.password) {
      if (draft.call !== "read") started = startsPassword(draft) ? draft : undefined;
      return true;
    }
    if (startsPassword(draft)) return false;
    [started.args.secret, args.secret, args[name]] = [args.secret, undefined, part.suffix ?? ""];
    started = undefined;
    return true;
  });
}

/** Names a variable for everything that was not stored. Returns those that a run needs. */
function nameVariables(drafts: Draft[]): string[] {
  const needed = new Set<string>();
  let secrets = 0;
  for (const { args, leftOut } of drafts) {
    const variable = (env = `BENCHWIRE_SECRET_${++secrets}`): FromEnvironment => {
      if (!leftOut) needed.add(env);
      return { env };
    };
    for (const [name, value] of Object.entries(args)) {
      if (!isWithheld(value)) continue;
      const parts = value.around?.flatMap((text, index) => (index === 0 ? [text] : [variable(), text]));
      args[name] = parts ? { parts: parts.filter((part) => part !== "") } : { ...variable(), suffix: value.suffix };
    }
    const { env } = args;
    if (isTable(env)) for (const name in env) if (isWithheld(env[name])) env[name] = variable(name);
  }
  return [...needed];
}

/** Writes the calls made on a connection as a file for `benchwire run`. `latest` is true if the caller gave no `since`. */
export async function exportSteps(
  output: Output,
  span: Span,
  { latest, projectDir, signal }: { latest: boolean; projectDir: string; signal: AbortSignal },
): Promise<ExportedSteps> {
  const slicer = new TimeSlicer(signal);
  const openings = await openingsOf(output.journal, span, latest, slicer);
  if (openings.length === 0) {
    throw new BenchError(
      "no_steps",
      `No call on ${output.name} is recorded${latest ? "" : " in that span"}.`,
      "Steps come from calls that write or wait, such as exec, send, reset, and read with until.",
    );
  }
  const drafts: Draft[] = [];
  for (const opening of openings) {
    if (drafts.length > 0) drafts.push({ call: "close", args: {}, expect: {}, notes: [] });
    drafts.push(...joinPasswords(await stepsOf(output, opening, projectDir, slicer)));
  }
  const steps = drafts.filter(({ leftOut }) => !leftOut);
  if (steps.length > MAX_STEPS) throw tooManySteps();
  const checks = steps.filter(isCheck).length;
  const needs_env = nameVariables(drafts);
  const noChecks = "No step checks anything yet, so `benchwire run` refuses it. Add until or expect.lines to a step.";
  const notes = [
    `Calls made on ${output.name}. Replay them with: benchwire run FILE [--port PORT] [--junit FILE]`,
    "In expect.lines, * stands for one word or number, and ** for any text.",
    ...(needs_env.length > 0 ? [`Needs in the environment: ${needs_env.join(", ")}`] : []),
    ...(openings[0]?.event
      ? []
      : ["The journal no longer has the first calls. Add an open step, or use --connection."]),
    ...(checks === 0 ? [noChecks] : []),
  ];
  const content = Buffer.from(headerText(notes) + drafts.map(stepText).join(""));
  if (content.length > MAX_FILE_BYTES)
    throw limitExceeded(`A steps file holds at most ${MAX_FILE_BYTES} bytes.`, "Narrow it with `since` and `before`.");
  const hint =
    checks === 0
      ? noChecks
      : "Replay it with `benchwire run FILE`. expect.lines keeps values: put * for a reading that may change.";
  const left_out = drafts.length - steps.length || undefined;
  return { content, summary: { steps: steps.length, checks, left_out, needs_env, hint } };
}
