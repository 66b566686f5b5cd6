import * as z from "zod";
import { reportOf } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import { unquoted } from "../base/unquoted.ts";
import { algorithmNamed } from "./checksums.ts";
import { PAYLOAD_ENCODINGS } from "./payload.ts";

/** @limit A frame, as escaped on the wire. @past Refused when sent, skipped when received. */
export const MAX_FRAME_BYTES = 1024 * 1024;
/** @limit A marker or delimiter. @past Refused with `invalid_argument`. */
const MAX_MARKER_CHARACTERS = 256;
/** @limit Start markers. @past Refused with `invalid_argument`. */
const MAX_START_MARKERS = 16;
/** @limit `custom_prompt`. @past Refused with `invalid_argument`. */
const MAX_PROMPT_CHARACTERS = 1024;

const FRAMING_TYPES = [
  "line",
  "delimiter",
  "length_prefixed",
  "start_end",
  "slip",
  "cobs",
  "nmea",
  "modbus_rtu",
  "modbus_ascii",
] as const;
export type FramingType = (typeof FRAMING_TYPES)[number];

const PARSER_TYPES = ["raw", "at_command", "json_lines", "shell_prompt", "nmea", "modbus_ascii", "modbus_rtu"] as const;
export type ParserType = (typeof PARSER_TYPES)[number];

export const PRESET_NAMES = [
  "at_command",
  "json_lines",
  "ndjson",
  "slip",
  "cobs",
  "nmea0183",
  "modbus_ascii",
  "modbus_rtu",
] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

export const FRAMING_DESCRIPTION =
  "{type, ...}: line (ending: auto|lf|cr|crlf), delimiter (delimiter, delimiter_encoding), " +
  "length_prefixed (prefix_size: 1|2|4, endianness), start_end (start, end, marker_encoding), " +
  "slip, cobs, nmea, modbus_rtu, modbus_ascii. " +
  "checksum: a name (xor, crc16_modbus...) or {algorithm, byte_order, format: binary|hex, skip}. " +
  "parser: at_command|json_lines|shell_prompt|nmea. Also skip_empty, max_length. " +
  "Without type, adjusts the protocol.";

function lowerCased(value: unknown): unknown {
  return typeof value === "string" ? value.toLowerCase() : value;
}

function asList(value: unknown): unknown {
  const parsed = unquoted(value);
  // "[]" and "[1]" are more likely markers than lists.
  const isList = Array.isArray(parsed) && parsed.length > 0 && parsed.every((item) => typeof item === "string");
  return typeof value === "string" ? (isList ? parsed : [value]) : value;
}

/** Returns a preprocessor that turns a bare name into `{ [key]: name }`, and drops fields that are null. */
function asObject(key: string): (value: unknown) => unknown {
  return (value) => {
    const parsed = unquoted(value);
    if (typeof parsed === "string") return { [key]: parsed };
    if (typeof parsed !== "object" || parsed === null || Array.isArray(parsed)) return parsed;
    return Object.fromEntries(Object.entries(parsed).filter(([, field]) => field !== null && field !== undefined));
  };
}

/** A strict object schema, whose error for an unknown field suggests the nearest name. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const unknown = (key = ""): string =>
    `there is no field "${key.slice(0, 64)}". Did you mean "${nearestName(key, Object.keys(shape))}"?`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? unknown(issue.keys[0]) : undefined),
  }) as z.ZodObject<Shape, z.core.$strict>;
}

function oneOf<const Names extends readonly string[]>(names: Names): z.ZodType<Names[number]> {
  return z.preprocess(lowerCased, z.enum(names));
}

function integer(min: number, max: number): z.ZodType<number> {
  return z.preprocess(unquoted, z.int().min(min).max(max));
}

const flag = z.preprocess((value) => unquoted(lowerCased(value)), z.boolean());
const marker = z.string().min(1, "cannot be empty").max(MAX_MARKER_CHARACTERS);
const byteOrder = oneOf(["big", "little"]);

const algorithmName = z.string().superRefine((name, context) => {
  try {
    if (name !== "none") algorithmNamed(name);
  } catch (error) {
    const { message, hint } = reportOf(error);
    context.addIssue({ code: "custom", message: `${message} ${hint}` });
  }
});

const checksumSpec = z.preprocess(
  asObject("algorithm"),
  fields({
    /** A name that the `checksum` tool takes, other than a hash, or `none`. */
    algorithm: algorithmName,
    /** The order of its bytes. Default: `little` for a binary reflected CRC, else `big`. */
    byte_order: byteOrder.optional(),
    /** Raw bytes, or upper-case hex digits. Default: `hex` on lines, else `binary`. */
    format: oneOf(["binary", "hex"]).optional(),
    /** Text before the checksum, such as `*`. It is not covered. */
    separator: marker.optional(),
    /** Leading bytes that are not covered. Default: 0. */
    skip: integer(0, MAX_FRAME_BYTES).optional(),
    /** Also cover the length or the start marker. Default: false. */
    include_header: flag.optional(),
    /** The length counts the checksum. Default: true. */
    in_length: flag.optional(),
  }),
);

