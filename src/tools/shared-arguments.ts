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

/** A name that `open`, `spawn` or `flash` returned. Leave it out when only one is open. */
export const connection = text();
export const secret = flag("Mask it, as a password");
export const maxBytes = integer(1, LIMITS.replyBytes, "Default 16384");
export const waitMs = milliseconds("Then return a job. Default 45000");
export const moment = text('Offset, ISO time, age such as "10m", "boot" or "boot-1"');
export const terminalSide = integer(1, LIMITS.terminalSide);

/**
 * When a wait ends, and what it returns. `read` starts at your cursor, and the other tools at their own write or reset.
 * @shared Wait arguments
 */
export const WAIT = {
  /** The match that ends first wins. On a tie `fail_on` wins, then the earlier pattern. */
  until: patterns("Stop at the first of these"),
  fail_on: patterns('Like until, but gives stop "fail"'),
  /** A literal may span lines, a glob must match a whole line, and `hex` matches raw bytes. */
  match: choice(MATCH_MODES, "Default literal. regex (RE2) and glob see one line at a time"),
  /** With a condition, the longest wait for it. */
  timeout_ms: milliseconds("Default 10000. Alone: watch this long"),
  idle_ms: integer(1, LIMITS.timeoutMs, "Stop after this much silence"),
  /** Whether a crash ends the wait. */
  on_crash: choice(["stop", "ignore"], "Default on ports: stop"),
  /** `hex` and `base64` give the exact bytes. */
  format: choice(FORMATS, "screen: what a full-screen program shows"),
  /** The most output in the reply. */
  max_bytes: maxBytes,
  /** This bounds the call, and the work goes on. */
  wait_ms: waitMs,
};

const repeated = verbatim('Typed repeatedly while waiting, such as " " to stop a bootloader');

/** For stopping a bootloader. @shared Repeat arguments */
const REPEAT = {
  /** It is no count, so a number is refused. */
  repeat: {
    ...repeated,
    read(value: unknown, name: string): string {
      if (typeof value === "number" || typeof value === "boolean") throw repeatIsNoCount();
      return repeated.read(value, name);
    },
  },
  /** The time between repeats. */
  repeat_ms: integer(1, LIMITS.timeoutMs, "Default 50"),
};

export const SEND_WAIT = { ...withoutDescriptions(WAIT), ...REPEAT };
export const WRITING_WAIT = withoutDescriptions(SEND_WAIT);

/**
 * With either, `send` adds the framing and checksum, and a wait returns `frames`. The call's `framing` beats its
 * `protocol`, and both beat the connection's.
 * @shared Protocol arguments
 */
const FRAMING = {
  protocol: text(`${PRESET_NAMES.join(", ")}, one from benchwire.toml, or none`),
  framing: checkedBy<FramingSpec, FramingInput>(framingSpec, FRAMING_DESCRIPTION),
};
export const BARE_FRAMING = withoutDescriptions(FRAMING);

/** How a port is set up. A setting that the driver refuses leaves the old ones in force. @shared Port settings */
export const SETTINGS = {
  /** Bits per second, at any rate that the adapter can make. */
  baud: integer(1, LIMITS.baud, "Default 115200"),
  /** Bits in a character. Default 8. */
  data_bits: choice([5, 6, 7, 8]),
  /** The parity bit. Default none. */
  parity: choice(["none", "odd", "even"]),
  /** Stop bits after a character. Default 1. */
  stop_bits: choice([1, 2]),
  /** `hardware` is RTS/CTS, and `software` is XON/XOFF. Default none. */
  flow_control: choice(["none", "software", "hardware"]),
  eol: choice(["cr", "lf", "crlf"], "What exec and enter send. Default cr; lf if guarded"),
  prompt: text("Regex for exec, if it cannot learn the prompt"),
  ...FRAMING,
  /** The sequence of control lines that resets the board. */
  reset_style: choice(RESET_STYLES, "Default: by USB identity"),
};
export const BARE_SETTINGS = withoutDescriptions(SETTINGS);

export const detectBaud = flag("Find the rate that gives text");
