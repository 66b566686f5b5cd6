import {
  type CallToolResult,
  CLIENT_INFO_META_KEY,
  type Implementation,
  type Tool as ListedTool,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { reportOf } from "../base/errors.ts";
import { closeName } from "../base/nearest.ts";
import type { Session } from "../bench/session.ts";
import { ApprovalPending } from "../guard/approvals.ts";
import { schemaOf } from "../tools/arguments.ts";
import type { Request } from "../tools/call-tool.ts";
import { withoutLineEndNotices } from "../tools/results.ts";
import type { Channel, Fields, Tool } from "../tools/tool.ts";
import { askInRequest, askInResult, canAsk, takeAnswer } from "./approval.ts";
import { neededByModel, textOf } from "./model-text.ts";

/** Builds a tool's result. The base64 field `png` is sent only as an image block. A dialect's text is not shortened. */
function toolResult({ dialect, workspace: { projectDir } }: Session, tool: string, result: Fields): CallToolResult {
  const { png, ...fields } = result;
  const { png: _, ...shown } = withoutLineEndNotices(result);
  const images = typeof png === "string" ? [{ type: "image" as const, mimeType: "image/png", data: png }] : [];
  const text = dialect ? textOf(shown) : textOf(neededByModel(tool, shown), projectDir);
  return { content: [{ type: "text", text }, ...images], structuredContent: fields };
}

function errorResult(failure: unknown): CallToolResult {
  const error = reportOf(failure);
  return {
    isError: true,
    content: [{ type: "text", text: `${error.code}: ${error.message}\n${error.hint}` }],
    structuredContent: { error },
  };
}

/**
 * These clients show the model `structuredContent` as one line of escaped JSON in place of the text, and Codex then
 * drops images too. No capability tells, so they are known by name.
 */
const TEXT_ONLY_CLIENTS = new Set(["claude-code", "codex-mcp-client"]);

function getsTextOnly(server: Server, { mcpReq }: ServerContext): boolean {
  const envelope: Record<string, Implementation | undefined> = { ...(mcpReq.envelope as object) };
  const client = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
  return TEXT_ONLY_CLIENTS.has(client?.name ?? "");
}

/** The reason of the cancellation that stands for a dropped HTTP request. */
export const CLIENT_GONE = "The client has gone.";

/** Leaves out MCP's defaults, but not for a tool that changes a device: some versions of Codex ask only if both are given. */
function annotationsOf({ effect, destructive }: Tool): ListedTool["annotations"] {
  if (effect === "none") return { readOnlyHint: true };
  const destructiveHint = destructive ?? effect === "device";
  return effect === "device" ? { readOnlyHint: false, destructiveHint } : { destructiveHint };
}

function listed(tool: Tool): ListedTool {
  const { name, description, input } = tool;
  return {
    name,
    description,
    inputSchema: JSON.parse(JSON.stringify(schemaOf(input))),
    annotations: annotationsOf(tool),
  };
}

/** Sends progress notifications. MCP requires progress to increase each time, so it is the elapsed time. */
function progressSender({ mcpReq }: ServerContext): Request["progress"] {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  return ({ message, fraction, elapsedMs }) => {
    const total = fraction ? Math.round(elapsedMs / fraction) : undefined;
    const params = { progressToken, progress: elapsedMs, total, message };
    // Sending fails only if the client has gone.
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
}

function unknownTool({ tools }: Session, name: string): ProtocolError {
  const names = tools.map((tool) => tool.name);
  const likely = closeName(name, names);
  const advice = likely ? `The nearest is "${likely}".` : `It has: ${names.join(", ")}.`;
  return new ProtocolError(ProtocolErrorCode.InvalidParams, `This server has no tool "${name}". ${advice}`);
}

/** Tells the client when an edit to benchwire.toml changes its tools, until `server` closes. */
export function announceToolChanges(server: Server, { bench }: Session): void {
  // Sending fails only if the client has gone.
  const unsubscribe = bench.onToolsChanged(() => void server.sendToolListChanged().catch(() => {}));
  const { onclose } = server;
  server.onclose = () => {
    unsubscribe();
    onclose?.();
  };
}

export function serveTools(server: Server, session: Session, channel?: Channel): void {
  server.setRequestHandler("tools/list", async () => {
    await session.bench.reloadConfig();
    return { tools: session.tools.map(listed) };
  });
  server.setRequestHandler("tools/call", ({ params }, context) => {
    const { signal, envelope } = context.mcpReq;
    const request = {
      signal,
      // The SDK aborts with its own error when the connection closes, and with the client's reason on a cancel.
      clientLeft: () => signal.reason instanceof SdkError || signal.reason === CLIENT_GONE,
      progress: progressSender(context),
      // From protocol version 2026-07-28 on, log messages belong to a request and end with it.
      channel: envelope ? undefined : channel,
    };
    const { approvals } = session.workspace;
    const answered = takeAnswer(approvals, context);
    const call = (): Promise<Fields> => session.call(params.name, params.arguments, request);
    const forClient = (result: CallToolResult): CallToolResult =>
      getsTextOnly(server, context) ? { ...result, structuredContent: undefined } : result;
    const succeed = (fields: Fields): CallToolResult => forClient(toolResult(session, params.name, fields));
    const fail = (error: unknown): CallToolResult => forClient(errorResult(error));
    return call().then(succeed, async (error: unknown) => {
      if (!session.offers(params.name) && error !== session.workspace.configError)
        throw unknownTool(session, params.name);
      if (!(error instanceof ApprovalPending) || answered || !(await canAsk(server, session, context)))
        return fail(error);
      if (envelope) return askInResult(error.approval);
      await askInRequest(approvals, error.approval, context);
      return call().then(succeed, fail);
    });
  });
}
