import { watchPorts } from "../../devices/hot-plug.ts";
import type { Workspace } from "../../tools/tool.ts";
import { ConnectionChanges, RESOURCE_LIST } from "./changes.ts";
import { PORTS_URI } from "./uris.ts";

/** Changes are batched for this long, so that a flood of output causes ten notifications a second. */
const BATCH_MS = 100;

export interface Notifier {
  updated(uri: string): void;
  listChanged(): void;
  /** True while the client is not reading. Notifications then wait, one for each resource. */
  stalled?(): boolean;
}

/** Returns the URIs that a `subscriptions/listen` filter asks for. */
export function interestsOf(filter: unknown): string[] {
  const { resourceSubscriptions: uris, resourcesListChanged } = (filter ?? {}) as Record<string, unknown>;
  const listed = Array.isArray(uris) ? uris.filter((uri) => typeof uri === "string") : [];
  return resourcesListChanged === true ? [...listed, RESOURCE_LIST] : listed;
}

/** The subscriptions that one notifier serves. While there are none, nothing is watched. */
export class Subscriptions {
  private readonly byKey = new Map<unknown, ReadonlySet<string>>();
  private readonly pending = new Set<string>();
  private readonly workspace: Workspace;
  private readonly notifier: Notifier;
  private changes: ConnectionChanges | undefined;
  private stopWatchingPorts: (() => void) | undefined;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(workspace: Workspace, notifier: Notifier) {
    this.workspace = workspace;
    this.notifier = notifier;
  }

  get size(): number {
    return this.byKey.size;
  }

  get stalled(): boolean {
    return this.notifier.stalled?.() ?? false;
  }

  /** `interests` are URIs, and perhaps RESOURCE_LIST. */
  set(key: unknown, interests: readonly string[]): void {
    if (interests.length > 0 && !this.closed) this.byKey.set(key, new Set(interests));
    this.adjustWatches();
  }

  delete(key: unknown): void {
    if (this.byKey.delete(key)) this.adjustWatches();
  }

  close(): void {
    this.closed = true;
    this.byKey.clear();
    this.adjustWatches();
  }

  private wants(interest: string): boolean {
    for (const interests of this.byKey.values()) if (interests.has(interest)) return true;
    return false;
  }

  private adjustWatches(): void {
    if (this.byKey.size > 0) this.changes ??= new ConnectionChanges(this.workspace, () => this.schedule());
    else {
      this.changes?.stop();
      this.changes = undefined;
    }
    if (this.wants(PORTS_URI)) {
      this.stopWatchingPorts ??= watchPorts(() => {
        this.pending.add(PORTS_URI);
        this.schedule();
      });
    } else {
      this.stopWatchingPorts?.();
      this.stopWatchingPorts = undefined;
    }
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => this.notify(), BATCH_MS).unref();
  }

  private notify(): void {
    this.timer = undefined;
    for (const interest of this.changes?.take() ?? []) this.pending.add(interest);
    for (const interest of this.pending) if (!this.wants(interest)) this.pending.delete(interest);
    if (this.pending.size > 0 && this.stalled) {
      this.schedule();
      return;
    }
    for (const interest of this.pending) {
      if (interest === RESOURCE_LIST) this.notifier.listChanged();
      else this.notifier.updated(interest);
    }
    this.pending.clear();
  }
}
