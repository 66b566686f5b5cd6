import * as z from "zod";
import { without } from "../../base/table.ts";
import type { Defaults } from "./schema.ts";

export type Framing = Record<string, unknown>;
type FramingTables = Pick<Defaults, "tx_framing" | "rx_framing" | "rx_parser">;

// serial-mcp refuses a whole file over one value it does not know, so these list exactly what it can read.

const encoding = z.enum(["utf8", "hex", "base64"]).optional();
const flag = z.boolean().optional();
const parserType = z.enum(["at_command", "json_lines", "shell_prompt", "raw", "nmea", "modbus_ascii"]);

const parser = z.union([
  parserType.transform((type) => ({ type })),
  z.strictObject({ type: parserType, validate: flag, custom_prompt: z.string().optional() }),
]);

const common = z.strictObject({
  include_terminators: flag,
  skip_empty: flag,
  max_frames: z.int().positive().optional(),
  parser: parser.optional(),
});

const portableFraming = z.discriminatedUnion("type", [
  common.extend({
    type: z.literal("line"),
    ending: z.enum(["auto", "lf", "cr", "crlf"]).optional(),
    send_ending: z.enum(["lf", "cr", "crlf"]).optional(),
  }),
  common.extend({ type: z.literal("delimiter"), delimiter: z.string(), delimiter_encoding: encoding }),
  common.extend({
    type: z.literal("length_prefixed"),
    prefix_size: z.literal([1, 2, 4]),
    endianness: z.enum(["big", "little"]).optional(),
    initial_offset: z.int().nonnegative().optional(),
  }),
  common.extend({
    type: z.literal("start_end"),
    start: z.union([z.array(z.string()), z.string().transform((start) => [start])]),
    end: z.string(),
    marker_encoding: encoding,
    include_markers: flag,
  }),
  common.extend({ type: z.enum(["slip", "cobs"]) }),
]);

const parserAlone = z.strictObject({ parser });

const RX_ONLY = ["include_terminators", "skip_empty", "max_frames", "initial_offset", "include_markers"];

const TABLE_KEYS = portableFraming.options.flatMap(({ shape }) => Object.keys(shape));
const PARSER_KEYS = ["type", "validate", "custom_prompt"];

/** Keeps only `keys`, since serial-mcp ignores the others. */
function only(table: Framing | undefined, keys: string[]): Framing | undefined {
  return table && Object.fromEntries(Object.entries(table).filter(([key]) => keys.includes(key)));
}

/** Undefined unless serial-mcp can hold all of it: half a framing, such as one without its checksum, is wrong. */
export function framingToTables(framing: Framing): FramingTables | undefined {
  const { data } = portableFraming.safeParse(framing);
  if (!data) {
    const alone = parserAlone.safeParse(framing).data;
    return alone && { rx_parser: alone.parser };
  }
  const rx_framing = without(data, "parser", "send_ending");
  const received = { rx_framing, rx_parser: data.parser };
  if (data.type !== "line") return { ...received, tx_framing: without(rx_framing, ...RX_ONLY) };
  const ending = data.send_ending ?? data.ending ?? "auto";
  return ending === "auto" ? received : { ...received, tx_framing: { type: "line", ending } };
}

/** Where the two directions differ by more than a line's ending, the receiving one is used. */
export function framingFromTables({ tx_framing, rx_framing, rx_parser }: FramingTables): Framing | undefined {
  if (!tx_framing && !rx_framing && !rx_parser) return undefined;
  const table = rx_framing ?? without(tx_framing ?? {}, "ending");
  const framing: Framing = { ...only(table, TABLE_KEYS), parser: only(rx_parser, PARSER_KEYS) };
  if (framing.type === "line" && tx_framing?.ending !== framing.ending) framing.send_ending = tx_framing?.ending;
  return framing;
}
