import { close, readdirSync, readFileSync } from "node:fs";

/** A signal that does nothing by default, and that Node does not use. */
const WAKE_SIGNAL = "SIGURG";
const WAKE_EVERY_MS = 50;
/** A close that a signal cannot end is left to finish by itself after this long. */
const GIVE_UP_MS = 1000;

/** Signals the thread that is blocked in a system call on `fd`. Linux prefers the thread whose id is given. */
function interruptCallOn(fd: number): void {
  for (const thread of readdirSync("/proc/self/task")) {
    try {
      const [, firstArgument] = readFileSync(`/proc/self/task/${thread}/syscall`, "utf8").split(" ");
      if (Number(firstArgument) === fd) process.kill(Number(thread), WAKE_SIGNAL);
    } catch {
      // The thread has ended.
    }
  }
}

/**
 * Closes a terminal off the event loop, and gives its last output `patienceMs` to leave. Linux would wait 30 s for a
 * device that takes nothing, and block every open of the port meanwhile. Only root may shorten that wait, and tcflush
 * does not reach the output of a USB driver, but a signal ends it.
 */
export async function closeTerminal(fd: number, patienceMs: number): Promise<void> {
  const closed = new Promise<true>((resolve) => close(fd, () => resolve(true)));
  const closesWithin = (ms: number): Promise<boolean> =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, ms, false);
      void closed.then(resolve).then(() => clearTimeout(timer));
    });
  if (await closesWithin(patienceMs)) return;
  // A signal interrupts a system call only if it has a handler.
  const ignore = (): void => {};
  process.on(WAKE_SIGNAL, ignore);
  for (let waitedMs = 0; waitedMs < GIVE_UP_MS; waitedMs += WAKE_EVERY_MS) {
    if (process.platform === "linux") interruptCallOn(fd);
    if (await closesWithin(WAKE_EVERY_MS)) break;
  }
  process.off(WAKE_SIGNAL, ignore);
}
