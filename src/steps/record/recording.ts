import { findCredentials } from "../../base/credentials.ts";
import { isTable, type Table } from "../../base/table.ts";
import type { Connection } from "../../connection/connection.ts";
import { decodePayload, type PayloadEncoding } from "../../protocol/payload.ts";
import { isGiven } from "./format.ts";

/** A call as it is stored in the journal. Its output is not repeated: `result.from` and `result.next` point to it. */
export interface RecordedCall {
  tool: string;
  args: Table;
  result: Table;
  /** How long the call took. Its record has the time of its end. */
  ms: number;
}

/** Takes the place of text that is not stored. `suffix` is its line ending. */
export interface Withheld {
  withheld: true;
  suffix?: string;
  /** The text around the secrets, if they are only a part: each secret stood between two of these. */
  around?: string[];
  /** Set if the text answered a password prompt. */
  password?: true;
}

/** These arguments apply to one caller, approval or machine, and would be wrong in a replay. */
const NOT_RECORDED = new Set(["connection", "token", "wait_ms", "max_bytes", "cursor", "log_path"]);
const TYPED = new Set(["data", "command", "repeat", "exit_code_command"]);
const PATTERNS = new Set(["until", "fail_on", "prompt"]);
const OUTCOME = ["stop", "from", "next", "exit_code", "ok", "stage", "values", "exception", "data", "value", "error"];
const OPENED_WITH = ["eol", "prompt", "protocol", "framing", "reset_style"];
/** The variables whose values are stored. Any other may hold a secret. */
const HARMLESS_VARIABLE = /^(?:PS[12]|TERM|LANG|LC_[A-Z]+|TZ|NO_COLOR|PAGER|HISTFILE)$/;
/**
 * A larger call is not stored: the journal already has its bytes, and nobody would edit such a step.
 * @limit A recorded call, as JSON.
 * @past It is exported as a comment.
 */
const MAX_CALL_CHARACTERS = 64 * 1024;
const FRAMES_KEPT = 5;
const FRAME_CHARACTERS = 200;

export function isWithheld(value: unknown): value is Withheld {
  return isTable(value) && value.withheld === true;
}

/** The text around the credentials of a command, and around those of its lines that were typed as passwords. */
function aroundSecrets(text: string, passwords: string[]): string[] {
  const lines =
    passwords.length === 0 ? [] : [...text.matchAll(/[^\r\n]+/g)].filter(([line]) => passwords.includes(line));
  const secrets = [
    ...findCredentials(text),
    ...lines.map(({ 0: line, index }) => ({ start: index, end: index + line.length })),
  ];
  const around: string[] = [];
  let at = 0;
  for (const { start, end } of secrets.toSorted((a, b) => a.start - b.start)) {
    if (start >= at) around.push(text.slice(at, start));
    at = Math.max(at, end);
  }
  return [...around, text.slice(at)];
}

function typed(
  connection: Connection,
  name: string,
  text: string,
  args: Table,
  passwords: string[],
): string | Withheld {
  const encoding = name === "data" ? ((args.encoding as PayloadEncoding | undefined) ?? "utf8") : "utf8";
  const bytes = decodePayload(text, encoding, name);
  const holdsSecret = (part: Buffer): boolean => connection.conceal(part) !== part;
  const suffix = /(?:\r\n|\r|\n)$/.exec(text.slice(-2))?.[0];
  const line = passwords.length > 0 ? bytes.toString().replace(/[\r\n]+$/, "") : "";
  if (line && passwords.some((password) => password.includes(line))) return { withheld: true, suffix, password: true };
  if (args.secret && (name === "data" || name === "command")) return { withheld: true, suffix };
  if (text.length > MAX_CALL_CHARACTERS) return text;
  const around = aroundSecrets(bytes.toString(), passwords);
  if (around.length === 1) return holdsSecret(bytes) ? { withheld: true, suffix } : text;
  const divisible = encoding === "utf8" && !around.some((part) => holdsSecret(Buffer.from(part)));
  return divisible ? { withheld: true, around } : { withheld: true, suffix };
}

