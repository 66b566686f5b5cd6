import type { Fields } from "../../tools/tool.ts";

/** A wait that ends with one of these ends at the same place in every run. */
const FOUND: unknown[] = ["match", "fail", "prompt", "input", "crash", "exit"];

/**
 * Tracks where the reads of a replay begin on one connection. A client's cursor cannot be used: after a wait that ends
 * by time, its position differs from run to run.
 */
export class Positions {
  private readonly start: number;
  private previous: number;
  private next: number;
  /** True after a write whose answer no step has waited for yet. */
  private unanswered = false;

  /** `start` is where the replay's own output begins. */
  constructor(start: number) {
    this.start = this.previous = this.next = start;
  }

  /** The `from` for a read. */
  resolve(from: unknown): unknown {
    if (from === "now" || from === "boot") return from;
    return from === "start" ? this.start : from === "previous" ? this.previous : this.next;
  }

  /** Call before a write that does not wait. The next read starts at `offset`, because earlier output cannot answer it. */
  writing(offset: number): void {
    if (!this.unanswered) this.next = offset;
    this.previous = offset;
    this.unanswered = true;
  }

  waited({ stop, from, next, frames }: Fields): void {
    if (typeof from !== "number" || typeof next !== "number") return;
    const found = FOUND.includes(stop) || (stop === "data" && frames !== undefined);
    if (stop === "data" && !found) return;
    this.previous = from;
    this.next = Math.max(this.next, found ? next : from);
    this.unanswered = false;
  }
}
