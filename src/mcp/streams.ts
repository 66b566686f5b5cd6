import type { Readable, Writable } from "node:stream";
import { type JSONRPCMessage, type Server, SUBSCRIPTION_ID_META_KEY } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Session } from "../bench/session.ts";
import { subscriptionsOf } from "./resources/serve.ts";
import { interestsOf, type Subscriptions } from "./resources/subscriptions.ts";
import { createServer } from "./server.ts";
import { announceToolChanges } from "./tools.ts";

/** The SDK answers `subscriptions/listen` itself and tells the server nothing, so it is overheard on the wire. */
class OverheardTransport extends StdioServerTransport {
  subscriptions: Subscriptions | undefined;

  override start(): Promise<void> {
    const deliver = this.onmessage;
    this.onmessage = (message) => {
      if ("method" in message && message.method === "notifications/cancelled")
        this.subscriptions?.delete(message.params?.requestId);
      deliver?.(message);
    };
    return super.start();
  }

  override send(message: JSONRPCMessage): Promise<void> {
    if ("method" in message && message.method === "notifications/subscriptions/acknowledged") {
      const { _meta, notifications } = message.params ?? {};
      this.subscriptions?.set(_meta?.[SUBSCRIPTION_ID_META_KEY], interestsOf(notifications));
    }
    return super.send(message);
  }
}

/** Serves one client over a pair of streams, in whichever protocol version it speaks. */
export function serveStreams(
  session: Session,
  input: Readable,
  output: Writable,
  onerror?: (error: Error) => void,
): { close(): Promise<void> } {
  const transport = new OverheardTransport(input, output);
  const newServer = (): Server => {
    const created = createServer(session, (server) => {
      transport.subscriptions = subscriptionsOf(server, session.bench, () => output.writableNeedDrain);
      return transport.subscriptions;
    });
    announceToolChanges(created, session);
    return created;
  };
  return serveStdio(newServer, { transport, onerror });
}