/** What a call really typed. Keys that spell a secret become its `data`, and lines that `exec` did not send are dropped. */
function asTyped(tool: string, given: Table, fields: Table, passwords: string[]): Table {
  const { command, keys, data = "", encoding = "utf8" } = given;
  if (tool === "exec" && typeof command === "string" && (fields.unsent_lines || fields.error)) {
    // The next line may be a password, which nothing has shown to be one yet.
    const lines = command.replace(/(?:\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/);
    return { ...given, command: lines.slice(0, fields.error ? 1 : -Number(fields.unsent_lines)).join("\n") };
  }
  if (!Array.isArray(keys) || (passwords.length === 0 && !given.secret)) return given;
  const isCharacter = (key: string): boolean => [...key].length === 1 || /^(?:space|backspace)$/i.test(key);
  if (!keys.some(isCharacter)) return given;
  const spelt =
    passwords[0] ??
    decodePayload(String(data), encoding as PayloadEncoding, "data") + keys.filter(isCharacter).join("");
  return { ...given, data: spelt, encoding: undefined, keys: keys.filter((key) => !isCharacter(key)) };
}

function isMaskedNowhereElse(connection: Connection, password: string): boolean {
  return connection.conceal(Buffer.from(password)).toString() === password;
}

function storable(connection: Connection, name: string, value: unknown, args: Table, passwords: string[]): unknown {
  if (TYPED.has(name) && typeof value === "string") return typed(connection, name, value, args, passwords);
  const masked = (text: unknown): string => connection.conceal(Buffer.from(String(text))).toString();
  if (PATTERNS.has(name)) return Array.isArray(value) ? value.map(masked) : masked(value);
  if (name !== "env" || !isTable(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, text]) => [key, HARMLESS_VARIABLE.test(key) ? text : { withheld: true }]),
  );
}

/** A read with no condition is not recorded: it changes and checks nothing, and agents make many. */
export function isRecorded(tool: string, args: Table, fields: Table): boolean {
  if (tool !== "read") return !fields.dry_run;
  return isGiven(args.until) || isGiven(args.fail_on) || args.max_frames !== undefined || fields.stop === "exit";
}

/** The call as JSON, without secrets or tokens. It runs after every call that writes, so keep it fast. */
export function recordedCall(connection: Connection, tool: string, called: Table, fields: Table, ms: number): string {
  const passwords = connection.secrets.passwordsSince(performance.now() - ms - 1);
  const given = asTyped(tool, called, fields, passwords);
  const args: Table = {};
  const result: Table = {};
  for (const name in given)
    if (!NOT_RECORDED.has(name)) args[name] = storable(connection, name, given[name], given, passwords);
  const line = args.data ?? args.command;
  // A replay marks text from the environment as secret, which would mask a password such as "root" in every prompt.
  if (isWithheld(line) && line.password && isMaskedNowhereElse(connection, passwords.at(-1) ?? ""))
    args.secret ??= false;
  for (const name of OUTCOME) if (fields[name] !== undefined) result[name] = fields[name];
  if (fields.stop === "match" && Array.isArray(given.until)) result.matched = given.until.indexOf(fields.matched);
  // Store the count of lines, because asking for the exit code moved `next` past the command's own output.
  if (fields.exit_code !== undefined && fields.stop === "prompt")
    result.lines = String(fields.text).split("\n").length - 1;
  if (fields.baud_detected) args.baud = fields.baud;
  // Store these settings as arguments: they may come from a profile that the replaying machine lacks.
  if (tool === "open") for (const name of OPENED_WITH) args[name] ??= fields[name];
  if (Array.isArray(fields.frames)) {
    const frames: Table[] = fields.frames.slice(0, FRAMES_KEPT);
    result.frames = frames.map(({ data }) => String(data)).filter((data) => data.length <= FRAME_CHARACTERS);
  }
  const json = JSON.stringify({ tool, args, result, ms } satisfies RecordedCall);
  if (json.length <= MAX_CALL_CHARACTERS) return json;
  return JSON.stringify({ tool, args: {}, result: { too_large: true }, ms } satisfies RecordedCall);
}
