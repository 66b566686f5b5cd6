import type { Caller } from "../../connection/caller.ts";

/** An HTTP request that has passed access control. */
export interface Exchange {
  request: Request;
  /** The parsed JSON of a POST. */
  body: unknown;
  /** Aborts when the response has ended or the client has gone. */
  over: AbortSignal;
  /** The cursor that the URL's `?client=` names. */
  named: Caller | undefined;
  address: string | undefined;
}

/** JSON-RPC's first code for a server's own errors. */
const SERVER_ERROR = -32000;

export function failure(
  status: number,
  message: string,
  { code = SERVER_ERROR, headers }: { code?: number; headers?: Record<string, string> } = {},
): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status, headers });
}

export function whenOver(over: AbortSignal, action: () => void): void {
  if (over.aborted) action();
  else over.addEventListener("abort", action, { once: true });
}
