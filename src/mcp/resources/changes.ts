import type { Connection } from "../../connection/connection.ts";
import { PortConnection } from "../../connection/port/port-connection.ts";
import type { Workspace } from "../../tools/tool.ts";
import { CONNECTIONS_URI, connectionUri, PORTS_URI } from "./uris.ts";

/** A stand-in URI for the list of resources itself. */
export const RESOURCE_LIST = "list";

/** The changeable part of what serial://connections shows about a connection. */
function listedState(connection: Connection): string {
  const port = connection instanceof PortConnection ? [connection.address.port, connection.settings.baud] : [];
  return [connection.state, ...port].join(" ");
}

/** Tracks which resources the bench's connections have changed. Received data costs only one insertion into a set. */
export class ConnectionChanges {
  private readonly followed = new Map<Connection, { end: number; listedState: string; stop(): void }>();
  private readonly touched = new Set<Connection>();
  private readonly workspace: Workspace;
  private readonly wake: () => void;
  private readonly unsubscribe: () => void;

  /** `wake` is called whenever `take` may have something. */
  constructor(workspace: Workspace, wake: () => void) {
    this.workspace = workspace;
    this.wake = wake;
    this.unsubscribe = workspace.connections.subscribe(wake);
    this.take();
  }

  /** Returns the URIs of the resources that have changed since the last call. */
  take(): string[] {
    const open = new Set(this.workspace.connections.all());
    const changed: string[] = [];
    for (const connection of new Set([...open, ...this.followed.keys()])) {
      const { name, journal } = connection;
      const known = this.followed.get(connection);
      const openedOrClosed = !known || !open.has(connection);
      if (!openedOrClosed && !this.touched.has(connection)) continue;
      changed.push(connectionUri(name, ""), connectionUri(name, "/log"));
      if (openedOrClosed) changed.push(RESOURCE_LIST);
      if (journal.end !== known?.end) changed.push(connectionUri(name, "/raw"));
      if (openedOrClosed || listedState(connection) !== known.listedState)
        changed.push(CONNECTIONS_URI, ...(connection.kind === "port" ? [PORTS_URI] : []));
      const stop = known?.stop ?? this.follow(connection);
      this.followed.set(connection, { end: journal.end, listedState: listedState(connection), stop });
      if (open.has(connection)) continue;
      stop();
      this.followed.delete(connection);
    }
    this.touched.clear();
    return changed;
  }

  stop(): void {
    this.unsubscribe();
    for (const { stop } of this.followed.values()) stop();
  }

  private follow(connection: Connection): () => void {
    return connection.subscribe(() => {
      this.touched.add(connection);
      this.wake();
    });
  }
}
