import { listPorts } from "./discovery.ts";
import { type UsbDevice, usbDevicesFromSysfs } from "./sysfs.ts";

/** An attached debug probe. */
export interface ProbeInfo extends UsbDevice {
  name: string;
  /** The serial ports that the probe itself provides. */
  ports: string[];
  /** On Linux, the device node that a probe server must be allowed to write. */
  node?: string;
}

/** From OpenOCD's udev rules. FTDI's own IDs are left out: most such chips are only serial bridges. */
const KNOWN_PROBES: readonly { vid: number; pids?: readonly number[]; name: string }[] = [
  {
    vid: 0x0483,
    pids: [0x3744, 0x3748, 0x374b, 0x374d, 0x374e, 0x374f, 0x3752, 0x3753, 0x3754, 0x3755, 0x3757],
    name: "ST-Link",
  },
  { vid: 0x1366, name: "J-Link" },
  { vid: 0x0d28, pids: [0x0204], name: "DAPLink" },
  { vid: 0x2e8a, pids: [0x000c], name: "Raspberry Pi Debug Probe" },
  { vid: 0x303a, pids: [0x1001, 0x1002], name: "Espressif USB JTAG" },
  { vid: 0x0451, pids: [0xbef3, 0xbef4], name: "XDS110" },
  { vid: 0x1cbe, pids: [0x00fd], name: "TI ICDI" },
  { vid: 0x04b4, pids: [0xf138, 0xf139], name: "KitProg" },
  { vid: 0x0416, pids: [0x511b, 0x511c, 0x511d, 0x5200, 0x5201], name: "Nu-Link" },
  { vid: 0x15ba, pids: [0x0003, 0x0004, 0x001e, 0x002a, 0x002b], name: "Olimex JTAG" },
];

/** The kind of probe that a USB device is, if any. A CMSIS-DAP probe says so in its product or interface name. */
export function probeName({ vid, pid = 0, product }: UsbDevice, interfaces: string[] = []): string | undefined {
  const known = KNOWN_PROBES.find((probe) => probe.vid === vid && (probe.pids?.includes(pid) ?? true));
  return (
    known?.name ?? ([product, ...interfaces].some((name) => name?.includes("CMSIS-DAP")) ? "CMSIS-DAP" : undefined)
  );
}

/** Whether `listProbes` sees every USB probe. On macOS and Windows it sees only those that have a serial port. */
export function seesAllProbes(): boolean {
  return process.platform === "linux" || Boolean(process.env.BENCHWIRE_SYSFS);
}

/** Opens no device. */
export async function listProbes(): Promise<ProbeInfo[]> {
  const usb = seesAllProbes() ? usbDevicesFromSysfs() : undefined;
  // Every flash asks, and most computers have no probe whose ports need listing.
  if (usb?.every((device) => !probeName(device, device.interfaces))) return [];
  const ports = await listPorts();
  const sameDevice = (a: UsbDevice, b: UsbDevice): boolean =>
    a.vid === b.vid && a.location === b.location && a.serial_number === b.serial_number;
  const devices: (UsbDevice & { node?: string; interfaces?: string[] })[] =
    usb ?? ports.filter((port) => ports.find((other) => sameDevice(port, other)) === port);
  return devices.flatMap((device): ProbeInfo[] => {
    const name = probeName(device, device.interfaces);
    if (!name) return [];
    const { vid, pid, serial_number, manufacturer, product, location, node } = device;
    const own = ports.filter((port) => sameDevice(port, device)).map(({ port }) => port);
    return [{ name, vid, pid, serial_number, manufacturer, product, location, node, ports: own }];
  });
}
