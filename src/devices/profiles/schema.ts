import * as z from "zod";
import { RESET_STYLES } from "../reset.ts";

// The file format is serial-mcp's. Every table is loose, so that keys only it uses survive a rewrite.

export const SCHEMA_VERSION = 2;

const count = z.int().nonnegative();
const table = z.record(z.string(), z.unknown());
const tagged = z.looseObject({ type: z.string() });

/** serial-mcp spells numbers as strings here, and ignores letter case. */
function caseInsensitiveEnum<const Values extends readonly string[]>(values: Values): z.ZodType<Values[number]> {
  return z.preprocess((value) => String(value).toLowerCase(), z.enum(values)) as z.ZodType<Values[number]>;
}

export const selectorSchema = z.strictObject({
  /** The USB vendor ID. */
  vid: count.max(0xffff).optional(),
  /** The USB product ID. */
  pid: count.max(0xffff).optional(),
  /** The USB serial number. */
  serial_number: z.string().optional(),
  /** The USB manufacturer string. */
  manufacturer: z.string().optional(),
  /** The USB product string. */
  product: z.string().optional(),
  /** The USB interface number. */
  interface: count.max(0xff).optional(),
  /** A glob for the port's path. */
  port_pattern: z.string().optional(),
  /** A glob for its `description`. */
  description_pattern: z.string().optional(),
  /** The bus that it is on. */
  transport: z.enum(["usb", "pci", "bluetooth", "unknown"]).optional(),
  /** Its hardware ID, as serial-mcp writes it. */
  hardware_id: z.string().optional(),
});

const defaultsSchema = z.looseObject({
  baud_rate: z.uint32().positive().default(115_200),
  data_bits: caseInsensitiveEnum(["5", "6", "7", "8"]).default("8"),
  stop_bits: caseInsensitiveEnum(["1", "2"]).default("1"),
  parity: caseInsensitiveEnum(["none", "odd", "even"]).default("none"),
  flow_control: caseInsensitiveEnum(["none", "software", "hardware"]).default("none"),
  name: z.string().optional(),
  tx_framing: tagged.optional(),
  rx_framing: tagged.optional(),
  rx_parser: tagged.optional(),
  protocol: tagged.optional(),
  /** Settings that serial-mcp cannot express. It ignores this table. */
  benchwire: z
    .looseObject({
      eol: z.enum(["cr", "lf", "crlf"]).optional(),
      prompt: z.string().optional(),
      reset_style: z.enum(RESET_STYLES).optional(),
      protocol: z.string().optional(),
      framing: table.optional(),
    })
    .optional(),
});

const contents = { selector: selectorSchema.loose().prefault({}), defaults: defaultsSchema.prefault({}) };

const profileSchema = z.looseObject({
  name: z.string(),
  ...contents,
  metadata: z
    .looseObject({
      /** Benchwire made the profile unasked. */
      generated: z.boolean().default(false),
      /** The current revision. */
      revision: count.default(0),
      /** When it was made, in Unix time. */
      created_at_ms: count.optional(),
      /** When it last changed. */
      updated_at_ms: count.optional(),
      /** When it was last used. */
      last_used_at_ms: count.optional(),
      /** How often it was used. */
      use_count: count.default(0),
    })
    .prefault({}),
  revisions: z.array(z.looseObject({ revision: count, saved_at_ms: count, ...contents })).optional(),
});

export const fileSchema = z.looseObject({
  schema_version: z
    .int()
    .positive("versions start at 1.")
    .max(SCHEMA_VERSION, `the file is newer than this Benchwire, which reads up to version ${SCHEMA_VERSION}.`)
    .default(1),
  profile: z.array(profileSchema).prefault([]),
});

/** The ports that a profile applies to. All fields that are given must match. @shared Selector */
export type Selector = z.output<typeof selectorSchema>;
export type Defaults = z.output<typeof defaultsSchema>;
export type Profile = z.output<typeof profileSchema>;
export type ProfileFile = z.output<typeof fileSchema>;

export function builtInDefaults(): Defaults {
  return defaultsSchema.parse({});
}
