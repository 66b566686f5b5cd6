import { randomUUID } from "node:crypto";
import {
  isInitializeRequest,
  isJSONRPCNotification,
  isJSONRPCRequest,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { Session } from "../../bench/session.ts";
import { createServer } from "../server.ts";
import { announceToolChanges, CLIENT_GONE } from "../tools.ts";
import { type Exchange, failure, whenOver } from "./exchange.ts";

const MAX_SESSIONS = 256;
/** An agent may be left alone overnight, and few clients start a new session by themselves. */
const IDLE_SESSION_MS = 24 * 60 * 60 * 1000;

interface HttpSession {
  transport: WebStandardStreamableHTTPServerTransport;
  openRequests: number;
  expiry: NodeJS.Timeout;
}

/** Clients of the 2025 protocol versions, whose cancellation, approval and subscriptions need a session. */
export class Sessions {
  /** Least recently used first. */
  private readonly byId = new Map<string, HttpSession>();
  private readonly template: Session;

  constructor(template: Session) {
    this.template = template;
  }

  async answer(exchange: Exchange): Promise<Response> {
    if (isInitializeRequest(exchange.body)) return this.begin(exchange);
    const id = exchange.request.headers.get("mcp-session-id");
    if (id === null) return failure(400, "There is no Mcp-Session-Id header. Send initialize first.");
    const session = this.byId.get(id);
    if (!session) return failure(404, "Session not found. Send initialize again.");
    this.byId.delete(id);
    this.byId.set(id, session);
    return serve(session, exchange);
  }

  private async begin(exchange: Exchange): Promise<Response> {
    if (this.byId.size >= MAX_SESSIONS) {
      const idle = [...this.byId.values()].find(({ openRequests }) => openRequests === 0);
      if (!idle) return failure(503, `${MAX_SESSIONS} sessions are in use. Close a client, and try again.`);
      void idle.transport.close();
    }
    const id = randomUUID();
    const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    const expire = (): void => void (session.openRequests > 0 ? session.expiry.refresh() : transport.close());
    const session: HttpSession = { transport, openRequests: 1, expiry: setTimeout(expire, IDLE_SESSION_MS) };
    this.byId.set(id, session);
    transport.onclose = () => {
      clearTimeout(session.expiry);
      this.byId.delete(id);
    };
    const server = createServer(this.template.fork(exchange.named));
    announceToolChanges(server, this.template);
    await server.connect(transport);
    session.openRequests--;
    const response = await serve(session, exchange);
    if (!response.ok) await transport.close();
    return response;
  }
}

async function serve(session: HttpSession, { request, body, over }: Exchange): Promise<Response> {
  const { transport, expiry } = session;
  session.openRequests++;
  whenOver(over, () => {
    session.openRequests--;
    expiry.refresh();
  });
  // A client that comes back may do so before its old stream is known to be dead.
  if (request.method === "GET") transport.closeStandaloneSSEStream();
  const response = await transport.handleRequest(request, { parsedBody: body });
  if (!response.ok) return response;
  if (isJSONRPCRequest(body)) {
    // Streams cannot be resumed, so a call that went on would move a cursor past output that nobody gets.
    const params = { requestId: body.id, reason: CLIENT_GONE };
    whenOver(over, () => transport.onmessage?.({ jsonrpc: "2.0", method: "notifications/cancelled", params }));
  } else if (isJSONRPCNotification(body) && body.method === "notifications/cancelled") {
    // A cancelled call gets no answer, which is what would have ended its stream.
    const id = body.params?.requestId;
    if (typeof id === "string" || typeof id === "number") transport.closeSSEStream(id);
  }
  return response;
}
