import { setImmediate as nextTurn } from "node:timers/promises";
import { ChunkSizer, TimeSlicer } from "../../base/time-slices.ts";
import type { CrashSighting } from "../../journal/events.ts";
import type { Block } from "../../journal/records.ts";
import type { FaultWatch, Output } from "../output.ts";

export type Stop =
  "match" | "fail" | "prompt" | "input" | "crash" | "idle" | "timeout" | "exit" | "disconnect" | "data";

/** Why a wait ends, and the offset just after what ended it. */
export interface Hit {
  stop: Stop;
  next: number;
  matched?: string;
  groups?: (string | null)[];
  prompt?: string;
  sighting?: CrashSighting;
}

export interface Outcome extends Hit {
  from: number;
  /** How many bytes retention had removed before the wait could read them. */
  lost: number;
}

export interface Condition {
  push(block: Block): Hit | undefined;
  /** Called when all received output has been pushed. A returned number is the silence, in ms, at which to call again. */
  quiet?(silenceMs: number): Hit | number | undefined;
  /** True if `quiet` needs only a short silence to judge output that has already arrived. A timeout waits for that. */
  readonly settles?: boolean;
}

export interface Following {
  from: number;
  /** If two conditions hit at the same offset, the earlier in this list wins. */
  conditions: Condition[];
  timeoutMs: number;
  idleMs?: number;
  /** True if `idleMs` starts counting only after the first output. */
  idleAfterOutput?: boolean;
  stopOnCrash: boolean;
  signal: AbortSignal;
}

const PIECE_BYTES = 64 * 1024;
/** How long past its deadline a wait goes on reading what has arrived. */
const LATE_MS = 50;
const NEVER = Number.POSITIVE_INFINITY;

function firstToEnd(best: Hit | undefined, hit: Hit | undefined): Hit | undefined {
  return hit && (!best || hit.next < best.next) ? hit : best;
}

/** Wakes a wait on new output, at a time, or on cancellation. It reuses one timer, however often output comes. */
class Waker {
  private wake: ((byTimer: boolean) => void) | undefined;
  private timer: NodeJS.Timeout | undefined;
  private timerAtMs = NEVER;
  private readonly unsubscribe: () => void;
  private readonly signal: AbortSignal;
  readonly notify = (): void => this.wake?.(false);

  constructor(output: Output, signal: AbortSignal) {
    this.signal = signal;
    this.unsubscribe = output.subscribe(this.notify);
    signal.addEventListener("abort", this.notify);
  }

  /** Also returns early, on any output or change of state. */
  async sleepUntil(atMs: number): Promise<void> {
    if (atMs < this.timerAtMs) {
      clearTimeout(this.timer);
      this.timerAtMs = atMs;
      this.timer = setTimeout(
        () => {
          this.timerAtMs = NEVER;
          this.wake?.(true);
        },
        Math.ceil(atMs - performance.now()),
      );
    }
    const byTimer = await new Promise<boolean>((resolve) => {
      this.wake = resolve;
    });
    // Let pending reads run first. Node runs timers before I/O, so after a stall unread bytes would look like silence.
    if (byTimer) await nextTurn();
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.unsubscribe();
    this.signal.removeEventListener("abort", this.notify);
  }
}

/** The one function behind every wait. It reads a journal from an offset until a condition holds, starting with what is already there. */
export async function follow(output: Output, following: Following): Promise<Outcome> {
  const { from, conditions, idleMs, signal } = following;
  const { journal } = output;
  const beganMs = performance.now();
  const deadlineMs = beganMs + following.timeoutMs;
  const buffered = journal.end;
  const sizer = new ChunkSizer(PIECE_BYTES);
  let position = from;
  let lost = 0;

  const advance = (limit: number): Hit | undefined => {
    const [block] = journal.blocks(position, limit);
    lost += (block?.offset ?? limit) - position;
    position = block?.offset ?? limit;
    for (let at = 0; block && at < block.bytes.length; ) {
      const whole = at === 0 && block.bytes.length <= sizer.bytes;
      const piece = whole ? block : { offset: position, bytes: block.bytes.subarray(at, at + sizer.bytes) };
      const pushedMs = performance.now();
      at += piece.bytes.length;
      position += piece.bytes.length;
      const hit = conditions.reduce<Hit | undefined>(
        (best, condition) => firstToEnd(best, condition.push(piece)),
        undefined,
      );
      if (hit || sizer.handled(piece.bytes.length, pushedMs) || slicer.due) return hit;
    }
    return undefined;
  };

  /** Called when all output is read. Returns how the wait ends, or the time at which to check again. */
  const whenCaughtUp = (nowMs: number): Hit | number => {
    const { state, lastHeardMs } = output;
    const over = state === "exited" || state === "closed" || state === "disconnected";
    let wakeMs = deadlineMs;
    let settledMs = 0;
    for (const condition of conditions) {
      const answer = condition.quiet?.(over ? NEVER : nowMs - lastHeardMs);
      if (typeof answer === "object") return answer;
      wakeMs = Math.min(wakeMs, lastHeardMs + (answer ?? NEVER));
      if (condition.settles && answer) settledMs = lastHeardMs + answer;
    }
    if (over) return { stop: state === "exited" ? "exit" : "disconnect", next: position };
    if (idleMs !== undefined && state === "open" && (position > from || !following.idleAfterOutput)) {
      const idleAtMs = Math.max(settledMs, Math.max(lastHeardMs, beganMs) + idleMs);
      if (nowMs >= idleAtMs) return { stop: "idle", next: position };
      wakeMs = Math.min(wakeMs, idleAtMs);
    }
    if (nowMs < deadlineMs) return wakeMs;
    if (nowMs < settledMs && lastHeardMs <= deadlineMs) return settledMs;
    return { stop: state === "reconnecting" ? "disconnect" : "timeout", next: position };
  };

  const waker = new Waker(output, signal);
  const slicer = new TimeSlicer(signal);
  let faults: FaultWatch | undefined;
  let concluded = false;
  try {
    for (;;) {
      signal.throwIfAborted();
      const sighting = following.stopOnCrash ? output.crashAfter(from) : undefined;
      const limit = sighting?.to ?? journal.end;
      let progress: Hit | number | undefined;
      if (position < limit) {
        // Time out even during a flood, but only after searching all the output that was there at the start.
        const late = position >= buffered && performance.now() > deadlineMs + LATE_MS;
        progress = late ? { stop: "timeout", next: position } : advance(limit);
      } else {
        const crash = sighting ?? faults?.sighting;
        progress = crash ? { stop: "crash", next: limit, sighting: crash } : whenCaughtUp(performance.now());
      }
      if (faults && !concluded && typeof progress === "object" && ["timeout", "idle"].includes(progress.stop)) {
        // The silence may be a fault's. Only a boot or a timeout is worth a new reading of the core.
        concluded = true;
        const watch = faults;
        signal.addEventListener("abort", watch.stop);
        await watch.conclude(progress.stop === "timeout" || following.idleAfterOutput === true);
        signal.removeEventListener("abort", watch.stop);
        if (watch.sighting || signal.aborted || output.crashAfter(from)) continue;
      }
      if (typeof progress === "object") return { ...progress, next: Math.max(from, progress.next), from, lost };
      if (progress !== undefined) {
        if (following.stopOnCrash) faults ??= output.watchFaults?.(waker.notify);
        await waker.sleepUntil(progress);
        slicer.startSlice();
      } else if (slicer.due) {
        await slicer.pause();
      }
    }
  } finally {
    waker.dispose();
    faults?.stop();
  }
}
