import { PassThrough, type Readable, Writable } from "node:stream";
import { type JSONRPCMessage, type Server, SUBSCRIPTION_ID_META_KEY } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Session } from "../bench/session.ts";
import type { Link } from "../ipc/link.ts";
import { type Peer, parentPeer } from "../ipc/peer.ts";
import { peers } from "./approval.ts";
import { subscriptionsOf } from "./resources/serve.ts";
import { interestsOf, type Subscriptions } from "./resources/subscriptions.ts";
import { createServer } from "./server.ts";
import { announceToolChanges } from "./tools.ts";

/**
 * Tracks subscriptions on the wire, because the SDK answers `subscriptions/listen` itself without telling the server.
 */
class SubscriptionTrackingTransport extends StdioServerTransport {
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
  const transport = new SubscriptionTrackingTransport(input, output);
  const newServer = (): Server => {
    const created = createServer(session, (server) => {
      transport.subscriptions = subscriptionsOf(server, session.workspace, () => output.writableNeedDrain);
      return transport.subscriptions;
    });
    announceToolChanges(created, session);
    return created;
  };
  return serveStdio(newServer, { transport, onerror });
}

/** Serves one client on stdin and stdout. Resolves when it disconnects. */
export function serveOnStdio(session: Session): Promise<void> {
  peers.set(session, parentPeer(session.workspace.stateDir));
  serveStreams(session, process.stdin, process.stdout, ({ message }) =>
    process.stderr.write(`benchwire: ${message}\n`),
  );
  return new Promise((resolve) => {
    process.stdin.once("end", resolve).once("close", resolve);
    process.stdout.on("error", () => resolve());
  });
}

/**
 * Serves a client of the shared bench until it disconnects. Its requests are not read while it is not reading replies.
 */
export async function serveRelayed(session: Session, link: Link, peer: Peer): Promise<void> {
  peers.set(session, peer);
  const input = new PassThrough();
  const output = new Writable({
    decodeStrings: false,
    write(message: string, _encoding, done) {
      link.sendLine(message.trimEnd());
      done();
    },
  });
  // `output` never buffers, so the link's limit covers all unsent data. Report the link's backpressure in its place.
  Object.defineProperty(output, "writableNeedDrain", { get: () => link.behind });
  const served = serveStreams(session, input, output, ({ message }) => process.stderr.write(`benchwire: ${message}\n`));
  for (let line = await link.nextLine(); line !== undefined; line = await link.nextLine()) {
    await link.drained();
    if (link.closed.aborted) break;
    input.write(`${line}\n`);
  }
  await served.close();
}
