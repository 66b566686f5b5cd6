import {
  type ReadResourceResult,
  type Resource,
  ResourceNotFoundError,
  type ResourceTemplateType,
} from "@modelcontextprotocol/server";
import { codeOf, reportOf } from "../../base/errors.ts";
import type { Session } from "../../bench/session.ts";
import { Caller } from "../../connection/caller.ts";
import type { ResourceName } from "../../dialects/dialect.ts";
import { newestEventLines } from "../../dialects/event-lines.ts";
import { callTool } from "../../tools/call-tool.ts";
import { listPortsTool } from "../../tools/list-ports.ts";
import { statusTool } from "../../tools/status.ts";
import type { Fields, Tool } from "../../tools/tool.ts";
import { Manual } from "./manual.ts";
import { CONNECTIONS_URI, connectionUri, MANUAL_URI, PORTS_URI, parseConnectionUri, type View } from "./uris.ts";

type Content = { text: string } | { blob: string };

interface ResourceKind {
  name: ResourceName;
  description: string;
  mimeType: string;
  read(session: Session, connection: string, signal: AbortSignal): Content | Promise<Content>;
}

const RAW_BYTES = 256;
const LOG_LINES = 1024;
const JSON_TYPE = "application/json";

/** Runs a read-only tool with new cursors, so that no client's cursor moves and no client misses an event. */
function callWithNewCursors(session: Session, tool: Tool, args: Fields, signal: AbortSignal): Promise<Fields> {
  return callTool(tool, args, { workspace: session.workspace, session, caller: new Caller(), signal });
}

async function statuses(session: Session, connection: string | undefined, signal: AbortSignal): Promise<Fields[]> {
  return ((await callWithNewCursors(session, statusTool, { connection }, signal)).connections ?? []) as Fields[];
}

const json = (value: unknown): Content => ({ text: JSON.stringify(value) });

const FIXED: Record<string, ResourceKind> = {
  [PORTS_URI]: {
    name: "ports",
    description: "The attached serial ports, as list_ports gives them.",
    mimeType: JSON_TYPE,
    read: async (session, _, signal) =>
      json({ ports: [], ...(await callWithNewCursors(session, listPortsTool, {}, signal)) }),
  },
  [CONNECTIONS_URI]: {
    name: "connections",
    description: "The connections and their states.",
    mimeType: JSON_TYPE,
    async read(session, _, signal) {
      const connections = (await statuses(session, undefined, signal)).map(
        ({ connection, state, port, baud, command, exit_code }) => ({
          connection,
          state,
          port,
          baud,
          command,
          exit_code,
        }),
      );
      return json({ count: connections.length, connections });
    },
  },
};

const VIEWS: Record<View, ResourceKind> = {
  "": {
    name: "status",
    description: "A connection's state, settings and counters.",
    mimeType: JSON_TYPE,
    async read(session, name, signal) {
      const [{ unread_bytes: _ofNobody, ...status } = {}] = await statuses(session, name, signal);
      return json(status);
    },
  },
  "/raw": {
    name: "raw",
    description: `The last ${RAW_BYTES} bytes that a connection received.`,
    mimeType: "application/octet-stream",
    read({ workspace }, name) {
      const { journal, start } = workspace.connections.output(name);
      const blocks = [...journal.blocks(Math.max(start, journal.end - RAW_BYTES), journal.end)];
      return { blob: Buffer.concat(blocks.map(({ bytes }) => bytes)).toString("base64") };
    },
  },
  "/log": {
    name: "log",
    description: `A connection's last ${LOG_LINES} reads, writes and events, with counts in place of data.`,
    mimeType: "application/x-ndjson",
    read({ workspace }, name) {
      const lines = newestEventLines(workspace.connections.output(name), LOG_LINES);
      return { text: lines.map((line) => `${JSON.stringify(line)}\n`).join("") };
    },
  },
};

function viewsOf(connection: string, label: string): Resource[] {
  return Object.entries(VIEWS).map(([view, { name, description, mimeType }]) => ({
    uri: connectionUri(connection, view as View),
    name: `${label}-${name}`,
    description,
    mimeType,
  }));
}

/** A dialect lists no manual, since the pages describe other tools than its own. */
export function listResources({ workspace, dialect }: Session): Resource[] {
  return [
    ...Object.entries(FIXED).map(([uri, { name, description, mimeType }]) => ({ uri, name, description, mimeType })),
    ...workspace.connections.all().flatMap(({ name }) => viewsOf(name, name)),
    ...(dialect ? [] : new Manual().list()),
  ];
}

export function listTemplates(): ResourceTemplateType[] {
  return viewsOf("{id}", "connection").map(({ uri, ...about }) => ({ uriTemplate: uri, ...about }));
}

export function unknownResource(uri: string): ResourceNotFoundError {
  const known = [...Object.keys(FIXED), ...listTemplates().map(({ uriTemplate }) => uriTemplate)];
  return new ResourceNotFoundError(uri, `There is no such resource. There are: ${known.join(", ")}.`);
}

export async function readResource(session: Session, uri: string, signal: AbortSignal): Promise<ReadResourceResult> {
  if (uri.startsWith(MANUAL_URI)) return new Manual().read(uri);
  const about = parseConnectionUri(uri);
  const kind = about ? VIEWS[about.view] : Object.hasOwn(FIXED, uri) && FIXED[uri];
  if (!kind) throw unknownResource(uri);
  const name = about?.name ?? "";
  try {
    const text = await session.dialect?.resources?.[kind.name]?.(session.workspace, name, session.caller);
    const content = text === undefined ? await kind.read(session, name, signal) : { text };
    return { contents: [{ uri, mimeType: kind.mimeType, ...content }] };
  } catch (error) {
    const { message, hint } = reportOf(error);
    throw codeOf(error) === "unknown_connection" ? new ResourceNotFoundError(uri, `${message} ${hint}`) : error;
  }
}
