// What a driver offers a debugger. The debugger itself is in src/debug.
import { BenchError } from "../base/errors.ts";
import { Mutex } from "../base/mutex.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import type { GdbSession } from "./gdb/session.ts";

/** A gdb server that is ready for one gdb. Connecting to it halts the core. */
export interface GdbPort {
  /** Resolves with the reason if the server goes away. */
  readonly ended: Promise<string>;
  /** The server ignores a Ctrl-C that arrives between two of gdb's steps, as in a long line or at a false condition. */
  readonly dropsInterrupts?: boolean;
  connect(gdb: GdbSession, signal: AbortSignal): Promise<void>;
  /** Restarts the chip and leaves it halted at its first instruction. `whileHalted` runs between the two runs. */
  resetHalted(gdb: GdbSession, whileHalted: () => Promise<void>): Promise<void>;
  /** True if the core stopped with this signal only so that the machine could restart. It has restarted by then. */
  stoppedToReboot?(signalName: string): Promise<boolean>;
  /** Asks the chip itself, and throws if it does not answer. For a server that does not tell gdb when the chip is gone. */
  isHalted?(): Promise<boolean>;
  /** Disconnects a gdb whose core is halted, and lets the core run. */
  disconnect(gdb: GdbSession): Promise<void>;
  /** Frees the probe, or stops listening. Never rejects. */
  close(): Promise<void>;
}

/** A board's gdb server, held until `port.close`. */
export interface DebugLink {
  port: GdbPort;
  /** Restarts the chip, marks the boot on these consoles, and leaves the core halted. */
  reset(gdb: GdbSession, consoles: PortConnection[]): Promise<void>;
}

/** Reads a chip without halting it. Reads fail once a flash, a reset or `debug` has replaced the server behind it. */
export interface RunningChip {
  readWords(address: number, count: number): Promise<number[]>;
  /** Where a core that has stopped by itself stands. `lockedUp` if the server halted it for that reason. */
  haltedAt?(): Promise<{ pc: number; lr: number; lockedUp: boolean }>;
  /** A probe stays taken until this is called. */
  close(): Promise<void>;
}

export interface DebugAccess {
  /** One for each chip, shared by all its consoles. */
  lock: DebugLock;
  /** An emulator can be halted without harm, and certainly runs `elf`. */
  emulated: boolean;
  /** The firmware, where the driver knows it. */
  elf?: string;
  /** The gdb that the project or its toolchain names. */
  gdb?: string;
  /** True if a guard that does not hold on this console may be for the chip. */
  mayReachGuarded(): Promise<boolean>;
  /** True if the chip can be read while it runs, and this console is known to be its own. */
  watchable(): Promise<boolean>;
  /** Keeps a server that is started meanwhile running until `work` ends. */
  keepingServer?<T>(work: () => Promise<T>): Promise<T>;
  /** The PSP of a Cortex-M that is halted in a handler, where the server does not give it to gdb. */
  processStackPointer?(): Promise<number | undefined>;
  /** `toReset` says that a reset follows, so the chip need not be running or answering yet. */
  openGdb(toReset: boolean, signal: AbortSignal): Promise<DebugLink>;
  /** Undefined where memory can be read only while the core is halted. */
  openRunning(signal: AbortSignal): Promise<RunningChip | undefined>;
}

/** Lets one debugger call at a time use a chip. A flash, a reset or a close takes the chip from it at any moment. */
export class DebugLock {
  /** Set by the debugger: lets a held core run, and ends gdb. Never rejects. */
  onTakeOver: ((by: string) => Promise<void>) | undefined;
  private readonly mutex = new Mutex();
  private calls = new AbortController();

  /** True while a call, a flash or a reset has the chip. A core that is held between calls does not count. */
  get busy(): boolean {
    return !this.mutex.idle;
  }

  /** The signal that `work` gets also aborts when the chip is taken over. */
  async use<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const either = AbortSignal.any([signal, this.calls.signal]);
    return this.mutex.runExclusive(either, () => work(either));
  }

  /** Ends the debugger's calls and its hold, and keeps it away during `work`. */
  takeOver<T>(by: "flash" | "reset" | "close", work: () => Promise<T>): Promise<T> {
    this.calls.abort(new BenchError("interrupted", `A ${by} ended this debug call.`, "Call debug again."));
    this.calls = new AbortController();
    return this.mutex.runExclusive(undefined, async () => {
      await this.onTakeOver?.(by);
      return work();
    });
  }
}
