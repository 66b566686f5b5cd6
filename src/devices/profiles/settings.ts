import { isDeepStrictEqual } from "node:util";
import type { LineSettings } from "../../transport/transport.ts";
import type { ResetStyle } from "../reset.ts";
import { type Framing, framingFromTables, framingToTables } from "./framing.ts";
import type { Defaults } from "./schema.ts";

/** The settings that a profile holds. @shared Stored settings */
export interface StoredSettings extends Partial<LineSettings> {
  /** The line ending that is sent. */
  eol?: "cr" | "lf" | "crlf";
  /** The regex that `exec` waits for. */
  prompt?: string;
  /** The protocol's name. */
  protocol?: string;
  /** The wire format, with the fields of a framing. */
  framing?: Framing;
  /** The sequence of control lines that resets the board. */
  reset_style?: ResetStyle;
  /** What connections to the device are named after. */
  name?: string;
}

type OptionalKey = Exclude<keyof StoredSettings, keyof LineSettings>;

/** What is omitted stays as it is. `null` forgets a setting, as "none" does for `protocol`. */
export type SettingsChanges = Partial<LineSettings> & { [Key in OptionalKey]?: StoredSettings[Key] | null } & {
  /** Keys of `defaults` as the file spells them. They beat the other changes. */
  stored?: Record<string, unknown>;
};

const PORTABLE_PRESETS = ["at_command", "json_lines", "ndjson", "slip", "cobs", "nmea0183", "modbus_ascii"];

const FORGET_ALL: Record<OptionalKey, null> = {
  eol: null,
  prompt: null,
  protocol: null,
  framing: null,
  reset_style: null,
  name: null,
};

/** Without undefined values and with ordinary prototypes, so that equal data compares equal. */
function plain<T extends object>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

export function sameDefaults(a: Defaults, b: Defaults): boolean {
  return isDeepStrictEqual(plain(a), plain(b));
}

export function settingsOf(defaults: Defaults): StoredSettings {
  const own = defaults.benchwire;
  return plain({
    baud: defaults.baud_rate,
    data_bits: Number(defaults.data_bits) as LineSettings["data_bits"],
    parity: defaults.parity,
    stop_bits: Number(defaults.stop_bits) as LineSettings["stop_bits"],
    flow_control: defaults.flow_control,
    eol: own?.eol,
    prompt: own?.prompt,
    protocol: own?.protocol ?? defaults.protocol?.type,
    framing: own?.framing ?? framingFromTables(defaults),
    reset_style: own?.reset_style,
    name: defaults.name,
  });
}

/** Rewrites only the settings that really change, which leaves alone what `settingsOf` could not express. */
export function withChanges(defaults: Defaults, changes: SettingsChanges): Defaults {
  const current = settingsOf(defaults);
  const given = plain(changes);
  const differs = (key: OptionalKey): boolean => key in given && !isDeepStrictEqual(given[key], current[key]);
  const own = { ...defaults.benchwire };
  const next: Defaults = {
    ...defaults,
    baud_rate: given.baud ?? defaults.baud_rate,
    data_bits: `${given.data_bits ?? defaults.data_bits}`,
    stop_bits: `${given.stop_bits ?? defaults.stop_bits}`,
    parity: given.parity ?? defaults.parity,
    flow_control: given.flow_control ?? defaults.flow_control,
  };
  if (differs("name")) next.name = given.name ?? undefined;
  if (differs("eol")) own.eol = given.eol ?? undefined;
  if (differs("prompt")) own.prompt = given.prompt ?? undefined;
  if (differs("reset_style")) own.reset_style = given.reset_style ?? undefined;
  if (differs("protocol")) {
    const type = given.protocol && given.protocol !== "none" ? given.protocol : undefined;
    next.protocol = type && PORTABLE_PRESETS.includes(type) ? { type } : undefined;
    own.protocol = next.protocol ? undefined : type;
  }
  if (differs("framing")) {
    const tables = given.framing ? framingToTables(given.framing) : undefined;
    next.tx_framing = tables?.tx_framing;
    next.rx_framing = tables?.rx_framing;
    next.rx_parser = tables?.rx_parser;
    own.framing = tables ? undefined : (given.framing ?? undefined);
  }
  next.benchwire = Object.values(own).some((value) => value !== undefined) ? own : undefined;
  for (const [key, value] of Object.entries(given.stored ?? {})) next[key] = value ?? undefined;
  return next;
}

/** As `withChanges`, but what `settings` omits is forgotten. */
export function withSettings(defaults: Defaults, settings: SettingsChanges): Defaults {
  return withChanges(defaults, { ...FORGET_ALL, ...plain(settings) });
}
