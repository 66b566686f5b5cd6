import type { ServerResponse } from "node:http";
import { onEnded } from "./request.ts";

/**
 * @limit Output that HTTP clients have not read.
 * @past Sockets are dropped, first the one that has read nothing for longest.
 */
const MAX_UNSENT_BYTES = 32 * 1024 * 1024;
/** Node's memory overhead for each queued write, which is larger than a notification itself. */
const WRITE_OVERHEAD_BYTES = 1024;

/**
 * Writes responses without backpressure, because the SDK's streams would queue without bound behind it. Instead it
 * counts unsent bytes, and above a total limit drops the clients that have been stalled longest.
 */
export class ResponseWriter {
  /** Unsent bytes for each response. The one that has been stalled longest comes first. */
  private readonly unsent = new Map<ServerResponse, number>();
  private total = 0;

  async send({ status, headers, body }: Response, outgoing: ServerResponse, ended: AbortSignal): Promise<void> {
    outgoing.writeHead(status, Object.fromEntries(headers));
    // Flush the headers now: the client waits for them, and an event stream may stay silent for long.
    if (headers.get("content-type") === "text/event-stream") outgoing.flushHeaders();
    const reader = body?.getReader();
    onEnded(ended, () => {
      this.clearUnsent(outgoing);
      reader?.cancel().catch(() => {});
    });
    for (let piece = await reader?.read(); piece?.value && !outgoing.destroyed; piece = await reader?.read()) {
      this.write(outgoing, piece.value);
    }
    outgoing.end();
  }

  private write(outgoing: ServerResponse, bytes: Uint8Array): void {
    const cost = bytes.length + WRITE_OVERHEAD_BYTES;
    this.addUnsent(outgoing, cost);
    outgoing.write(bytes, () => this.addUnsent(outgoing, this.clearUnsent(outgoing) - cost));
    for (const stalled of this.unsent.keys()) {
      if (this.total <= MAX_UNSENT_BYTES) break;
      this.clearUnsent(stalled);
      stalled.destroy();
    }
  }

  private addUnsent(outgoing: ServerResponse, bytes: number): void {
    if (bytes <= 0) return;
    this.unsent.set(outgoing, (this.unsent.get(outgoing) ?? 0) + bytes);
    this.total += bytes;
  }

  /** Stops counting a response. Returns its unsent bytes. */
  private clearUnsent(outgoing: ServerResponse): number {
    const bytes = this.unsent.get(outgoing) ?? 0;
    this.unsent.delete(outgoing);
    this.total -= bytes;
    return bytes;
  }
}
