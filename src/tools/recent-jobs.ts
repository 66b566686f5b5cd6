import type { Progress } from "../base/jobs.ts";
import type { Invocation } from "../connection/caller.ts";
import { ApprovalPending, DryRun } from "../guard/approvals.ts";

/** @limit Finished builds, flashes, tests and transfers on the web page. @past The oldest is dropped. */
const FINISHED_KEPT = 8;

export interface RecentJob<Reply> {
  readonly id: number;
  readonly tool: string;
  readonly args: Record<string, unknown>;
  /** Unix time in milliseconds. */
  readonly startedAt: number;
  progress?: Progress;
  end?: { at: number; cancelled: boolean } & ({ reply: Reply } | { error: unknown });
}

/** The long work that runs now or ran last, for a person who follows the agent. */
export class RecentJobs<Reply> {
  private jobs: RecentJob<Reply>[] = [];
  private count = 0;
  private readonly listeners = new Set<() => void>();

  /** Oldest first. */
  list(): readonly RecentJob<Reply>[] {
    return this.jobs;
  }

  /** Returns a function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async run(
    tool: string,
    args: Record<string, unknown>,
    call: Invocation,
    work: (progress: Invocation["progress"]) => Promise<Reply>,
  ): Promise<Reply> {
    const job: RecentJob<Reply> = { id: ++this.count, tool, args, startedAt: Date.now() };
    const progress = (latest: Progress): void => {
      job.progress = latest;
      call.progress(latest);
      this.changed();
    };
    this.jobs.push(job);
    this.changed();
    try {
      const reply = await work(progress);
      job.end = { at: Date.now(), cancelled: call.signal.aborted, reply };
      return reply;
    } catch (error) {
      // A call that stops for approval has not failed. It is listed again when it is repeated.
      if (error instanceof DryRun || error instanceof ApprovalPending) this.jobs.splice(this.jobs.indexOf(job), 1);
      else job.end = { at: Date.now(), cancelled: call.signal.aborted, error };
      throw error;
    } finally {
      const others = this.jobs.filter((each) => each.end && each !== job);
      const dropped = job.end ? others.slice(0, 1 - FINISHED_KEPT) : [];
      this.jobs = this.jobs.filter((each) => !dropped.includes(each));
      this.changed();
    }
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}
