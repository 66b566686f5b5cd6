import { LIMITS } from "../base/limits.ts";
import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
import { readBytes } from "../journal/read-bytes.ts";
import type { TerminalSize } from "../transport/transport.ts";
import { feed, opening } from "./feed.ts";
import { takeKeys } from "./keyboard.ts";
import type { Link } from "./link.ts";
import { linkPeer } from "./peer.ts";
import type { AttachRequest, ToPerson } from "./protocol.ts";

/** About a screen of what came before. */
const REPLAY_BYTES = 2048;

/** For each size that came from a person's window, the program's own. Several people may come and go in any order. */
const ownSizes = new WeakMap<TerminalSize, TerminalSize>();

/** A program's terminal follows the person's window, and gets its own size back when they leave. */
class Window {
  private readonly connection: Connection;
  private given: TerminalSize | undefined;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  follow({ rows, cols }: TerminalSize): void {
    if (this.connection.kind !== "program" || this.connection.state !== "open") return;
    this.given = { rows: Math.min(rows, LIMITS.terminalSide), cols: Math.min(cols, LIMITS.terminalSide) };
    const { size } = this.connection.terminal;
    ownSizes.set(this.given, ownSizes.get(size) ?? size);
    this.connection.resize(this.given);
  }

  restore(): void {
    const { terminal, state } = this.connection;
    const own = terminal.size === this.given && ownSizes.get(this.given);
    if (own && state === "open") this.connection.resize(own);
  }
}

/** A person's terminal on a connection. Resolves with why it ended. */
export async function attach(bench: Bench, request: AttachRequest, link: Link): Promise<string> {
  const connection = bench.connections.get(request.connection);
  const readOnly = request.readOnly || bench.readOnly;
  const peer = await linkPeer(bench.stateDir, link);
  const show = (event: ToPerson): void => link.send({ event });
  const window = new Window(connection);
  const { from, picture } = await opening(connection, REPLAY_BYTES);
  show({ attached: connection.name, readOnly });
  show({ output: Buffer.from(picture).toString("base64") });
  if (!readOnly) {
    if (request.size) window.follow(request.size);
    takeKeys(bench, connection, "attach", link, peer, (size) => window.follow(size)).catch(() => link.close());
  }
  const take = (start: number, end: number): Promise<void> => {
    show({ output: readBytes(connection.journal, start, end).toString("base64") });
    return link.drained();
  };
  try {
    return await feed(connection, from, { take, note: (note) => show({ note }) }, link.closed);
  } finally {
    window.restore();
  }
}
