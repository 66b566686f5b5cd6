import * as avr from "avr8js";

/** The private fields of avr8js's timer. The compare values are those in use, which lag the registers in PWM modes. */
interface TimerState {
  ocrA: number;
  lastCycle: number;
  ocrB: number;
  divider: number;
  updateDivider: boolean;
  tcntUpdated: boolean;
}

/** Long enough to count up and down twice, so every flag is set and every buffered register is loaded. */
const ROUNDS_TO_SETTLE = 4;
/** The values of an output's two COM bits in TCCRA. */
const COM = { mask: 3, normal: 2, inverted: 3 };

/**
 * avr8js counts each step of a timer, which for a 25 kHz PWM is every cycle. While the chip sleeps, this goes from one
 * count that matters to the next.
 */
export class Timer {
  private readonly cpu: avr.CPU;
  private readonly timer: avr.AVRTimer;
  private readonly state: TimerState;
  /** `lastCycle` when the next event was last moved. Undefined while the timer counts each step. */
  private skippedFrom: number | undefined;
  private parked = false;

  constructor(cpu: avr.CPU, config: avr.AVRTimerConfig) {
    this.cpu = cpu;
    this.timer = new avr.AVRTimer(cpu, config);
    this.state = this.timer as unknown as TimerState;
  }

  /** The share of the time that an output is high, if the timer drives it with a PWM. */
  duty(output: "A" | "B"): number | undefined {
    const { TCCRA, TOP } = this.timer;
    const mode = (TCCRA >> (output === "A" ? 6 : 4)) & COM.mask;
    if (this.state.divider === 0 || mode < COM.normal) return undefined;
    const duty = Math.min(1, this.state[`ocr${output}`] / Math.max(1, TOP));
    return mode === COM.inverted ? 1 - duty : duty;
  }

  skipAhead(sleptCycles: number): void {
    const { cpu, timer, state } = this;
    const { divider, lastCycle } = state;
    if (this.parked || !divider || lastCycle === this.skippedFrom || state.updateDivider || state.tcntUpdated) return;
    this.skippedFrom = lastCycle;
    const { TOP, debugTCNT: count } = timer;
    // A timer with no interrupt enabled only repeats itself from here on, so it needs no more events.
    this.parked = timer.TIMSK === 0 && sleptCycles > ROUNDS_TO_SETTLE * (TOP + 1) * divider;
    cpu.clearClockEvent(timer.count);
    if (this.parked) return;
    const marks = [0, state.ocrA, state.ocrB, TOP, TOP + 1];
    const steps = Math.min(...marks.map((mark) => Math.abs(mark - count) || Number.POSITIVE_INFINITY));
    cpu.addClockEvent(timer.count, lastCycle + steps * divider - cpu.cycles);
  }

  catchUp(): void {
    if (this.skippedFrom === undefined) return;
    this.skippedFrom = undefined;
    this.parked = false;
    this.cpu.clearClockEvent(this.timer.count);
    this.timer.count();
  }
}
