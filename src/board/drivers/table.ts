import { invalidArgument } from "../../base/errors.ts";
import type { Driver, DriverContext } from "../driver.ts";

/** Making a driver touches no device: that begins with `openConsole`. */
type DriverModule = { createDriver(context: DriverContext): Driver };

const serial = (): Promise<DriverModule> => import("./serial.ts");

const probe = (): Promise<DriverModule> => import("./probe.ts");

/** By the scheme of `port`. Each loads on first use. */
const DRIVERS = new Map<string, () => Promise<DriverModule>>([
  ["tcp", serial],
  ["rfc2217", serial],
  ["qemu", () => import("./qemu.ts")],
  ["rtt", probe],
  ["probe", probe],
  ["sim", () => import("./sim.ts")],
]);

export async function driverFor(context: DriverContext): Promise<Driver> {
  const { scheme } = context.address;
  const load = scheme === undefined ? serial : DRIVERS.get(scheme);
  if (load) return (await load()).createDriver(context);
  const known = [...DRIVERS.keys()].map((name) => `${name}://`).join(", ");
  throw invalidArgument(`port cannot start with ${scheme}://.`, `Give a device path, COMn, or one of ${known}.`);
}
