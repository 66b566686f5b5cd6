import type { Reading } from "./readings.ts";
import type { Sample } from "./sample-parser.ts";
import { Series } from "./series.ts";
import { RARE_COUNT } from "./survey.ts";

/** @limit Fields. @past Counted in `omitted`. `fields` reaches them. */
const MAX_FIELDS = 256;
const MAX_NAMES = 10_000;
/**
 * The most points kept for one field, and for all together. A point takes 40 bytes.
 * @limit Points of a field.
 * @past Statistics stay exact. The rest uses means of neighbours, and a note says so.
 */
const MAX_POINTS = 2 ** 16;
/** @limit Points of all fields. @past As for one field. */
const MAX_TOTAL_POINTS = 2 ** 20;
/** @limit Setpoint changes. @past A note counts older ones. */
const MAX_CHANGES = 4096;
const SWEEP_SAMPLES = 100;
const SETPOINT_NAME = /^(?:.*\.)?(?:sp|set[_ ]?point|target)$/i;

export interface SetpointChange {
  ticks: number;
  from: number;
  to: number;
}

/** Stores a span's samples by field, in bounded memory. */
export class SampleStore {
  readonly series = new Map<string, Series>();
  /** Every field name seen, stored or not, with its first unit. */
  readonly units = new Map<string, string | undefined>();
  /** True if there were more names than `units` holds. */
  namesOverflowed = false;
  samples = 0;
  /** How many lines gave samples. */
  sampleLines = 0;
  /** How many samples arrived together with the previous one. */
  inBursts = 0;
  firstUs = 0;
  lastUs = 0;
  lastTicks = 0;
  setpoint: Series | undefined;
  /** The newest changes of the setpoint. */
  readonly changes: SetpointChange[] = [];
  changesDropped = 0;
  private readonly wanted: Set<string> | undefined;
  private readonly setpointName: string | undefined;
  private maxPoints = MAX_POINTS;
  private countsAtSweep = new Map<string, number>();
  private sweptAt = 0;

  /** Field names match in any letter case. */
  constructor(fields: string[] | undefined, setpointField: string | undefined) {
    this.setpointName = setpointField?.toLowerCase();
    this.wanted = fields && new Set(fields.map((name) => name.toLowerCase()));
  }

  add({ readings, wallUs, sameLine }: Sample, ticks: number): void {
    if (!sameLine) this.sampleLines++;
    if (this.samples++ === 0) this.firstUs = wallUs;
    else if (wallUs - this.lastUs < 200) this.inBursts++;
    this.lastUs = wallUs;
    this.lastTicks = ticks;
    for (const reading of readings) {
      const series = this.seriesOf(reading);
      if (series && series === this.setpoint) this.noteChange({ ticks, from: series.last, to: reading.value });
      series?.add(ticks, reading.value, this.maxPoints);
    }
  }

  /** A field that would be the setpoint, had `fields` not left it out. */
  get unaskedSetpoint(): string | undefined {
    return this.setpoint ? undefined : [...this.units.keys()].find((name) => SETPOINT_NAME.test(name));
  }

  private noteChange(change: SetpointChange): void {
    if (change.from === change.to || !Number.isFinite(change.to - change.from)) return;
    if (this.changes.push(change) === 2 * MAX_CHANGES)
      this.changesDropped += this.changes.splice(0, MAX_CHANGES).length;
  }

  private seriesOf({ name: plain, unit }: Reading): Series | undefined {
    // A reading in another unit gets a series of its own, so that 900mV and 1.2V are not averaged.
    const usual = this.units.get(plain);
    const name = unit && usual && unit !== usual ? `${plain} (${unit})` : plain;
    const known = this.series.get(name);
    if (known) return known;
    if (!this.units.has(name)) {
      if (this.units.size < MAX_NAMES) this.units.set(name, unit);
      else this.namesOverflowed = true;
    }
    const lower = plain.toLowerCase();
    const named = lower === this.setpointName;
    if (!named && this.wanted?.has(lower) === false) return undefined;
    const isSetpoint = !this.setpoint && (this.setpointName === undefined ? SETPOINT_NAME.test(name) : named);
    if (!isSetpoint && !this.makeRoom()) return undefined;
    const series = new Series(name);
    this.series.set(name, series);
    if (isSetpoint) this.setpoint = series;
    this.rebalancePoints();
    return series;
  }

  /** Returns whether another field fits. At the limit, it first evicts rare fields that have stopped appearing. */
  private makeRoom(): boolean {
    if (this.series.size >= MAX_FIELDS && this.samples >= this.sweptAt + SWEEP_SAMPLES) {
      for (const [name, series] of this.series) {
        const stopped = series.count < RARE_COUNT || series.count === this.countsAtSweep.get(name);
        if (stopped && series.count < SWEEP_SAMPLES && series !== this.setpoint) this.series.delete(name);
      }
      this.countsAtSweep = new Map([...this.series].map(([name, { count }]) => [name, count]));
      this.sweptAt = this.samples;
    }
    return this.series.size < MAX_FIELDS;
  }

  private rebalancePoints(): void {
    const maxPoints = Math.min(MAX_POINTS, MAX_TOTAL_POINTS / 2 ** Math.ceil(Math.log2(this.series.size)));
    if (maxPoints < this.maxPoints) for (const series of this.series.values()) series.shrink(maxPoints);
    this.maxPoints = maxPoints;
  }
}
