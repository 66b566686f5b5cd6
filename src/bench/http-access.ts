import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { dirname } from "node:path";
import { BenchError, codeOf, invalidArgument, messageOf } from "../base/errors.ts";

/** @limit The token file. @past The server does not start. */
const MAX_TOKEN_FILE_BYTES = 4096;
const TOKEN_FILE_HINT = "Put one word of printable ASCII in it, or remove it to have a token made.";

function createIfMissing(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, `${randomBytes(32).toString("base64url")}\n`, { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
}

function restrictToOwner(path: string, warn: (message: string) => void): void {
  try {
    chmodSync(path, 0o600);
    warn(`Other users could read ${path}. Now only you can.`);
  } catch (error) {
    // chmod fails on a container's secret, which is mounted read-only.
    warn(`Other users can read ${path}, and that could not be changed: ${messageOf(error)}`);
  }
}

function readToken(path: string, warn: (message: string) => void): string {
  const file = statSync(path);
  if (!file.isFile() || file.size > MAX_TOKEN_FILE_BYTES)
    throw invalidArgument(`${path} is not a file of at most ${MAX_TOKEN_FILE_BYTES} bytes.`, "Check --token-file.");
  const bytes = readFileSync(path);
  // Windows PowerShell's > writes UTF-16.
  const token = bytes.toString(bytes[0] === 0xff ? "utf16le" : "utf8").trim();
  if (token === "") throw invalidArgument(`The token file ${path} is empty.`, TOKEN_FILE_HINT);
  if (!/^[!-~]+$/.test(token))
    throw invalidArgument(
      `The token in ${path} has spaces, several lines or characters outside ASCII.`,
      TOKEN_FILE_HINT,
    );
  if (process.platform !== "win32" && file.mode & 0o077) restrictToOwner(path, warn);
  return token;
}

/** Reads the bearer token from a file. Creates the file if it is missing, and makes it private to its owner. */
export function accessToken(path: string, warn: (message: string) => void): string {
  try {
    createIfMissing(path);
    return readToken(path, warn);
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

/** Formats a host name or IP address for use in a URL. */
export function urlHost(host: string): string {
  return isIPv6(host) ? `[${host}]` : host.toLowerCase();
}

/** Parses an origin. Returns undefined unless it is only a scheme, a host and an optional port. */
function parseOrigin(origin: string): URL | undefined {
  return /^https?:\/\/[\w.:[\]-]+$/i.test(origin) && URL.canParse(origin) ? new URL(origin) : undefined;
}

function bearerToken({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Access control for HTTP. Check every request and every WebSocket upgrade with it before doing anything else. */
export class HttpAccess {
  private readonly tokenDigest: Buffer;
  private readonly hosts: ReadonlySet<string>;

  /** `hosts` are the server's names in addition to the loopback names. */
  constructor(token: string, hosts: readonly string[] = []) {
    this.tokenDigest = digest(token);
    this.hosts = new Set([...LOOPBACK, ...hosts.map(urlHost)]);
  }

  /**
   * Returns why the request is refused, or undefined. Pass `token` for a browser's WebSocket, which cannot set headers.
   */
  refusal(request: IncomingMessage, token = bearerToken(request)): Refusal | undefined {
    const foreign = this.crossSiteProblem(request);
    if (foreign) return { status: 403, message: foreign, headers: {} };
    if (token !== undefined && timingSafeEqual(digest(token), this.tokenDigest)) return undefined;
    const [problem, error] = token === undefined ? ["missing", ""] : ["wrong", ', error="invalid_token"'];
    return {
      status: 401,
      message: `The token is ${problem}. Send the contents of the server's token file as "Authorization: Bearer TOKEN".`,
      headers: { "www-authenticate": `Bearer realm="benchwire"${error}` },
    };
  }

  /**
   * Checks Host and Origin. Host may have any port, because tunnels and containers remap it, but Origin's must match.
   */
  private crossSiteProblem({ headers, socket }: IncomingMessage): string | undefined {
    const reachedAt = urlHost((socket.localAddress ?? "").replace(/^::ffff:/, ""));
    const isOurs = (site: URL | undefined): site is URL =>
      site !== undefined && (this.hosts.has(site.hostname) || site.hostname === reachedAt);
    const host = parseOrigin(`http://${headers.host ?? ""}`);
    if (!isOurs(host)) return "The Host header does not name this server. If it should, add it to --allowed-hosts.";
    if (headers.origin === undefined) return undefined;
    const origin = parseOrigin(headers.origin);
    return isOurs(origin) && origin.port === host.port
      ? undefined
      : "A page of another Origin may not use this server.";
  }
}
