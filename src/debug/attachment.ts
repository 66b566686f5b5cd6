import { BenchError, messageOf } from "../base/errors.ts";
import type { DebugLink } from "../board/debug-access.ts";
import type { MiRecord, MiTuple } from "../board/gdb/mi.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import type { EventDetails, EventName } from "../journal/events.ts";
import { type DebugFrame, textOf } from "./inspector.ts";

/** How long a core may take to halt, and gdb to let go of it. A sleeping core behind a slow probe needs seconds. */
export const PATIENCE_MS = 10_000;

/** A probe that is unplugged while the core runs would otherwise look like a breakpoint that is never reached. */
const PROBE_CHECK_MS = 1000;
const INTERRUPT_AGAIN_MS = 250;
const LOG_CHARACTERS = 20_000;

/** gdb, connected to one chip. It knows whether the core runs, and journals each halt and resume. */
export class Attachment {
  readonly gdb: GdbSession;
  /** The chip's consoles, which get its events. */
  consoles: PortConnection[];
  /** Resolves once gdb or its server has gone away. */
  readonly lost: Promise<void>;
  failure: BenchError | undefined;
  /** How many times gdb has let the core run. */
  resumes = 0;
  /** The end of what gdb and the server logged during the last run. */
  saidBeforeStop = "";
  /** How long the last journalled halt lasted. Undefined while it goes on. */
  lastHaltMs: number | undefined;
  private readonly link: DebugLink;
  /** Undefined while the core runs. An error if gdb could not let it run. */
  private stop: MiTuple | GdbError | undefined = {};
  /** The token of the last command that let the core run. */
  private resuming: number | undefined;
  private log = "";
  private onLost = (): void => {};
  private onChange = (): void => {};
  private haltedAtMs = performance.now();
  /** True from a `halt` event until its `resume`. */
  private journalled = false;

  constructor(gdb: GdbSession, link: DebugLink, consoles: PortConnection[]) {
    this.gdb = gdb;
    this.link = link;
    this.consoles = consoles;
    this.lost = new Promise((resolve) => {
      this.onLost = resolve;
    });
    void gdb.ended.then((failure) => this.lose(failure));
    void link.port.ended.then((message) => this.lose(lostServer(message)));
    gdb.onRecord = (record) => this.follow(record);
  }

  get running(): boolean {
    return this.stop === undefined;
  }

  /** Halts the core. */
  async connect(signal: AbortSignal): Promise<void> {
    const beganMs = performance.now();
    await this.link.port.connect(this.gdb, signal);
    await this.whenStopped(AbortSignal.timeout(PATIENCE_MS));
    // The core halts as gdb connects, well before gdb reports it.
    this.haltedAtMs = beganMs;
  }

  record<Name extends EventName>(event: Name, detail: EventDetails[Name]): void {
    for (const connection of this.consoles) if (connection.state !== "closed") connection.record(event, detail);
  }

  /** Journals the present halt, after all that the firmware printed before it. */
  async recordHalt(stop: string, frames: DebugFrame[]): Promise<void> {
    await this.drainConsoles();
    const backtrace = frames.map((frame) => ({
      function: frame.function,
      file: frame.file,
      line: frame.line,
      address: frame.address,
    }));
    this.record("halt", { stop, backtrace });
    this.journalled = true;
    this.lastHaltMs = undefined;
  }

  /** Restarts the chip, and leaves it halted at its first instruction. */
  async reset(): Promise<void> {
    await this.link.reset(this.gdb, this.consoles);
    await this.forgetState();
  }

  /** gdb does not notice a reset, and would go on showing the old registers. */
  async forgetState(): Promise<void> {
    // Before gdb 11 the command had another name.
    await this.gdb.console("maintenance flush register-cache").catch(() => this.gdb.console("flushregs"));
  }

  /**
   * Lets the core run with an MI command such as `-exec-continue`, and gives gdb's `*stopped` record. When `until`
   * aborts, the core is halted where it is and the result is undefined.
   */
  async run(command: string, until: AbortSignal): Promise<MiTuple | undefined> {
    this.recordResume("debug");
    await this.gdb.command(command);
    return this.awaitStop(until);
  }

  /** As `run`, for a core that some command has already let run. */
  async awaitStop(until: AbortSignal): Promise<MiTuple | undefined> {
    for (;;) {
      const watch = setInterval(() => void this.askChip().catch(() => {}), PROBE_CHECK_MS);
      const stop = await this.whenStopped(until).finally(() => clearInterval(watch));
      if (stop && (await this.rebooted(stop))) {
        await this.gdb.command("-exec-continue");
        continue;
      }
      const reached = stop ?? (await this.interrupt());
      await this.confirmHalted();
      return reached;
    }
  }

