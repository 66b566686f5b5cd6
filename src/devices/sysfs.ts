import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { hasOwnSerial } from "./boards.ts";
import type { PortFacts } from "./port-info.ts";

/** The kernel's PORT_UNKNOWN: a ttyS slot with no UART behind it. */
const NO_UART = "0";
/** The 64 virtual consoles are most of the ttys, and have no hardware. */
const VIRTUAL_CONSOLE = /^tty\d+$/;

/** Attributes are optional, and a device can be unplugged between any two reads. */
function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function attribute(folder: string, name: string): string | undefined {
  return ifPresent(() => readFileSync(join(folder, name), "utf8").trim()) || undefined;
}

function hexAttribute(folder: string, name: string): number | undefined {
  const text = attribute(folder, name);
  return text === undefined ? undefined : Number.parseInt(text, 16);
}

function linkName(path: string): string | undefined {
  return ifPresent(() => basename(readlinkSync(path)));
}

export type UsbDevice = Pick<PortFacts, "vid" | "pid" | "serial_number" | "manufacturer" | "product" | "location">;

function usbDevice(folder: string): UsbDevice {
  return {
    vid: hexAttribute(folder, "idVendor"),
    pid: hexAttribute(folder, "idProduct"),
    serial_number: attribute(folder, "serial"),
    manufacturer: attribute(folder, "manufacturer"),
    product: attribute(folder, "product"),
    location: basename(folder),
  };
}

/** Every USB device, with the node that libusb opens and the names of its interfaces. */
export function usbDevicesFromSysfs(): (UsbDevice & { node: string; interfaces: string[] })[] {
  const devices = join(process.env.BENCHWIRE_SYSFS || "/sys", "bus", "usb", "devices");
  const names = ifPresent(() => readdirSync(devices)) ?? [];
  return names
    .filter((name) => !name.includes(":"))
    .map((name) => {
      const folder = join(devices, name);
      const numbers = ["busnum", "devnum"].map((key) => (attribute(folder, key) ?? "").padStart(3, "0"));
      return {
        ...usbDevice(folder),
        node: join(process.env.BENCHWIRE_DEV || "/dev", "bus", "usb", ...numbers),
        interfaces: names
          .filter((other) => other.startsWith(`${name}:`))
          .flatMap((other) => attribute(join(devices, other), "interface") ?? []),
      };
    });
}

/** A cdc-acm tty hangs directly on its USB interface; usb-serial puts a port device between them. */
function usbFacts(device: string): Omit<PortFacts, "port"> | undefined {
  const usbInterface = [device, dirname(device)].find((folder) => existsSync(join(dirname(folder), "idVendor")));
  if (!usbInterface) return undefined;
  const { location, ...names } = usbDevice(dirname(usbInterface));
  return {
    transport: "usb",
    ...names,
    interface: hexAttribute(usbInterface, "bInterfaceNumber"),
    channel: Number(attribute(device, "port_number")) || undefined,
    location,
  };
}

/** Since Linux 6.5, two `serial-base` devices stand between a UART's tty and its hardware. */
function busOf(device: string): string | undefined {
  const bus = linkName(join(device, "subsystem"));
  return bus === "serial-base" ? busOf(dirname(device)) : bus;
}

function hardwareFacts(tty: string): Omit<PortFacts, "port"> | undefined {
  if (basename(tty).startsWith("rfcomm")) return { transport: "bluetooth" };
  const link = join(tty, "device");
  const device = existsSync(link) ? ifPresent(() => realpathSync.native(link)) : undefined;
  if (!device || attribute(tty, "type") === NO_UART) return undefined;
  const facts = usbFacts(device) ?? { transport: busOf(device) === "pci" ? "pci" : "unknown" };
  // A device that left while it was being read would look like one without a serial number.
  return existsSync(link) ? facts : undefined;
}

/** udev's links in one folder, by the name of the tty they point at. */
function linksIn(folder: string): Map<string | undefined, string> {
  const links = (ifPresent(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
  return new Map(links.map((link) => [linkName(link), link]));
}

/** Reads only sysfs, which the kernel answers from memory: opening a port to probe it would reset many boards. */
export function portsFromSysfs(): PortFacts[] {
  const ttys = join(process.env.BENCHWIRE_SYSFS || "/sys", "class", "tty");
  const dev = process.env.BENCHWIRE_DEV || "/dev";
  const ports = (ifPresent(() => readdirSync(ttys)) ?? []).flatMap((name): PortFacts[] => {
    if (VIRTUAL_CONSOLE.test(name)) return [];
    const facts = hardwareFacts(join(ttys, name));
    const port = join(dev, name);
    // A container sees the host's sysfs, but only the device nodes it was given.
    return facts && existsSync(port) ? [{ port, ...facts }] : [];
  });

  const byId = linksIn(join(dev, "serial", "by-id"));
  const byPath = linksIn(join(dev, "serial", "by-path"));
  return ports.map((port) => {
    // Look-alikes share one by-id link, which goes to whichever was plugged in last.
    const hasTwin = ports.some(
      (other) => other.serial_number === port.serial_number && other.location !== port.location,
    );
    const name = basename(port.port);
    return { ...port, stable_path: (hasOwnSerial(port) && !hasTwin ? byId.get(name) : undefined) ?? byPath.get(name) };
  });
}
