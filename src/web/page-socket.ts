import type { WebSocket } from "ws";
import type * as z from "zod";

const POLICY_VIOLATION = 1008;

/** A page's socket, which carries JSON. */
export class PageSocket<Message> {
  readonly closed: AbortSignal;
  private readonly socket: WebSocket;

  constructor(socket: WebSocket) {
    const closing = new AbortController();
    this.closed = closing.signal;
    // Every error is followed by "close".
    this.socket = socket.on("error", () => {}).once("close", () => closing.abort());
  }

  /** Resolves once the message is written, so a sender that awaits it buffers at most one. */
  send(message: Message): Promise<void> {
    return new Promise((resolve) => this.socket.send(JSON.stringify(message), () => resolve()));
  }

  /** Handles messages one at a time. A message that does not fit `schema` closes the socket. */
  receive<Input>(schema: z.ZodType<Input>, take: (input: Input) => Promise<void>): void {
    this.socket.on("message", async (data) => {
      this.socket.pause();
      try {
        await take(schema.parse(JSON.parse(data.toString())));
      } catch {
        this.socket.close(POLICY_VIOLATION, "This page may not send that.");
      }
      this.socket.resume();
    });
  }

  close(): void {
    this.socket.close();
  }
}
