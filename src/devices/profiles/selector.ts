import { globToRegex } from "../../base/glob.ts";
import type { PortInfo } from "../port-info.ts";
import { type Selector, selectorSchema } from "./schema.ts";

const EXACT_FIELDS = [
  "vid",
  "pid",
  "serial_number",
  "manufacturer",
  "product",
  "interface",
  "transport",
  "hardware_id",
] as const;

/** How a glob spells a wildcard that stands for itself. */
const ESCAPED_WILDCARD = /\[([*?[])\]/g;

async function globMatches(glob: string | undefined, texts: (string | undefined)[]): Promise<boolean> {
  if (glob === undefined) return true;
  const { RE2JS } = await import("re2js");
  try {
    const regex = RE2JS.compile(globToRegex(glob));
    return texts.some((text) => text !== undefined && regex.matches(text));
  } catch {
    // A malformed range such as [z-a] matches nothing, in serial-mcp too.
    return false;
  }
}

export async function selects(selector: Selector, port: PortInfo): Promise<boolean> {
  return (
    EXACT_FIELDS.every((field) => selector[field] === undefined || selector[field] === port[field]) &&
    (await globMatches(selector.port_pattern, [port.port, port.stable_path])) &&
    (await globMatches(selector.description_pattern, [port.description]))
  );
}

export function isEmpty(selector: Selector): boolean {
  return selectorSchema.keyof().options.every((field) => selector[field] === undefined);
}

/** The smallest selector for a USB port, so that new firmware with another product name keeps its profile. */
export function identitySelector(port: PortInfo): Selector {
  const { vid, pid, serial_number, transport } = port;
  return { vid, pid, serial_number, interface: port.interface, transport };
}

export function selectorFor(port: PortInfo | undefined, path: string): Selector {
  if (port?.vid === undefined) return { port_pattern: path.replace(/[*?[]/g, "[$&]") };
  const { manufacturer, product, hardware_id } = port;
  return { ...identitySelector(port), manufacturer, product, hardware_id };
}

/** The path of a selector that names one and asks nothing else. Such a port need not be discoverable. */
export function literalPath({ port_pattern, ...others }: Selector): string | undefined {
  if (!port_pattern || !isEmpty(others) || /[*?[]/.test(port_pattern.replace(ESCAPED_WILDCARD, ""))) return undefined;
  return port_pattern.replace(ESCAPED_WILDCARD, "$1");
}
