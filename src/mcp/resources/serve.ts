import { ProtocolError, ProtocolErrorCode, type Server } from "@modelcontextprotocol/server";
import type { Session } from "../../bench/session.ts";
import type { Workspace } from "../../tools/tool.ts";
import { RESOURCE_LIST } from "./changes.ts";
import { Subscriptions } from "./subscriptions.ts";
import { isResourceUri } from "./uris.ts";

/** @limit A client's resource subscriptions. @past A protocol error. */
const MAX_SUBSCRIPTIONS = 1024;

const contents = (): Promise<typeof import("./contents.ts")> => import("./contents.ts");

/** Subscriptions whose notifications go out through `server`, and end with it. */
export function subscriptionsOf(server: Server, workspace: Workspace, stalled?: () => boolean): Subscriptions {
  // Sending fails only if the client has gone.
  const subscriptions = new Subscriptions(workspace, {
    updated: (uri) => void server.sendResourceUpdated({ uri }).catch(() => {}),
    listChanged: () => void server.sendResourceListChanged().catch(() => {}),
    stalled,
  });
  const { onclose } = server;
  server.onclose = () => {
    subscriptions.close();
    onclose?.();
  };
  return subscriptions;
}

export function serveResources(server: Server, session: Session, subscriptions: Subscriptions): void {
  server.setRequestHandler("resources/list", async () => {
    // A 2025 client cannot subscribe to list changes, so reading the list counts as subscribing.
    subscriptions.set(RESOURCE_LIST, [RESOURCE_LIST]);
    return { resources: (await contents()).listResources(session) };
  });
  server.setRequestHandler("resources/templates/list", async () => ({
    resourceTemplates: (await contents()).listTemplates(),
  }));
  server.setRequestHandler("resources/read", async ({ params }, { mcpReq }) =>
    (await contents()).readResource(session, params.uri, mcpReq.signal),
  );
  server.setRequestHandler("resources/subscribe", async ({ params: { uri } }) => {
    if (!isResourceUri(uri)) throw (await contents()).unknownResource(uri);
    if (subscriptions.size >= MAX_SUBSCRIPTIONS) {
      const message = `There are ${MAX_SUBSCRIPTIONS} subscriptions already. Unsubscribe from some.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    subscriptions.set(uri, [uri]);
    return {};
  });
  server.setRequestHandler("resources/unsubscribe", ({ params: { uri } }) => {
    subscriptions.delete(uri);
    return {};
  });
}
