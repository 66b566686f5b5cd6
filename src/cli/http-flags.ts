import { isIPv6 } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Session } from "../bench/session.ts";
import { printNotice } from "./output.ts";

export interface HttpFlags {
  transport?: "stdio" | "http";
  bind?: { host: string; port: number };
  /** Only its owner can read it. On Windows it has the permissions of its folder. */
  tokenFile?: string;
  /** A `Host` that is none of these, loopback or the bound address gets status 403, and so does a foreign `Origin`. */
  allowedHosts?: string[];
}

const DEFAULT_BIND = { host: "127.0.0.1", port: 8000 };

/** Parses a host name or IP address, and strips IPv6 brackets. Returns undefined for anything else. */
function hostOf(text: string): string | undefined {
  const positionals = text.replace(/^\[(.*)\]$/, "$1");
  return isIPv6(positionals) || /^[\w.-]+$/.test(text) ? positionals : undefined;
}

function address(text: string): HttpFlags["bind"] {
  const [, given, port] = /^(?:(\[.*\]|[^:]*):)?(\d+)$/.exec(text.trim()) ?? [];
  const host = hostOf(given || DEFAULT_BIND.host);
  if (host !== undefined && Number(port) <= 65535) return { host, port: Number(port) };
  throw new InvalidArgumentError("It must be HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000, or only a port.");
}

function hostList(text: string, earlier: string[] = []): string[] {
  const hosts = text.split(",").map((name) => hostOf(name.trim()));
  if (hosts.every((host) => host !== undefined)) return [...earlier, ...hosts];
  throw new InvalidArgumentError("It must be names or addresses, with no scheme, port or wildcard.");
}

export function withHttpFlags(command: Command): Command {
  return command
    .addOption(new Option("--transport <name>", "how MCP is served (default: stdio)").choices(["stdio", "http"]))
    .option("--bind <host:port>", "where HTTP listens; port 0 takes a free one (default: 127.0.0.1:8000)", address)
    .option("--token-file <file>", "the bearer token for HTTP, made if missing (default: in the state folder)")
    .option(
      "--allowed-hosts <list>",
      "more names that HTTP clients may call this server by, comma-separated",
      hostList,
    );
}

/** Starts serving MCP over HTTP if the flags ask for it. Returns whether they do. */
export async function startHttp(session: Session, flags: HttpFlags): Promise<boolean> {
  const { transport, bind = DEFAULT_BIND, tokenFile, allowedHosts = [] } = flags;
  if (transport !== "http") {
    if (flags.bind) printNotice("--bind does nothing without --transport http.");
    return false;
  }
  const { serveOnHttp } = await import("../mcp/http/listen.ts");
  await serveOnHttp(session, { ...bind, tokenFile, allowedHosts, tell: printNotice });
  return true;
}
