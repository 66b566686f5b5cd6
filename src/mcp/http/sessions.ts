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
import { errorResponse, type HttpRequest, onEnded } from "./request.ts";

/** @limit HTTP sessions. @past The longest unused one ends. If all have an open request or stream, status 503. */
const MAX_SESSIONS = 256;
/**
 * Sessions last a day, because an agent may be idle overnight and few clients start a new session by themselves.
 * @limit An unused HTTP session.
 * @past It ends, and its client gets status 404.
 */
const IDLE_SESSION_MS = 24 * 60 * 60 * 1000;

interface HttpSession {
  transport: WebStandardStreamableHTTPServerTransport;
  openRequests: number;
  expiry: NodeJS.Timeout;
}

/** Clients of the 2025 protocol versions, whose cancellation, approval and subscriptions need a session. */
export class HttpSessions {
  /** In LRU order, oldest first. */
  private readonly byId = new Map<string, HttpSession>();
  private readonly template: Session;

  constructor(template: Session) {
    this.template = template;
  }

  async answer(http: HttpRequest): Promise<Response> {
    if (isInitializeRequest(http.body)) return this.begin(http);
    const id = http.request.headers.get("mcp-session-id");
    if (id === null) return errorResponse(400, "There is no Mcp-Session-Id header. Send initialize first.");
    const session = this.byId.get(id);
    if (!session) return errorResponse(404, "Session not found. Send initialize again.");
    this.byId.delete(id);
    this.byId.set(id, session);
    return serve(session, http);
  }

  private async begin(http: HttpRequest): Promise<Response> {
    if (this.byId.size >= MAX_SESSIONS) {
      const idle = [...this.byId.values()].find(({ openRequests }) => openRequests === 0);
      if (!idle) return errorResponse(503, `${MAX_SESSIONS} sessions are in use. Close a client, and try again.`);
      void idle.transport.close();
    }
    const id = randomUUID();
    const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    const expire = (): void => void (session.openRequests > 0 ? session.expiry.refresh() : transport.close());
    const session: HttpSession = { transport, openRequests: 1, expiry: setTimeout(expire, IDLE_SESSION_MS) };
    this.byId.set(id, session);
    const client = this.template.fork(http.namedCaller);
    transport.onclose = () => {
      client.end();
      clearTimeout(session.expiry);
      this.byId.delete(id);
    };
    const server = createServer(client);
    announceToolChanges(server, this.template);
    await server.connect(transport);
    session.openRequests--;
    const response = await serve(session, http);
    if (!response.ok) await transport.close();
    return response;
  }
}

async function serve(session: HttpSession, { request, body, ended }: HttpRequest): Promise<Response> {
  const { transport, expiry } = session;
  session.openRequests++;
  onEnded(ended, () => {
    session.openRequests--;
    expiry.refresh();
  });
  // Close the old stream, since a client may reconnect before that stream is known to be dead.
  if (request.method === "GET") transport.closeStandaloneSSEStream();
  const response = await transport.handleRequest(request, { parsedBody: body });
  if (!response.ok) return response;
  if (isJSONRPCRequest(body)) {
    // Cancel the call when its stream ends. Streams cannot be resumed, so it would move a cursor past output that
    // nobody gets.
    const params = { requestId: body.id, reason: CLIENT_GONE };
    onEnded(ended, () => transport.onmessage?.({ jsonrpc: "2.0", method: "notifications/cancelled", params }));
  } else if (isJSONRPCNotification(body) && body.method === "notifications/cancelled") {
    // Close the stream here: a response would normally close it, and a cancelled call gets none.
    const id = body.params?.requestId;
    if (typeof id === "string" || typeof id === "number") transport.closeSSEStream(id);
  }
  return response;
}
