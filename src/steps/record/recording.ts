import type { Connection } from "../../connection/connection.ts";
import { decodePayload, type PayloadEncoding } from "../../protocol/payload.ts";
import { isGiven, isTable, STEP_CALLS, type Table } from "./format.ts";

/** A call as the journal has it. Its output is not repeated: `result.from` and `result.next` point to it. */
export interface RecordedCall {
  tool: string;
  args: Table;
  result: Table;
  /** How long it took. It is recorded when it ends. */
  ms: number;
}

/** Takes the place of text that is not stored. `suffix` is its line ending. */
export interface Withheld {
  withheld: true;
  suffix?: string;
}

/** They concern one caller, one approval or one machine. */
const NOT_RECORDED = new Set(["connection", "token", "wait_ms", "max_bytes", "cursor", "log_path"]);
const TYPED = new Set(["data", "command", "repeat", "exit_code_command"]);
const PATTERNS = new Set(["until", "fail_on", "prompt"]);
const OUTCOME = ["stop", "from", "next", "exit_code", "ok", "stage", "values", "exception", "data", "value", "error"];
const OPENED_WITH = ["eol", "prompt", "protocol", "framing", "reset_style"];
/** Any other variable may hold a key. */
const HARMLESS_VARIABLE = /^(?:PS[12]|TERM|LANG|LC_[A-Z]+|TZ|NO_COLOR|PAGER|HISTFILE)$/;
/** The journal has the bytes already, and nobody edits such a step. */
const MAX_CALL_CHARACTERS = 64 * 1024;
const FRAMES_KEPT = 5;
const FRAME_CHARACTERS = 200;

export function isWithheld(value: unknown): value is Withheld {
  return isTable(value) && value.withheld === true;
}

function typed(connection: Connection, name: string, text: string, args: Table): string | Withheld {
  const encoding = name === "data" ? ((args.encoding as PayloadEncoding | undefined) ?? "utf8") : "utf8";
  const bytes = decodePayload(text, encoding, name);
  const marked = args.secret && (name === "data" || name === "command");
  if (!marked && connection.conceal(bytes) === bytes) return text;
  return { withheld: true, suffix: /(?:\r\n|\r|\n)$/.exec(text.slice(-2))?.[0] };
}

function storable(connection: Connection, name: string, value: unknown, args: Table): unknown {
  if (TYPED.has(name) && typeof value === "string") return typed(connection, name, value, args);
  const masked = (text: unknown): string => connection.conceal(Buffer.from(String(text))).toString();
  if (PATTERNS.has(name)) return Array.isArray(value) ? value.map(masked) : masked(value);
  if (name !== "env" || !isTable(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, text]) => [key, HARMLESS_VARIABLE.test(key) ? text : { withheld: true }]),
  );
}

/** A read that waits for nothing changes nothing and proves nothing, and agents make many. */
export function isRecorded(tool: string, args: Table, fields: Table): boolean {
  if (tool !== "read") return STEP_CALLS.has(tool) && !fields.dry_run;
  return isGiven(args.until) || isGiven(args.fail_on) || args.max_frames !== undefined || fields.stop === "exit";
}

/** The call with no secret and no token in it. This is on the path of every exchange. */
export function recordedCall(connection: Connection, tool: string, given: Table, fields: Table, ms: number): string {
  const args: Table = {};
  const result: Table = {};
  for (const name in given) if (!NOT_RECORDED.has(name)) args[name] = storable(connection, name, given[name], given);
  for (const name of OUTCOME) if (fields[name] !== undefined) result[name] = fields[name];
  if (fields.stop === "match" && Array.isArray(given.until)) result.matched = given.until.indexOf(fields.matched);
  // Asking for the exit code moves `next` past the end of the text.
  if (fields.exit_code !== undefined && fields.stop === "prompt")
    result.lines = String(fields.text).split("\n").length - 1;
  if (fields.baud_detected) args.baud = fields.baud;
  // These may come from a profile, which the machine that replays does not have.
  if (tool === "open") for (const name of OPENED_WITH) args[name] ??= fields[name];
  if (Array.isArray(fields.frames)) {
    const frames: Table[] = fields.frames.slice(0, FRAMES_KEPT);
    result.frames = frames.map(({ data }) => String(data)).filter((data) => data.length <= FRAME_CHARACTERS);
  }
  const json = JSON.stringify({ tool, args, result, ms } satisfies RecordedCall);
  if (json.length <= MAX_CALL_CHARACTERS) return json;
  return JSON.stringify({ tool, args: {}, result: { too_large: true }, ms } satisfies RecordedCall);
}