const parserSpec = z.preprocess(
  asObject("type"),
  fields({
    /** The parser's name. */
    type: oneOf(PARSER_TYPES),
    /** Skip frames with a wrong checksum. If false, they come with `checksum_valid: false`. */
    validate: flag.optional(),
    /** For `shell_prompt`: an RE2 regex for the prompt. */
    custom_prompt: z.string().min(1).max(MAX_PROMPT_CHARACTERS).optional(),
  }),
);
export type ParserSpec = z.output<typeof parserSpec>;

const framingFields = fields({
  /** How frames are told apart. */
  type: oneOf(FRAMING_TYPES).optional(),
  /** For `line`: what ends a received line. `auto` takes all three, and `lf` keeps a CR before it. Default: `auto`. */
  ending: oneOf(["auto", "lf", "cr", "crlf"]).optional(),
  /** For `line`: what ends a sent line. An explicit `auto` needs it. Default: `ending`, else `lf`. */
  send_ending: oneOf(["lf", "cr", "crlf"]).optional(),
  /** For `delimiter`: what ends a frame. */
  delimiter: marker.optional(),
  /** How `delimiter` is written. Default: `utf8`. */
  delimiter_encoding: oneOf(PAYLOAD_ENCODINGS).optional(),
  /** For `length_prefixed`: the bytes of the length, which does not count itself. */
  prefix_size: z.preprocess(unquoted, z.literal([1, 2, 4])).optional(),
  /** The byte order of the length. Default: `big`. */
  endianness: byteOrder.optional(),
  /** For `length_prefixed`: bytes that are skipped once, before the first frame. */
  initial_offset: integer(0, MAX_FRAME_BYTES).optional(),
  /** For `start_end`: the start markers. The earliest opens a frame, and the first in the list is sent. */
  start: z.preprocess(asList, z.array(marker).min(1).max(MAX_START_MARKERS)).optional(),
  /** For `start_end`: the end marker. */
  end: marker.optional(),
  /** How `start` and `end` are written. Default: `utf8`. */
  marker_encoding: oneOf(PAYLOAD_ENCODINGS).optional(),
  /** Keep `start` and `end` in the frame. */
  include_markers: flag.optional(),
  /**
   * For Modbus: the adapter echoes requests. Without it, the echo of functions 5, 6, 8, 21 and 22 passes for the reply.
   */
  echo: flag.optional(),
  /** Return each frame exactly as it was on the wire. */
  include_terminators: flag.optional(),
  /** Leave out frames that hold only white space. */
  skip_empty: flag.optional(),
  /** Stop after this many frames. */
  max_frames: integer(1, Number.MAX_SAFE_INTEGER).optional(),
  /** Skip longer frames. Near the device's real maximum, it catches a corrupt length at once. Not for Modbus. */
  max_length: integer(1, MAX_FRAME_BYTES).optional(),
  /** `send` waits for the first frame in answer. AT and Modbus wait without it. */
  awaits_reply: flag.optional(),
  /**
   * A checksum after the payload, inside the frame. It is added on sending, and checked and removed on receipt. A bare
   * name stands for `algorithm`.
   */
  checksum: checksumSpec.optional(),
  /** What fills a frame's `parsed`. A bare name stands for `type`. */
  parser: parserSpec.optional(),
});

export const framingSpec = z.preprocess(asObject("type"), framingFields);
/**
 * A wire format. A bare name stands for `{"type": NAME}`. With `type` it replaces the protocol's options and checksum,
 * but keeps its parser. Without, it changes only the fields that it names.
 * @shared Framing
 */
export type FramingSpec = z.output<typeof framingSpec>;

/** What a caller may write in place of a list or an object. */
type Shorthands = { start: string; checksum: string; parser: ParserType };

/** A framing as a caller may write it, with a bare name in place of an object. */
export type FramingInput =
  | FramingType
  | { [Name in keyof FramingSpec]: FramingSpec[Name] | (Name extends keyof Shorthands ? Shorthands[Name] : never) };

/** `[protocols.NAME]` in benchwire.toml: a framing, which may build on a preset. */
export const protocolsSection = z
  .record(
    z.string(),
    framingFields.extend({
      /** The built-in protocol to start from. */
      preset: oneOf(PRESET_NAMES).optional(),
    }),
  )
  .superRefine((protocols, context) => {
    for (const [name, { type, preset }] of Object.entries(protocols)) {
      if (["none", ...PRESET_NAMES].includes(name.toLowerCase())) {
        context.addIssue({ code: "custom", path: [name], message: `"${name}" is built in; choose another name` });
      } else if (!type && !preset) {
        context.addIssue({ code: "custom", path: [name], message: "needs a type or a preset" });
      }
    }
  });
export type ProtocolsSection = z.output<typeof protocolsSection>;
