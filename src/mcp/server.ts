import { setTimeout as sleep } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/server";
import { VERSION } from "../base/package-root.ts";
import type { Session } from "../bench/session.ts";
import type { Channel } from "../tools/tool.ts";
import { INSTRUCTIONS } from "./instructions.ts";
import { serveResources, subscriptionsOf } from "./resources/serve.ts";
import type { Subscriptions } from "./resources/subscriptions.ts";
import { serveTools } from "./tools.ts";

const STALLED_RETRY_MS = 50;

/** Sends logging notifications to the client of `server`. `stalled` is true while that client is not reading. */
function channelOf(server: Server, stalled: () => boolean): Channel {
  const closing = new AbortController();
  const { onclose } = server;
  server.onclose = () => {
    closing.abort();
    onclose?.();
  };
  return {
    closed: closing.signal,
    async send(logger, data) {
      while (stalled() && !closing.signal.aborted) await sleep(STALLED_RETRY_MS);
      // Sending fails only if the client has gone.
      await server.sendLoggingMessage({ level: "info", logger, data }, server.transport?.sessionId).catch(() => {});
    },
  };
}

const prompts = (): Promise<typeof import("./prompts/serve.ts")> => import("./prompts/serve.ts");

/** The MCP server of one session, in either protocol version. */
export function createServer(
  session: Session,
  subscribe: (server: Server) => Subscriptions = (server) => subscriptionsOf(server, session.workspace),
): Server {
  const { dialect } = session;
  const hasResources = !dialect || dialect.resources !== undefined;
  const hasPrompts = !dialect || dialect.promptPhrases !== undefined;
  const capabilities = {
    tools: { listChanged: true },
    ...(hasResources && { resources: { subscribe: true, listChanged: true } }),
    ...(hasPrompts && { prompts: {}, completions: {} }),
    ...(dialect?.notifies && { logging: {} }),
  };
  const server = new Server(
    { name: "benchwire", version: VERSION },
    { capabilities, instructions: dialect?.instructions ?? INSTRUCTIONS },
  );
  const subscriptions = subscribe(server);
  serveTools(server, session, dialect?.notifies && channelOf(server, () => subscriptions.stalled));
  if (hasResources) serveResources(server, session, subscriptions);
  if (!hasPrompts) return server;
  server.setRequestHandler("prompts/list", async () => (await prompts()).listPrompts(session));
  server.setRequestHandler("prompts/get", async ({ params }) => (await prompts()).getPrompt(session, params));
  server.setRequestHandler("completion/complete", async ({ params }) => (await prompts()).complete(session, params));
  return server;
}
