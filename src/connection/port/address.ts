import { BenchError } from "../../base/errors.ts";
import { describePort, listPorts, type PortInfo } from "../../devices/discovery.ts";
import { type BoardIdentity, identify, locate, sameBoard } from "../../devices/identity.ts";
import { followLinks, portName, schemeOf } from "../../devices/port-name.ts";

/** A port's path or URL, and its board's identity if that is known. */
export interface Address {
  port: string;
  /** Every name of the port, starting with `port`. */
  names: string[];
  /** The scheme of a URL, which chooses the board's driver. */
  scheme?: string;
  /** True for a device of this machine, and false for a URL. */
  local: boolean;
  info?: PortInfo;
  identity?: BoardIdentity;
}

/** `base` is the folder that a relative path starts from. */
export async function addressOf(given: string, base: string): Promise<Address> {
  const port = portName(given, base);
  const scheme = schemeOf(port);
  if (scheme) {
    // A URL with pyserial's options names the same port as one without.
    const bare = scheme === "rfc2217" ? port.replace(/\?.*/, "") : port;
    return { port, names: [...new Set([port, bare])], scheme, local: false };
  }
  const info = await describePort(port);
  const names = [...new Set([port, followLinks(port), info?.port ?? port, info?.stable_path ?? port])];
  return { port, names, local: true, info, identity: info && identify(info, await listPorts()) };
}

/** Finds the same board again, perhaps on another path. Throws `port_not_found` while it is not attached. */
export async function followAddress(address: Address, base: string): Promise<Address> {
  const { port, identity } = address;
  if (identity) {
    const found = locate(identity, await listPorts());
    if (!found) throw new BenchError("port_not_found", `The board that was on ${port} is not attached.`, "Plug it in.");
    const unmoved = await addressOf(port, base);
    const now = unmoved.info?.port === found.port ? unmoved : await addressOf(found.port, base);
    if (now.identity && sameBoard(identity, now.identity)) return now;
    throw new BenchError("port_not_found", `The board left ${found.port} again.`, "Check its cable.");
  }
  return addressOf(port, base);
}

/** The port for a flasher. arduino-cli skips the 1200-baud touch for a link, which is not among the ports it lists. */
export function deviceOf({ port, info }: Address): string {
  return info?.port ?? port;
}

export function sameAddress(a: Address, b: Address): boolean {
  if (a.identity && b.identity) return sameBoard(a.identity, b.identity);
  return a.names.some((name) => b.names.includes(name));
}

/** The port to use when the caller names none. */
export async function onlyLikelyBoard(allowed: (port: PortInfo) => boolean): Promise<string> {
  const ports = (await listPorts()).filter(allowed);
  const boards = ports.filter(({ likely_board }) => likely_board);
  const listed = (list: PortInfo[]): string =>
    list.map(({ port, board, description }) => `${port} (${board ?? description})`).join(", ");
  if (boards.length > 1) {
    throw new BenchError("ambiguous_port", `Several boards are attached: ${listed(boards)}.`, "Name one as `port`.");
  }
  if (boards[0]) return boards[0].port;
  throw new BenchError(
    "port_not_found",
    `No likely board is attached.${ports.length > 0 ? ` Other ports: ${listed(ports)}.` : ""}`,
    'Plug the board in with a data cable, or give `port`. "sim://uno" is a virtual board.',
  );
}
