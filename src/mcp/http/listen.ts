import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { toWebRequest } from "@modelcontextprotocol/node";
import { isLegacyRequest, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { BenchError, codeOf, messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { accessToken, HttpAccess, urlHost } from "../../bench/http-access.ts";
import type { Session } from "../../bench/session.ts";
import { tcpPeer } from "../../ipc/tcp-peer.ts";
import { peers } from "../approval.ts";
import { errorResponse, type HttpRequest } from "./request.ts";
import { ResponseWriter } from "./response-writer.ts";
import { HttpSessions } from "./sessions.ts";
import { StatelessHandler } from "./stateless.ts";

export interface HttpOptions {
  host: string;
  port: number;
  tokenFile: string | undefined;
  allowedHosts: string[];
  /** Writes a line for the person who runs the server. */
  tell(message: string): void;
}

const PATH = "/mcp";
/**
 * Large enough for the largest write, even with every byte escaped in JSON.
 * @limit An HTTP request.
 * @past Status 413.
 */
const MAX_REQUEST_BYTES = 8 * LIMITS.writeBytes;
/** @limit HTTP sockets. @past New ones are closed. */
const MAX_SOCKETS = 1024;
/** Longer than clients keep a socket for reuse. Closing one just as it is reused would fail their request. */
const IDLE_SOCKET_MS = 65_000;

/** The MCP route, in both protocol versions. */
function router(
  template: Session,
  access: HttpAccess,
): (incoming: IncomingMessage, ended: AbortSignal) => Promise<Response> {
  const sessions = new HttpSessions(template);
  const stateless = new StatelessHandler(template);
  return async (incoming, ended) => {
    const refusal = access.refusal(incoming);
    if (refusal) return errorResponse(refusal.status, refusal.message, { headers: refusal.headers });
    const [path, query] = (incoming.url ?? "").split("?");
    if (path !== PATH && path !== `${PATH}/`) return errorResponse(404, `MCP is served at ${PATH}.`);
    if (!["GET", "POST", "DELETE"].includes(incoming.method ?? ""))
      return errorResponse(405, "MCP uses GET, POST and DELETE.", { headers: { allow: "GET, POST, DELETE" } });

    const name = new URLSearchParams(query).get("client");
    const namedCaller = name ? template.workspace.cursors.get(name) : undefined;
    const address = incoming.socket.remoteAddress;
    const request = await toWebRequest(incoming, undefined, { signal: ended, maxRequestBodySize: MAX_REQUEST_BYTES });
    peers.set(request, tcpPeer(template.workspace.stateDir, incoming.socket));
    const body: unknown = request.method === "POST" ? await request.json() : undefined;
    const http: HttpRequest = { request, body, ended, namedCaller, address };
    return (await isLegacyRequest(request, body)) ? sessions.answer(http) : stateless.answer(http);
  };
}

function responseForError(error: unknown): Response {
  if (error instanceof BenchError) return errorResponse(400, `${error.message} ${error.hint}`);
  if (error instanceof SyntaxError)
    return errorResponse(400, `The body is not JSON: ${error.message}`, { code: ProtocolErrorCode.ParseError });
  if (error instanceof Error && "status" in error && error.status === 413) return errorResponse(413, error.message);
  return errorResponse(500, messageOf(error), { code: ProtocolErrorCode.InternalError });
}

async function listen(server: Server, { host, port }: HttpOptions): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const cause = codeOf(error) === "EADDRINUSE" ? "another program is listening there." : messageOf(error);
    throw new BenchError(
      "cannot_listen",
      `Cannot listen on ${urlHost(host)}:${port}: ${cause}`,
      "Give --bind an address of this machine and a free port. Port 0 takes any free one.",
    );
  }
  return `http://${urlHost(host)}:${(server.address() as AddressInfo).port}${PATH}`;
}

/** Resolves once the server listens. Each client gets a fork of `template`. */
export async function serveOnHttp(template: Session, options: HttpOptions): Promise<void> {
  const { host, allowedHosts, tell } = options;
  const tokenFile = resolve(options.tokenFile ?? join(template.workspace.stateDir, "http-token"));
  const route = router(template, new HttpAccess(accessToken(tokenFile, tell), [host, ...allowedHosts]));
  const writer = new ResponseWriter();

  async function respond(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    // A pipelined request waits for the socket. Otherwise its response would queue up behind one that is not being
    // read.
    if (!outgoing.socket) await once(outgoing, "socket");
    const ended = new AbortController();
    outgoing.once("close", () => ended.abort());
    await writer.send(await route(incoming, ended.signal).catch(responseForError), outgoing, ended.signal);
  }

  const server = createServer({ keepAliveTimeout: IDLE_SOCKET_MS }, (incoming, outgoing) => {
    respond(incoming, outgoing).catch(() => outgoing.destroy());
  });
  server.maxConnections = MAX_SOCKETS;
  const url = await listen(server, options);
  server.on("error", ({ message }) => tell(message));
  if (!/^(127\.|::1$)/.test((server.address() as AddressInfo).address))
    tell("Other machines can reach this address, and HTTP is not encrypted. Prefer 127.0.0.1 and an SSH tunnel.");
  tell(`Serving MCP at ${url} with the bearer token in ${tokenFile}`);
}
