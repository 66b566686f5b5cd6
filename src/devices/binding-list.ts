import type { PortFacts } from "./port-info.ts";

/** One entry of @serialport/bindings-cpp's list on macOS or Windows. */
export interface ListedPort {
  path: string;
  vendorId?: string;
  productId?: string;
  serialNumber?: string;
  manufacturer?: string;
  locationId?: string;
  pnpId?: string;
  friendlyName?: string;
}

/** Ports that every Mac has, with no device behind them. */
const MACOS_BUILT_IN = /\.(Bluetooth-Incoming-Port|wlan-debug|debug-console)$/;

/** Windows names an interface `MI_02`; FTDI's driver adds a letter to the serial number instead. */
function interfaceOf(pnpId: string): number | undefined {
  const number = /&MI_([0-9a-f]{2})/i.exec(pnpId)?.[1];
  if (number) return Number.parseInt(number, 16);
  const letter = /^FTDIBUS\\[^\\]*([A-D])\\/.exec(pnpId)?.[1];
  return letter ? "ABCD".indexOf(letter) : undefined;
}

function factsOf(listed: ListedPort): PortFacts {
  // Opening a Mac's tty.* twin waits for carrier detect.
  const port = listed.path.replace(/^\/dev\/tty\./, "/dev/cu.");
  const pnpId = listed.pnpId ?? "";
  if (pnpId.startsWith("BTHENUM\\")) return { port, transport: "bluetooth" };
  if (!listed.vendorId || !listed.productId) return { port, transport: pnpId.startsWith("PCI\\") ? "pci" : "unknown" };
  // For a device without a serial number Windows makes one up, with ampersands, from the socket it is in.
  const madeUp = listed.pnpId && listed.serialNumber?.includes("&") ? listed.serialNumber : undefined;
  return {
    port,
    transport: "usb",
    vid: Number.parseInt(listed.vendorId, 16),
    pid: Number.parseInt(listed.productId, 16),
    serial_number: madeUp ? undefined : listed.serialNumber || undefined,
    manufacturer: listed.manufacturer || undefined,
    product: listed.friendlyName?.replace(/ \(COM\d+\)$/, ""),
    interface: interfaceOf(pnpId),
    location: listed.locationId || madeUp,
  };
}

export function portsFromBindingList(list: ListedPort[]): PortFacts[] {
  const ports = list.filter(({ path }) => !MACOS_BUILT_IN.test(path)).map(factsOf);
  // macOS gives no interface number, but names a device's ports in their order.
  return ports.map((port) => {
    if (port.location === undefined || port.interface !== undefined) return port;
    const earlier = ports.filter((other) => other.location === port.location && other.port < port.port);
    return { ...port, channel: earlier.length || undefined };
  });
}
