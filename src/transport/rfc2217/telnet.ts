const IAC = 255;
export const DONT = 254;
export const DO = 253;
export const WONT = 252;
export const WILL = 251;
const SB = 250;
const SE = 240;

/** RFC 2217's longest is a signature of a few words. A longer one has lost its end, and what follows is data. */
export const MAX_SUBNEGOTIATION_BYTES = 1024;

export type TelnetEvent =
  | { type: "data"; bytes: Buffer }
  | { type: "negotiation"; verb: number; option: number }
  /** The first byte is the option. */
  | { type: "subnegotiation"; bytes: Buffer };

export function escapeData(bytes: Buffer): Buffer {
  if (!bytes.includes(IAC)) return bytes;
  const escaped = Buffer.allocUnsafe(bytes.length * 2);
  let length = 0;
  for (const byte of bytes) {
    escaped[length++] = byte;
    if (byte === IAC) escaped[length++] = IAC;
  }
  return escaped.subarray(0, length);
}

export function negotiation(verb: number, option: number): Buffer {
  return Buffer.of(IAC, verb, option);
}

export function subnegotiation(bytes: Buffer): Buffer {
  return Buffer.concat([Buffer.of(IAC, SB), escapeData(bytes), Buffer.of(IAC, SE)]);
}

/** Splits a binary telnet stream (RFC 854, 856) into data and commands, wherever its chunks end. */
export class TelnetParser {
  private afterIac = false;
  private verb: number | undefined;
  private sub: number[] | undefined;

  push(chunk: Buffer): TelnetEvent[] {
    if (chunk.length === 0) return [];
    if (!this.afterIac && this.verb === undefined && !this.sub && !chunk.includes(IAC)) {
      return [{ type: "data", bytes: chunk }];
    }
    const events: TelnetEvent[] = [];
    const data = Buffer.allocUnsafeSlow(chunk.length);
    let start = 0;
    let end = 0;
    const endData = (): void => {
      if (end > start) events.push({ type: "data", bytes: data.subarray(start, end) });
      start = end;
    };
    for (let at = 0; at < chunk.length; at++) {
      const result = this.step(chunk[at] as number);
      if (typeof result === "number") {
        data[end++] = result;
      } else if (result) {
        endData();
        events.push(result);
      }
    }
    endData();
    return events;
  }

  /** Returns a number for a byte of data. */
  private step(byte: number): number | TelnetEvent | undefined {
    const { verb, sub } = this;
    if (verb !== undefined) {
      this.verb = undefined;
      return { type: "negotiation", verb, option: byte };
    }
    const isCommand = this.afterIac && byte !== IAC;
    this.afterIac = !this.afterIac && byte === IAC;
    if (this.afterIac) return undefined;
    if (isCommand) {
      this.sub = byte === SB ? [] : undefined;
      if (byte >= WILL) this.verb = byte;
      return byte === SE && sub ? { type: "subnegotiation", bytes: Buffer.from(sub) } : undefined;
    }
    if (sub && sub.length < MAX_SUBNEGOTIATION_BYTES) {
      sub.push(byte);
      return undefined;
    }
    this.sub = undefined;
    return byte;
  }
}
