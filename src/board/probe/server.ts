import type { ProbeSettings } from "../../firmware/probe-settings.ts";
import type { Transport, TransportSink } from "../../transport/transport.ts";
import type { GdbPort, RunningChip } from "../debug-access.ts";

export interface ProbeLaunch {
  /** `serial_number` is already that of the probe to use, where one is known. */
  settings: ProbeSettings;
  /** The project folder: relative paths in the settings start there. */
  cwd: string;
  /** True when a flash or reset follows. Otherwise the server must attach without halting or resetting the chip. */
  mayReset: boolean;
  /** True when a debugger follows. Otherwise a server that can do without a gdb port has none. */
  debug?: boolean;
  signal: AbortSignal;
}

export interface ProbeFlash {
  elf: string;
  /** Aborts on a cancel and at the time limit. The server may end itself to obey. */
  signal: AbortSignal;
  /** Takes the server's own output, for the flash log. */
  log(line: string): void;
  /** To be awaited once the old firmware has stopped, by a server that has RTT: flashing overwrites RAM. */
  whileHalted(): Promise<void>;
}

/** Where the firmware's RTT control block is: at `address` exactly, or somewhere in the `searchBytes` from there. */
export interface RttPlace {
  address: number;
  searchBytes?: number;
}

export interface RttRequest {
  channel: number;
  /** Best first. Cheap, and worth asking again: a new build may have moved the block. */
  places(): Promise<RttPlace[]>;
  /** To be called if the channel stops working before it is closed. */
  lost(message: string): void;
}

export interface RttChannel extends Pick<Transport, "write" | "close"> {
  /** Whether the firmware's control block has been found. */
  readonly found: boolean;
  /** Delivers all that the firmware has written so far. */
  drainInput(): Promise<void>;
  /** Called with the core halted before a boot. Nothing that is in RAM now may be delivered afterwards. */
  expectBoot(): Promise<void>;
  /** Called once the chip runs again after `expectBoot`. */
  resume(): void;
}

/** One owner of one probe. Failures are `BenchError`s with a cause and a hint. Callers run one flash or reset at a time. */
export interface ProbeServer {
  /** Resolves with the reason once the server is of no more use, also after `close`. The next use starts another. */
  readonly ended: Promise<string>;
  /** Writes the ELF and verifies it. Leaves the core halted, so that the new firmware first runs after `reset`. */
  flash(request: ProbeFlash): Promise<void>;
  /** Stops the core, awaits `whileHalted`, then restarts the chip. The chip runs afterwards even if `whileHalted` throws. */
  reset(whileHalted: () => Promise<void>, signal: AbortSignal): Promise<void>;
  /** Absent where the server has no RTT. One that reads memory while the core runs can use `pollRtt`. */
  openRtt?(request: RttRequest, sink: Pick<TransportSink, "data">): Promise<RttChannel>;
  /** Absent unless the server serves gdb. */
  openGdb?(): Promise<GdbPort>;
  /** Absent where memory can be read only while the core is halted. */
  readWords?(address: number, count: number): Promise<number[]>;
  haltedAt?: RunningChip["haltedAt"];
  /** Leaves the board running and the probe free. Safe to call twice. */
  close(): Promise<void>;
}

/** Resolves once the server has found the probe and the chip. */
export type StartProbeServer = (launch: ProbeLaunch) => Promise<ProbeServer>;
