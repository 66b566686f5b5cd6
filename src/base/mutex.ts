/** Work done under a mutex. It may call `release` to free the mutex before it ends. */
type CriticalSection<T> = (release: () => void) => Promise<T>;

/** Runs work one at a time, in order of arrival. Work that is cancelled while it queues leaves at once. */
export class Mutex {
  private busy = false;
  private readonly queue = new Set<() => void>();

  get idle(): boolean {
    return !this.busy;
  }

  async runExclusive<T>(signal: AbortSignal | undefined, work: CriticalSection<T>): Promise<T> {
    signal?.throwIfAborted();
    if (this.busy) await this.queueUp(signal);
    this.busy = true;
    let released = false;
    const release = (): void => {
      if (released) return;
      released = true;
      const [next] = this.queue;
      if (next) next();
      else this.busy = false;
    };
    try {
      return await work(release);
    } finally {
      release();
    }
  }

  private queueUp(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        this.queue.delete(start);
        signal?.removeEventListener("abort", leave);
        resolve();
      };
      const leave = (): void => {
        this.queue.delete(start);
        reject(signal?.reason);
      };
      this.queue.add(start);
      signal?.addEventListener("abort", leave, { once: true });
    });
  }
}

/** A separate mutex for each key, such as a port or a project folder. */
export class KeyedMutex {
  private readonly mutexes = new Map<string, Mutex>();

  async runExclusive<T>(key: string, signal: AbortSignal | undefined, work: CriticalSection<T>): Promise<T> {
    const mutex = this.mutexes.get(key) ?? new Mutex();
    this.mutexes.set(key, mutex);
    try {
      return await mutex.runExclusive(signal, work);
    } finally {
      if (this.mutexes.get(key)?.idle) this.mutexes.delete(key);
    }
  }
}
