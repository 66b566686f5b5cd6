import type { Connection } from "../connection/connection.ts";
import { type Condition, follow } from "../connection/wait/follow.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { ByteChannel } from "./link.ts";

const ANY_BYTES: Condition = { push: ({ offset, bytes }) => ({ stop: "data", next: offset + bytes.length }) };

/** A transfer reads the journal like any other view, so its bytes are recorded and nothing around it is lost. */
export class JournalChannel implements ByteChannel {
  position: number;
  private readonly connection: Connection;
  /** The journal's end at the protocol's first write. Until then the device's output is console text. */
  private binaryFrom: number | undefined;
  /** Never aborted: a cancelled transfer still reads and writes, to tell the other end. */
  private readonly signal = new AbortController().signal;

  constructor(connection: Connection, from: number) {
    this.connection = connection;
    this.position = from;
  }

  async write(bytes: Buffer): Promise<void> {
    this.binaryFrom ??= this.connection.journal.end;
    this.connection.binaryExchange = true;
    await this.connection.write(bytes);
  }

  async read(timeoutMs: number): Promise<Buffer> {
    const { connection, signal, position: from } = this;
    const { next, stop } = await follow(connection, {
      from,
      conditions: [ANY_BYTES],
      timeoutMs,
      stopOnCrash: false,
      signal,
    });
    if (stop === "exit" || stop === "disconnect") connection.openTransport();
    this.position = next;
    return readBytes(connection.journal, from, next);
  }

  unread(count: number): void {
    this.position -= count;
  }

  close(): void {
    if (this.binaryFrom !== undefined) this.connection.endBinaryExchange(Math.max(this.binaryFrom, this.position));
  }
}
