import { createRequire } from "node:module";

export const READABLE = 1;
export const WRITABLE = 2;

interface NativePoller {
  poll(events: number): void;
  stop(): void;
  destroy(): void;
}

type Listener = (error: Error | null, events?: number) => void;
type PollerClass = new (fd: number, listener: Listener) => NativePoller;

let Poller: PollerClass | undefined;

/** The addon never frees its callback, so that callback must be able to let go of the connection. */
function relayTo(target: { listener?: Listener }): Listener {
  return (error, events) => {
    try {
      target.listener?.(error, events);
    } catch (thrown) {
      // An exception thrown into the addon would abort the process, so it is rethrown outside.
      process.nextTick(() => {
        throw thrown;
      });
    }
  };
}

/** Readiness of a descriptor, from the event loop. Call `watch` again after every event. */
export class DescriptorWatch {
  private readonly target: { listener?: Listener };
  private readonly poller: NativePoller;

  constructor(fd: number, listener: Listener) {
    // Use the native poller: the package's wrapper stops watching for input while it waits to write.
    Poller ??= createRequire(import.meta.url)("@serialport/bindings-cpp/dist/serialport-bindings.js").binding
      .Poller as PollerClass;
    this.target = { listener };
    this.poller = new Poller(fd, relayTo(this.target));
  }

  watch(events: number): void {
    if (this.target.listener) this.poller.poll(events);
  }

  stop(): void {
    if (!this.target.listener) return;
    this.target.listener = undefined;
    this.poller.stop();
    // Destroy the poller now. At garbage collection it would unwatch whichever file had its descriptor's number by then.
    this.poller.destroy();
  }
}
