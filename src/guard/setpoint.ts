import { Refusal } from "./refusal.ts";
import type { SetpointSection } from "./section.ts";

export interface LastValue {
  value: number;
  /** When it was sent, by `performance.now()`, which no change of the clock moves. */
  atMs: number | undefined;
}

/** A number with no exponent, plus sign or leading zero, which every parser reads alike. */
const PLAIN_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
/** Options, and not an `Intl.NumberFormat`: making the first of those would add 15 ms to the server's start. */
const PLAIN = { useGrouping: false, maximumSignificantDigits: 15 };

const rounded = (value: number): number => Number(value.toPrecision(12));

/** One bounded value, and the line that sets it. */
export class Setpoint {
  readonly name: string;
  readonly bounds: SetpointSection;
  private readonly before: string;
  private readonly after: string;
  /** Matches the words before the value, in any letter case and with any punctuation. */
  private readonly start: RegExp;

  constructor(name: string, bounds: SetpointSection) {
    this.name = name;
    this.bounds = bounds;
    [this.before = "", this.after = ""] = (bounds.line ?? `${name} {value}`).split("{value}");
    const words = this.before.match(/[a-z\d]+/gi) ?? [];
    const wordEnd = /[a-z\d]$/i.test(this.before)
      ? ""
      : /\d$/.test(words.at(-1) ?? "")
        ? "(?![a-z\\d])"
        : "(?![a-z]|_[a-z])";
    this.start = new RegExp(`^[^a-z\\d]*${words.join("[^a-z\\d]*")}${wordEnd}[^a-z\\d.+?-]*`, "i");
  }

  lineFor(value: number): string {
    return this.before + value.toLocaleString("en-US", PLAIN) + this.after;
  }

  /** The value, if `line` is spelt exactly as configured. */
  exactValue(line: string): number | undefined {
    if (!line.startsWith(this.before) || !line.endsWith(this.after)) return undefined;
    const value = line.slice(this.before.length, line.length - this.after.length);
    return PLAIN_NUMBER.test(value) ? Number(value) : undefined;
  }

  /** The value that a lenient parser could read from `line`. NaN if it is unclear, undefined if the line is another command. */
  looseValue(line: string, strict: boolean): number | undefined {
    const start = this.start.exec(line)?.[0];
    const rest = line.slice(start?.length).trim();
    if (start === undefined || rest === "?") return undefined;
    if (!strict) return /^[+-]?\.?\d/.test(rest) ? Number.parseFloat(rest) : undefined;
    const end = this.after.trim().toLowerCase();
    const value = rest.toLowerCase().endsWith(end) ? rest.slice(0, rest.length - end.length).trim() : rest;
    return PLAIN_NUMBER.test(value) ? Number(value) : Number.NaN;
  }

  checkRange(value: number): void {
    const { name, bounds } = this;
    if (value >= bounds.min && value <= bounds.max) return;
    throw new Refusal(
      "setpoint_out_of_range",
      Number.isNaN(value)
        ? `The value for ${name} is not a plain decimal number, so its bounds cannot be checked.`
        : `${name} must be from ${bounds.min} to ${bounds.max}, and this is ${value}.`,
      Number.isNaN(value)
        ? `Write it as "${this.before}VALUE${this.after}", with no exponent, plus sign or leading zero.`
        : "Choose a value in that range. Only the user can change the bounds.",
    );
  }

  checkChange(value: number, last: LastValue | undefined): void {
    if (!last) return;
    const { name } = this;
    const { min, max, max_step = Number.POSITIVE_INFINITY, min_interval_ms = 0 } = this.bounds;
    const [low, high] = [rounded(last.value - max_step), rounded(last.value + max_step)];
    if (value < low || value > high) {
      throw new Refusal(
        "setpoint_out_of_range",
        `${name} is ${last.value} and may move by ${max_step} at a time, so not to ${value}.`,
        `Choose a value from ${Math.max(min, low)} to ${Math.min(max, high)}.`,
      );
    }
    const leftMs = last.atMs === undefined ? 0 : Math.ceil(last.atMs + min_interval_ms - performance.now());
    if (leftMs <= 0) return;
    throw new Refusal(
      "setpoint_too_soon",
      `${name} may change once in ${min_interval_ms} ms.`,
      `Try again in ${leftMs} ms, and watch its effect meanwhile.`,
    );
  }
}
