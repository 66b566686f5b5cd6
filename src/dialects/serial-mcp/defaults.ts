import type { ReconnectPolicy } from "../../connection/port/reconnector.ts";
import type { PortSettings } from "../../connection/settings.ts";
import type { Defaults, Profile } from "../../devices/profiles/schema.ts";
import type { SettingsChanges } from "../../devices/profiles/settings.ts";
import { ignoringUnknown, readArguments, type Values } from "../../tools/arguments.ts";
import type { Fields } from "../../tools/tool.ts";
import type { LineSettings } from "../../transport/transport.ts";
import { type LINE, PROFILE_SETTINGS } from "./arguments.ts";
import { checkFramings } from "./framing.ts";

type Line = Values<typeof LINE>;
type GivenSettings = Values<typeof PROFILE_SETTINGS>;

const BUILT_IN = {
  rx_buffer_size: 262_144,
  max_buffered_bytes: 32_768,
  poll_interval_ms: 200,
  reconnect_policy: PROFILE_SETTINGS.reconnect_policy.read({}, "reconnect_policy"),
  log_capacity: 1024,
  log_enabled: true,
};

export type ProfileSettings = GivenSettings & typeof BUILT_IN;

const UNSET = { tx_framing: null, rx_framing: null, rx_parser: null, protocol: null };

export function profileSettingsOf(defaults: Defaults): ProfileSettings {
  return {
    ...BUILT_IN,
    ...readArguments(ignoringUnknown(PROFILE_SETTINGS), defaults, "profile", "The profile's "),
  };
}

/** Without a floor, a policy with no delay would take a whole core. */
const MIN_RECONNECT_DELAY_MS = 10;

/** serial-mcp's exponential backoff. A `max_attempts` of 0 is no limit. */
export function reconnectPolicyOf(settings: ProfileSettings["reconnect_policy"]): ReconnectPolicy {
  const { enabled, max_attempts, initial_delay_ms, max_delay_ms, backoff_multiplier } = settings;
  return {
    enabled,
    delayMs(failures) {
      if (!enabled || (max_attempts > 0 && failures >= max_attempts)) return undefined;
      return Math.max(
        MIN_RECONNECT_DELAY_MS,
        Math.min(max_delay_ms, initial_delay_ms * backoff_multiplier ** failures || 0),
      );
    },
  };
}

export function nativeLine({ baud_rate, data_bits, stop_bits, parity, flow_control }: Line): Partial<LineSettings> {
  const line = {
    baud: baud_rate,
    data_bits: data_bits && Number(data_bits),
    stop_bits: stop_bits && Number(stop_bits),
  };
  return Object.fromEntries(Object.entries({ ...line, parity, flow_control }).filter(([, value]) => value));
}

export function lineFields({ baud, data_bits, stop_bits, parity, flow_control }: PortSettings): Fields {
  return { baud_rate: baud, data_bits: `${data_bits}`, stop_bits: `${stop_bits}`, parity, flow_control };
}

/**
 * Picks the settings that a profile stores under their own names. As in a call, protocol none clears every framing that
 * is not given with it.
 */
export function toStore(given: GivenSettings): NonNullable<SettingsChanges["stored"]> {
  checkFramings(given);
  const stored = Object.fromEntries(Object.entries(given).filter(([key]) => key in PROFILE_SETTINGS));
  return given.protocol?.type === "none" ? { ...UNSET, ...stored, protocol: null } : stored;
}

/** Returns every key, so that saving over a profile leaves nothing of the old one. */
export function allToStore(settings: ProfileSettings): NonNullable<SettingsChanges["stored"]> {
  return { ...UNSET, ...settings };
}

export function defaultsFields({ benchwire: _, ...defaults }: Defaults): Fields {
  return { name: null, ...UNSET, ...BUILT_IN, ...JSON.parse(JSON.stringify(defaults)) };
}

export function profileFields({ name, selector, defaults, metadata, revisions = [] }: Profile): Fields {
  return {
    name,
    selector,
    defaults: defaultsFields(defaults),
    metadata,
    revisions: revisions.map((revision) => ({ ...revision, defaults: defaultsFields(revision.defaults) })),
  };
}
