import type { ErrorReport } from "../base/errors.ts";
import type { Progress } from "../base/jobs.ts";
import type { BenchSettings, ClientOptions } from "../bench/options.ts";
import type { Approval } from "../guard/approvals.ts";
import type { Fields } from "../tools/tool.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { InputFeedback, Overview, Update } from "./views.ts";
import type { RecoverRequest } from "./work-views.ts";

export interface ServerInfo {
  version: string;
  connections: string[];
  /** The bench's own flags. */
  settings: BenchSettings;
  /** True if the server was started with -C. */
  keepsLogFiles: boolean;
}

export interface ToolRequest {
  tool: string;
  args: Fields;
  client: ClientOptions;
  /** True if the call is a step of `benchwire run`. */
  replay?: true;
  /** The ID from a `session` request. Without it, the call is the command line's. */
  session?: string;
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
export type PersonInput = { typed: string } | { approved: boolean } | { size: TerminalSize };

/** `output` is in base64. */
export type AttachEvent = { attached: string; readOnly: boolean } | { output: string } | InputFeedback;

/**
 * A link carries one request, any number of events, and a result or an error. `hello` and `stop` are answered whatever
 * the client's version, so their fields can be added to but never changed.
 */
export interface Requests {
  hello: { request: object; event: never; result: ServerInfo };
  /**
   * The link closes when the bench exits. A result means that the bench stays, because it is in use or was started by
   * hand.
   */
  stop: { request: { ifIdle?: boolean }; event: never; result: null };
  /** After the first event, the link carries MCP as stdio does. */
  mcp: { request: { client: ClientOptions }; event: "ready"; result: never };
  /** Opens a session, with cursors of its own, for `tool` requests to name. It lasts until the link closes. */
  session: { request: { client: ClientOptions }; event: { id: string }; result: never };
  /** Any further line from the client cancels the call. If it only closes the link, a flasher still finishes. */
  tool: { request: ToolRequest; event: Progress & { elapsedMs: number }; result: Fields };
  /** Takes the arguments of `log`. Events are lines of text, and the result says why the stream ended. */
  follow: { request: { args: Fields }; event: string; result: string };
  /** The client then sends `PersonInput` messages. The result says why the connection ended. */
  attach: { request: AttachRequest; event: AttachEvent; result: string };
  /** An event is sent at each change, and as a heartbeat. */
  overview: { request: object; event: Overview; result: never };
  /** Streams one connection to the web page. The client then sends `PersonInput` messages. */
  watch: { request: WatchRequest; event: Update | InputFeedback; result: never };
  /** Resumes or resets a board for a person. The result is a note for them. */
  recover: { request: RecoverRequest; event: never; result: string };
  pending: { request: object; event: never; result: Approval[] };
  /** The result is false if the approval is no longer pending. */
  decide: { request: { id: string; approved: boolean; by?: "web" }; event: never; result: boolean };
}

export type RequestType = keyof Requests;
export type RequestOf<Type extends RequestType> = Requests[Type]["request"];
export type EventOf<Type extends RequestType> = Requests[Type]["event"];
export type ResultOf<Type extends RequestType> = Requests[Type]["result"];

/** `identifyAt` is a pipe that a client on Windows must open, so that the system tells the server who it is. */
export type ResponseMessage<Type extends RequestType> =
  { identifyAt: string } | { event: EventOf<Type> } | { result: ResultOf<Type> } | { error: ErrorReport };
