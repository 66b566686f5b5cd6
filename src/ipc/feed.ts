import { setTimeout as sleep } from "node:timers/promises";
import { TimeSlicer } from "../base/time-slices.ts";
import type { Output } from "../connection/output.ts";
import type { Link } from "./link.ts";

export interface FeedSink {
  /** `feed` awaits this before it reads on, so a slow reader's backlog stays in the journal and not in memory. */
  take(from: number, to: number): Promise<void>;
  /** Reports something that is not output, such as an unplug. */
  note(text: string): void;
}

const STEP_BYTES = 32 * 1024;
const STATES = {
  open: "is open again",
  reconnecting: "is unplugged",
  disconnected: "is unplugged",
  lent: "is lent to another program",
};

/** Streams a connection's output as it arrives. Resolves with the reason why it ended. */
export async function feed(output: Output, from: number, sink: FeedSink, signal: AbortSignal): Promise<string> {
  const { name, journal } = output;
  const slicer = new TimeSlicer(signal);
  let [position, reportedState] = [from, "open"];
  let wake = (): void => {};
  const unsubscribe = output.subscribe(() => wake());
  signal.addEventListener("abort", () => wake(), { once: true });
  try {
    for (;;) {
      signal.throwIfAborted();
      const { state, exitCode } = output;
      if (position < journal.start) {
        sink.note(`${journal.start - position} bytes of ${name} left the journal before they could be shown`);
        position = journal.start;
      } else if (position < journal.end) {
        const to = Math.min(journal.end, position + STEP_BYTES);
        await sink.take(position, to);
        position = to;
        if (slicer.due) await slicer.pause();
      } else if (state === "exited" && exitCode !== undefined) return `${name} exited with code ${exitCode}`;
      else if (state === "exited" || state === "closed") return `${name} has ended`;
      else if (state !== reportedState) {
        sink.note(`${name} ${STATES[state]}`);
        reportedState = state;
      } else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    unsubscribe();
  }
}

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
