import type { Framing } from "../framings/framing.ts";
import type { FrameRole, Parser, ReplyTracker } from "./parser.ts";
import { withPrompts } from "./parser.ts";

const SUCCESS = /^(?:OK|CONNECT(?: \d.*| OK)?|(?:\d, ?)?(?:SEND|SHUT|CLOSE) OK)$/;
const FAILURE = /^(?:ERROR|NO CARRIER|BUSY|NO ANSWER|NO DIAL ?TONE|FAIL|(?:\d, ?)?(?:SEND|CONNECT) FAIL)$/;
const EXTENDED_ERROR = /^\+(CM[ES] ERROR):?(.*)$/s;
const RESPONSE = /^[+^#$%*]([A-Z][A-Z0-9_ ]{0,31}):(.*)$/is;
const COMMAND_NAMES = /(?:^AT|;)[^+^#$%*;"]*[+^#$%*]([A-Z][A-Z0-9_]*)/g;
const ALWAYS_UNSOLICITED =
  /^(?:RING$|RDY$|ready$|(?:Call|SMS) Ready$|WIFI (?:CONNECTED|DISCONNECT|GOT IP)$|\+IPD,|\+(?:CMTI?|CDSI?|CBM|CRING|CIEV|CGEV|QIURC|QIND):)/;
/** Headers that are followed by a text message's body, which is text even if it reads "OK". */
const MESSAGE_HEADER = /^\+(?:CMGR|CMGL|CMT):/;

const CTRL_Z = 0x1a;
const ESCAPE = 0x1b;

/** Splits at commas, except for those inside quotes or parentheses. */
function splitFields(text: string): string[] {
  if (text.trim() === "") return [];
  const fields: string[] = [];
  let start = 0;
  let depth = 0;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (character === "(") depth++;
    else if (character === ")") depth--;
    else if (character === "," && depth <= 0) {
      fields.push(text.slice(start, at));
      start = at + 1;
    }
  }
  return [...fields, text.slice(start)].map((field) => field.trim().replace(/^"([^"]*)"$/, "$1"));
}

/** True for a final result code that reports a failure. */
export function isAtError(line: string): boolean {
  return FAILURE.test(line) || EXTENDED_ERROR.test(line);
}

function classify(line: string): object {
  if (line === ">") return { response_type: "prompt", fields: [] };
  if (SUCCESS.test(line)) return { response_type: "status", status: line, fields: [] };
  if (FAILURE.test(line)) return { response_type: "error", status: line, fields: [] };
  const [, status, detail = ""] = EXTENDED_ERROR.exec(line) ?? [];
  if (status) return { response_type: "error", status, fields: detail.trim() ? [detail.trim()] : [] };
  const [, command, fields = ""] = RESPONSE.exec(line) ?? [];
  if (command) return { response_type: "response", command, fields: splitFields(fields) };
  return { response_type: "data", fields: [line] };
}

function parse(payload: Buffer, role: FrameRole | undefined): object | undefined {
  const line = payload.toString().trim();
  if (line === "") return undefined;
  const meaning =
    role?.echo || role?.text ? { response_type: role.echo ? "echo" : "data", fields: [line] } : classify(line);
  const unsolicited = role ? role.unsolicited : ALWAYS_UNSOLICITED.test(line);
  return { parser: "at_command", ...meaning, ...(unsolicited && { unsolicited }) };
}

function withoutControls(bytes: Buffer): string {
  return bytes.toString().replaceAll("\x1a", "").replaceAll("\x1b", "").trim();
}

function trackReply(request: Buffer): ReplyTracker {
  const sent = withoutControls(request);
  const echoes = sent.split(/[\r\n]+/).reverse();
  const commands = sent.toUpperCase().startsWith("AT") ? [...sent.toUpperCase().matchAll(COMMAND_NAMES)] : [];
  const asked = new Set(commands.map((match) => match[1]));
  let ended = false;
  let header: FrameRole | undefined;

  return (payload) => {
    const line = withoutControls(payload);
    if (header) {
      const { unsolicited } = header;
      header = undefined;
      return { text: true, unsolicited };
    }
    if (line === "") return {};
    // The modem prompts again before each further line of a message.
    if (!ended && line.replace(/^> /, "") === echoes.at(-1)) {
      echoes.pop();
      return { echo: true };
    }
    if (line === ">" && request.at(-1) === CTRL_Z) return {};
    const refuses = isAtError(line);
    if (!ended && (line === ">" || SUCCESS.test(line) || refuses)) {
      ended = true;
      return { endsReply: true, refuses };
    }
    const name = RESPONSE.exec(line)?.[1]?.toUpperCase();
    const wasAsked = name !== undefined && asked.has(name);
    const looksUnsolicited = (name !== undefined && asked.size > 0) || ALWAYS_UNSOLICITED.test(line);
    const role = { unsolicited: line !== ">" && (ended || (looksUnsolicited && !wasAsked)) };
    // An echo can only precede the answer, so stop expecting one.
    if (!role.unsolicited && line !== ">") echoes.length = 0;
    if (MESSAGE_HEADER.test(line)) header = role;
    return role;
  };
}

/** A message body ends with Ctrl-Z, or is abandoned with Escape. */
function hasOwnTerminator(payload: Buffer): boolean {
  return payload.at(-1) === CTRL_Z || payload.at(-1) === ESCAPE;
}

function adapt(framing: Framing): Framing {
  return {
    ...withPrompts(framing, (unfinished) => /^> ?$/.test(unfinished)),
    encode(payload) {
      // The modem takes "+++" as its escape sequence only if no line ending follows.
      return hasOwnTerminator(payload) || payload.toString() === "+++" ? payload : framing.encode(payload);
    },
  };
}

export function atCommandParser(): Parser {
  return { parse, trackReply, hasOwnTerminator, adapt };
}
