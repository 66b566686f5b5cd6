import { hasOwnSerial, knownBoard } from "./boards.ts";
import type { PortInfo } from "./port-info.ts";

/** One port of one board, as plain JSON. */
export interface BoardIdentity {
  /** The field that identifies the board. The other one is still kept, to tell two boards apart. */
  by: "serial_number" | "location";
  vid: number;
  pid: number;
  serial_number?: string;
  location?: string;
  product?: string;
  interface?: number;
  channel?: number;
  /** Which of the board's ports this is, from 0. Unlike `interface`, it outlasts a change of firmware. */
  ordinal: number;
}

type UsbNames = Pick<PortInfo, "vid" | "pid" | "serial_number" | "interface" | "channel">;

const sameProduct = (a: UsbNames, b: UsbNames): boolean => a.vid === b.vid && a.pid === b.pid;

const sameInterface = (a: UsbNames, b: UsbNames): boolean => a.interface === b.interface && a.channel === b.channel;

/** Firmwares spell one MAC address or flash ID in either case, and with or without colons. */
const plainSerial = ({ serial_number }: UsbNames): string | undefined =>
  serial_number?.replaceAll(":", "").toLowerCase();

const sameSerial = (a: UsbNames, b: UsbNames): boolean => plainSerial(a) === plainSerial(b);

function sameFamily(a: UsbNames, b: UsbNames): boolean {
  const family = knownBoard(a)?.family;
  return family !== undefined && family === knownBoard(b)?.family;
}

/** Whether another attached port claims to be this very one. */
function hasTwin(info: PortInfo, attached: PortInfo[]): boolean {
  return attached.some(
    (other) =>
      other.port !== info.port && sameProduct(info, other) && sameSerial(info, other) && sameInterface(info, other),
  );
}

function ordinalOf(info: PortInfo, attached: PortInfo[]): number {
  const place = (port: PortInfo): number => (port.interface ?? 0) * 256 + (port.channel ?? 0);
  const siblings = attached.filter(
    (other) => other.location === info.location && sameProduct(info, other) && sameSerial(info, other),
  );
  return siblings.filter((other) => place(other) < place(info)).length;
}

/** Undefined for a port that could not be recognised again under another name. */
export function identify(info: PortInfo, attached: PortInfo[]): BoardIdentity | undefined {
  const { vid, pid, serial_number, location, product, channel } = info;
  if (vid === undefined || pid === undefined) return undefined;
  const by = hasOwnSerial(info) && !hasTwin(info, attached) ? "serial_number" : "location";
  if (info[by] === undefined) return undefined;
  const ordinal = ordinalOf(info, attached);
  return { by, vid, pid, serial_number, location, product, interface: info.interface, channel, ordinal };
}

function provenBySerial(a: BoardIdentity, b: BoardIdentity): boolean {
  const bothCount = a.by === "serial_number" && b.by === "serial_number";
  return bothCount && sameSerial(a, b) && (sameProduct(a, b) || sameFamily(a, b));
}

/** Whether two sightings in one socket can be one board, perhaps running other firmware. */
function couldBeOneBoard(a: BoardIdentity, b: BoardIdentity): boolean {
  const [ownA, ownB] = [hasOwnSerial(a), hasOwnSerial(b)];
  if (ownA && ownB) return sameSerial(a, b);
  if (sameFamily(a, b)) return !sameProduct(a, b) || ownA === ownB;
  return sameProduct(a, b) && sameSerial(a, b) && a.product === b.product;
}

/** Whether both are the same port of the same board. */
export function sameBoard(a: BoardIdentity, b: BoardIdentity): boolean {
  if (sameProduct(a, b) ? !sameInterface(a, b) : a.ordinal !== b.ordinal) return false;
  return provenBySerial(a, b) || (a.location !== undefined && a.location === b.location && couldBeOneBoard(a, b));
}

/** Finds the board's port by its identity, ignoring its old path. */
export function locate(identity: BoardIdentity, attached: PortInfo[]): PortInfo | undefined {
  let inItsSocket: PortInfo | undefined;
  for (const port of attached) {
    const seen = identify(port, attached);
    if (!seen || !sameBoard(identity, seen)) continue;
    if (provenBySerial(identity, seen)) return port;
    inItsSocket ??= port;
  }
  return inItsSocket;
}
