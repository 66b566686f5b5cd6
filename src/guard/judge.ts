import { isModbusRead, rtuRequest } from "./modbus-frames.ts";
import { plainReadings, readingsOf, recallsOrCompletes, sevenBit } from "./readings.ts";
import { Refusal } from "./refusal.ts";
import type { Rules } from "./rules.ts";
import type { LastValue } from "./setpoint.ts";

/** The state that the bytes sent so far have left a device in. */
export interface DeviceState {
  /** The unfinished line: all that was sent since the last line end. The next line is appended to it. */
  fragment: string;
  /** `fragment` with Modbus reads left in. They need no approval, but a device without Modbus takes them for text. */
  withReads?: string;
  /** The text since the last LF, without its CRs. A device that ignores CR takes it for one line. */
  sinceLf?: { text: string; values: DeviceState["values"] };
  values: ReadonlyMap<string, LastValue>;
}

export const UNTOUCHED: DeviceState = { fragment: "", values: new Map() };
export const CTRL_C = "\x03";

const REMEMBERED_CHARACTERS = 1024;
const LINE = /([^\r\n]*)(\r\n|\r|\n)|[^\r\n]+/g;

/** Applies a port's rules to writes without sending them, and tracks their effect. A refused write throws a `Refusal`. */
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
      this.checkRefusalsOnly(data);
      // Judge frames as text too: any bytes can be given a valid CRC, so several frames could spell a denied line.
      if (isModbusRead(request)) this.trackModbusRead(data);
      else this.checkLines(data, false);
      return isModbusRead(request);
    }
    if (recallsOrCompletes(data)) {
      throw new Refusal(
        "denied",
        "It has a key that recalls or completes a command, so the line that would run cannot be known.",
        "Spell the whole command out.",
      );
    }
    if (sevenBit(data) !== data) this.checkRefusalsOnly(sevenBit(data));
    let start = 0;
    while (data[start] === CTRL_C) start++;
    return this.checkLines(data.slice(start), true);
  }

  /** Checks a file or one of its blocks for refused lines, since a device that is not in a transfer would run them. */
  file(bytes: Buffer): void {
    const data = bytes.toString("latin1");
    this.checkRefusalsOnly(data);
    this.trackFragment(data);
  }

  /** Updates the unfinished line for bytes that were judged earlier, such as the part of a failed write that arrived. */
  trackFragment(data: string): void {
    const end = Math.max(data.lastIndexOf("\n"), data.lastIndexOf("\r"));
    const fragment = (end < 0 ? this.state.fragment : "") + data.slice(end + 1);
    this.state = { ...this.state, fragment: fragment.slice(-REMEMBERED_CHARACTERS) };
  }

  private checkRefusalsOnly(data: string): void {
    for (const [line] of data.matchAll(/[^\r\n]+/g)) this.checkReadings(line, plainReadings(line), false);
  }

  private trackModbusRead(data: string): void {
    const { fragment, withReads = fragment, sinceLf, values } = this.state;
    const asText = new Judge(this.rules, { fragment: withReads, sinceLf, values });
    asText.checkLines(data, false);
    this.state = { ...this.state, withReads: asText.state.fragment };
  }

  /** True if every line is complete and needs no approval. */
  private checkLines(data: string, strict: boolean): boolean {
    let allAllowed = true;
    for (const [all, line = all, ending = ""] of data.matchAll(LINE)) {
      const { fragment, withReads, sinceLf, values } = this.state;
      // A fragment of blanks and control characters cannot turn a line into another command.
      const allowed = ending !== "" && !/[!-~]/.test(fragment) && this.rules.allows(line);
      const joined = fragment + line;
      const afterReads = withReads ? withReads + line : undefined;
      if (afterReads) this.checkReadings(afterReads, readingsOf(afterReads), false);
      const changed = [
        ...this.checkReadings(line, readingsOf(line), strict),
        // A bare line end is not checked strictly, so that it can always clear a fragment.
        ...(fragment ? this.checkReadings(joined, readingsOf(joined), strict && line !== "") : []),
        ...(allowed || ending === "\r" ? [] : this.checkAcrossCr(joined)),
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
      allAllowed &&= allowed && !changed.some(([name]) => this.isUnchecked(name, values));
    }
    return allAllowed;
  }

  /** True for the first value of a setpoint with `max_step`, which has no earlier value to compare with. */
  private isUnchecked(name: string, values: DeviceState["values"]): boolean {
    return !values.has(name) && this.rules.setpoints.some((each) => each.name === name && each.bounds.max_step);
  }

  /** Checks the line as a device that ignores CR reads it. Steps count from the last LF, so that none counts twice. */
  private checkAcrossCr(line: string): [string, LastValue][] {
    const { sinceLf, values } = this.state;
    if (!sinceLf) return [];
    const whole = sinceLf.text + line;
    const changed = new Judge(this.rules, { ...UNTOUCHED, values: sinceLf.values }).checkReadings(
      whole,
      readingsOf(whole),
      false,
    );
    return [...changed].filter(([name]) => values.get(name) === sinceLf.values.get(name));
  }

  /** Throws if any reading of the line is refused. Returns the setpoints that it would change. */
  private checkReadings(line: string, readings: string[], strict: boolean): Map<string, LastValue> {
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
