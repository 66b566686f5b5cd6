import { setTimeout as sleep } from "node:timers/promises";
import type { DebugAccess, RunningChip } from "../../board/debug-access.ts";
import type { Crash } from "../../journal/crash.ts";
import {
  asLockup,
  type CortexM,
  crashOf,
  haltedFrames,
  readCortexM,
  readDebugState,
  readFaultStatus,
} from "./system-control.ts";

/** `halted` is a core that something else has stopped, and `unknown` one that cannot be read at present. */
export type CoreState = "running" | "handler" | "lockup" | "bkpt" | "halted" | "unknown";

export const POLL_MS = 250;
/** A handler that recovers is over long before every reading in this time has found it. */
const CONFIRMING_MS = 300;
const BETWEEN_READS_MS = 20;
/** Another program may have the probe, and each try starts a server. */
const RETRY_MS = 5000;

export const isFaulted = (state: CoreState): boolean => state === "handler" || state === "lockup" || state === "bkpt";

/** Reads a Cortex-M's state without halting it. It holds the probe from the first read until `close`. */
export class CorePoller {
  private readonly access: DebugAccess;
  private readonly signal: AbortSignal;
  private chip: RunningChip | undefined;
  private core: CortexM | undefined;
  private retryAtMs = 0;

  constructor(access: DebugAccess, signal: AbortSignal) {
    this.access = access;
    this.signal = signal;
  }

  async read(): Promise<CoreState> {
    if (performance.now() < this.retryAtMs) return "unknown";
    const wasOpen = this.chip !== undefined;
    try {
      this.chip ??= await this.access.openRunning(this.signal);
      this.core = this.chip && (await readCortexM(this.chip));
      if (!this.chip || !this.core) return await this.pause(Number.POSITIVE_INFINITY);
      const state = this.access.emulated ? "running" : await readDebugState(this.chip);
      return this.core.fault === undefined || state === "lockup" ? state : "handler";
    } catch {
      // A flash, a reset or `debug` may have replaced the server, and the next read opens the new one.
      return this.pause(wasOpen || this.access.emulated ? 0 : RETRY_MS);
    }
  }

  /** True if the core stays in `state`. */
  async confirm(state: CoreState): Promise<boolean> {
    for (const endMs = performance.now() + CONFIRMING_MS; performance.now() < endMs; ) {
      await sleep(BETWEEN_READS_MS, undefined, { signal: this.signal });
      if ((await this.read()) !== state) return false;
    }
    return true;
  }

  /** What can be told of the faulted `state` that was last read, without gdb. */
  async describe(state: CoreState): Promise<Crash | undefined> {
    const { chip, core } = this;
    if (!chip || !core) return undefined;
    const crash = crashOf(await readFaultStatus(chip, core));
    if (state === "handler") return crash;
    const frames = haltedFrames((await chip.haltedAt?.()) ?? {});
    if (state === "lockup") return asLockup(crash, frames);
    return { kind: "fault", reason: "The core has halted at a BKPT instruction", frames };
  }

  async close(): Promise<void> {
    const { chip } = this;
    this.chip = undefined;
    await chip?.close();
  }

  private async pause(ms: number): Promise<CoreState> {
    this.retryAtMs = performance.now() + ms;
    await this.close();
    return "unknown";
  }
}

/** Resolves once the core has stayed in a fault handler, for a debugger that lets it run. Otherwise it rejects. */
export async function untilFaulted(access: DebugAccess, signal: AbortSignal): Promise<void> {
  if (!(await access.watchable())) throw new Error("This chip cannot be read while it runs.");
  const poller = new CorePoller(access, signal);
  try {
    do await sleep(POLL_MS, undefined, { signal });
    while ((await poller.read()) !== "handler" || !(await poller.confirm("handler")));
  } finally {
    await poller.close();
  }
}
