import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, reportOf } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import type { Board } from "../../board/board.ts";
import type { DebugAccess } from "../../board/debug-access.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import type { Crash } from "../../journal/crash.ts";
import type { CrashSighting } from "../../journal/events.ts";
import { eventsNamed } from "../../journal/records.ts";
import { MACHINE } from "../../symbols/elf.ts";
import { checkFirmware } from "../check-firmware.ts";
import { findFirmware, loadDebugger, whileHalted } from "../debugger.ts";
import { heldChips } from "../holds.ts";
import { CorePoller, isFaulted, POLL_MS } from "./core-poller.ts";
import { findFault, named, reportCrash, toCrash } from "./find-fault.ts";
import { withWarning } from "./system-control.ts";

/** A handler that prints gets this much silence to finish in, and this long at most. */
const QUIET_MS = 300;
const PRINTING_MS = 1000;
/** How long past its end a wait stays for a reading of the core, and for the backtrace of a fault. */
const READING_MS = 1500;
const UNWINDING_MS = 15_000;

const NOT_HALTED = "There is no backtrace, since a guard or --read-only keeps the core from being halted unasked.";

/** Halting needs what `debug` needs to run without approval. */
export async function mayHaltUnasked({ connection: { guard } }: Board, access: DebugAccess): Promise<boolean> {
  return !guard.readOnly && (guard.rules?.permits.includes("debug") ?? true) && !(await access.mayReachGuarded());
}

/** While `reset` waits for a person to press the button, a fault is the old run's. */
function awaitsButton({ journal, exchanges }: PortConnection): boolean {
  const [boot] = eventsNamed(journal, "boot");
  return boot?.detail.cause === "button" && boot.offset === journal.end && !exchanges.idle;
}

interface Watched {
  access: DebugAccess;
  poller: CorePoller;
  mayHalt: boolean;
  elf: string;
}

/**
 * Polls a board's core during one wait, until it finds a fault. It holds the probe meanwhile. If another program has
 * the probe, the wait goes on unwatched. Starting OpenOCD runs its target file, which on some chips keeps clocks on in
 * sleep. An unexpected interrupt that spins in a default handler is a hang, not a fault.
 */
export class Lookout {
  private readonly board: Board;
  private readonly found: (sighting: CrashSighting) => void;
  private readonly stopped = new AbortController();
  private readonly checks = new Mutex();
  /** Resolves with undefined if this board cannot be watched. */
  private readonly opened: Promise<Watched | undefined>;
  /** True while a check is following up a reading that showed a fault. */
  private suspicious = false;
  private seenRunning = false;

  constructor(board: Board, found: Lookout["found"]) {
    this.board = board;
    this.found = found;
    this.opened = this.open().catch(() => undefined);
    void this.poll();
  }

  /** Resolves once a fault that has been seen is either reported or dismissed. */
  async conclude(readAgain: boolean): Promise<void> {
    const within = (ms: number, work: Promise<void>): Promise<void> =>
      Promise.race([work, sleep(ms, undefined, { signal: this.stopped.signal }).catch(() => {})]);
    if (!readAgain && !this.suspicious) return;
    const checked = this.check();
    await within(READING_MS, checked);
    if (this.suspicious) await within(UNWINDING_MS, checked);
  }

  stop(): void {
    this.stopped.abort();
  }

  private async open(): Promise<Watched | undefined> {
    const access = await this.board.debugAccess();
    if (!access || !(await access.watchable())) return undefined;
    // On another processor the same addresses could be anything.
    const firmware = await findFirmware(this.board, access);
    if (firmware?.machine !== MACHINE.arm) return undefined;
    const mayHalt = await mayHaltUnasked(this.board, access);
    return { access, poller: new CorePoller(access, this.stopped.signal), mayHalt, elf: firmware.path };
  }

  private async poll(): Promise<void> {
    const { signal } = this.stopped;
    const opened = await this.opened;
    while (opened && !signal.aborted) {
      await this.check();
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    }
    await this.checks.runExclusive(undefined, async () => opened?.poller.close());
  }

  private check(): Promise<void> {
    return this.checks.runExclusive(undefined, async () => {
      // A board that cannot be read must not fail the wait for its output.
      const sighting = await this.findCrash().catch(() => undefined);
      this.suspicious = false;
      if (!sighting) return;
      this.found(sighting);
      this.stop();
    });
  }

  private async findCrash(): Promise<CrashSighting | undefined> {
    const { connection } = this.board;
    const opened = await this.opened;
    if (!opened || this.stopped.signal.aborted || connection.state === "lent") return undefined;
    const { access, poller, mayHalt, elf } = opened;
    const inUse = (): boolean => access.lock.busy || heldChips.has(access.lock);
    if (inUse()) return undefined;
    const state = await poller.read();
    if (state === "running") connection.coreRecovered();
    this.seenRunning ||= state === "running";
    if (state !== "running" && !this.seenRunning && awaitsButton(connection)) return undefined;
    // OpenOCD halts a core that has locked up, and the next OpenOCD cannot tell why.
    if (state === "halted") return connection.standingCrash;
    if (!isFaulted(state)) return undefined;
    if (connection.standingCrash) return connection.standingCrash;

    this.suspicious = true;
    // gdb loads while the fault is confirmed. If it cannot, `unwind` says why.
    const loading =
      state === "handler" && mayHalt && loadDebugger(this.board, access, this.stopped.signal).catch(() => {});
    if (!(await poller.confirm(state))) return undefined;
    await this.letPrint();
    await loading;
    if ((await poller.read()) !== state || inUse()) return undefined;
    if (connection.standingCrash) return connection.standingCrash;
    const known = await poller.describe(state);
    if (!known) return undefined;
    // A core that has stopped by itself is left as it is, since gdb would let it run on.
    if (state !== "handler") return reportCrash(this.board, await named(known, elf));
    return mayHalt ? this.unwind(known) : reportCrash(this.board, withWarning(known, NOT_HALTED));
  }

  /** A dump that the handler prints is the crash, so it must be complete first. */
  private async letPrint(): Promise<void> {
    const { connection } = this.board;
    const deadlineMs = performance.now() + PRINTING_MS;
    const printing = (nowMs: number): boolean => nowMs < deadlineMs && nowMs - connection.lastHeardMs < QUIET_MS;
    while (connection.inCrashDump || printing(performance.now()))
      await sleep(QUIET_MS / 6, undefined, { signal: this.stopped.signal });
  }

  /** This goes on after the wait has ended, so that the fault is journalled all the same. */
  private async unwind(known: Crash): Promise<CrashSighting | undefined> {
    const { board } = this;
    try {
      return await whileHalted(board, { signal: AbortSignal.timeout(UNWINDING_MS) }, async (halted) => {
        if (halted.wasHeld) halted.hold();
        await checkFirmware(halted);
        const fault = await findFault(halted);
        const crash = fault && (await toCrash(fault, halted));
        await halted.attachment.recordHalt("crash", crash?.frames ?? []);
        return crash && reportCrash(board, crash);
      });
    } catch (error) {
      // A flash or a reset has taken the chip, so the fault is over.
      if (codeOf(error) === "interrupted") return undefined;
      const { message, hint = "" } = reportOf(error);
      return reportCrash(board, withWarning(known, "There is no backtrace.", message, hint));
    }
  }
}
