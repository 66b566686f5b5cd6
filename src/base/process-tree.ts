import { uptime } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { JobObject } from "./job-object.ts";
import { listProcesses, type ProcessEntry } from "./process-table.ts";

/** How long to wait after SIGKILL, which a process survives if it is stuck in a driver or has become root. */
const KILL_WAIT_MS = 5000;
const MAX_POLL_MS = 50;
const JOB_POLL_MS = 5;
const MARK = "BENCHWIRE_PROCESS_TREE";

const watched = new Set<ProcessTree>();
let treesMade = 0;

/**
 * A program that leads its own session, and all that it starts. Members are found by session, by descent and, on
 * Linux, by a mark in their environment, which a daemon keeps when it leaves both. On Windows they are a job object.
 */
export class ProcessTree {
  private readonly id = `${process.pid}-${Date.now()}-${treesMade++}`;
  private readonly madeAt = uptime();
  /** The variable that the caller adds to the program's environment. */
  readonly mark: Record<string, string> = { [MARK]: this.id };
  /** The program's pid. It is cleared on exit, since the system may give the number to another process. */
  private leader: number | undefined;
  /** The start time of each known member, by pid. */
  private members = new Map<number, number>();
  private job: JobObject | undefined;

  started(pid: number): void {
    if (process.platform === "win32") this.job = new JobObject(pid);
    this.leader = pid;
    watched.add(this);
  }

  /** Call as soon as the program has been reaped: this records the children that it left running. */
  leaderExited(): void {
    const session = this.leader;
    this.leader = undefined;
    if (process.platform === "win32" ? this.job?.isEmpty : this.findMembers(session).length === 0) this.release();
  }

  /** Stops tracking the tree, and lets its remaining processes run. */
  release(): void {
    this.job?.close();
    watched.delete(this);
  }

  /** Sends `signals`, and SIGKILL after `graceMs`. Resolves when all members are gone, or after `KILL_WAIT_MS` more. */
  async end(signals: NodeJS.Signals[], graceMs: number): Promise<void> {
    if (this.job) return this.endJob(this.job);
    const start = performance.now();
    const asked = new Set<number>();
    for (let pollMs = 1; watched.has(this); pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
      const pids = this.findMembers(this.leader);
      const elapsedMs = performance.now() - start;
      if (pids.length === 0 || elapsedMs > graceMs + KILL_WAIT_MS) return this.release();
      for (const pid of pids) {
        if (elapsedMs >= graceMs) send(pid, "SIGKILL");
        // A stopped job acts on a signal only once it runs again.
        else if (!asked.has(pid)) for (const signal of [...signals, "SIGCONT" as const]) send(pid, signal);
        asked.add(pid);
      }
      await sleep(pollMs);
    }
  }

  killNow(): void {
    if (this.job) {
      this.job.kill();
      return;
    }
    // Repeat, to catch processes that were forked between the listing and the kill.
    const killed = new Set<number>();
    for (let round = 0; round < 10; round++) {
      const fresh = this.findMembers(this.leader).filter((pid) => !killed.has(pid));
      if (fresh.length === 0) return;
      for (const pid of fresh) {
        send(pid, "SIGKILL");
        killed.add(pid);
      }
    }
  }

  private async endJob(job: JobObject): Promise<void> {
    job.kill();
    const deadline = performance.now() + KILL_WAIT_MS;
    while (!job.isEmpty && performance.now() < deadline) await sleep(JOB_POLL_MS);
    this.release();
  }

  /** The pids in the tree now. All of `session` belongs to it; another session does only while a member is in it. */
  private findMembers(session: number | undefined): number[] {
    const table = listProcesses({ variable: `${MARK}=${this.id}`, uptime: this.madeAt });
    const self = table.find(({ pid }) => pid === process.pid);
    const candidates = table.filter((entry) => entry !== self);
    const found = new Set<ProcessEntry>(
      candidates.filter(
        (entry) =>
          entry.pid === this.leader ||
          entry.session === session ||
          this.members.get(entry.pid) === entry.started ||
          entry.marked,
      ),
    );
    for (const member of found) {
      // Just after the fork, the program is still in our own session.
      const ownsSession = member.session !== self?.session;
      for (const entry of candidates) {
        if (entry.parent === member.pid || (ownsSession && entry.session === member.session)) found.add(entry);
      }
    }
    this.members = new Map([...found].map(({ pid, started }) => [pid, started]));
    return [...this.members.keys()];
  }
}

/** Kills every program that was started, and its children, without waiting. Call it as this process exits. */
export function killAllChildrenNow(): void {
  for (const tree of watched) tree.killNow();
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has ended, or now belongs to another user.
  }
}
