import { BenchError } from "./errors.ts";

export interface Progress {
  message: string;
  /** From 0 to 1, where the work knows it. */
  fraction?: number;
}

/** @limit Finished jobs remembered. @past The oldest is forgotten. */
const FINISHED_JOBS_KEPT = 64;

export function cancelled(tool: string): BenchError {
  return new BenchError("cancelled", `The ${tool} call was cancelled.`, "Call it again if needed.");
}

/** Each job's `finish` method, found by the signal that its work was given. */
const finishers = new WeakMap<AbortSignal, <R>(work: (signal: AbortSignal) => Promise<R>) => Promise<R>>();

/**
 * Runs the part of a job that must not stop halfway, such as a flasher. The signal that `work` gets aborts on a cancel
 * only: it goes on when the client leaves or the server ends.
 */
export function runToEnd<R>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<R>): Promise<R> {
  signal.throwIfAborted();
  return cleanUp(signal, work);
}

/** As `runToEnd`, but also after a cancel. Only another cancel stops it. */
export function cleanUp<R>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<R>): Promise<R> {
  return finishers.get(signal)?.(work) ?? work(signal);
}

/** Work that can outlive the call that started it. */
export class Job<T> {
  readonly tool: string;
  readonly result: Promise<T>;
  progress: Progress | undefined;
  state: "running" | "done" | "failed" | "cancelled" = "running";
  /** Set while the work is inside `runToEnd`. It never rejects. */
  finishing: Promise<unknown> | undefined;
  private readonly controller = new AbortController();
  private finisher: AbortController | undefined;
  private readonly startedMs = performance.now();
  private endedMs: number | undefined;
  private readonly reporters = new Set<(progress: Progress) => void>();
  private readonly watchers = new Set<() => void>();

  constructor(tool: string, work: (signal: AbortSignal, report: (progress: Progress) => void) => Promise<T>) {
    this.tool = tool;
    finishers.set(this.controller.signal, (part) => this.finish(part));
    this.result = work(this.controller.signal, (progress) => {
      this.progress = progress;
      for (const report of this.reporters) report(progress);
    });
    this.result.then(
      () => this.end("done"),
      () => this.end(this.controller.signal.aborted ? "cancelled" : "failed"),
    );
  }

  get elapsedMs(): number {
    return Math.round((this.endedMs ?? performance.now()) - this.startedMs);
  }

  /** Calls `report` with the latest progress and each later one. Returns a function that unsubscribes. */
  forwardProgress(report: (progress: Progress) => void): () => void {
    if (this.progress) report(this.progress);
    this.reporters.add(report);
    return () => this.reporters.delete(report);
  }

  /** Aborts the work, and resolves once it has cleaned up. */
  cancel(): Promise<void> {
    const reason = cancelled(this.tool);
    this.finisher?.abort(reason);
    return this.abandon(reason);
  }

  /** Aborts the work because its client or server is leaving. A part inside `runToEnd` finishes first. */
  async abandon(reason = cancelled(this.tool)): Promise<void> {
    this.controller.abort(reason);
    await this.result.catch(() => {});
  }

  /** Resolves when the job ends, `waitMs` has passed or `signal` aborts, whichever is first. */
  watch(waitMs: number | undefined, signal: AbortSignal): Promise<void> {
    if (this.state !== "running" || signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const leave = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", leave);
        this.watchers.delete(leave);
        resolve();
      };
      const timer = waitMs === undefined ? undefined : setTimeout(leave, waitMs);
      signal.addEventListener("abort", leave);
      this.watchers.add(leave);
    });
  }

  private async finish<R>(part: (signal: AbortSignal) => Promise<R>): Promise<R> {
    this.finisher = new AbortController();
    const result = part(this.finisher.signal);
    this.finishing = result.catch(() => {});
    try {
      return await result;
    } finally {
      this.finishing = undefined;
    }
  }

  private end(state: Job<T>["state"]): void {
    this.state = state;
    this.endedMs = performance.now();
    for (const leave of this.watchers) leave();
  }
}

/** The running calls. Each is a job, and one that outlives its call gets a name, for the `job` tool. */
export class Jobs<T> {
  private readonly running = new Set<Job<T>>();
  private readonly named = new Map<string, Job<T>>();
  private count = 0;

  start(...args: ConstructorParameters<typeof Job<T>>): Job<T> {
    const job = new Job(...args);
    const forget = (): void => void this.running.delete(job);
    this.running.add(job);
    job.result.then(forget, forget);
    return job;
  }

  name(job: Job<T>): string {
    const finished = [...this.named].filter(([, { state }]) => state !== "running");
    for (const [id] of finished.slice(0, -FINISHED_JOBS_KEPT)) this.named.delete(id);
    const id = `${job.tool}-${++this.count}`;
    this.named.set(id, job);
    return id;
  }

  get(id: string): Job<T> {
    const job = this.named.get(id);
    if (job) return job;
    const known = [...this.named.keys()].join(", ");
    throw new BenchError(
      "unknown_job",
      `There is no job "${id}".`,
      known ? `Jobs: ${known}.` : "Jobs end with the server.",
    );
  }

  list(): [string, Job<T>][] {
    return [...this.named];
  }

  async abandonAll(reason: BenchError): Promise<void> {
    await Promise.all([...this.running].map((job) => job.abandon(reason)));
  }

  /** The parts of running jobs that are inside `runToEnd`. */
  finishing(): Promise<unknown>[] {
    return [...this.running].flatMap(({ finishing }) => finishing ?? []);
  }
}
