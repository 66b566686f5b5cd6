import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { limitExceeded } from "../base/errors.ts";

/**
 * The same limit as the MCP SDK puts on a message on stdio.
 * @limit A request on the local socket.
 * @past The client is disconnected.
 */
export const MAX_REQUEST_LENGTH = 10 * 1024 * 1024;
/** @limit Replies that a local client has not read. @past The client is disconnected. */
const MAX_UNSENT_BYTES = 32 * 1024 * 1024;

/** Yields a stream's lines, with backpressure. */
export async function* linesOf(stream: Readable, maxLength = Number.POSITIVE_INFINITY): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    if (unfinished.length > maxLength)
      throw limitExceeded(`A message is longer than ${maxLength} bytes.`, "Send less in one call.");
    for (const [index, line] of lines.entries()) {
      // Yield between lines, so that a burst of requests lets other clients run and feels its replies' backpressure.
      if (index > 0) await nextTurn();
      yield line;
    }
  }
}

/** One end of a local socket that carries lines of JSON. */
export class Link {
  /** Aborts when the socket has closed, for whatever reason. */
  readonly closed: AbortSignal;
  readonly socket: Socket;
  private readonly incoming: AsyncGenerator<string>;
  private draining: Promise<void> | undefined;

  constructor(socket: Socket, maxLength?: number) {
    const closing = new AbortController();
    this.closed = closing.signal;
    // Every error is followed by "close".
    this.socket = socket.on("error", () => {}).once("close", () => closing.abort());
    this.incoming = linesOf(socket, maxLength);
  }

  /** Returns the next line, or undefined once the other end has closed. */
  async nextLine(): Promise<string | undefined> {
    try {
      return (await this.incoming.next()).value;
    } catch {
      return undefined;
    }
  }

  async next<Message>(): Promise<Message | undefined> {
    const line = await this.nextLine();
    return line === undefined ? undefined : JSON.parse(line);
  }

  sendLine(line: string): void {
    if (this.socket.writableLength > MAX_UNSENT_BYTES) this.close();
    else if (this.socket.writable) this.socket.write(`${line}\n`);
  }

  send(message: object): void {
    this.sendLine(JSON.stringify(message));
  }

  /** True while the other end is not keeping up. */
  get behind(): boolean {
    return this.socket.writableNeedDrain;
  }

  /** Resolves when the other end has caught up, or has gone. */
  async drained(): Promise<void> {
    if (!this.behind) return;
    this.draining ??= new Promise((resolve) => {
      const done = (): void => {
        this.socket.off("drain", done).off("close", done);
        this.draining = undefined;
        resolve();
      };
      this.socket.on("drain", done).on("close", done);
    });
    await this.draining;
  }

  /** Closes the socket once everything sent has been flushed. */
  finish(): void {
    this.socket.destroySoon();
  }

  close(): void {
    this.socket.destroy();
  }
}
