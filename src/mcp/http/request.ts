import type { Caller } from "../../connection/caller.ts";

/** An HTTP request that has passed access control. */
export interface HttpRequest {
  request: Request;
  /** The parsed JSON of a POST. */
  body: unknown;
  /** Aborts when the response has ended or the client has gone. */
  ended: AbortSignal;
  /** The cursor that the URL's `?client=` names. */
  namedCaller: Caller | undefined;
  address: string | undefined;
}

/** JSON-RPC's first code for a server's own errors. */
const SERVER_ERROR = -32000;

export function errorResponse(
  status: number,
  message: string,
  { code = SERVER_ERROR, headers }: { code?: number; headers?: Record<string, string> } = {},
): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status, headers });
}

export function onEnded(ended: AbortSignal, action: () => void): void {
  if (ended.aborted) action();
  else ended.addEventListener("abort", action, { once: true });
}
