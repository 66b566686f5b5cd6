import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { dirname } from "node:path";
import { BenchError, codeOf, invalidArgument, messageOf } from "../base/errors.ts";

const MAX_TOKEN_FILE_BYTES = 4096;
const REMEDY = "Put one word of printable ASCII in it, or remove it to have a token made.";

function createIfMissing(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, `${randomBytes(32).toString("base64url")}\n`, { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
}

function keepPrivate(path: string, warn: (message: string) => void): void {
  try {
    chmodSync(path, 0o600);
    warn(`Other users could read ${path}. Now only you can.`);
  } catch (error) {
    // A container's secret is mounted read-only.
    warn(`Other users can read ${path}, and that could not be changed: ${messageOf(error)}`);
  }
}

function read(path: string, warn: (message: string) => void): string {
  const file = statSync(path);
  if (!file.isFile() || file.size > MAX_TOKEN_FILE_BYTES)
    throw invalidArgument(`${path} is not a file of at most ${MAX_TOKEN_FILE_BYTES} bytes.`, "Check --token-file.");
  const bytes = readFileSync(path);
  // Windows PowerShell's > writes UTF-16.
  const token = bytes.toString(bytes[0] === 0xff ? "utf16le" : "utf8").trim();
  if (token === "") throw invalidArgument(`The token file ${path} is empty.`, REMEDY);
  if (!/^[!-~]+$/.test(token))
    throw invalidArgument(`The token in ${path} has spaces, several lines or characters outside ASCII.`, REMEDY);
  if (process.platform !== "win32" && file.mode & 0o077) keepPrivate(path, warn);
  return token;
}

/** The secret in a file, which is made if it is missing and left readable by its owner alone. */
export function accessToken(path: string, warn: (message: string) => void): string {
  try {
    createIfMissing(path);
    return read(path, warn);
  } catch (error) {
    if (error instanceof BenchError) throw error;
    throw invalidArgument(`Cannot use the token file ${path}: ${messageOf(error)}`, "Name another with --token-file.");
  }
}

export interface Refusal {
  status: 401 | 403;
  message: string;
  headers: Record<string, string>;
}

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** A name or an address as it stands in a URL. */
export function urlHost(host: string): string {
  return isIPv6(host) ? `[${host}]` : host.toLowerCase();
}

/** Undefined unless `origin` is a scheme, a host and perhaps a port, and nothing more. */
function siteOf(origin: string): URL | undefined {
  return /^https?:\/\/[\w.:[\]-]+$/i.test(origin) && URL.canParse(origin) ? new URL(origin) : undefined;
}

function bearerToken({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Who may reach a bench over HTTP. Ask it about every request and every upgrade, before anything else. */
export class HttpAccess {
  private readonly tokenDigest: Buffer;
  private readonly hosts: ReadonlySet<string>;

  /** `hosts` are this server's names beside those of loopback. */
  constructor(token: string, hosts: readonly string[] = []) {
    this.tokenDigest = digest(token);
    this.hosts = new Set([...LOOPBACK, ...hosts.map(urlHost)]);
  }

  /** Undefined when the request may go on. Give `token` where it cannot come in a header, as for a browser's socket. */
  refusal(request: IncomingMessage, token = bearerToken(request)): Refusal | undefined {
    const foreign = this.foreignSite(request);
    if (foreign) return { status: 403, message: foreign, headers: {} };
    if (token !== undefined && timingSafeEqual(digest(token), this.tokenDigest)) return undefined;
    const [problem, error] = token === undefined ? ["missing", ""] : ["wrong", ', error="invalid_token"'];
    return {
      status: 401,
      message: `The token is ${problem}. Send the contents of the server's token file as "Authorization: Bearer TOKEN".`,
      headers: { "www-authenticate": `Bearer realm="benchwire"${error}` },
    };
  }

  /** Host's port is free, because tunnels and containers change it. A page on another port is another site. */
  private foreignSite({ headers, socket }: IncomingMessage): string | undefined {
    const reachedAt = urlHost((socket.localAddress ?? "").replace(/^::ffff:/, ""));
    const isOurs = (site: URL | undefined): site is URL =>
      site !== undefined && (this.hosts.has(site.hostname) || site.hostname === reachedAt);
    const host = siteOf(`http://${headers.host ?? ""}`);
    if (!isOurs(host)) return "The Host header does not name this server. If it should, add it to --allowed-hosts.";
    if (headers.origin === undefined) return undefined;
    const origin = siteOf(headers.origin);
    return isOurs(origin) && origin.port === host.port
      ? undefined
      : "A page of another Origin may not use this server.";
  }
}
