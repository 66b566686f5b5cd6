import { createHash } from "node:crypto";
import {
  CLIENT_INFO_META_KEY,
  createMcpHandler,
  isJSONRPCRequest,
  type McpHttpHandler,
} from "@modelcontextprotocol/server";
import type { Session } from "../../bench/session.ts";
import { Caller } from "../../connection/caller.ts";
import { interestsOf, Subscriptions } from "../resources/subscriptions.ts";
import { createServer } from "../server.ts";
import { type HttpRequest, onEnded } from "./request.ts";

/** @limit HTTP clients remembered without a session. @past The longest unused one's cursors go back to the start. */
const MAX_CLIENTS = 256;

/** Clients of protocol version 2026-07-28, where every request stands alone. */
export class StatelessHandler {
  private readonly handler: McpHttpHandler;
  private readonly subscriptions: Subscriptions;
  /** In LRU order, oldest first. */
  private readonly clients = new Map<string, Caller>();
  private readonly callers = new WeakMap<Request, Caller>();

  constructor(template: Session) {
    this.handler = createMcpHandler(
      ({ requestInfo }) => createServer(template.fork(requestInfo && this.callers.get(requestInfo))),
      { legacy: "reject" },
    );
    const { resourceUpdated, resourcesChanged, toolsChanged } = this.handler.notify;
    template.bench.onToolsChanged(toolsChanged);
    this.subscriptions = new Subscriptions(template.workspace, {
      updated: resourceUpdated,
      listChanged: resourcesChanged,
    });
  }

  answer(http: HttpRequest): Promise<Response> {
    const { request, body, ended, namedCaller } = http;
    this.callers.set(request, namedCaller ?? this.identify(http));
    if (isJSONRPCRequest(body) && body.method === "subscriptions/listen") {
      this.subscriptions.set(request, interestsOf(body.params?.notifications));
      onEnded(ended, () => this.subscriptions.delete(request));
    }
    return this.handler.fetch(request, { parsedBody: body });
  }

  /** Identifies a client by its address and its `clientInfo`, since stateless requests carry nothing else. */
  private identify({ address, body }: HttpRequest): Caller {
    const info = isJSONRPCRequest(body) ? body.params?._meta?.[CLIENT_INFO_META_KEY] : undefined;
    const key = createHash("sha256")
      .update(JSON.stringify([address, info]))
      .digest("base64");
    const caller = this.clients.get(key) ?? new Caller();
    this.clients.delete(key);
    this.clients.set(key, caller);
    const [oldest] = this.clients.keys();
    if (oldest && this.clients.size > MAX_CLIENTS) this.clients.delete(oldest);
    return caller;
  }
}
