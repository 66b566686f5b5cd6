import { VERSION } from "../base/package-root.ts";
import type { Bench } from "../bench/bench.ts";
import { benchSettingsOf } from "../bench/options.ts";
import type { Session } from "../bench/session.ts";
import type { Link } from "./link.ts";
import type { Peer } from "./peer.ts";
import type { ServerInfo } from "./protocol.ts";

/** The abilities that only a shared bench has. They are passed in because the front ends are in a higher layer. */
export interface Sharing {
  /** Serves MCP on the link. Resolves when the client disconnects. */
  serveMcp(session: Session, link: Link, peer: Peer): Promise<void>;
  stop(): void;
  /** True if the bench exits when idle. A client that needs other flags may then stop it early. */
  endsWhenIdle: boolean;
  /** The only native tools that clients get, where --tools names those of a dialect. */
  grantedTools?: readonly string[];
}

/** A bench as served on its local socket, to the same user's other processes. */
export class Host {
  readonly bench: Bench;
  readonly sharing: Sharing | undefined;
  /** The sessions of library clients, by ID. */
  readonly sessions = new Map<string, Session>();
  clients = 0;
  /** When the last client disconnected, on the clock of `performance.now()`. */
  lastLeftMs = 0;

  constructor(bench: Bench, sharing?: Sharing) {
    this.bench = bench;
    this.sharing = sharing;
  }

  info(): ServerInfo {
    const { bench } = this;
    const { options } = bench;
    return {
      version: VERSION,
      connections: bench.workspace.connections.all().map(({ name }) => name),
      settings: benchSettingsOf(options),
      keepsLogFiles: options.project !== undefined,
    };
  }

  get busy(): boolean {
    const { connections, jobs } = this.bench.workspace;
    return (
      this.clients > 0 ||
      connections.all().some(({ state }) => state !== "exited") ||
      jobs.list().some(([, { state }]) => state === "running")
    );
  }
}
