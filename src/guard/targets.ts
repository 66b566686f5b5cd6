import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { globToRegex } from "../base/glob.ts";
import type { PortInfo } from "../devices/port-info.ts";
import { followLinks, portGlob, portName, schemeOf } from "../devices/port-name.ts";
import type { GuardSection } from "./section.ts";

/** A port that is about to be opened. */
export interface Target {
  port: string;
  /** Every name it is known to go by. */
  names: string[];
  local: boolean;
  info?: PortInfo;
}

const NETWORK_URL = /^(?:tcp|rfc2217):\/\/\[?(.+?)\]?:([^:/]+?)\/?(?:\?\w+=.*)?$/i;
const THIS_MACHINE = /^(?:127\.|0\.0\.0\.0$|::1?$)/;

/** Matches in any letter case, since guarding one port too many is the safe mistake. */
function fits(glob: string, name: string): boolean {
  return glob.toLowerCase() === name.toLowerCase() || new RegExp(globToRegex(glob), "i").test(name);
}

/** A host's IP addresses, or undefined if its name cannot be resolved. */
async function addressesOf(host: string): Promise<string[] | undefined> {
  const { lookup } = await import("node:dns/promises");
  const found = await lookup(host, { all: true }).catch(() => undefined);
  return found?.map(({ address }) => {
    const plain = address.replace(/^::ffff:/, "");
    return THIS_MACHINE.test(plain) ? "127.0.0.1" : plain;
  });
}

function endpointOf(url: string): { host: string; port: string } | undefined {
  if (!NETWORK_URL.test(url.replace(/[?#].*/, "")) || !URL.canParse(url)) return undefined;
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ""), port };
}

/** Matches under either scheme and any name of the host. A host that cannot be resolved counts as a match. */
async function sameEndpoint(pattern: string, url: string): Promise<boolean> {
  const [, host = "", port = ""] = NETWORK_URL.exec(pattern) ?? [];
  const endpoint = endpointOf(url);
  if (!endpoint || !fits(port, endpoint.port)) return false;
  if (fits(host, endpoint.host)) return true;
  const [wanted, found] = await Promise.all([
    /[*?]/.test(host) ? [host] : addressesOf(host),
    addressesOf(endpoint.host),
  ]);
  return !wanted || !found || wanted.some((glob) => found.some((address) => fits(glob, address)));
}

async function expand(glob: string): Promise<string[]> {
  if (!/[*?[]/.test(glob)) return [glob];
  const lists = (await expand(dirname(glob))).map(async (folder) =>
    (await readdir(folder).catch(() => []))
      .filter((name) => fits(basename(glob), name))
      .map((name) => join(folder, name)),
  );
  return [glob, ...(await Promise.all(lists)).flat()];
}

/** An id that is the same for every link to a device, and for every node with its device number. */
async function deviceOf(path: string): Promise<string> {
  // Windows would open the port to answer `stat`.
  if (process.platform === "win32") return path;
  const file = await stat(path).catch(() => undefined);
  return file?.isCharacterDevice() ? `device ${file.rdev}` : followLinks(path);
}

async function samePath(pattern: string, { port, names }: Target, projectDir: string): Promise<boolean> {
  const glob = portGlob(pattern, projectDir);
  if (process.platform === "win32") return names.some((name) => fits(glob, name));
  // macOS has two nodes for each port.
  const twins = names.flatMap((name) =>
    ["cu", "tty"].map((kind) => name.replace(/^\/dev\/(?:cu|tty)\./, `/dev/${kind}.`)),
  );
  if (twins.some((name) => fits(glob, name))) return true;
  const devices = await Promise.all([portName(pattern, projectDir), ...(await expand(glob))].map(deviceOf));
  return devices.includes(await deviceOf(port));
}

async function namesPort(pattern: string, target: Target, projectDir: string): Promise<boolean> {
  const glob = portGlob(pattern, projectDir);
  if (pattern.startsWith("*")) return target.names.some((name) => fits(glob, name));
  if (!schemeOf(pattern)) return target.local && samePath(pattern, target, projectDir);
  if (NETWORK_URL.test(glob)) return sameEndpoint(glob, target.port);
  // An emulated board's options do not make it another board.
  const board = (url: string): string => url.replace(/(?<=:\/\/[^/]*?)(?:\/|\?\w+=).*/, "");
  return target.names.some((name) => fits(board(glob), board(name)));
}

function hasId(wanted: GuardSection["vid"], id: number | undefined): boolean {
  return wanted === undefined || [wanted].flat().some((each) => each === id);
}

export async function guardsPort(guard: Partial<GuardSection>, target: Target, projectDir: string): Promise<boolean> {
  const { port, vid, pid, serial_number } = guard;
  const { info } = target;
  if (!hasId(vid, info?.vid) || !hasId(pid, info?.pid)) return false;
  if (serial_number !== undefined && !fits(serial_number, info?.serial_number ?? "")) return false;
  return !port || (await Promise.all(port.map((pattern) => namesPort(pattern, target, projectDir)))).includes(true);
}

/** A key that stays the same when a device is reopened under another name. A virtual board has none: it is new each time. */
export async function deviceKey({ port, local, info }: Target): Promise<string | undefined> {
  if (info?.serial_number) return [info.vid, info.serial_number, info.interface, info.channel].join();
  if (local) return deviceOf(port);
  const endpoint = endpointOf(port);
  return endpoint && `${(await addressesOf(endpoint.host))?.sort()[0] ?? endpoint.host}:${endpoint.port}`;
}
