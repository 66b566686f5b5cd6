import type { CrashSighting } from "../journal/events.ts";

/** An event that is added to each caller's next reply, unasked. */
export interface Notice {
  /** What happened. Each type has further fields of its own. */
  type: "crash" | "reboot" | "download_mode" | "disconnect" | "reconnect" | "exit" | "intervention" | "problem";
  /** Where in the journal. */
  offset: number;
  /** When, as an ISO time. */
  at: string;
  detail: Record<string, unknown>;
  sighting?: CrashSighting;
  /** How many notices of this kind it represents. */
  count: number;
}

const KEPT = 64;

function kindOf({ type, detail, sighting }: Notice): string {
  return JSON.stringify([type, sighting?.crash.kind, sighting?.crash.reason ?? detail.reason ?? detail.message]);
}

/**
 * A connection's notices. Only the latest of each kind is kept, with a count, so that a boot loop or a loose cable
 * cannot push out the notice that explains it.
 */
export class Notices {
  /** Where the latest reboot that nobody asked for began, or -1. */
  rebootOffset = -1;
  private readonly latest = new Map<string, Notice>();
  private readonly told = new WeakMap<object, Map<string, Notice>>();

  add(notice: Omit<Notice, "count">): void {
    if (notice.type === "reboot") this.rebootOffset = notice.offset;
    const kind = kindOf({ ...notice, count: 0 });
    const count = (this.latest.get(kind)?.count ?? 0) + 1;
    this.latest.delete(kind);
    this.latest.set(kind, { ...notice, count });
    const [oldest] = this.latest.keys();
    if (oldest && this.latest.size > KEPT) this.latest.delete(oldest);
  }

  /** What `listener` has not been told yet, oldest first. */
  tell(listener: object): Notice[] {
    if (this.latest.size === 0) return [];
    const known = this.told.get(listener);
    this.told.set(listener, new Map(this.latest));
    return [...this.latest].flatMap(([kind, notice]) => {
      const before = known?.get(kind);
      return before === notice ? [] : [{ ...notice, count: Math.max(1, notice.count - (before?.count ?? 0)) }];
    });
  }
}
