import type { ErrorReport } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import type { ClientOptions, Settings } from "../bench/settings.ts";
import type { Approval } from "../guard/approvals.ts";
import type { Fields } from "../tools/tool.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { Overview, ToKeyboard, Update } from "./views.ts";

export interface Greeting {
  version: string;
  connections: string[];
  /** The bench's own flags. */
  settings: Settings;
  /** It was given -C. */
  keepsLogFiles: boolean;
}

export interface ToolRequest {
  tool: string;
  args: Fields;
  client: ClientOptions;
  /** It is a step of `benchwire run`. */
  replay?: true;
}

export interface AttachRequest {
  connection?: string;
  readOnly: boolean;
  /** The person's window, if a program's terminal is to follow it. */
  size?: TerminalSize;
}

export interface WatchRequest {
  connection: string;
  readOnly: boolean;
}

/** `typed` has one character for each byte. */
export type FromPerson = { typed: string } | { approved: boolean } | { size: TerminalSize };

/** `output` is in base64. */
export type ToPerson = { attached: string; readOnly: boolean } | { output: string } | ToKeyboard;

/**
 * A link carries one request, any number of events, and a result or an error. `hello` and `stop` are answered whatever
 * the client's version, so their fields can be added to but never changed.
 */
export interface Exchanges {
  hello: { request: object; event: never; result: Greeting };
  /** The link closes when the bench has gone. A result means that it stays, because it is in use or was started by hand. */
  stop: { request: { ifIdle?: boolean }; event: never; result: null };
  /** After the first event, the link carries MCP as stdio does. */
  mcp: { request: { client: ClientOptions }; event: "ready"; result: never };
  /** Any further line from the client cancels the call. If it only closes the link, a flasher still finishes. */
  tool: { request: ToolRequest; event: Progress & { elapsedMs: number }; result: Fields };
  /** Takes the arguments of `log`. Events are lines of text, and the result says why there are no more. */
  follow: { request: { args: Fields }; event: string; result: string };
  /** The client goes on to send `FromPerson`. The result says why it ended. */
  attach: { request: AttachRequest; event: ToPerson; result: string };
  /** The connections and pending approvals, again at each change. */
  overview: { request: object; event: Overview; result: never };
  /** One connection for the web page. The client goes on to send `FromPerson`. */
  watch: { request: WatchRequest; event: Update | ToKeyboard; result: never };
  pending: { request: object; event: never; result: Approval[] };
  /** False if it is no longer pending. */
  decide: { request: { id: string; approved: boolean; by?: "web" }; event: never; result: boolean };
}

export type RequestType = keyof Exchanges;
export type RequestOf<Type extends RequestType> = Exchanges[Type]["request"];
export type EventOf<Type extends RequestType> = Exchanges[Type]["event"];
export type ResultOf<Type extends RequestType> = Exchanges[Type]["result"];

/** `identifyAt` is a pipe that a client on Windows must open, so that the system tells the server who it is. */
export type Answer<Type extends RequestType> =
  { identifyAt: string } | { event: EventOf<Type> } | { result: ResultOf<Type> } | { error: ErrorReport };
