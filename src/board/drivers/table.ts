import { invalidArgument } from "../../base/errors.ts";
import type { BoardConfig, Driver, DriverContext } from "../driver.ts";

interface DriverModule {
  /** Making a driver touches no device: that begins with `openConsole`. */
  createDriver(context: DriverContext): Driver;
  /** For a virtual board: the ports that this computer can run. */
  listPorts?(config: BoardConfig, projectDir: string): Promise<string[]>;
}

const serial = { load: () => import("./serial.ts") };
const probe = { load: () => import("./probe.ts") };

/** By the scheme of `port`. Each loads on first use. No cable or probe reaches a `virtual` board. */
const DRIVERS = new Map<string, { load(): Promise<DriverModule>; virtual?: true }>([
  ["tcp", serial],
  ["rfc2217", serial],
  ["qemu", { load: () => import("./qemu.ts"), virtual: true }],
  ["rtt", probe],
  ["probe", probe],
  ["sim", { load: () => import("./sim.ts"), virtual: true }],
]);

export async function driverFor(context: Omit<DriverContext, "isVirtual">): Promise<Driver> {
  const { scheme } = context.address;
  const entry = scheme === undefined ? serial : DRIVERS.get(scheme);
  if (entry) return (await entry.load()).createDriver({ ...context, isVirtual });
  const known = [...DRIVERS.keys()].map((name) => `${name}://`).join(", ");
  throw invalidArgument(`port cannot start with ${scheme}://.`, `Give a device path, COMn, or one of ${known}.`);
}

export function isVirtual(scheme: string | undefined): boolean {
  return DRIVERS.get(scheme ?? "")?.virtual ?? false;
}

/** The ports of every virtual board of these schemes that this computer can run. */
export async function virtualPorts(
  schemes: (string | undefined)[],
  config: BoardConfig,
  projectDir: string,
): Promise<string[]> {
  const drivers = await Promise.all([...new Set(schemes)].map((scheme) => DRIVERS.get(scheme ?? "")?.load()));
  return (await Promise.all(drivers.map((driver) => driver?.listPorts?.(config, projectDir) ?? []))).flat();
}
