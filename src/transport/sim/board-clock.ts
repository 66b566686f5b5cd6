/** A board's time: the host's, times a speed. It stands still at each tick, so that a fast board cannot outrun the host. */
export class BoardClock {
  private readonly speed: number;
  private boardMs = 0;
  private hostMs = performance.now();
  // The time of the pending tick. The board's start counts as one.
  private tickMs = 0;
  private tickTaken = true;
  private periodMs = Number.POSITIVE_INFINITY;

  constructor(speed: number) {
    this.speed = speed;
  }

  nowMs(): number {
    const hostMs = performance.now();
    this.boardMs = Math.min(this.tickMs, this.boardMs + (hostMs - this.hostMs) * this.speed);
    this.hostMs = hostMs;
    return this.boardMs;
  }

  /** How long the host may wait before `boardMs` have passed or a tick is due. */
  hostMsFor(boardMs: number): number {
    return this.tickTaken ? Number.POSITIVE_INFINITY : Math.min(boardMs, this.tickMs - this.boardMs) / this.speed;
  }

  tickEvery(periodMs: number): void {
    this.periodMs = periodMs;
    if (!this.tickTaken) this.resume();
  }

  /** True once for each tick that `nowMs` has reached. */
  takeTick(): boolean {
    if (this.tickTaken || this.boardMs < this.tickMs) return false;
    this.tickTaken = true;
    return true;
  }

  resume(): void {
    this.tickMs = this.nowMs() + this.periodMs;
    this.tickTaken = false;
  }
}
