import { setTimeout as sleep } from "node:timers/promises";
import type { Link } from "./link.ts";

/**
 * Calls `send` now and after changes, until the link closes. Changes that come during a pause, or while the other end
 * is not reading, become one call, so nothing queues up for a slow reader.
 */
export async function sendOnChange(
  link: Link,
  pauseMs: number,
  subscribe: (changed: () => void) => () => void,
  send: (again: () => void) => Promise<void>,
): Promise<void> {
  let due = true;
  let wake = (): void => {};
  const changed = (): void => {
    due = true;
    wake();
  };
  const unsubscribe = subscribe(changed);
  link.closed.addEventListener("abort", changed, { once: true });
  try {
    while (!link.closed.aborted) {
      due = false;
      await send(changed);
      await Promise.all([link.drained(), sleep(pauseMs)]);
      if (!due) await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    unsubscribe();
  }
}
