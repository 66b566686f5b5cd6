import type { RE2JS } from "re2js";
import { checkBridgeWrites, hexByte, isBridgeRead, readListOf, whitelistOf } from "./bridge.ts";
import { forbiddenPins } from "./chips.ts";
import { asciiRequest, isModbusRead } from "./modbus-frames.ts";
import { PRINTABLE } from "./readings.ts";
import { Refusal } from "./refusal.ts";
import { type GuardSection, linePattern, type SetpointSection } from "./section.ts";
import { Setpoint } from "./setpoint.ts";

/** The effects of a line that is not refused. */
export interface Effects {
  warnings: string[];
  values: [Setpoint, number][];
}

/** The guards that match one port in one version of the file. What any refuses is refused; otherwise what any allows is allowed. */
class RuleSet {
  readonly guards: readonly GuardSection[];
  readonly setpoints: readonly Setpoint[];
  readonly permits: readonly string[];
  readonly keepAlive: GuardSection["keep_alive"];
  private readonly deny: RE2JS[];
  private readonly allow: RE2JS[];

  constructor(guards: readonly GuardSection[]) {
    this.guards = guards;
    this.setpoints = guards.flatMap(({ setpoints }) =>
      Object.entries(setpoints).map(([name, bounds]) => new Setpoint(name, bounds)),
    );
    this.permits = [...new Set(guards.flatMap(({ permit }) => permit))];
    this.keepAlive = guards.find(({ keep_alive }) => keep_alive)?.keep_alive;
    this.deny = guards.flatMap(({ deny }) => deny.map((source) => linePattern(source, true)));
    this.allow = guards.flatMap(({ allow }) => allow.map((source) => linePattern(source, false)));
  }

  /** Throws if this reading of a line is refused. `strict` also refuses a guarded command whose number is unclear. */
  check(text: string, strict: boolean): Effects {
    const warnings = checkBridgeWrites(this.guards, text, strict);
    const exact = this.setpoints.filter((setpoint) => setpoint.exactValue(text) !== undefined);
    const values: Effects["values"] = [];
    for (const setpoint of exact.length > 0 ? exact : this.setpoints) {
      const value = setpoint.exactValue(text) ?? setpoint.looseValue(text, strict);
      if (value === undefined) continue;
      setpoint.checkRange(value);
      values.push([setpoint, value]);
    }
    const denying = this.deny.find((pattern) => pattern.test(text));
    if (denying) throw new Refusal("denied", `It matches the deny pattern '${denying.pattern()}'.`);
    return { warnings, values };
  }

  /** True if a line that is not refused needs no approval. */
  allows(line: string): boolean {
    return (
      PRINTABLE.test(line) &&
      (isBridgeRead(this.guards, line) ||
        isModbusRead(asciiRequest(line)) ||
        this.setpoints.some((setpoint) => setpoint.exactValue(line) !== undefined) ||
        this.allow.some((pattern) => pattern.test(line)))
    );
  }
}

/**
 * Last values are stored by a setpoint's name. An edited setpoint with another line or `initial` gets a name of its
 * own, or it could move the value from which the original measures `max_step`.
 */
function withOwnNames(guard: GuardSection, originals: readonly Setpoint[]): GuardSection {
  const setpoints = Object.entries(guard.setpoints).map(([name, bounds]) => {
    const { line = `${name} {value}`, initial } = bounds;
    const namesakes = originals.filter((original) => original.name === name).map((original) => original.bounds);
    const same = namesakes.some((other) => (other.line ?? `${name} {value}`) === line && other.initial === initial);
    return same || namesakes.length === 0 ? [name, bounds] : [`${name} (edited)`, { ...bounds, line }];
  });
  return { ...guard, setpoints: Object.fromEntries(setpoints) };
}

/** One port's rules. A write must pass its guards from the server's start and, judged apart, those in the file now. */
export class Rules {
  readonly guards: readonly GuardSection[];
  readonly setpoints: readonly Setpoint[];
  readonly permits: readonly string[];
  readonly needsPerson: boolean;
  readonly tokenLifeMs: number;
  readonly keepAlive: GuardSection["keep_alive"];
  /** The file's present rules alone, if an edit has changed those from the start. With no guard left, `"unguarded"`. */
  readonly edited: Rules | "unguarded" | undefined;
  private readonly sets: RuleSet[];

