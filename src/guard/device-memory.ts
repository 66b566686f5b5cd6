import type { JournalReader } from "../journal/records.ts";
import { type DeviceState, UNTOUCHED } from "./judge.ts";
import type { LastValue, Setpoint } from "./setpoint.ts";

const EVENTS_SEARCHED = 10_000;

/** A boot by button is only a caller's claim, so it must not reset the value from which `max_step` is measured. */
export function isCertainBoot(cause: string): boolean {
  return cause !== "button";
}

/** What is known of a guarded device. It outlives a connection, so that closing and opening resets no limit. */
export class DeviceMemory {
  readonly key: string | undefined;
  /** True if the unfinished line holds a secret. A later connection would not know to mask it. */
  secretInFragment = false;
  private own: DeviceState = UNTOUCHED;
  private readonly board: DeviceMemory | undefined;

  /** `board` is the memory of another console of the same device, which has the same setpoints but lines of its own. */
  constructor(key: string | undefined, board?: DeviceMemory) {
    this.key = key;
    this.board = board;
  }

  get state(): DeviceState {
    return this.board ? { ...this.own, values: this.board.state.values } : this.own;
  }

  set state(state: DeviceState) {
    this.own = state;
    if (this.board) this.board.state = { ...this.board.state, values: state.values };
  }

  /** Gives each setpoint that has no value yet the one that the journal says was last sent, or else its `initial`. */
  recall(setpoints: readonly Setpoint[], journal: JournalReader): void {
    const { key } = this;
    const unknown = setpoints.filter(({ name }) => !this.state.values.has(name));
    this.booted(unknown);
    if (key === undefined || unknown.length === 0) return;
    const sent = new Map<string, LastValue>();
    let searched = 0;
    let bootedSince = false;
    for (const { event, detail, wallUs } of journal.eventsNewestFirst()) {
      if (++searched > EVENTS_SEARCHED) break;
      bootedSince ||= event === "boot" && isCertainBoot(detail.cause);
      if (event !== "setpoint" || detail.device !== key) continue;
      const { name, value } = detail;
      const initial = bootedSince ? this.state.values.get(name)?.value : undefined;
      // A clock that was set back must not make the wait longer than configured.
      const atMs = performance.now() - Math.max(0, Date.now() - wallUs / 1000);
      if (!sent.has(name) && unknown.some((setpoint) => setpoint.name === name))
        sent.set(name, { value: initial ?? value, atMs });
    }
    this.state = { ...this.state, values: new Map([...this.state.values, ...sent]) };
  }

  /** Resets setpoints to their `initial` values. One without `initial` keeps its value, and all keep the time of their last change. */
  booted(setpoints: readonly Setpoint[]): void {
    const values = new Map(this.state.values);
    for (const { name, bounds } of setpoints) {
      if (bounds.initial !== undefined) values.set(name, { value: bounds.initial, atMs: values.get(name)?.atMs });
    }
    this.state = { ...this.state, values };
  }
}
