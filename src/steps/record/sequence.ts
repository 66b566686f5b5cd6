import { relative } from "node:path";
import { type Table, without } from "../../base/table.ts";
import type { TimeSlicer } from "../../base/time-slices.ts";
import { DEFAULT_LINE } from "../../connection/settings.ts";
import type { TextSource } from "../../text/excerpt.ts";
import { type Draft, draftOf, extendTimeout, outputLinesOf, requestOf } from "./draft.ts";
import { typedBy } from "./format.ts";
import type { Opening, PastCall } from "./openings.ts";
import { StableLines } from "./stable-lines.ts";

/** Bounds of the pause that replaces the time an agent took between two calls. A device may have needed that time. */
const PAUSE_MS = { least: 20, most: 500, afterOpening: 2500 };
/** These tools wait for the device themselves. */
const NEED_NO_PAUSE = ["read", "exec", "reset", "flash"];
/** A wait that ends with one of these ends at the same place in every run. */
const REPEATABLE_STOPS: unknown[] = ["match", "prompt", "input", "exit"];

function spanOf({ result: { from, next, stop }, offset }: PastCall): { from: number; next: number } {
  const waited = typeof from === "number" && typeof next === "number" && (stop !== "data" || next > from);
  return waited ? { from, next } : { from: offset, next: offset };
}

/** Joins an `exec` that timed out with the calls that resumed it. On replay, the command may finish within the first. */
function joinResumedExecs(calls: PastCall[]): PastCall[] {
  const joined: PastCall[] = [];
  for (const call of calls) {
    const last = joined.at(-1);
    const resumes = call.tool === "exec" && call.args.command === undefined && call.result.stop !== undefined;
    if (!resumes || last?.tool !== "exec" || last.result.stop !== "timeout" || last.args.interrupt) {
      joined.push(call);
      continue;
    }
    joined[joined.length - 1] = {
      ...call,
      args: { ...without(last.args, "until", "fail_on", "match"), ...call.args },
      result: { ...call.result, from: last.result.from },
      beganUs: last.beganUs,
      ms: Math.round((call.endedUs - last.beganUs) / 1000),
    };
  }
  return joined;
}

function openingStep(
  { event, opener, calls }: Opening,
  stable: StableLines,
  connection: string,
  projectDir: string,
): Draft | undefined {
  if (!event) return undefined;
  const { detail } = event;
  const call = "port" in detail ? "open" : "spawn";
  const draft: Draft = opener ? draftOf(opener, stable) : { call, args: {}, expect: {}, notes: [] };
  if (!("port" in detail)) {
    const { command, cwd, ...size } = detail;
    // The event has only the masked command, so one with a credential must come from the environment.
    const known = command.includes("***") ? { withheld: true } : command;
    return opener
      ? draft
      : { ...draft, args: { command: known, cwd: relative(projectDir, cwd) || undefined, ...size } };
  }
  const { port, ...settings } = detail;
  const usual: Table = { ...DEFAULT_LINE };
  const line = Object.fromEntries(Object.entries(settings).filter(([name, value]) => value !== usual[name]));
  // Keep the connection's name if a step cycles the power, because [power] is keyed by name.
  const name = calls.some(({ args }) => args.mode === "power") ? connection : undefined;
  return { ...draft, args: { port, name, ...line, ...draft.args } };
}

/** The `from` for a replayed read. Offsets, times and cursors differ in each run, so it is given relative to the steps. */
function startOf(read: PastCall, position: number, previousFrom: number): unknown {
  const { from } = read.args;
  if (typeof from === "string" && /^(?:now|start|boot)$/i.test(from)) return from.toLowerCase();
  const span = spanOf(read);
  const looksBack =
    span.from < position && (from !== undefined || (read.result.stop === "match" && span.next <= position));
  if (!looksBack) return undefined;
  return span.from >= previousFrom ? "previous" : "start";
}

