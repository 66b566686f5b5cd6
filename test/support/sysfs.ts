import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { skipOnWindows } from "./platform.ts";

export interface UsbPort {
  /** ttyACM* gets cdc-acm's layout, anything else usb-serial's. */
  name: string;
  /** What the device node links to, usually a pty. An empty file if omitted. */
  target?: string;
  vid: number;
  pid: number;
  serial?: string;
  /** Such as "1-2.3". Ports with one location belong to one device. */
  location: string;
  interface?: number;
  portNumber?: number;
  manufacturer?: string;
  product?: string;
  /** Also makes the links under serial/ that udev would. */
  udev?: boolean;
}

const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");

function write(folder: string, attributes: Record<string, string | undefined>) {
  mkdirSync(folder, { recursive: true });
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) writeFileSync(join(folder, name), `${value}\n`);
  }
}

function link(path: string, target: string) {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  symlinkSync(relative(dirname(path), target), path);
}

/** A /sys and a /dev in a temporary folder, laid out as the kernel does. Give `env` to the process under test. */
export class FakeSysfs {
  readonly root = mkdtempSync(join(tmpdir(), "sysfs-"));
  readonly sys = join(this.root, "sys");
  readonly dev = join(this.root, "dev");
  readonly env = { BENCHWIRE_SYSFS: this.sys, BENCHWIRE_DEV: this.dev };
  readonly #plugged = new Map<string, { usb: string; paths: string[] }>();
  #devices = 1;

  constructor() {
    skipOnWindows("names with colons, as sysfs has");
    mkdirSync(this.dev);
    for (const name of ["console", "ptmx", "tty", "tty1"]) this.addVirtual(name);
  }

  /** A USB device with no serial port, such as an ST-Link/V2. Returns its folder. */
  plugDevice(port: Omit<UsbPort, "name">): string {
    const { location } = port;
    const bus = location.split("-")[0];
    const hubs = [...location.matchAll(/\./g)].map((dot) => location.slice(0, dot.index));
    let usb = join(this.sys, "devices/pci0000:00/0000:00:14.0");
    this.#onBus(usb, "pci");
    for (const hub of [`usb${bus}`, ...hubs]) {
      usb = join(usb, hub);
      this.#onBus(usb, "usb", { idVendor: "1d6b", idProduct: "0002", serial: "0000:00:14.0", product: "Hub" });
    }
    usb = join(usb, location);
    const { serial, manufacturer, product } = port;
    const ids = { idVendor: hex(port.vid, 4), idProduct: hex(port.pid, 4), busnum: bus, devnum: `${++this.#devices}` };
    this.#onBus(usb, "usb", { ...ids, serial, manufacturer, product });
    link(join(this.sys, "bus/usb/devices", location), usb);
    return usb;
  }

  /** Returns the port's path. */
  plug(port: UsbPort): string {
    const { name, location, serial, manufacturer, product } = port;
    const usb = this.plugDevice(port);
    const number = port.interface ?? 0;
    let device = join(usb, `${location}:1.${number}`);
    this.#onBus(device, "usb", { bInterfaceNumber: hex(number, 2) });
    if (!name.startsWith("ttyACM")) {
      device = join(device, name);
      this.#onBus(device, "usb-serial", { port_number: String(port.portNumber ?? 0) });
    }
    const node = this.#addTty(device, name, {}, port.target);

    const label = [manufacturer, product, serial].filter(Boolean).join("_").replaceAll(" ", "_");
    const links = port.udev
      ? [
          `by-id/usb-${label}-if${hex(number, 2)}`,
          `by-path/pci-0000:00:14.0-usb-0:${location.split("-")[1]}:1.${number}`,
        ]
      : [];
    const linkPaths = links.map((path) => join(this.dev, "serial", path));
    for (const path of linkPaths) link(path, node);
    this.#plugged.set(name, { usb, paths: [node, ...linkPaths, join(this.sys, "class/tty", name), device] });
    return node;
  }

  /** Removes the port, and its device once that has no port left. Whatever it linked to is the caller's to end. */
  unplug(name: string) {
    const port = this.#plugged.get(name);
    if (!port) throw new Error(`${name} is not plugged in`);
    this.#plugged.delete(name);
    const shared = [...this.#plugged.values()].some(({ usb }) => usb === port.usb);
    for (const path of shared ? port.paths : [...port.paths, port.usb]) rmSync(path, { recursive: true, force: true });
  }

  /** A built-in UART as Linux 6.5 and later show it. `type` 0 is a slot with no hardware. */
  addUart(name: string, bus: "pci" | "pnp" | "platform", type: number): string {
    const hardware = join(this.sys, "devices", bus, `uart-${name}`);
    const device = join(hardware, "ctrl:0", "ctrl:0.0");
    this.#onBus(hardware, bus);
    this.#onBus(dirname(device), "serial-base");
    this.#onBus(device, "serial-base");
    return this.#addTty(device, name, { type: String(type) });
  }

  addVirtual(name: string): string {
    return this.#addTty(undefined, name, {});
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true });
  }

  #onBus(folder: string, bus: string, attributes: Record<string, string | undefined> = {}) {
    if (existsSync(folder)) return;
    write(folder, attributes);
    mkdirSync(join(this.sys, "bus", bus), { recursive: true });
    link(join(folder, "subsystem"), join(this.sys, "bus", bus));
  }

  #addTty(device: string | undefined, name: string, attributes: Record<string, string>, target?: string): string {
    const tty = join(device ?? join(this.sys, "devices/virtual"), "tty", name);
    write(tty, attributes);
    if (device) link(join(tty, "device"), device);
    link(join(this.sys, "class/tty", name), tty);
    const node = join(this.dev, name);
    if (target) symlinkSync(target, node);
    else writeFileSync(node, "");
    return node;
  }
}