  /** One of the two lists may be empty. */
  constructor(atStart: readonly GuardSection[], now = atStart) {
    const original = new RuleSet(atStart);
    const unchanged = now.length === atStart.length && now.every((guard) => atStart.includes(guard));
    const present = unchanged ? original : new RuleSet(now.map((guard) => withOwnNames(guard, original.setpoints)));
    const sets = [...new Set([original, present])].filter(({ guards }) => guards.length > 0);
    this.sets = sets;
    this.guards = [...new Set([...atStart, ...now])];
    this.setpoints = sets.flatMap(({ setpoints }) => setpoints);
    this.permits = this.common(({ permits }) => permits);
    this.needsPerson = this.guards.some(({ approval }) => approval === "human");
    this.tokenLifeMs = Math.min(...this.guards.map(({ token_life_ms }) => token_life_ms));
    if (!unchanged && atStart.length > 0) this.edited = now.length > 0 ? new Rules(present.guards) : "unguarded";
    // Nobody is asked about a keep-alive, so a line that an edit brings must need no approval.
    const { keepAlive } = present;
    const passes = (set: RuleSet): boolean =>
      keepAlive !== undefined && (set.keepAlive?.line === keepAlive.line || set.allows(keepAlive.line));
    this.keepAlive = sets.every(passes) ? keepAlive : keepAlive && original.keepAlive;
  }

  /** Throws if this reading of a line is refused. `strict` also refuses a guarded command whose number is unclear. */
  check(text: string, strict: boolean): Effects {
    const effects = this.sets.map((set) => set.check(text, strict));
    return { warnings: effects.flatMap(({ warnings }) => warnings), values: effects.flatMap(({ values }) => values) };
  }

  /** True if a line that is not refused needs no approval. */
  allows(line: string): boolean {
    return this.sets.every((set) => set.allows(line));
  }

  /** For `status`. */
  describe(lastValue: (name: string) => number | undefined): Record<string, unknown> {
    const { guards } = this;
    const pins = guards.flatMap(({ chip, never_drive }) => [...never_drive, ...(chip ? forbiddenPins(chip) : [])]);
    const readable = this.common((set) => readListOf(set.guards));
    const setpoints = this.setpoints.map(({ name }) => [name, { ...this.boundsOf(name), value: lastValue(name) }]);
    return {
      chip: guards.find(({ chip }) => chip)?.chip,
      never_drive: [...new Set(pins)].sort((a, b) => a - b),
      i2c_read: readable.length > 0 ? readable.map((address) => `0x${hexByte(address)}`) : undefined,
      i2c_write: this.common((set) => whitelistOf(set.guards)).map((address) => `0x${hexByte(address)}`),
      deny: [...new Set(guards.flatMap(({ deny }) => deny))],
      allow: this.common((set) => set.guards.flatMap(({ allow }) => allow)),
      permit: this.permits,
      approval: this.needsPerson ? "human" : "token",
      setpoints: setpoints.length > 0 ? Object.fromEntries(setpoints) : undefined,
      keep_alive: this.keepAlive,
      note: this.edited && "benchwire.toml was edited. Until a restart, a write must pass its old guards too.",
    };
  }

  /** The entries that every version of the file lists. */
  private common<T>(listOf: (set: RuleSet) => readonly T[]): T[] {
    const lists = this.sets.map(listOf);
    return [...new Set(lists[0])].filter((entry) => lists.every((list) => list.includes(entry)));
  }

  /** The tightest of each bound, among the setpoints of this name. */
  private boundsOf(name: string): Partial<SetpointSection> {
    const all = this.setpoints.filter((setpoint) => setpoint.name === name).map(({ bounds }) => bounds);
    const tightest = (key: "min" | "max" | "max_step" | "min_interval_ms", pick = Math.min): number | undefined => {
      const given = all.flatMap((bounds) => bounds[key] ?? []);
      return given.length > 0 ? pick(...given) : undefined;
    };
    return {
      ...all[0],
      min: tightest("min", Math.max),
      max: tightest("max"),
      max_step: tightest("max_step"),
      min_interval_ms: tightest("min_interval_ms", Math.max),
    };
  }
}
