import { EXAMPLE_LINES, lineUnder } from "../../base/config-examples.ts";
// Which debug probe belongs to which port.
import { BenchError, invalidArgument } from "../../base/errors.ts";
import { type Address, addressOf, sameAddress } from "../../connection/port/address.ts";
import { knownBoard } from "../../devices/boards.ts";
import type { ProbeInfo } from "../../devices/probes.ts";
import type { ProbeSection, ProbeSettings } from "../../firmware/probe-settings.ts";

/** What a choice is made from. */
export interface ProbeFacts {
  sections: readonly ProbeSection[];
  /** What the toolchain's build describes. */
  described?: ProbeSettings;
  attached: readonly ProbeInfo[];
  projectDir: string;
}

export interface ProbeChoice {
  /** With the `serial_number` of the probe to use, where one is known. */
  settings: ProbeSettings;
  section?: ProbeSection;
  /** Where the section's `port` is. */
  console?: Address;
  /** The attached probes that this may be. */
  candidates: ProbeInfo[];
  /** Equal for all ports that use one probe. */
  key: string;
  /** Why the probe must not be used: it may be another board's. */
  refusal?: BenchError;
}

const PROBE_URL = /^(?:probe:\/\/|rtt:\/\/(\d{1,2})?)(?:\?serial_number=([^&#]+))?$/;

/** What OpenOCD's stock files, or a server's name, say of the kind of probe. */
const KINDS: readonly [RegExp, RegExp][] = [
  [/st-?link|st_nucleo|stm32\w*disco/i, /^ST-Link/],
  [/j-?link/i, /^J-Link/],
  [/cmsis-dap/i, /DAP|Raspberry|KitProg|XDS110|Nu-Link/],
  [/esp_usb_(?:jtag|bridge)|esp32\w*-(?:builtin|bridge)/i, /^Espressif/],
];
const CHOOSES_ITSELF = /adapter serial|adapter usb location|(?:hla|ftdi|cmsis_dap)_serial|(?:jlink|st-link) serial/;

export function isProbeUrl({ scheme }: Pick<Address, "scheme">): boolean {
  return scheme === "rtt" || scheme === "probe";
}

export function parseProbeUrl(port: string): { channel: number; serial?: string } {
  const parts = PROBE_URL.exec(port);
  if (!parts) {
    throw invalidArgument(
      `${port} is not a probe's port.`,
      "Give probe://, rtt:// or rtt://CHANNEL. ?serial_number=NUMBER chooses among several probes.",
    );
  }
  return { channel: Number(parts[1] ?? 0), serial: new URL(port).searchParams.get("serial_number")?.toUpperCase() };
}

/** A J-Link's USB serial number has leading zeros that its label and its tools leave out. */
const plainSerial = (serial: string): string => serial.toUpperCase().replace(/^0+/, "");

export function sameSerial(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && b !== undefined && plainSerial(a) === plainSerial(b);
}

/** The probe that provides this very serial port. */
export function probeOfPort(address: Address | undefined, attached: readonly ProbeInfo[]): ProbeInfo | undefined {
  return attached.find(({ ports }) => address?.info && ports.includes(address.info.port));
}

interface Entry {
  section: ProbeSection;
  console?: Address;
  serial?: string;
}

async function entriesOf({ sections, attached, projectDir }: ProbeFacts): Promise<Entry[]> {
  return Promise.all(
    sections.map(async (section) => {
      const console = section.port === undefined ? undefined : await addressOf(section.port, projectDir);
      const inUrl = console && isProbeUrl(console) ? parseProbeUrl(console.port).serial : undefined;
      const serial = section.serial_number ?? inUrl ?? probeOfPort(console, attached)?.serial_number;
      return { section, console, serial };
    }),
  );
}

/** A section that names its own server or files replaces the toolchain's probe. Any other adds to it. */
export function probeSettingsOf(
  section: ProbeSection | undefined,
  described: ProbeSettings | undefined,
): ProbeSettings {
  if (!section) return { server: "openocd", ...described };
  const replaces = section.address || section.config || (section.server && section.server !== described?.server);
  const base = replaces ? { gdb: described?.gdb } : described;
  return { ...base, ...section, server: section.server ?? (replaces ? undefined : described?.server) ?? "openocd" };
}

function ofItsKind(settings: ProbeSettings, attached: readonly ProbeInfo[]): ProbeInfo[] {
  const { server, config = [], commands = [], args = [] } = settings;
  const files = [...config, ...commands, ...args].map((word) => word.split(/[\\/]/).at(-1));
  const words = [server, ...files].join(" ");
  const kinds = KINDS.filter(([inSettings]) => inSettings.test(words));
  return attached.filter(({ name }) => kinds.length === 0 || kinds.some(([, inName]) => inName.test(name)));
}

function listed(probes: readonly ProbeInfo[]): string {
  return probes.map(({ name, serial_number = "no serial number" }) => `${name} ${serial_number}`).join(", ");
}

/** `serial` is what the port itself says of its probe. */
function entryFor(address: Address, serial: string | undefined, entries: Entry[]): Entry | undefined {
  const [only, second] = entries;
  const byPort = entries.find(({ console }) => console && sameAddress(console, address));
  const bySerial = entries.find((entry) => sameSerial(entry.serial, serial));
  // An Uno or Mega has no debug port, so it is some other board on the desk.
  const avr = address.info && knownBoard(address.info)?.reset === "arduino";
  const serves = (entry: Entry): boolean =>
    isProbeUrl(address) || (!avr && (!entry.console || isProbeUrl(entry.console)));
  return byPort ?? bySerial ?? (only && !second && serves(only) ? only : undefined);
}

/** Undefined if the port has no probe. Opens nothing. */
export async function chooseProbe(address: Address, facts: ProbeFacts): Promise<ProbeChoice | undefined> {
  const { attached, described } = facts;
  const byUrl = isProbeUrl(address);
  const named = byUrl ? parseProbeUrl(address.port).serial : probeOfPort(address, attached)?.serial_number;
  const entries = await entriesOf(facts);
  const entry = entryFor(address, named, entries);
  const unchosen = byUrl && !entry && entries.length > 0;
  if (!entry && !described && !unchosen) return undefined;

  const settings = probeSettingsOf(entry?.section, described);
  const wanted = entry?.serial ?? named ?? settings.serial_number;
  const candidates = wanted
    ? attached.filter(({ serial_number }) => sameSerial(serial_number, wanted))
    : ofItsKind(settings, attached);
  // OpenOCD compares letter for letter, and a URL has lost its letter case.
  settings.serial_number = wanted && (candidates[0]?.serial_number ?? wanted);
  const identity = wanted ?? (candidates.length === 1 ? candidates[0]?.serial_number : undefined);
  const key = settings.address ?? (identity ? plainSerial(identity) : `port ${entry?.section.port}`);
  const choice = { settings, section: entry?.section, console: entry?.console, candidates, key };

  const refuse = (message: string, hint: string): ProbeChoice => ({
    ...choice,
    refusal: new BenchError("ambiguous_probe", message, hint),
  });
  if (unchosen) {
    const ways = entries.map(({ serial, section }) =>
      serial ? `${address.scheme}://?serial_number=${serial}` : section.port,
    );
    return refuse(`${address.port} fits none of the [[probe]] tables alone.`, `Use one of ${ways.join(", ")}.`);
  }
  const declared = entry?.console && sameAddress(entry.console, address);
  if (named && !sameSerial(named, wanted) && !declared) {
    return refuse(
      `${address.port} belongs to the probe ${named}, but [probe] names ${wanted}.`,
      `Name that probe's port. If it is wired to this board, set ${lineUnder("probe", `port = ${JSON.stringify(address.port)}`)}.`,
    );
  }
  const choosesItself = settings.address || CHOOSES_ITSELF.test([settings.commands, settings.args].join());
  if (!wanted && candidates.length > 1 && !choosesItself) {
    return refuse(
      `Several probes are attached, and nothing says which is this board's: ${listed(candidates)}.`,
      `Set ${EXAMPLE_LINES.serialNumber}, or name a probe's own serial port or ${byUrl ? address.scheme : "rtt"}://?serial_number=NUMBER.`,
    );
  }
  return choice;
}
