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
  vid: count.max(0xffff).optional(),
  pid: count.max(0xffff).optional(),
  serial_number: z.string().optional(),
  manufacturer: z.string().optional(),
  product: z.string().optional(),
  interface: count.max(0xff).optional(),
  port_pattern: z.string().optional(),
  description_pattern: z.string().optional(),
  transport: z.enum(["usb", "pci", "bluetooth", "unknown"]).optional(),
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
      generated: z.boolean().default(false),
      revision: count.default(0),
      created_at_ms: count.optional(),
      updated_at_ms: count.optional(),
      last_used_at_ms: count.optional(),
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

export type Selector = z.output<typeof selectorSchema>;
export type Defaults = z.output<typeof defaultsSchema>;
export type Profile = z.output<typeof profileSchema>;
export type ProfileFile = z.output<typeof fileSchema>;

export function builtInDefaults(): Defaults {
  return defaultsSchema.parse({});
}
