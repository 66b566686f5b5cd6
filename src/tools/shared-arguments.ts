import { LIMITS } from "../base/limits.ts";
import { MATCH_MODES } from "../connection/wait/patterns.ts";
import { FORMATS, repeatIsNoCount } from "../connection/wait/wait.ts";
import { RESET_STYLES } from "../devices/reset.ts";
import {
  FRAMING_DESCRIPTION,
  type FramingInput,
  type FramingSpec,
  framingSpec,
  PRESET_NAMES,
} from "../protocol/framing-spec.ts";
import { checkedBy, choice, described, flag, integer, list, type Shape, text, verbatim } from "./arguments.ts";

/** Strips the descriptions, to save tokens where a tool's description refers to another tool's arguments. */
function withoutDescriptions<S extends Shape>(shape: S): S {
  return Object.fromEntries(
    Object.entries(shape).map(([name, argument]) => [name, described(undefined, argument)]),
  ) as S;
}

export const milliseconds = (description?: string): ReturnType<typeof integer> =>
  integer(0, LIMITS.timeoutMs, description);
const patterns = (description: string): ReturnType<typeof list<string>> =>
  list(text(undefined, LIMITS.patternLength), LIMITS.patterns, description);

export const connection = text();
export const secret = flag("Mask it, as a password");
export const maxBytes = integer(1, LIMITS.replyBytes, "Default 16384");
export const waitMs = milliseconds("Then return a job. Default 45000");
export const moment = text('Offset, ISO time, age such as "10m", "boot" or "boot-1"');
export const terminalSide = integer(1, LIMITS.terminalSide);

/** The wait arguments. Only `read` lists them with their descriptions. */
export const WAIT = {
  until: patterns("Stop at the first of these"),
  fail_on: patterns('Like until, but gives stop "fail"'),
  match: choice(MATCH_MODES, "Default literal. regex (RE2) and glob see one line at a time"),
  timeout_ms: milliseconds("Default 10000. Alone: watch this long"),
  idle_ms: integer(1, LIMITS.timeoutMs, "Stop after this much silence"),
  on_crash: choice(["stop", "ignore"], "Default on ports: stop"),
  format: choice(FORMATS, "screen: what a full-screen program shows"),
  max_bytes: maxBytes,
  wait_ms: waitMs,
};

const repeated = verbatim('Typed repeatedly while waiting, such as " " to stop a bootloader');

const REPEAT = {
  repeat: {
    ...repeated,
    read(value: unknown, name: string): string {
      if (typeof value === "number" || typeof value === "boolean") throw repeatIsNoCount();
      return repeated.read(value, name);
    },
  },
  repeat_ms: integer(1, LIMITS.timeoutMs, "Default 50"),
};

export const SEND_WAIT = { ...withoutDescriptions(WAIT), ...REPEAT };
export const WRITING_WAIT = withoutDescriptions(SEND_WAIT);

const FRAMING = {
  protocol: text(`${PRESET_NAMES.join(", ")}, one from benchwire.toml, or none`),
  framing: checkedBy<FramingSpec, FramingInput>(framingSpec, FRAMING_DESCRIPTION),
};
export const BARE_FRAMING = withoutDescriptions(FRAMING);

export const SETTINGS = {
  baud: integer(1, LIMITS.baud, "Default 115200"),
  data_bits: choice([5, 6, 7, 8]),
  parity: choice(["none", "odd", "even"]),
  stop_bits: choice([1, 2]),
  flow_control: choice(["none", "software", "hardware"]),
  eol: choice(["cr", "lf", "crlf"], "What exec and enter send. Default cr; lf if guarded"),
  prompt: text("Regex for exec, if it cannot learn the prompt"),
  ...FRAMING,
  reset_style: choice(RESET_STYLES, "Default: by USB identity"),
};
export const BARE_SETTINGS = withoutDescriptions(SETTINGS);

export const detectBaud = flag("Find the rate that gives text");
