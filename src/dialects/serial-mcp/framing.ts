import { invalidArgument } from "../../base/errors.ts";
import { LINE_ENDINGS } from "../../connection/settings.ts";
import { type FramingType, framingSpec } from "../../protocol/framing-spec.ts";
import { framingOptions, type Protocol, resolveProtocol } from "../../protocol/protocol.ts";
import { checkedBy } from "../../tools/arguments.ts";
import { decoded, type Framings, type PRESET_TYPES } from "./arguments.ts";

type Field = Exclude<keyof Framings, "protocol">;

const LINES = { type: "line" } as const;
const JSON_LINES: Framings = { tx_framing: { ...LINES, ending: "lf" }, rx_parser: { type: "json_lines" } };
const COLON_TO_CRLF: Framings["tx_framing"] & Framings["rx_framing"] = { type: "start_end", start: [":"], end: "\r\n" };

/** serial-mcp's presets. Benchwire's presets of the same names differ: they end a wait at a reply, and add an LRC. */
const PRESETS: Record<(typeof PRESET_TYPES)[number], Framings> = {
  at_command: { tx_framing: { ...LINES, ending: "cr" }, rx_framing: LINES, rx_parser: { type: "at_command" } },
  json_lines: { ...JSON_LINES, rx_framing: LINES },
  ndjson: { ...JSON_LINES, rx_framing: { ...LINES, skip_empty: true } },
  slip: { tx_framing: { type: "slip" }, rx_framing: { type: "slip" }, rx_parser: { type: "raw" } },
  cobs: { tx_framing: { type: "cobs" }, rx_framing: { type: "cobs" }, rx_parser: { type: "raw" } },
  nmea0183: {
    tx_framing: { type: "nmea" },
    rx_framing: { type: "start_end", start: ["$", "!"], end: "\r\n" },
    rx_parser: { type: "nmea", validate: true },
  },
  modbus_ascii: {
    tx_framing: COLON_TO_CRLF,
    rx_framing: COLON_TO_CRLF,
    rx_parser: { type: "modbus_ascii", validate: true },
  },
};

/**
 * Takes a field from the first layer that has it: the call, the call's preset, the connection, the connection's preset.
 */
function resolved<Name extends Field>(name: Name, layers: Framings[]): Framings[Name] {
  for (const layer of layers) {
    const preset = layer.protocol?.type;
    if (layer[name] || preset === "none") return layer[name];
    if (preset) return PRESETS[preset][name];
  }
  return undefined;
}

/** As serial-mcp does, this ignores the options of other framing types. */
function protocolOf(framing: { type: FramingType; [option: string]: unknown }, name: Field): Protocol | undefined {
  const own = Object.fromEntries(framingOptions(framing.type).map((option) => [option, framing[option]]));
  return resolveProtocol({ framing: checkedBy(framingSpec).read(own, name) }, {}, {});
}

/** The bytes before and after the data, for a framing that only adds markers. */
function markersOf(framing: NonNullable<Framings["tx_framing"]>): [Buffer, Buffer] | undefined {
  const { type, ending = "lf", delimiter = "", start: [start = ""] = [], end = "" } = framing;
  const { delimiter_encoding = "utf8", marker_encoding = "utf8" } = framing;
  if (type === "line") return [Buffer.of(), Buffer.from(LINE_ENDINGS[ending])];
  if (type === "delimiter") return [Buffer.of(), decoded(delimiter, delimiter_encoding, "delimiter")];
  if (type !== "start_end") return undefined;
  return [decoded(start, marker_encoding, "start"), decoded(end, marker_encoding, "end")];
}

/** Returns the function that frames data. Like serial-mcp's, it also takes data that holds the frame's own markers. */
export function txFramer(...layers: Framings[]): Protocol["encode"] | undefined {
  const framing = resolved("tx_framing", layers);
  if (framing?.type === "line" && !framing.ending)
    throw invalidArgument("tx_framing of type line needs ending.", "Give lf, cr or crlf.");
  const protocol = framing && protocolOf(framing, "tx_framing");
  const markers = framing && markersOf(framing);
  return markers ? (payload) => Buffer.concat([markers[0], payload, markers[1]]) : protocol?.encode;
}

export interface RxProtocol {
  protocol?: Protocol;
  /** True if frames are reported with `parsed`, even if that says only "raw". */
  parses: boolean;
}

export function rxProtocol(...layers: Framings[]): RxProtocol {
  const [framing, parser] = [resolved("rx_framing", layers), resolved("rx_parser", layers)];
  if (!framing) return { parses: false };
  const ownParser = parser?.type === "shell_prompt" ? parser : parser && { ...parser, custom_prompt: undefined };
  // serial-mcp checks the count after it has a frame, so 0 acts as 1.
  const max_frames = framing.max_frames === 0 ? 1 : framing.max_frames;
  return {
    protocol: protocolOf({ ...framing, max_frames, parser: ownParser }, "rx_framing"),
    parses: parser !== undefined,
  };
}

/** Checks framings before they are stored, because serial-mcp rejects its whole file if it cannot read one. */
export function checkFramings(framings: Framings): void {
  txFramer(framings);
  rxProtocol(framings);
}
