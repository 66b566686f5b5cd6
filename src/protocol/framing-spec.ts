import * as z from "zod";
import { reportOf } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import { unquoted } from "../base/unquoted.ts";
import { algorithmNamed } from "./checksums.ts";
import { PAYLOAD_ENCODINGS } from "./payload.ts";

export const MAX_FRAME_BYTES = 1024 * 1024;
const MAX_MARKER_CHARACTERS = 256;
const MAX_START_MARKERS = 16;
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
    algorithm: algorithmName,
    byte_order: byteOrder.optional(),
    format: oneOf(["binary", "hex"]).optional(),
    separator: marker.optional(),
    skip: integer(0, MAX_FRAME_BYTES).optional(),
    include_header: flag.optional(),
    in_length: flag.optional(),
  }),
);

const parserSpec = z.preprocess(
  asObject("type"),
  fields({
    type: oneOf(PARSER_TYPES),
    validate: flag.optional(),
    custom_prompt: z.string().min(1).max(MAX_PROMPT_CHARACTERS).optional(),
  }),
);
export type ParserSpec = z.output<typeof parserSpec>;

const framingFields = fields({
  type: oneOf(FRAMING_TYPES).optional(),
  ending: oneOf(["auto", "lf", "cr", "crlf"]).optional(),
  send_ending: oneOf(["lf", "cr", "crlf"]).optional(),
  delimiter: marker.optional(),
  delimiter_encoding: oneOf(PAYLOAD_ENCODINGS).optional(),
  prefix_size: z.preprocess(unquoted, z.literal([1, 2, 4])).optional(),
  endianness: byteOrder.optional(),
  initial_offset: integer(0, MAX_FRAME_BYTES).optional(),
  start: z.preprocess(asList, z.array(marker).min(1).max(MAX_START_MARKERS)).optional(),
  end: marker.optional(),
  marker_encoding: oneOf(PAYLOAD_ENCODINGS).optional(),
  include_markers: flag.optional(),
  echo: flag.optional(),
  include_terminators: flag.optional(),
  skip_empty: flag.optional(),
  max_frames: integer(1, Number.MAX_SAFE_INTEGER).optional(),
  max_length: integer(1, MAX_FRAME_BYTES).optional(),
  awaits_reply: flag.optional(),
  checksum: checksumSpec.optional(),
  parser: parserSpec.optional(),
});

export const framingSpec = z.preprocess(asObject("type"), framingFields);
export type FramingSpec = z.output<typeof framingSpec>;

/** A framing as a caller may write it, with a bare name in place of an object. */
export type FramingInput =
  | FramingType
  | (Omit<FramingSpec, "start" | "checksum" | "parser"> & {
      start?: string | string[];
      checksum?: string | FramingSpec["checksum"];
      parser?: ParserType | ParserSpec;
    });

/** `[protocols.NAME]` in benchwire.toml: a framing, which may build on a preset. */
export const protocolsSection = z
  .record(z.string(), framingFields.extend({ preset: oneOf(PRESET_NAMES).optional() }))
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
