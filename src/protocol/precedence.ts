import { invalidArgument } from "../base/errors.ts";
import {
  type FramingSpec,
  type FramingType,
  type ParserSpec,
  PRESET_NAMES,
  type PresetName,
  type ProtocolsSection,
} from "./framing-spec.ts";

export interface ProtocolChoice {
  protocol?: string;
  framing?: FramingSpec;
}

const PRESETS: Record<PresetName, FramingSpec> = {
  at_command: { type: "line", send_ending: "cr", skip_empty: true, parser: { type: "at_command" } },
  json_lines: { type: "line", send_ending: "lf", parser: { type: "json_lines" } },
  ndjson: { type: "line", send_ending: "lf", skip_empty: true, parser: { type: "json_lines" } },
  slip: { type: "slip", parser: { type: "raw" } },
  cobs: { type: "cobs", parser: { type: "raw" } },
  nmea0183: { type: "nmea", parser: { type: "nmea", validate: true } },
  modbus_ascii: { type: "modbus_ascii", parser: { type: "modbus_ascii", validate: true } },
  modbus_rtu: { type: "modbus_rtu", parser: { type: "modbus_rtu", validate: true } },
};

const OWN_PARSERS: Partial<Record<FramingType, ParserSpec>> = {
  nmea: PRESETS.nmea0183.parser,
  modbus_ascii: PRESETS.modbus_ascii.parser,
  modbus_rtu: PRESETS.modbus_rtu.parser,
};

interface Resolved {
  name?: string;
  spec: FramingSpec;
}

/**
 * Applies one layer of settings. A `type` resets the framing with its options and checksum, but inherits the parser.
 */
function overlay(base: Resolved, layer: FramingSpec, name?: string): Resolved {
  const given: FramingSpec = Object.fromEntries(Object.entries(layer).filter(([, value]) => value !== undefined));
  if (given.type) {
    // The RTU parser reads only its own frames.
    const inherited = base.spec.parser?.type === "modbus_rtu" ? undefined : base.spec.parser;
    return { name: name ?? given.type, spec: { parser: OWN_PARSERS[given.type] ?? inherited, ...given } };
  }
  const chosenEnding = given.ending && given.ending !== "auto" ? { send_ending: undefined } : undefined;
  return { name: name ?? base.name, spec: { ...base.spec, ...chosenEnding, ...given } };
}

function withProtocol(base: Resolved, name: string, named: ProtocolsSection): Resolved {
  const own = Object.hasOwn(named, name) ? named[name] : undefined;
  if (own) {
    const { preset, ...spec } = own;
    return overlay({ spec: preset ? PRESETS[preset] : {} }, spec, name);
  }
  if (name.toLowerCase() === "none") return { spec: {} };
  const preset = PRESET_NAMES.find((candidate) => candidate === name.toLowerCase());
  if (preset) return overlay(base, PRESETS[preset], preset);
  throw invalidArgument(
    `There is no protocol named "${name}".`,
    `Use ${[...PRESET_NAMES, ...Object.keys(named)].join(", ")} or none, or describe it with framing.`,
  );
}

/**
 * Merges the settings. From weakest to strongest: the connection's protocol, its framing, the call's protocol, its
 * framing.
 */
export function resolveSpec(call: ProtocolChoice, connection: ProtocolChoice, named: ProtocolsSection): Resolved {
  let resolved: Resolved = { spec: {} };
  // A protocol sets both framing and parser, so one in the call replaces all of the connection's settings.
  for (const { protocol, framing } of call.protocol === undefined ? [connection, call] : [call]) {
    if (protocol !== undefined) resolved = withProtocol(resolved, protocol, named);
    if (framing) resolved = overlay(resolved, framing);
  }
  return resolved;
}