  /** When OpenOCD loses the probe, it may tell gdb that the core has halted, and give the registers of the last halt. */
  async confirmHalted(): Promise<void> {
    if (await this.askChip()) return;
    const hint = "If its watchdog reset it, freeze the watchdog while halted, as DBGMCU_CR does on an STM32.";
    throw new BenchError("disconnected", "The core left the halt by itself, so what was read is stale.", hint);
  }

  /** Removes every breakpoint, lets the core run and frees the server. False if that failed, and gdb was ended. */
  async leave(by: string): Promise<boolean> {
    const { gdb, link } = this;
    const timer = setTimeout(() => void gdb.close(), PATIENCE_MS);
    try {
      if (this.failure) throw this.failure;
      if (this.running) await this.interrupt().catch(() => {});
      await gdb.command("-break-delete");
      this.recordResume(by);
      gdb.onRecord = undefined;
      await link.port.disconnect(gdb);
      return true;
    } catch {
      this.recordResume(by);
      await gdb.close();
      return false;
    } finally {
      clearTimeout(timer);
      await link.port.close();
    }
  }

  private lose(failure: BenchError): BenchError {
    this.failure ??= failure;
    this.onChange();
    this.onLost();
    return this.failure;
  }

  /** Whether the core is halted. A server that cannot ask is believed. */
  private async askChip(): Promise<boolean> {
    try {
      return (await this.link.port.isHalted?.()) ?? true;
    } catch (error) {
      throw this.lose(lostServer(messageOf(error)));
    }
  }

  private follow(record: MiRecord): void {
    if (record.type === "notify" && record.name === "thread-group-exited")
      this.lose(lostServer("The gdb server closed the connection."));
    if ("text" in record) {
      if (record.type === "log" || record.type === "target") this.log = (this.log + record.text).slice(-LOG_CHARACTERS);
      return;
    }
    if (record.type === "exec" && record.name === "running") {
      this.stop = undefined;
      this.recordResume("debug");
    } else if (record.type === "exec" && record.name === "stopped") {
      this.stop = record.values;
      this.haltedAtMs = performance.now();
      this.saidBeforeStop = this.log;
      this.log = "";
    } else if (record.type === "result" && record.name === "error" && this.resuming === record.token) {
      // When a breakpoint does not fit, gdb answers `^running`, then `^error` with the same token, and never `*stopped`.
      this.stop = new GdbError(String(record.values.msg), this.log.replace(/^.*\binfrun\b.*\n/gm, ""));
    } else if (record.type === "result" && record.name === "running") {
      this.resuming = record.token;
      this.resumes++;
      this.stop = undefined;
    }
    this.onChange();
  }

  private async whenStopped(until: AbortSignal): Promise<MiTuple | undefined> {
    while (this.running && !this.failure && !until.aborted) {
      await new Promise<void>((resolve) => {
        this.onChange = resolve;
        until.addEventListener("abort", this.onChange);
      });
      until.removeEventListener("abort", this.onChange);
    }
    if (this.failure) throw this.failure;
    if (this.stop instanceof GdbError) throw this.stop;
    return this.stop;
  }

  /** Gives the stop only if the core reached one of its own meanwhile. */
  private async interrupt(): Promise<MiTuple | undefined> {
    // A gdb that reads no commands must not keep this from giving up.
    const ask = (): void => void this.gdb.command("-exec-interrupt").catch(() => {});
    ask();
    // OpenOCD keeps a spare Ctrl-C, which would end the next step.
    const again = this.link.port.dropsInterrupts ? setInterval(ask, INTERRUPT_AGAIN_MS) : undefined;
    const stop = await this.whenStopped(AbortSignal.timeout(PATIENCE_MS)).finally(() => clearInterval(again));
    if (!stop) throw this.lose(lostServer("Its core did not halt."));
    return (await this.rebooted(stop)) || stop.reason === "signal-received" ? undefined : stop;
  }

  private async rebooted(stop: MiTuple): Promise<boolean> {
    const rebooted = await this.link.port.stoppedToReboot?.(textOf(stop["signal-name"]) ?? "");
    if (rebooted) await this.forgetState();
    return rebooted ?? false;
  }

  private recordResume(by: string): void {
    if (!this.journalled) return;
    this.lastHaltMs = Math.round(performance.now() - this.haltedAtMs);
    this.record("resume", { by, halted_ms: this.lastHaltMs });
    this.journalled = false;
  }

  private async drainConsoles(): Promise<void> {
    for (const connection of this.consoles)
      if (connection.state === "open") await connection.requireTransport().drainInput?.();
  }
}

function lostServer(message: string): BenchError {
  return new BenchError(
    "disconnected",
    `The debugger lost the board. ${message}`,
    "Check the probe and the board's power, then `reset` it.",
  );
}
