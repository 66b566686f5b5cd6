import { HEARTBEAT_MS } from "../../ipc/views.ts";
import type { Server } from "./connection-list.ts";

const SILENCE_MS = 8 * HEARTBEAT_MS;

/** What the page knows of the project's servers. An overview that may be stale is dropped, and never shown as live. */
export class Servers {
  private readonly servers = new Map<string, { server: Server; silence?: number }>();
  private readonly fellSilent: () => void;
  /** True once `benchwire ui` has ended. */
  lost = false;

  constructor(fellSilent: () => void) {
    this.fellSilent = fellSilent;
  }

  get all(): Server[] {
    return [...this.servers.values()].map(({ server }) => server);
  }

  /** Why the page may be missing something, if it may. */
  get doubt(): string | undefined {
    if (this.lost) return "benchwire ui has ended";
    const silent = this.all.find(({ overview }) => !overview);
    return silent && `the ${silent.title} does not answer`;
  }

  /** False if the server may be running, but the page cannot see what it has. */
  knows(id: string): boolean {
    return !this.lost && this.servers.get(id)?.server.problem === undefined;
  }

  take(server: Server): void {
    const { server: id, title, overview, problem } = server;
    clearTimeout(this.servers.get(id)?.silence);
    const giveUp = (): void => {
      this.take({ server: id, title, problem: "no answer" });
      this.fellSilent();
    };
    if (overview) this.servers.set(id, { server, silence: window.setTimeout(giveUp, SILENCE_MS) });
    else if (problem) this.servers.set(id, { server });
    else this.servers.delete(id);
  }

  loseAll(): void {
    for (const { silence } of this.servers.values()) clearTimeout(silence);
    this.servers.clear();
    this.lost = true;
  }
}
