import type { Bench, BenchOptions } from "../bench/bench.ts";
import type { Session } from "../bench/session.ts";
import type { Link } from "./link.ts";
import type { Peer } from "./peer.ts";

/** What only the shared bench does. The front ends lie above this layer, so they are passed in. */
export interface Sharing {
  /** Resolves when the client has gone. */
  serveMcp(session: Session, link: Link, peer: Peer): Promise<void>;
  stop(): void;
  /** Then a client that needs another kind of bench may end it sooner. */
  endsWhenIdle: boolean;
  /** The only native tools that clients get, where --tools names those of a dialect. */
  grantedTools?: readonly string[];
}

/** A bench as its local socket offers it to the owner's other processes. */
export class Host {
  readonly bench: Bench;
  readonly options: BenchOptions;
  readonly sharing: Sharing | undefined;
  clients = 0;
  /** On the clock of `performance.now()`. */
  lastLeftMs = 0;

  constructor(bench: Bench, options: BenchOptions, sharing?: Sharing) {
    this.bench = bench;
    this.options = options;
    this.sharing = sharing;
  }

  get busy(): boolean {
    const { connections, jobs } = this.bench;
    return (
      this.clients > 0 ||
      connections.all().some(({ state }) => state !== "exited") ||
      jobs.list().some(([, { state }]) => state === "running")
    );
  }
}
