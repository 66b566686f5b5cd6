import { portsFromBindingList } from "./binding-list.ts";
import { knownBoard } from "./boards.ts";
import type { PortFacts, PortInfo } from "./port-info.ts";
import { followLinks, portName } from "./port-name.ts";
import { portsFromSysfs } from "./sysfs.ts";

export type { PortInfo };

const hex4 = (id = 0): string => id.toString(16).toUpperCase().padStart(4, "0");

/** Profiles select by these two texts, so they are spelt as in serial-mcp's files. */
function labelsOf(facts: PortFacts): Pick<PortInfo, "description" | "hardware_id"> {
  switch (facts.transport) {
    case "usb":
      return {
        description: `${facts.manufacturer ?? "Unknown"} ${facts.product ?? "USB Serial Device"}`,
        hardware_id: `USB VID:${hex4(facts.vid)} PID:${hex4(facts.pid)}`,
      };
    case "pci":
      return { description: "PCI Serial Port", hardware_id: "PCI" };
    case "bluetooth":
      return { description: "Bluetooth Serial Port", hardware_id: "Bluetooth" };
    case "unknown":
      return { description: "Serial Port" };
  }
}

export function portInfoOf(facts: PortFacts): PortInfo {
  const board = knownBoard(facts);
  return {
    ...facts,
    ...labelsOf(facts),
    board: board?.name,
    is_known_esp: board?.esp ?? false,
    likely_board: board !== undefined,
  };
}

async function portsOfSystem(): Promise<PortFacts[]> {
  if (process.platform === "linux" || process.env.BENCHWIRE_SYSFS) return portsFromSysfs();
  const { autoDetect } = await import("@serialport/bindings-cpp");
  return portsFromBindingList(await autoDetect().list());
}

/** Puts ttyUSB2 before ttyUSB10. */
function sortKey({ port }: PortInfo): string {
  return port.replace(/\d+/g, (digits) => digits.padStart(8, "0"));
}

/** Opens no port. */
export async function listPorts(): Promise<PortInfo[]> {
  return (await portsOfSystem()).map(portInfoOf).sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
}

/** The device node behind a port's name. macOS has two nodes for each port. */
function nodeOf(path: string): string {
  return followLinks(portName(path, ".")).replace(/^\/dev\/tty\./, "/dev/cu.");
}

/** The attached port that `path` names or links to; undefined for anything else, such as a pty. */
export async function describePort(path: string): Promise<PortInfo | undefined> {
  const wanted = nodeOf(path);
  return (await listPorts()).find(({ port }) => nodeOf(port) === wanted);
}
