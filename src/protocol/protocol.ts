import { invalidArgument } from "../base/errors.ts";
import type { DecoderOptions, FrameDecoder } from "./decoded.ts";
import { StreamDecoder } from "./decoder.ts";
import type { FramingSpec, FramingType, ParserSpec, ParserType, ProtocolsSection } from "./framing-spec.ts";
import { delimiterFraming, lineFraming } from "./framings/delimited.ts";
import type { Framing } from "./framings/framing.ts";
import { lengthPrefixedFraming } from "./framings/length-prefixed.ts";
import { modbusAsciiFraming } from "./framings/modbus-ascii.ts";
import { modbusRtuFraming } from "./framings/modbus-rtu.ts";
import { nmeaFraming } from "./framings/nmea.ts";
import { startEndFraming } from "./framings/start-end.ts";
import { cobsFraming, slipFraming } from "./framings/stuffed.ts";
import { atCommandParser } from "./parsers/at-command.ts";
import { jsonLinesParser } from "./parsers/json-lines.ts";
import { modbusParser } from "./parsers/modbus.ts";
import { nmeaParser } from "./parsers/nmea.ts";
import type { Parser } from "./parsers/parser.ts";
import { shellPromptParser } from "./parsers/shell-prompt.ts";
import { type ProtocolChoice, resolveSpec } from "./precedence.ts";

export type { Decoded, FrameDecoder } from "./decoded.ts";
export { PRESET_NAMES } from "./framing-spec.ts";

export interface Protocol {
  /** The name of the preset or of the project's protocol, or else the framing's type. */
  name: string;
  type: FramingType;
  /** Adds the checksum and the framing. Refuses a payload that would not arrive as one frame. */
  encode(payload: Buffer): Buffer;
  /** True if the payload's last key replaces the line ending, as Ctrl-Z does for a text message. */
  hasOwnTerminator(payload: Buffer): boolean;
  decoder(options: DecoderOptions): FrameDecoder;
  /** True for a request-and-reply protocol. A decoder that is given the request then marks the reply's last frame. */
  awaitsReply: boolean;
  /** `max_frames`, if the framing gave it. Counting is the caller's job. */
  maxFrames: number | undefined;
}

type Option = keyof FramingSpec;

const COMMON_OPTIONS: Option[] = ["type", "parser", "include_terminators", "skip_empty", "max_frames", "awaits_reply"];
const BODY_OPTIONS: Option[] = ["checksum", "max_length"];

const FRAMINGS: Record<FramingType, { create(spec: FramingSpec): Framing; options: Option[] }> = {
  line: { create: lineFraming, options: ["ending", "send_ending", ...BODY_OPTIONS] },
  delimiter: { create: delimiterFraming, options: ["delimiter", "delimiter_encoding", ...BODY_OPTIONS] },
  length_prefixed: {
    create: lengthPrefixedFraming,
    options: ["prefix_size", "endianness", "initial_offset", ...BODY_OPTIONS],
  },
  start_end: {
    create: startEndFraming,
    options: ["start", "end", "marker_encoding", "include_markers", ...BODY_OPTIONS],
  },
  slip: { create: slipFraming, options: BODY_OPTIONS },
  cobs: { create: cobsFraming, options: BODY_OPTIONS },
  nmea: { create: nmeaFraming, options: ["max_length"] },
  modbus_rtu: { create: modbusRtuFraming, options: ["echo"] },
  modbus_ascii: { create: modbusAsciiFraming, options: ["echo"] },
};

const PARSERS: Record<ParserType, (parser: ParserSpec, framing: FramingSpec) => Parser | undefined> = {
  raw: () => undefined,
  at_command: atCommandParser,
  json_lines: jsonLinesParser,
  shell_prompt: shellPromptParser,
  nmea: nmeaParser,
  modbus_ascii: modbusParser,
  modbus_rtu: modbusParser,
};

function optionsOf(spec: FramingSpec): Option[] {
  return (Object.keys(spec) as Option[]).filter((option) => spec[option] !== undefined);
}

/** The options that a framing of this type takes. */
export function framingOptions(type: FramingType): Option[] {
  return [...COMMON_OPTIONS, ...FRAMINGS[type].options];
}

function refuseForeignOptions(spec: FramingSpec, type: FramingType): void {
  const { options } = FRAMINGS[type];
  const foreign = optionsOf(spec).find((option) => !framingOptions(type).includes(option));
  if (foreign === "checksum") {
    throw invalidArgument(`${type} framing has a checksum of its own.`, "Leave framing.checksum out.");
  }
  if (foreign) {
    throw invalidArgument(`${foreign} is not an option of ${type} framing.`, `Its options are ${options.join(", ")}.`);
  }
  if (spec.parser?.custom_prompt !== undefined && spec.parser.type !== "shell_prompt") {
    throw invalidArgument("custom_prompt belongs to the shell_prompt parser.", "Leave it out, or use that parser.");
  }
}

/** Returns the protocol for a call, or undefined if its bytes are not framed. */
export function resolveProtocol(
  call: ProtocolChoice,
  connection: ProtocolChoice,
  named: ProtocolsSection,
): Protocol | undefined {
  const { name, spec } = resolveSpec(call, connection, named);
  const { type } = spec;
  if (!type) {
    const [orphan] = optionsOf(spec);
    if (!orphan) return undefined;
    throw invalidArgument(
      `framing.${orphan} needs frames to work on, and nothing says how they are framed.`,
      'Add framing.type, such as "line", or name a protocol.',
    );
  }
  refuseForeignOptions(spec, type);
  const parser = spec.parser && PARSERS[spec.parser.type](spec.parser, spec);
  const plain = FRAMINGS[type].create(spec);
  const framing = type === "line" && parser?.adapt ? parser.adapt(plain) : plain;
  return {
    name: name ?? type,
    type,
    encode: framing.encode,
    hasOwnTerminator: (payload) => parser?.hasOwnTerminator?.(payload) ?? false,
    decoder: (options) => new StreamDecoder({ spec, framing, parser }, options),
    awaitsReply: spec.awaits_reply ?? parser?.trackReply !== undefined,
    maxFrames: spec.max_frames,
  };
}
