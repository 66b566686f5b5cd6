import { LIMITS } from "../base/limits.ts";
import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { TerminalSize } from "../transport/transport.ts";
import { feed } from "./feed.ts";
import { forwardKeys } from "./keyboard.ts";
import type { Link } from "./link.ts";
import { linkPeer } from "./peer.ts";
import type { AttachEvent, AttachRequest } from "./protocol.ts";
import { replayStart } from "./replay.ts";

/** How much earlier output `attach` shows: about one screen. */
const REPLAY_BYTES = 2048;

/**
 * Maps each size set by a person's window to the program's original size, since people attach and detach in any order.
 */
const originalSizes = new WeakMap<TerminalSize, TerminalSize>();

/** Resizes a program's terminal to the person's window, and restores the original size when they detach. */
class TerminalResizer {
  private readonly connection: Connection;
  private given: TerminalSize | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  follow({ rows, cols }: TerminalSize): void {
    if (!this.connection.resizable || this.connection.state !== "open") return;
    this.given = { rows: Math.min(rows, LIMITS.terminalSide), cols: Math.min(cols, LIMITS.terminalSide) };
    const { size } = this.connection.terminal;
    originalSizes.set(this.given, originalSizes.get(size) ?? size);
    this.connection.resize(this.given);
  }

  restore(): void {
    const { terminal, state } = this.connection;
    const own = terminal.size === this.given && originalSizes.get(this.given);
    if (own && state === "open") this.connection.resize(own);
  }
}

/** Attaches a person's terminal to a connection. Resolves with the reason why the connection ended. */
export async function attach(bench: Bench, request: AttachRequest, link: Link): Promise<string> {
  const connection = bench.workspace.connections.get(request.connection);
  const readOnly = request.readOnly || bench.readOnly;
  const peer = await linkPeer(bench.workspace.stateDir, link);
  const show = (event: AttachEvent): void => link.send({ event });
  const resizer = new TerminalResizer(connection);
  const { from, picture } = await replayStart(connection, REPLAY_BYTES);
  show({ attached: connection.name, readOnly });
  show({ output: Buffer.from(picture).toString("base64") });
  if (!readOnly) {
    if (request.size) resizer.follow(request.size);
    forwardKeys(bench, connection, "attach", link, peer, (size) => resizer.follow(size)).catch(() => link.close());
  }
  const take = (start: number, end: number): Promise<void> => {
    show({ output: readBytes(connection.journal, start, end).toString("base64") });
    return link.drained();
  };
  try {
    return await feed(connection, from, { take, note: (note) => show({ note }) }, link.closed);
  } finally {
    resizer.restore();
  }
}
