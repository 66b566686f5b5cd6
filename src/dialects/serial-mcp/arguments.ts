import { invalidArgument } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { decodePayload, PAYLOAD_ENCODINGS, type PayloadEncoding } from "../../protocol/payload.ts";
import {
  type Argument,
  choice,
  decimal,
  flag,
  ignoringUnknown,
  integer,
  list,
  nested,
  required,
  type Shape,
  schemaOf,
  text,
  type Values,
  withDefault,
} from "../../tools/arguments.ts";

/** @limit serial-mcp: a timeout. @past An error. */
const MAX_MS = 300_000;
/** @limit serial-mcp: `baud_rate`. @past An error. */
const MAX_BAUD = 4_000_000;
/** @limit serial-mcp: `rx_buffer_size`. @past An error. */
const MAX_RING_BYTES = 16 * 1024 * 1024;
const MAX_UINT32 = 2 ** 32 - 1;
const MAX_START_MARKERS = 16;

/** An object argument whose fields appear in the tool's schema. */
export function object<S extends Shape>(shape: S, description?: string): Argument<Values<S>, false, unknown> {
  return { ...nested(ignoringUnknown(shape)), schema: { ...schemaOf(shape), description } };
}

/** An object argument with a `type`. It also takes a bare "slip" for {"type": "slip"}. */
function tagged<S extends Shape>(shape: S, description?: string): Argument<Values<S>, false, unknown> {
  const argument = object(shape, description);
  const read = (value: unknown, name: string): Values<S> =>
    argument.read(typeof value === "string" && /^\w+$/.test(value) ? { type: value } : value, name);
  return { ...argument, read };
}

export const count = (min: number, description?: string): Argument<number, false> =>
  integer(min, Number.MAX_SAFE_INTEGER, description);
export const duration = (min: number, description?: string): Argument<number, false> =>
  integer(min, MAX_MS, description);

export const connection_id = required(text());
export const profileName = required(text());

const anyEncoding = choice(PAYLOAD_ENCODINGS);
export const encoding: Argument<PayloadEncoding, true> = withDefault("utf8", {
  ...anyEncoding,
  read: (value, name) => anyEncoding.read(/^b64$/i.test(String(value)) ? "base64" : value, name),
});

/** serial-mcp drops the spaces in hex before it pairs the digits. */
export function decoded(data: string, encoding: PayloadEncoding, name: string): Buffer {
  const onlyDigits = encoding === "hex" && /^[\da-f ]*$/i.test(data);
  return decodePayload(onlyDigits ? data.replaceAll(" ", "") : data, encoding, name);
}

const FRAMING_TYPES = ["line", "delimiter", "length_prefixed", "start_end", "slip", "cobs"] as const;
const FRAMING_OPTIONS = {
  delimiter: text(),
  delimiter_encoding: anyEncoding,
  prefix_size: choice([1, 2, 4]),
  endianness: choice(["big", "little"]),
  start: list(text(), MAX_START_MARKERS),
  end: text(),
  marker_encoding: anyEncoding,
};

export const PRESET_TYPES = ["at_command", "json_lines", "ndjson", "slip", "cobs", "nmea0183", "modbus_ascii"] as const;

export const TX = {
  tx_framing: tagged({
    type: required(choice([...FRAMING_TYPES, "nmea"])),
    ending: choice(["lf", "cr", "crlf"]),
    ...FRAMING_OPTIONS,
  }),
  protocol: tagged({ type: required(choice([...PRESET_TYPES, "none"])) }),
};

const RX_FRAMING = {
  rx_framing: tagged({
    type: required(choice(FRAMING_TYPES)),
    ending: choice(["auto", "lf", "cr", "crlf"]),
    ...FRAMING_OPTIONS,
    initial_offset: count(0),
    include_markers: flag(),
    max_frames: count(0),
    include_terminators: flag(),
    skip_empty: flag(),
  }),
  rx_parser: tagged({
    type: required(choice(["at_command", "json_lines", "shell_prompt", "nmea", "modbus_ascii", "raw"])),
    validate: flag(),
    custom_prompt: text(),
  }),
  protocol: TX.protocol,
};

export type Framings = Values<typeof TX & typeof RX_FRAMING>;

export const RX = {
  timeout_ms: duration(0),
  no_new_rx_timeout_ms: duration(1, "Stop after this much silence"),
  encoding,
  match: object({
    pattern: required(text(undefined, LIMITS.patternLength)),
    config: object({
      mode: choice(["literal_substring", "regex", "glob"]),
      pattern_encoding: anyEncoding,
      context_amount_of_matched_bytes: count(0),
    }),
  }),
  ...RX_FRAMING,
};

export const from = tagged({ type: required(choice(["cursor", "now", "buffer_start", "offset"])), offset: count(0) });
export type From = ReturnType<typeof from.read>;

export const LINE = {
  baud_rate: integer(1, MAX_BAUD),
  data_bits: choice(["5", "6", "7", "8"]),
  stop_bits: choice(["1", "2"]),
  parity: choice(["none", "odd", "even"]),
  flow_control: choice(["none", "software", "hardware"]),
};

const anyFactor = decimal();
const factor: Argument<number, false> = {
  ...anyFactor,
  read(value, name) {
    const read = anyFactor.read(value, name);
    if (read >= 0) return read;
    throw invalidArgument(`${name} is negative.`, "Give 1 for even pauses, or more for growing ones.");
  },
};

export const BUFFERS = {
  rx_buffer_size: integer(1, MAX_RING_BYTES, "How far back reads can go. Default 262144"),
  log_capacity: count(0, "Default 1024"),
  log_enabled: flag(),
};

/** The settings that a profile holds in addition to the line settings and the name. */
export const PROFILE_SETTINGS = {
  ...TX,
  ...RX_FRAMING,
  ...BUFFERS,
  max_buffered_bytes: integer(1, LIMITS.replyBytes, "The most that one read returns. Default 32768"),
  poll_interval_ms: count(0),
  reconnect_policy: object({
    enabled: withDefault(false, flag()),
    max_attempts: withDefault(10, integer(0, MAX_UINT32, "0 is no limit")),
    initial_delay_ms: withDefault(500, integer(0, LIMITS.timeoutMs)),
    max_delay_ms: withDefault(30_000, integer(0, LIMITS.timeoutMs)),
    backoff_multiplier: withDefault(2, factor),
  }),
};

export const DEFAULTS = { name: text(), ...LINE, ...PROFILE_SETTINGS };
