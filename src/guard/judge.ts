import { isModbusRead, rtuRequest } from "./modbus-frames.ts";
import { plainReadings, readingsOf, recallsOrCompletes, sevenBit } from "./readings.ts";
import { Refusal } from "./refusal.ts";
import type { Rules } from "./rules.ts";
import type { LastValue } from "./setpoint.ts";

/** What the bytes sent so far have left in a device. */
export interface DeviceState {
  /** Sent since the last line end. The device will put it before the next line. */
  fragment: string;
  /** The same with Modbus reads in it, which need no approval but are text to a device that speaks no Modbus. */
  withReads?: string;
  /** The lines since the last LF, without their CRs: one line, to a device that ignores CR. */
  sinceLf?: { text: string; values: DeviceState["values"] };
  values: ReadonlyMap<string, LastValue>;
}

export const UNTOUCHED: DeviceState = { fragment: "", values: new Map() };
export const CTRL_C = "\x03";

const REMEMBERED_CHARACTERS = 1024;
const LINE = /([^\r\n]*)(\r\n|\r|\n)|[^\r\n]+/g;

/** Follows writes to one device without sending them. Every method throws the `Refusal` that applies. */
export class Judge {
  readonly warnings = new Set<string>();
  state: DeviceState;
  private readonly rules: Rules;

  constructor(rules: Rules, state: DeviceState) {
    this.rules = rules;
    this.state = state;
  }

  /** True if these bytes need no approval. */
  write(bytes: Buffer): boolean {
    const request = rtuRequest(bytes);
    const data = bytes.toString("latin1");
    if (request) {
      this.refuseLines(data);
      // Two bytes of CRC can be made to fit anything, so several frames could spell a line.
      if (isModbusRead(request)) this.followRead(data);
      else this.follow(data, false);
      return isModbusRead(request);
    }
    if (recallsOrCompletes(data)) {
      throw new Refusal(
        "denied",
        "It has a key that recalls or completes a command, so the line that would run cannot be known.",
        "Spell the whole command out.",
      );
    }
    if (sevenBit(data) !== data) this.refuseLines(sevenBit(data));
    let start = 0;
    while (data[start] === CTRL_C) start++;
    return this.follow(data.slice(start), true);
  }

  /** A file or a block of one, which a device that is not in a transfer takes for lines. */
  file(bytes: Buffer): void {
    const data = bytes.toString("latin1");
    this.refuseLines(data);
    this.leave(data);
  }

  /** Notes bytes that arrived without being judged again: the start of a write that failed. */
  leave(data: string): void {
    const end = Math.max(data.lastIndexOf("\n"), data.lastIndexOf("\r"));
    const fragment = (end < 0 ? this.state.fragment : "") + data.slice(end + 1);
    this.state = { ...this.state, fragment: fragment.slice(-REMEMBERED_CHARACTERS) };
  }

  private refuseLines(data: string): void {
    for (const [line] of data.matchAll(/[^\r\n]+/g)) this.refuse(line, plainReadings(line), false);
  }

  private followRead(data: string): void {
    const { fragment, withReads = fragment, sinceLf, values } = this.state;
    const asText = new Judge(this.rules, { fragment: withReads, sinceLf, values });
    asText.follow(data, false);
    this.state = { ...this.state, withReads: asText.state.fragment };
  }

  private follow(data: string, strict: boolean): boolean {
    let certain = true;
    for (const [all, line = all, ending = ""] of data.matchAll(LINE)) {
      const { fragment, withReads, sinceLf, values } = this.state;
      // A fragment with nothing to read in it cannot turn a line into another command.
      const allowed = ending !== "" && !/[!-~]/.test(fragment) && this.rules.allows(line);
      const joined = fragment + line;
      const afterReads = withReads ? withReads + line : undefined;
      if (afterReads) this.refuse(afterReads, readingsOf(afterReads), false);
      const changed = [
        ...this.refuse(line, readingsOf(line), strict),
        // Not strictly for a bare line end, which must always be able to get rid of a fragment.
        ...(fragment ? this.refuse(joined, readingsOf(joined), strict && line !== "") : []),
        ...(allowed || ending === "\r" ? [] : this.refuseAcrossCr(joined)),
      ];
      const run = {
        text: ((sinceLf?.text ?? "") + joined).slice(-REMEMBERED_CHARACTERS),
        values: sinceLf?.values ?? values,
      };
      this.state = {
        fragment: ending ? "" : joined.slice(-REMEMBERED_CHARACTERS),
        withReads: ending ? undefined : afterReads?.slice(-REMEMBERED_CHARACTERS),
        sinceLf: ending === "\r" ? run : ending ? undefined : sinceLf,
        values: ending && changed.length > 0 ? new Map([...values, ...changed]) : values,
      };
      certain &&= allowed && !changed.some(([name]) => this.isUnchecked(name, values));
    }
    return certain;
  }

  /** `max_step` has nothing to measure a setpoint's first value from. */
  private isUnchecked(name: string, values: DeviceState["values"]): boolean {
    return !values.has(name) && this.rules.setpoints.some((each) => each.name === name && each.bounds.max_step);
  }

  /** Judged from where the setpoints were at the last LF, so that no step is counted twice. */
  private refuseAcrossCr(line: string): [string, LastValue][] {
    const { sinceLf, values } = this.state;
    if (!sinceLf) return [];
    const whole = sinceLf.text + line;
    const changed = new Judge(this.rules, { ...UNTOUCHED, values: sinceLf.values }).refuse(
      whole,
      readingsOf(whole),
      false,
    );
    return [...changed].filter(([name]) => values.get(name) === sinceLf.values.get(name));
  }

  /** Returns the setpoints that the line would change. */
  private refuse(line: string, readings: string[], strict: boolean): Map<string, LastValue> {
    const changed = new Map<string, LastValue>();
    try {
      for (const { warnings, values } of readings.map((reading) => this.rules.check(reading, strict))) {
        for (const warning of warnings) this.warnings.add(warning);
        for (const [setpoint, value] of values) {
          const { name } = setpoint;
          setpoint.checkChange(value, this.state.values.get(name));
          if (this.isUnchecked(name, this.state.values))
            this.warnings.add(
              `No earlier value of ${name} is known, so max_step cannot be checked. \`initial\` in the guard would give one.`,
            );
          changed.set(name, { value, atMs: performance.now() });
        }
      }
    } catch (error) {
      throw error instanceof Refusal ? error.with({ line }) : error;
    }
    return changed;
  }
}
