import { DEFAULTS, LIMITS } from "../../base/limits.ts";
import { without } from "../../base/table.ts";
import { isGiven, type Step, typedBy } from "./format.ts";
import type { PastCall } from "./openings.ts";
import { SEARCHED_BYTES, type StableLines } from "./stable-lines.ts";

/** A step on its way into a file. Its notes become comments, and so does the whole step if it is left out. */
export interface Draft extends Step {
  notes: string[];
  leftOut?: true;
}

const READINGS = ["values", "exception", "data", "value"];
/** @limit Lines that an exported step expects. @past Left out. */
const LINES_EXPECTED = 100;
const BOOTS = ["open", "reset", "flash"];

/** Raises a step's timeout to twice the time that its call took. */
export function extendTimeout({ args }: Step, tookMs: number): void {
  const neededMs = Math.min(LIMITS.timeoutMs, Math.ceil(tookMs / 500) * 1000);
  if (tookMs * 2 > Number(args.timeout_ms ?? DEFAULTS.timeoutMs)) args.timeout_ms = neededMs;
}

function whyLeftOut({ tool, args, result }: PastCall): string | undefined {
  if (result.too_large) return "It was too large to record.";
  if (result.error) return `It ended with the error ${result.error}, perhaps after it had written.`;
  if (tool === "flash" && result.stage !== "boot") return `The ${result.stage} failed.`;
  if (tool === "control" && args.lend !== undefined) return "It lent the port to another program.";
  if (tool === "read" && foundNothing({ tool, args, result }))
    return `It found nothing, and stopped with ${result.stop}.`;
  if (result.ok === false && result.exception === undefined && tool !== "flash" && result.stop !== "crash")
    return "It got an error or no answer.";
  return undefined;
}

/** True if what the call waited for did not come. A crash or `fail_on` does not count: the step must keep failing on those. */
function foundNothing({ tool, args, result: { stop } }: Pick<PastCall, "tool" | "args" | "result">): boolean {
  if (stop === "match" || stop === "fail" || stop === "crash") return false;
  if (isGiven(args.until)) return true;
  if (args.max_frames !== undefined) return stop !== "data";
  return stop === "disconnect" || (tool === "exec" && (stop === "timeout" || stop === "idle"));
}

/** Keeps a call's write, which later steps may depend on, and removes the wait that missed. */
function unchecked(draft: Draft, { tool, args, result }: PastCall): Draft {
  const awaited = isGiven(args.until) ? ` until = ${JSON.stringify(args.until)} did not match, and is left out.` : "";
  draft.notes.push(`Not checked: when recorded, it stopped with ${result.stop}.${awaited}`);
  draft.args = without(draft.args, "until", "fail_on", "match", "max_frames");
  if (tool !== "exec" && args.repeat === undefined) draft.args = without(draft.args, "timeout_ms", "idle_ms");
  if (tool === "exec" && result.stop !== "prompt") draft.expect.stop = "any";
  return draft;
}

/** A key that is equal for calls that ask the device the same thing. */
export function requestOf({ tool, args }: PastCall): string {
  return JSON.stringify([tool, typedBy(args)?.trim(), args.keys]);
}

/** The whole lines or frames that a call got. */
export function outputLinesOf(
  { args, result: { from, next, frames, lines } }: PastCall,
  stable: StableLines,
): string[] {
  if (Array.isArray(frames)) return frames.flatMap((frame) => String(frame).split(/[\r\n]+/));
  const inText = (args.format ?? "text") === "text" && typeof from === "number" && typeof next === "number";
  return inText ? stable.linesOf(from, next).slice(0, lines as number | undefined) : [];
}

function expectLines(draft: Draft, call: PastCall, stable: StableLines): void {
  const { tool, args, result } = call;
  const typed = typedBy(args);
  let lines = outputLinesOf(call, stable);
  // Skip the first line if it may be a secret's echo, or the end of a line from before the boot.
  if ((typed === undefined && !result.frames) || (BOOTS.includes(tool) && args.mode === "none")) lines = lines.slice(1);
  // Skip the line that `until` matched: the caller's own pattern says what may vary in it.
  if (isGiven(args.until) && (result.frames || stable.endsLine(Number(result.next)))) lines = lines.slice(0, -1);
  const all = stable.pick(lines, typed ?? "", { request: requestOf(call), orLogLines: !BOOTS.includes(tool) });
  const picked = all.slice(0, LINES_EXPECTED);
  if (picked.length > 0) draft.expect.lines = picked.map(({ pattern }) => pattern);
  for (const { pattern, seen } of picked) if (pattern !== seen) draft.notes.push(`Recorded: ${seen}`);
  if (all.length > picked.length || Number(result.next) - Number(result.from) > SEARCHED_BYTES)
    draft.notes.push("Only the start of its output is expected.");
}

/** Turns a call into a step that expects the repeatable part of the call's result. */
export function draftOf(call: PastCall, stable: StableLines): Draft {
  const { tool, args, result } = call;
  const { stop } = result;
  const dropped = tool === "flash" ? ["port"] : ["name", "profile", "detect_baud"];
  const own = tool === "setpoint" ? { ...args } : without(args, ...dropped);
  const draft: Draft = { call: tool, args: own, expect: {}, notes: [] };
  if (call.afterPerson) draft.notes.push("A person typed before this step. That is not replayed.");
  const reason = whyLeftOut(call);
  if (reason) return { ...draft, leftOut: true, notes: [...draft.notes, `Left out. ${reason}`] };
  // A protocol's error reply is an answer like any other, unless the call was waiting for something else.
  const errorReply = stop === "fail" && !isGiven(args.fail_on) && !isGiven(args.until);
  if (stop === "crash" || (stop === "fail" && !errorReply)) {
    const what =
      stop === "crash" ? "the device crashed" : isGiven(args.fail_on) ? "fail_on matched" : "the request failed";
    draft.notes.push(`When recorded, ${what} here. The step fails for as long as that happens.`);
    return draft;
  }
  if (stop !== undefined && foundNothing(call)) return unchecked(draft, call);

  const { expect } = draft;
  const { until } = args;
  if (Array.isArray(until) && until.length > 1) expect.matched = until[Number(result.matched)];
  if (errorReply || stop === "input" || stop === "exit" || (stop === "match" && !isGiven(until))) expect.stop = stop;
  if (stop === "prompt" || stop === "exit") expect.exit_code = result.exit_code;
  for (const name of READINGS) expect[name] = result[name];
  if (tool === "transfer" && args.direction === "receive")
    draft.notes.push("A download overwrites nothing: remove the file before each run.");
  const answersWrite = (tool === "exec" || tool === "send") && args.repeat === undefined;
  if (isGiven(until) ? answersWrite : tool !== "read") expectLines(draft, call, stable);
  if ((stop === "match" || stop === "prompt") && tool !== "flash" && tool !== "read") extendTimeout(draft, call.ms);
  draft.expect = Object.fromEntries(Object.entries(expect).filter(([, value]) => value !== undefined));
  return draft;
}
