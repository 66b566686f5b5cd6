import { Server } from "@modelcontextprotocol/server";
import { VERSION } from "../base/version.ts";
import type { Session } from "../bench/session.ts";
import { channelOf } from "./channel.ts";
import { INSTRUCTIONS } from "./instructions.ts";
import { serveResources, subscriptionsOf } from "./resources/serve.ts";
import type { Subscriptions } from "./resources/subscriptions.ts";
import { serveTools } from "./tools.ts";

const prompts = (): Promise<typeof import("./prompts.ts")> => import("./prompts.ts");

/** The MCP server of one session, in either protocol version. */
export function createServer(
  session: Session,
  subscribe: (server: Server) => Subscriptions = (server) => subscriptionsOf(server, session.bench),
): Server {
  const { dialect } = session;
  const hasResources = !dialect || dialect.resources !== undefined;
  const hasPrompts = !dialect || dialect.promptSteps !== undefined;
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