function pauseBefore(call: PastCall, previous: PastCall | undefined, openedUs: number | undefined): number | undefined {
  if (NEED_NO_PAUSE.includes(call.tool) || REPEATABLE_STOPS.includes(previous?.result.stop) || previous?.result.ok)
    return;
  const sinceUs = previous?.result.stop === "idle" ? previous.endedUs : (previous?.beganUs ?? openedUs ?? call.beganUs);
  const pauseMs = Math.min((call.beganUs - sinceUs) / 1000, previous ? PAUSE_MS.most : PAUSE_MS.afterOpening);
  return pauseMs < PAUSE_MS.least ? undefined : Math.ceil(pauseMs / 10) * 10;
}

/**
 * Compares the answers to calls that were made more than once. A one-off command with an argument, such as `set gain 3`,
 * may be why an answer changed, so answers are not compared across one.
 */
async function noteRepeatedCalls(calls: PastCall[], stable: StableLines, slicer: TimeSlicer): Promise<void> {
  const counts = new Map<string, number>();
  for (const call of calls) counts.set(requestOf(call), (counts.get(requestOf(call)) ?? 0) + 1);
  const answers = new Map<string, string[]>();
  for (const call of calls) {
    const request = requestOf(call);
    if (counts.get(request) === 1) {
      if (/\S[ =]+\S/.test(typedBy(call.args) ?? "") || !["exec", "send", "read"].includes(call.tool)) answers.clear();
      continue;
    }
    const lines = outputLinesOf(call, stable);
    stable.noteDifferences(request, answers.get(request) ?? [], lines);
    answers.set(request, lines);
    if (slicer.due) await slicer.pause();
  }
}

/** Turns one opening's calls into steps that also work when run back to back. */
export async function stepsOf(
  source: TextSource,
  opening: Opening,
  projectDir: string,
  slicer: TimeSlicer,
): Promise<Draft[]> {
  const { event, opener, setUp, beforeFlash } = opening;
  const calls = joinResumedExecs(opening.calls);
  const stable = new StableLines({ journal: source.journal, width: source.width, start: event?.offset ?? 0 });
  for (const [index, call] of calls.entries()) {
    const before = calls[index - 1];
    const from = before ? spanOf(before).next : (event?.offset ?? 0);
    stable.noteBetweenCalls(from, spanOf(call).from, before?.result.stop === "prompt");
    if (slicer.due) await slicer.pause();
  }
  const last = calls.at(-1);
  if (last) stable.noteBetweenCalls(spanOf(last).next, opening.end, false);
  await noteRepeatedCalls(calls, stable, slicer);

  const first = openingStep(opening, stable, source.journal.name, projectDir);
  const drafts = [...(first ? [first] : []), ...setUp.map((call) => draftOf(call, stable))];
  let previous = opener?.args.reset ? opener : undefined;
  let [position, previousFrom] = [event?.offset ?? 0, event?.offset ?? 0];
  for (const call of calls) {
    if (slicer.due) await slicer.pause();
    const draft = draftOf(call, stable);
    drafts.push(draft);
    if (call.tool === "open") draft.args = { port: first?.args.port, ...without(draft.args, "port") };
    if (call === calls[0] && beforeFlash > 0)
      draft.notes.unshift(
        `The calls before this flash (${beforeFlash}) ran against other firmware. \`since\` includes them.`,
      );
    if (call.tool === "read") draft.args.from = startOf(call, position, previousFrom);
    if (draft.leftOut) continue;
    const span = spanOf(call);
    if (call.tool === "read" && call.result.stop === "match") {
      // The read may have matched at once only because it came late. Allow for the time that the output took.
      const cameUs = source.journal.stampAt(span.next - 1)?.wallUs ?? call.endedUs;
      const waitsFromUs = REPEATABLE_STOPS.includes(previous?.result.stop) ? previous?.endedUs : previous?.beganUs;
      extendTimeout(draft, (cameUs - (waitsFromUs ?? event?.wallUs ?? call.beganUs)) / 1000);
    }
    if (previous && call.beganUs + 1000 < previous.beganUs && call.tool !== "read")
      draft.notes.push("This began before the step above it, and a replay runs one step at a time.");
    draft.pause_ms = pauseBefore(call, previous, event?.wallUs);
    const repeatable = REPEATABLE_STOPS.includes(call.result.stop);
    position = Math.max(position, repeatable ? span.next : call.tool === "read" ? position : span.from);
    [previous, previousFrom] = [call, span.from];
  }
  return drafts;
}
