import { type BigIntStats, realpathSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { invalidArgument } from "../../base/errors.ts";

export interface TerminalDevice {
  /** The device's path, with links resolved. */
  path: string;
  stats: BigIntStats;
  isPty: boolean;
}

const PTY_SLAVE_MAJOR = 136;

function splitDeviceNumber(device: bigint): { major: number; minor: number } {
  return {
    major: Number((device >> 8n) & 0xfffn),
    minor: Number((device & 0xffn) | ((device >> 12n) & 0xffffff00n)),
  };
}

/** The type of the driver for a device, in the text of /proc/tty/drivers. */
export function driverType(drivers: string, device: bigint): string | undefined {
  const { major, minor } = splitDeviceNumber(device);
  for (const line of drivers.split("\n")) {
    const [driverMajor, minors = "", type] = line.trim().split(/\s+/).slice(-3);
    const [first = 0, last = first] = minors.split("-").map(Number);
    if (Number(driverMajor) === major && minor >= first && minor <= last) return type;
  }
  return undefined;
}

async function kindOf(path: string, stats: BigIntStats): Promise<"port" | "pty" | undefined> {
  if (!stats.isCharacterDevice()) return undefined;
  if (process.platform === "darwin") {
    if (/^\/dev\/ttys\d+$/.test(path)) return "pty";
    return /^\/dev\/(cu|tty)\./.test(path) ? "port" : undefined;
  }
  if (splitDeviceNumber(stats.rdev).major === PTY_SLAVE_MAJOR) return "pty";
  const type = driverType(await readFile("/proc/tty/drivers", "utf8"), stats.rdev);
  if (type === "pty:slave") return "pty";
  // Plain "system" is a hypervisor's port. With a suffix it is /dev/tty or a console, which are the user's own screen.
  return type === "serial" || type === "system" ? "port" : undefined;
}

/** Decides without opening, because merely opening a FIFO, a tape or a watchdog has effects. */
export async function findTerminal(given: string): Promise<TerminalDevice> {
  const path = realpathSync.native(given);
  const stats = statSync(path, { bigint: true });
  const kind = await kindOf(path, stats);
  if (kind) return { path, stats, isPty: kind === "pty" };
  let what = "another kind of device";
  if (stats.isFile()) what = "a regular file";
  else if (stats.isDirectory()) what = "a folder";
  else if (stats.isFIFO()) what = "a FIFO";
  else if (stats.isSocket()) what = "a socket";
  throw invalidArgument(`${given} is not a serial port or pty: it is ${what}.`, "`list_ports` shows the serial ports.");
}

/** The processes that Linux lists as having a flock on a file. The kernel takes some 10 ms to answer. */
export async function lockersOf(stats: BigIntStats): Promise<number[]> {
  const { major, minor } = splitDeviceNumber(stats.dev);
  const hex = (value: number): string => value.toString(16).padStart(2, "0");
  const file = `${hex(major)}:${hex(minor)}:${stats.ino}`;
  // macOS and some sandboxes have no such list. The lock itself still refuses there.
  const locks = await readFile("/proc/locks", "utf8").catch(() => "");
  return locks.split("\n").flatMap((line) => {
    const [, type, , , pid, locked] = line.split(/\s+/);
    return type === "FLOCK" && locked === file ? [Number(pid)] : [];
  });
}
