import { basename } from "node:path";
import { LIMITS } from "../base/limits.ts";
import type { PortInfo } from "../devices/discovery.ts";
import { type Argument, integer, withDefault } from "../tools/arguments.ts";
import type { Reply } from "../tools/tool.ts";

export const baudRate = withDefault(115_200, integer(1, LIMITS.baud));

/** A count that the original does not limit. A larger one than `max` is taken as `max`. */
export function countUpTo(min: number, max: number): Argument<number, false> {
  const count = integer(min, Number.MAX_SAFE_INTEGER);
  return { ...count, read: (value, name) => Math.min(max, count.read(value, name)) };
}

/** A bare string or list, as Python's MCP library returns one. */
export const bareResult = (result: string | unknown[]): Reply => ({ fields: { result } });

export const usbId = (id: number | undefined): string | null =>
  id === undefined ? null : `0x${id.toString(16).padStart(4, "0")}`;

/** A port's description and hardware id, as pyserial formats them. */
export function portLabels(info: PortInfo): { description: string; hwid: string } {
  const { transport, port, product, vid, pid, serial_number, location } = info;
  if (transport !== "usb") return { description: "n/a", hwid: "n/a" };
  const ids = [vid, pid].map((id) => usbId(id)?.slice(2).toUpperCase()).join(":");
  const facts = [`USB VID:PID=${ids}`, serial_number && `SER=${serial_number}`, location && `LOCATION=${location}`];
  return { description: product ?? basename(port), hwid: facts.filter(Boolean).join(" ") };
}
