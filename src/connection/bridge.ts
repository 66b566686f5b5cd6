import { EXAMPLE_TABLES } from "../base/config-examples.ts";
import { BenchError, invalidArgument } from "../base/errors.ts";
import { nearestName } from "../base/nearest.ts";
import { BRIDGE } from "../guard/bridge.ts";
import type { Rules } from "../guard/rules.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { Connection } from "./connection.ts";
import { LINE_ENDINGS } from "./settings.ts";
import type { Stop } from "./wait/follow.ts";
import { Wait } from "./wait/wait.ts";
import { deadlineAfter } from "./writer.ts";

/** The firmware's answer to the one line that a bridge tool sends. @shared Bridge result */
export interface BridgeResult {
  /** The firmware answered `OK`. */
  ok: boolean;
  /** The line that was sent. */
  sent: string;
  /** The firmware's OK or ERR line. If none came, `stop` and `text` say what happened. */
  reply?: string;
  /** Without a reply, why the wait ended. */
  stop?: Stop;
  /** Without a reply, what was printed. */
  text?: string;
  /** After a failure, what to try. */
  hint?: string;
}

export interface BridgeAnswer<Read = unknown> {
  fields: BridgeResult & Partial<Read>;
  sighting?: CrashSighting;
}

/** The value that a read expects after the `=`. */
interface Reading<Read> {
  pattern: string;
  parse(value: string): Read;
}

export const BRIDGE_REPLY_MS = 1000;
const SHOWN_BYTES = 512;

/** Talks to firmware that takes I2C, GPIO and setpoint commands as lines, and answers each with OK or ERR. */
export class Bridge {
  private readonly port: Connection;
  private readonly rules: Rules;
  private readonly signal: AbortSignal;
  private readonly timeoutMs: number | undefined;

  /** Refuses an unguarded port, where nothing would check the commands. */
  constructor(port: Connection, signal: AbortSignal, timeoutMs?: number) {
    if (!port.guard.rules) {
      throw new BenchError(
        "unsupported",
        `No [[guard]] in benchwire.toml matches ${port.name}, so it has no bounds to check.`,
        "Name a guarded connection. `status` shows the guards.",
      );
    }
    this.port = port;
    this.rules = port.guard.rules;
    this.signal = signal;
    this.timeoutMs = timeoutMs;
  }

  readI2c(address: number, register: number, length: number): Promise<BridgeAnswer<{ data: number[] }>> {
    return this.command(BRIDGE.i2cRead(address, register, length), {
      pattern: `[[:xdigit:]]{2}(?:,[[:xdigit:]]{2}){${length - 1}}`,
      parse: (bytes) => ({ data: [...Buffer.from(bytes.replaceAll(",", ""), "hex")] }),
    });
  }

  readPin(pin: number): Promise<BridgeAnswer<{ value: number }>> {
    return this.command(BRIDGE.gpio(pin), { pattern: "[01]", parse: (level) => ({ value: Number(level) }) });
  }

  drivePin(pin: number, level: number | undefined): Promise<BridgeAnswer> {
    const line = BRIDGE.gpio(pin, level ?? 0);
    if (level !== undefined) return this.command(line);
    // If the pin is forbidden, say that before asking for a value.
    this.rules.check(line, true);
    throw invalidArgument("Mode OUT needs a value.", "Give value 0 or 1.");
  }

  setSetpoint(wanted: string, value: number): Promise<BridgeAnswer> {
    const { setpoints } = this.rules;
    const named =
      setpoints.find(({ name }) => name === wanted) ??
      setpoints.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
    if (named) return this.command(named.lineFor(value));
    const names = setpoints.map(({ name }) => name);
    const nearest = nearestName(wanted, names);
    throw invalidArgument(
      `This port has no setpoint "${wanted}".${nearest ? ` Did you mean "${nearest}"?` : ""}`,
      nearest
        ? `It has: ${names.join(", ")}.`
        : `The user defines them in benchwire.toml (see benchwire://docs/guides/safety.md), as in:\n${EXAMPLE_TABLES.guard}`,
    );
  }

  /** Sends one line and finds its answer among the telemetry. No cursor moves, so the telemetry stays unread. */
  async command<Read>(line: string, reading?: Reading<Read>): Promise<BridgeAnswer<Read>> {
    const { port, signal, timeoutMs } = this;
    const sent = line + LINE_ENDINGS[port.settings.eol];
    // The pattern of a read is strict, so that it matches neither a late answer to another line nor a partial value.
    const success = reading ? `OK(?: +(?i:${line}))? *= *(${reading.pattern}) *` : String.raw`OK\b.*`;
    const until = [String.raw`^(ERR(?:OR)?\b.*|${success})$`];
    const wait = await Wait.prepare({
      until,
      match: "regex",
      timeout_ms: timeoutMs ?? BRIDGE_REPLY_MS,
      max_bytes: SHOWN_BYTES,
    });
    const deadlineMs = deadlineAfter(timeoutMs);
    return port.exchange(signal, deadlineMs, async () => {
      const from = port.journal.end;
      await port.write(Buffer.from(sent), signal, { deadlineMs });
      const waited = await wait.run(port, { from, signal });
      const [reply, value] = waited.groups ?? [];
      const ok = reply?.startsWith("OK") ?? false;
      const read: Partial<Read> = value && reading ? reading.parse(value) : {};
      const answer = reply
        ? { reply }
        : {
            stop: waited.stop,
            text: (await wait.result(port, waited)).text,
            hint: "It was sent, but no OK or ERR line came, so whether it took effect is unknown.",
          };
      return { fields: { ok, sent, ...answer, ...read }, sighting: waited.sighting };
    });
  }
}
