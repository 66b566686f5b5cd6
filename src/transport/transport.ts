import { BenchError } from "../base/errors.ts";

export interface LineSettings {
  /** Bits per second. */
  baud: number;
  /** Bits in a character. */
  data_bits: 5 | 6 | 7 | 8;
  /** The parity bit. */
  parity: "none" | "odd" | "even";
  /** Stop bits after a character. */
  stop_bits: 1 | 2;
  /** `hardware` is RTS/CTS, and `software` is XON/XOFF. */
  flow_control: "none" | "software" | "hardware";
}

export interface TerminalSize {
  /** The height of a program's terminal. */
  rows: number;
  /** The width of a program's terminal. */
  cols: number;
}

/** The levels of DTR and RTS. True means asserted. */
export interface LineLevels {
  /** Data Terminal Ready is asserted. */
  dtr: boolean;
  /** Request To Send is asserted. */
  rts: boolean;
}

export interface ModemStatus extends LineLevels {
  /** Clear To Send. */
  cts: boolean;
  /** Data Set Ready. */
  dsr: boolean;
  /** Data Carrier Detect. */
  dcd: boolean;
  /** Ring Indicator. */
  ri: boolean;
}

export interface LineErrors {
  /** Characters without a stop bit. */
  framing: number;
  /** Characters with a wrong parity bit. */
  parity: number;
  /** Times that input was lost. */
  overrun: number;
  /** BREAKs received. */
  breaks: number;
}

export interface ControlLines {
  /** The levels as last set, or as opening left them. */
  readonly levels: LineLevels;
  /** Changes the named lines only; both at once where the system can. */
  set(levels: Partial<LineLevels>): Promise<void>;
  setBreak(on: boolean): Promise<void>;
  /** Each part is absent where the driver does not report it. */
  status(): Promise<{ modem?: ModemStatus; errors?: LineErrors }>;
}

export type EndReason = { type: "disconnect"; message: string } | { type: "exit"; code: number; signal?: string };

/** Called from where the bytes are read, so that the receipt time is true. May be called before opening resolves. */
export interface TransportSink {
  /** The sink keeps `bytes`: the transport never touches them again. */
  data(bytes: Buffer): void;
  /** Called once, after the last byte, with the device already released. Not called when `close()` ended it. */
  ended(reason: EndReason): void;
}

/** A transport only moves bytes. What it cannot do is absent. */
export interface Transport {
  /**
   * Resolves once the system has accepted every byte. One write at a time. Rejects with `WriteFailed` when the
   * other end takes nothing for `WRITE_STALL_MS`, goes away, or `signal` aborts.
   */
  write(bytes: Buffer, signal?: AbortSignal): Promise<void>;
  /** Delivers what has arrived, then releases the device, or ends the program and its children. Safe to call twice. */
  close(): Promise<void>;
  readonly lines?: ControlLines;
  /** Applies new settings to the open line, without touching DTR and RTS or losing input. */
  configure?(settings: LineSettings): Promise<void>;
  /** Delivers to the sink all that the system has received so far. */
  drainInput?(): Promise<void>;
  /** Drops what the system has buffered. */
  discard?(which: "input" | "output" | "both"): Promise<void>;
  /** If the terminal would turn one of these bytes into a signal, stops that and returns what restores it. */
  passSignalKeys?(bytes: Buffer): (() => void) | undefined;
  resize?(size: TerminalSize): void;
  readonly pid?: number;
}

/** @limit A device that takes no byte. @past `write_timeout`, with the count that went out. */
export const WRITE_STALL_MS = 5000;

export class WriteFailed extends BenchError {
  declare readonly code: "write_timeout" | "disconnected" | "cancelled";
  readonly written: number;

  constructor(code: WriteFailed["code"], written: number, total: number) {
    const [cause, hint] = {
      write_timeout: [
        `the other end took nothing for ${WRITE_STALL_MS / 1000} s`,
        'Check flow_control and that the device is reading. control with flush "output" drops what is still queued.',
      ] as const,
      disconnected: ["the connection ended", "Check `status`, then send the rest."] as const,
      cancelled: ["the call was cancelled", "Send the rest if it is still wanted."] as const,
    }[code];
    super(code, `${written} of ${total} bytes were sent: ${cause}.`, hint);
    this.written = written;
  }
}
