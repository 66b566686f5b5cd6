import { Breather } from "../base/breather.ts";
import type { Output } from "../connection/output.ts";

export interface FeedSink {
  /** The next step waits for this, so a slow reader falls behind in the journal and not in memory. */
  take(from: number, to: number): Promise<void>;
  /** Something for the reader to know that is not output. */
  note(text: string): void;
}

const STEP_BYTES = 32 * 1024;
const STATES = {
  open: "is open again",
  reconnecting: "is unplugged",
  disconnected: "is unplugged",
  lent: "is lent to another program",
};

/** Hands on a connection's output as it arrives. Resolves with why there is no more. */
export async function feed(output: Output, from: number, sink: FeedSink, signal: AbortSignal): Promise<string> {
  const { name, journal } = output;
  const breather = new Breather(signal);
  let [position, told] = [from, "open"];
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
        if (breather.due) await breather.breathe();
      } else if (state === "exited" && exitCode !== undefined) return `${name} exited with code ${exitCode}`;
      else if (state === "exited" || state === "closed") return `${name} has ended`;
      else if (state !== told) {
        sink.note(`${name} ${STATES[state]}`);
        told = state;
      } else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    unsubscribe();
  }
}
