import { realpathSync } from "node:fs";
import { posix } from "node:path";

const SCHEME = /^\s*([a-z][a-z\d]*):\/\//i;

/** Windows ignores blanks after a DOS device's name, and all from a dot or colon on. CNCA0 is com0com's. */
const DOS_DEVICE = /^(?:[A-Z]:)?(AUX|(?:COM|CNC[AB])[\d*?[\]!-]+) *(?:[.:].*)?$/s;

/** The scheme of a port that is a URL, such as `tcp`. */
export function schemeOf(port: string): string | undefined {
  const scheme = SCHEME.exec(port)?.[1]?.toLowerCase();
  // One letter is a Windows drive.
  return scheme?.length === 1 ? undefined : scheme;
}

/** Transports read their URL with this parser too, so two spellings that reach one place get one name. */
function urlName(given: string): string {
  // Channel 0 is the default of rtt://.
  const lower = given
    .trim()
    .toLowerCase()
    .replace(/^rtt:\/\/0+(?=$|[\d/?])/, "rtt://");
  if (!URL.canParse(lower)) return lower;
  const { protocol, username, password, host, pathname, search, hash } = new URL(lower);
  const user = username || password ? `${username}${password && `:${password}`}@` : "";
  return `${protocol}//${user}${host}${pathname === "/" ? "" : pathname}${search}${hash}`;
}

/** A DOS device is in every folder up to Windows 10, and `\\.\`, `\\?\` and `\??\` are folders of devices. */
function windowsName(given: string): string {
  const upper = given.trim().toUpperCase();
  const last = upper.split(/[\\/]/).findLast((part) => /[^. ]/.test(part)) ?? "";
  const device = DOS_DEVICE.exec(last)?.[1];
  return device === "AUX" ? "COM1" : (device ?? upper);
}

/**
 * The one name of a port, however it was spelt. Guards, the allowlist, locks and opening all go by it.
 * `base` is the folder that a relative path starts from.
 */
export function portName(given: string, base: string, platform = process.platform): string {
  if (schemeOf(given)) return urlName(given);
  return platform === "win32" ? windowsName(given) : posix.resolve(base, given);
}

/** `portName` for a name that may hold `*`, `?` and `[...]`. */
export function portGlob(glob: string, base: string, platform = process.platform): string {
  // The URL parser would take a `?` for the start of a query.
  if (schemeOf(glob) && glob.includes("?")) return glob.trim().toLowerCase();
  if (glob.startsWith("*") && platform !== "win32") return glob;
  return portName(glob, base.replace(/[*?[]/g, "[$&]"), platform);
}

/** Where a local port's links lead. Windows has none, and would open the port to look. */
export function followLinks(name: string): string {
  try {
    return process.platform === "win32" ? name : realpathSync.native(name);
  } catch {
    return name;
  }
}
