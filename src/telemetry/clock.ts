import { quantile } from "./numbers.ts";
import { DATE_UNIT, type Reading } from "./readings.ts";
import type { Sample } from "./sample-parser.ts";
import { SECONDS_PER, type TimeUnit } from "./time-units.ts";

/** Receives a sample with its time. `ticks` count from the first sample, and never decrease. */
export type TimedSink = (sample: Sample, ticks: number) => void;

export interface Clock {
  push(sample: Sample): void;
  /** Emits any samples that are still held, and returns the seconds in a tick. */
  finish(): number;
}

/** Times samples by when their lines were received. */
export class ReceiptClock implements Clock {
  private readonly sink: TimedSink;
  private lastUs: number | undefined;
  private ticks = 0;

  constructor(sink: TimedSink) {
    this.sink = sink;
  }

  push(sample: Sample): void {
    this.ticks += Math.max(0, sample.wallUs - (this.lastUs ?? sample.wallUs));
    this.lastUs = sample.wallUs;
    this.sink(sample, this.ticks);
  }

  finish(): number {
    return SECONDS_PER.us;
  }
}

const UNIT_WORDS: [TimeUnit, RegExp][] = [
  ["ms", /^(?:ms|msecs?|millis|milliseconds)$/],
  ["us", /^(?:[uµμ]s|usecs?|micros|microseconds)$/],
  ["ns", /^(?:ns|nanos|nanoseconds)$/],
  ["s", new RegExp(`^(?:s|secs?|seconds|${DATE_UNIT})$`)],
];
const COUNTER_SIZES = [2 ** 16, 2 ** 24, 2 ** 31, 2 ** 32];
/** A step this many times the usual one is a gap, or a garbled number. */
const LONG_STEP = 10;
const STEPS_KEPT = 255;
const MAX_HELD = 1000;

function statedUnit({ name, unit = "" }: Reading): TimeUnit | undefined {
  const suffix = name.split(/[^\p{L}]+|(?<=\p{Ll})(?=\p{Lu})/u).findLast(Boolean) ?? "";
  const named = (word: string): TimeUnit | undefined => UNIT_WORDS.find(([, form]) => form.test(word))?.[0];
  return named(unit.toLowerCase()) ?? named(suffix.toLowerCase());
}

/**
 * Times samples by the device's own counter, continued across wraps and reboots. A line without it gets the latest
 * time.
 */
export class DeviceClock implements Clock {
  first: Reading | undefined;
  wraps = 0;
  restarts = 0;
  private readonly field: string;
  private readonly given: TimeUnit | undefined;
  private readonly sink: TimedSink;
  private last = { value: 0, wallUs: 0 };
  private ticks = 0;
  private usualStep = 0;
  private readonly steps: number[] = [];
  /** Totals over the ordinary steps, for comparing the device's clock with receipt times. */
  private readonly totals = { ticks: 0, us: 0, steps: 0, apart: 0 };
  /**
   * A jump in the counter, and the samples after it. They are held until the next reading confirms it or shows it was
   * garbled.
   */
  private jump: { value: number; wallUs: number; samples: Sample[] } | undefined;

  constructor(field: string, unit: TimeUnit | undefined, sink: TimedSink) {
    this.field = field.toLowerCase();
    this.given = unit;
    this.sink = sink;
  }

  push(sample: Sample): void {
    const reading = sample.readings.find(({ name }) => name.toLowerCase() === this.field);
    if (!reading || !Number.isFinite(reading.value)) {
      if (!this.jump) this.sink(sample, this.ticks);
      else if (this.jump.samples.push(sample) > MAX_HELD) this.resolveJump(true);
      return;
    }
    const { value } = reading;
    if (!this.first) {
      this.first = reading;
      this.last = { value, wallUs: sample.wallUs };
    }
    if (this.jump)
      this.resolveJump(!this.isOrdinaryStep(value) || (value >= this.jump.value && this.jump.value > this.last.value));
    if (this.isOrdinaryStep(value)) {
      this.advance(value, sample.wallUs);
      this.sink(sample, this.ticks);
    } else {
      this.jump = { value, wallUs: sample.wallUs, samples: [sample] };
    }
  }

  finish(): number {
    this.resolveJump(true);
    return SECONDS_PER[this.unit.unit];
  }

  /**
   * The counter's unit: as given or named, or else measured against receipt times, or else guessed from the values'
   * size.
   */
  get unit(): { unit: TimeUnit; guessed: boolean } {
    const stated = this.given ?? (this.first && statedUnit(this.first));
    if (stated) return { unit: stated, guessed: false };
    const { ticks, us, steps, apart } = this.totals;
    const live = us > 100_000 && apart > Math.min(steps / 2, us / 50_000);
    const fits = ([unit]: [TimeUnit, RegExp]): boolean =>
      Math.abs(Math.log((ticks * SECONDS_PER[unit]) / (us / 1e6))) < 0.2;
    const measured = live ? UNIT_WORDS.find(fits)?.[0] : undefined;
    return measured ? { unit: measured, guessed: false } : { unit: this.likelyUnit(), guessed: true };
  }

  private likelyUnit(): TimeUnit {
    const first = this.first?.value ?? 0;
    const step = quantile(this.steps.length, 0.5, (index) => this.steps[index] ?? 0);
    if (first > 1e12) return first > 1e18 ? "ns" : first > 1e15 ? "us" : "ms";
    if (step < 5 || (first > 1e9 && step < 100)) return "s";
    return step < 100_000 ? "ms" : "us";
  }

  private isOrdinaryStep(value: number): boolean {
    const step = value - this.last.value;
    return step >= 0 && (step <= LONG_STEP * this.usualStep || this.usualStep === 0);
  }

  private resolveJump(confirmed: boolean): void {
    const { jump } = this;
    if (!jump) return;
    this.jump = undefined;
    if (confirmed) this.advance(jump.value, jump.wallUs);
    for (const sample of jump.samples) this.sink(sample, this.ticks);
  }

  private advance(value: number, wallUs: number): void {
    const step = value - this.last.value;
    const elapsedUs = wallUs - this.last.wallUs;
    if (step > 0 && this.isOrdinaryStep(value)) {
      this.usualStep += (step - this.usualStep) / (this.usualStep === 0 ? 1 : 8);
      if (this.steps.length < STEPS_KEPT) this.steps.push(step);
      this.totals.ticks += step;
      this.totals.us += elapsedUs;
      this.totals.steps++;
      if (elapsedUs > 1000) this.totals.apart++;
    }
    this.ticks += step >= 0 ? step : this.stepBack(step, elapsedUs);
    this.last = { value, wallUs };
  }

  /** Returns the ticks that passed while the counter went back, by a wrap or a restart. */
  private stepBack(step: number, elapsedUs: number): number {
    const wrapped = COUNTER_SIZES.map((size) => step + size).find(
      (forward) => forward > 0 && forward <= LONG_STEP * this.usualStep && forward < -step / 8,
    );
    if (wrapped !== undefined) {
      this.wraps++;
      return wrapped;
    }
    this.restarts++;
    return Math.max(this.usualStep, elapsedUs / 1e6 / SECONDS_PER[this.unit.unit]);
  }
}
