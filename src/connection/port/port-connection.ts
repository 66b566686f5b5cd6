import { BenchError, messageOf, unsupported } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import type { CrashFormatSource } from "../../crash/format.ts";
import { rebootsAt } from "../../devices/boards.ts";
import type { Binding, Persistence } from "../../devices/profiles/binding.ts";
import { moveLines } from "../../devices/reset.ts";
import { startsBootloader } from "../../devices/reset-sequences.ts";
import type { Allowlist } from "../../guard/allowlist.ts";
import type { GuardPolicy } from "../../guard/policy.ts";
import type { Crash } from "../../journal/crash.ts";
import type { CrashSighting } from "../../journal/events.ts";
import type { JournalWriter } from "../../journal/records.ts";
import type { EndReason, LineLevels, LineSettings, Transport, TransportSink } from "../../transport/transport.ts";
import { Connection, type ConnectionDetails, type ProfileFields } from "../connection.ts";
import type { Output } from "../output.ts";
import { PORT_TERMINAL } from "../output.ts";
import { DEFAULT_LINE, lineOf, type PortSettings, withChanges } from "../settings.ts";
import type { Query } from "../terminal.ts";
import { type Address, followAddress } from "./address.ts";
import { Reconnector, type ReconnectPolicy } from "./reconnector.ts";

/** How long a port may be absent around a reset or a flash. */
export const ABSENT_PORT_MS = 10_000;
const RESTART_HINT = "`reset` or `flash` starts it again.";

/** Adds what an emulator can report and a serial line cannot. */
export interface ConsoleSink extends TransportSink {
  /** The firmware has reset the board, at this point in its output. */
  rebooted(reason: string): void;
  /** The firmware has stopped. The console is `exited` until the next boot is marked. */
  stopped(exit: { code?: number; signal?: string }): void;
}

/** Opens a port's transport. A board's driver implements this. */
export interface ConsoleSource {
  /** Called for the first opening, and again after each unplug or loan. */
  openConsole(port: string, settings: LineSettings, sink: ConsoleSink): Promise<Transport>;
  /** For a board with a clock of its own: calls `tick` every `ms` of that clock, in place of any earlier one. */
  every?(ms: number, tick: () => void): void;
  /** Called once, when the connection is closed for good or could not be opened. */
  release?(): Promise<void>;
}

export interface PortPlan {
  address: Address;
  source: ConsoleSource;
  settings: PortSettings;
  /** The settings that the user gave. A project's own may replace the others. */
  chosen: string[];
  profile: Binding;
  allowlist: Allowlist;
  projectDir: string;
  crashFormat: CrashFormatSource;
  /** Runs once the port is open, before its first byte. */
  prepare(connection: PortConnection): void;
}

export type Borrower = "flasher" | "user";

/** A port that reconnects by itself, and can be lent to another program. */
export class PortConnection extends Connection {
  readonly kind = "port";
  readonly crashEndsWait = true;
  readonly printsUnasked = true;
  readonly resizable = false;
  readonly profile: Binding;
  private currentSettings: PortSettings;
  private currentAddress: Address;
  private readonly chosen: Set<string>;
  private keptLevels: Partial<LineLevels> = {};
  private lentTo: Borrower | undefined;
  private readonly reconnector: Reconnector = new Reconnector(this, () => this.setState("disconnected"));
  private readonly lifecycle = new Mutex();
  private readonly plan: PortPlan;
  /** A reboot with no input since the last boot is one that nobody typed. */
  /** Set by the connection's board. */
  watchFaults: Output["watchFaults"];
  private sentAtBoot = 0;

  private constructor(journal: JournalWriter, policy: GuardPolicy, plan: PortPlan) {
    super(journal, policy, PORT_TERMINAL, plan.crashFormat);
    this.plan = plan;
    this.currentSettings = plan.settings;
    this.currentAddress = plan.address;
    this.chosen = new Set(plan.chosen);
    this.profile = plan.profile;
  }

  static async open(journal: JournalWriter, policy: GuardPolicy, plan: PortPlan): Promise<PortConnection> {
    const connection = new PortConnection(journal, policy, plan);
    const { address, settings } = plan;
    try {
      await connection.attach(address, () => {
        connection.record("open", { port: address.port, ...lineOf(settings) });
        plan.prepare(connection);
      });
    } catch (error) {
      connection.guard.closed();
      await plan.source.release?.();
      throw error;
    }
    return connection;
  }

  get settings(): Readonly<PortSettings> {
    return this.currentSettings;
  }

  override get line(): LineSettings {
    return this.currentSettings;
  }

  get address(): Address {
    return this.currentAddress;
  }

  /** False while a setting is only the default, which a project's own may replace. */
  isChosen(setting: keyof LineSettings): boolean {
    return this.chosen.has(setting);
  }

  /** Where DTR and RTS are put after each opening and restart. */
  get restingLevels(): Readonly<Partial<LineLevels>> {
    return this.keptLevels;
  }

  get borrower(): Borrower | undefined {
    return this.lentTo;
  }

  get gone(): boolean {
    return this.state === "reconnecting" || this.state === "disconnected";
  }

  get reconnectAttempts(): number {
    return this.reconnector.attempts;
  }

  /** True while a crash dump has begun and not yet ended. */
  get inCrashDump(): boolean {
    return this.monitor.inCrashDump;
  }

  /** The crash that a core in a fault handler is known to be in. */
  get standingCrash(): CrashSighting | undefined {
    return this.monitor.standingCrash(this.journal.end);
  }

  /** The core was seen outside every fault handler, so its next fault is a new crash. */
  coreRecovered(): void {
    this.monitor.coreRecovered();
  }

  /** Journals a fault that was found in the core, unless the journal has it already. */
  reportFault(crash: Crash): CrashSighting {
    return this.monitor.reportFault(crash, this.journal.end);
  }

  /** Calls `tick` every `ms` of the board's time, until the returned timer is cleared or the board ends. */
  every(ms: number, tick: () => void): NodeJS.Timeout | undefined {
    const { source } = this.plan;
    return source.every ? void source.every(ms, tick) : setInterval(tick, ms);
  }

  /** Call before a reset or flash, so that the next boot banner is not counted as a crash or a boot loop. */
  expectBoot(): void {
    this.monitor.expectBoot();
  }

  /** Records where a new boot begins, and returns that offset. */
  markBoot(cause: string, from = this.journal.end): number {
    if (this.state === "exited") this.setState("open");
    this.sentAtBoot = this.sentBytes;
    // Do not expect a boot that began earlier: its banner may have come already.
    if (from === this.journal.end) this.monitor.expectBoot();
    else this.monitor.coreRecovered();
    this.recordBoot({ cause, from });
    return from;
  }

  /** Resolves once the port is open. After `timeoutMs`, throws the reason why it is not. */
  async whenOpen(timeoutMs: number, signal: AbortSignal): Promise<void> {
    if (this.state === "reconnecting" && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const done = (): void => {
          clearTimeout(timer);
          unsubscribe();
          signal.removeEventListener("abort", done);
          resolve();
        };
        const timer = setTimeout(done, timeoutMs);
        const unsubscribe = this.subscribe(() => this.state === "reconnecting" || done());
        signal.addEventListener("abort", done);
      });
    }
    signal.throwIfAborted();
    this.requireBoard();
  }

  /** Throws unless the board can be flashed or reset. A board whose firmware has stopped still can. */
  requireBoard(): void {
    if (this.state !== "exited") this.requireTransport();
  }

  /** Sets the policy, which applies at once to a port that is already gone. */
  setReconnectPolicy(policy: ReconnectPolicy): void {
    this.reconnector.policy = policy;
    if (!this.gone || !this.reconnector.reopenable) return;
    if (this.state === "disconnected") this.setState("reconnecting");
    this.reconnector.start();
  }

  /** Makes one attempt to reopen a port that is gone. */
  reconnect(signal: AbortSignal): Promise<void> {
    return this.lifecycle.runExclusive(signal, async () => {
      if (!this.gone) return;
      const { reconnector } = this;
      if (!reconnector.reopenable) throw this.notOpen();
      const back = (): void =>
        this.announce("reconnect", { port: this.address.port, gone_ms: reconnector.succeeded() });
      try {
        await reconnector.attempt(() => this.reattach(back));
      } catch (error) {
        this.noteError(messageOf(error));
        throw error;
      }
    });
  }

  lend(borrower: Borrower): Promise<void> {
    return this.lifecycle.runExclusive(undefined, async () => {
      this.requireTransport();
      this.guard.admit({ type: "control" });
      this.lentTo = borrower;
      this.setState("lent");
      await this.detach();
      if (borrower === "flasher") this.monitor.expectBoot();
      this.record("lend", { to: borrower });
    });
  }

  /** Takes a lent port back, at `movedTo` if the flasher moved it. If it cannot be opened yet, reconnects later. */
  reclaim(movedTo?: string): Promise<void> {
    return this.lifecycle.runExclusive(undefined, async () => {
      if (this.state !== "lent") return;
      if (movedTo && !this.address.identity) this.currentAddress = { ...this.address, port: movedTo };
      try {
        await this.reattach(() => this.record("reclaim", { port: this.address.port }));
      } catch (error) {
        this.lose(messageOf(error));
      }
      this.lentTo = undefined;
    });
  }

  close(): Promise<void> {
    return this.lifecycle.runExclusive(undefined, async () => {
      if (this.state === "closed") return;
      if (this.borrower === "flasher") throw this.notOpen();
      this.reconnector.stop();
      await this.detach();
      this.setState("closed");
      this.record("close", {});
      this.releaseFiles();
      await Promise.all([this.plan.source.release?.(), this.profile.close()]);
    });
  }

  /** Returns the function that changes the baud rate and format, or throws if this port has none. */
  requireConfigure(): (line: LineSettings) => Promise<void> {
    const transport = this.requireTransport();
    if (transport.configure) return transport.configure.bind(transport);
    throw unsupported(
      `${this.address.port} carries only bytes, so ${Object.keys(DEFAULT_LINE).join(", ")} cannot be set.`,
      "Set them on the server, or reach it with rfc2217://.",
    );
  }

  /** Applies settings without saving them in the profile. */
  async applySettings(changes: Partial<PortSettings>): Promise<void> {
    const settings = withChanges(this.settings, changes);
    const [before, after] = [lineOf(this.settings), lineOf(settings)];
    if (JSON.stringify(before) !== JSON.stringify(after)) {
      const reboot = { type: "reset", detail: `${after.baud} baud starts bootloaders` } as const;
      this.guard.admit({ type: "control" }, ...(startsBootloader(after.baud) ? [reboot] : []));
      await this.requireConfigure()(after);
      this.record("settings", { ...after });
    }
    this.currentSettings = settings;
  }

  async changeSettings(changes: Partial<PortSettings>): Promise<Persistence> {
    await this.applySettings(changes);
    for (const [setting, value] of Object.entries(changes)) if (value !== undefined) this.chosen.add(setting);
    return this.profile.learn(withChanges({}, changes));
  }

  /** Puts DTR and RTS at these levels, now and whenever the port reopens. Returns false if they were already kept so. */
  async keepLinesAt(levels: Partial<LineLevels>): Promise<boolean> {
    const { lines } = this.requireTransport();
    if (!lines || (levels.dtr === this.keptLevels.dtr && levels.rts === this.keptLevels.rts)) return false;
    this.guard.admit({ type: "control" });
    await moveLines(lines, levels);
    this.keptLevels = levels;
    this.record("control", levels);
    return true;
  }

  /** Goes back to an earlier baud rate. A port that is gone cannot be set now, and reopens at that rate. */
  async restoreBaud(baud: number): Promise<void> {
    if (this.state === "open") await this.applySettings({ baud });
    else this.currentSettings = { ...this.settings, baud };
  }

  /** Empty for a port that has no profile and no USB identity to match one by. */
  override profileFields(persistence?: Persistence): ProfileFields {
    const profile = this.profile.report();
    const relevant = profile.source !== "transient" || this.address.info || profile.last_persistence_error;
    return relevant ? { profile, profile_persistence: persistence } : {};
  }

  async describe(): Promise<ConnectionDetails> {
    const lines = await this.transport?.lines?.status().catch(() => undefined);
    return {
      port: this.address.port,
      board: this.address.info?.board,
      modem: lines?.modem,
      line_errors: lines?.errors,
      reconnects: this.reconnector.successes,
    };
  }

  /**
   * Answers only cursor queries, and only after someone has typed a line: a device is never written to unasked. Line
   * editors and `resize` hang without that answer.
   */
  protected mayAnswer(query: Query): boolean {
    const { protocol = "none", framing } = this.settings;
    return query === "cursor" && this.prompts.lineTyped && protocol === "none" && !framing;
  }

  protected notOpen(): BenchError {
    const { name, address, state, borrower } = this;
    if (state === "closed") return new BenchError("unknown_connection", `${name} was closed.`, "Open it again.");
    if (state === "exited") return new BenchError("exited", `The firmware on ${name} has stopped.`, RESTART_HINT);
    if (state === "lent") {
      const hint =
        borrower === "flasher" ? "Wait for `flash`, or cancel it." : "control with lend: false takes it back.";
      return new BenchError(
        "port_busy",
        `${address.port} is lent to ${borrower === "flasher" ? "the flasher" : "another program"}.`,
        hint,
      );
    }
    return new BenchError(
      "disconnected",
      `${name} is disconnected: ${this.lastError}`,
      state === "disconnected"
        ? "It does not come back by itself. Reconnect or open it again once the port is back."
        : "It reconnects by itself when the port is back. `read` with a condition waits through that.",
    );
  }

  /** Opens the transport. `opened` runs before the first byte is recorded, even if one arrives during opening. */
  private async attach(address: Address, opened: () => void): Promise<void> {
    this.plan.allowlist.check(address.names);
    await this.guard.opening(address);
    this.guard.admitOpening(this.settings.baud);
    // A read-only server may listen at 1200 baud, but not to a board that is known to restart at that rate.
    if (this.guard.readOnly && rebootsAt(address.info, this.settings.baud)) this.guard.admit({ type: "reset" });
    let early: (() => void)[] | undefined = [];
    const deliver = (news: () => void): void => void (early ? early.push(news) : news());
    this.transport = await this.plan.source.openConsole(address.port, lineOf(this.settings), {
      data: (bytes) => deliver(() => this.receive(bytes)),
      ended: (reason) => deliver(() => this.ended(reason)),
      rebooted: (reason) => deliver(() => this.rebooted(reason)),
      stopped: (exit) => deliver(() => this.stopped(exit)),
    });
    // A port that is lost here reports that through `ended`.
    if (this.transport.lines) await moveLines(this.transport.lines, this.keptLevels).catch(() => {});
    this.currentAddress = address;
    opened();
    this.setState("open");
    const queued = early;
    early = undefined;
    for (const news of queued) news();
  }

  private async reattach(opened: () => void): Promise<void> {
    await this.attach(await followAddress(this.address, this.plan.projectDir), opened);
  }

  private async detach(): Promise<void> {
    const { transport } = this;
    this.transport = undefined;
    await transport?.close();
  }

  private ended(reason: EndReason): void {
    if (!this.transport) return;
    this.transport = undefined;
    this.lose(reason.type === "disconnect" ? reason.message : "The device ended.");
  }

  private rebooted(reason: string): void {
    this.secrets.flush();
    this.monitor.rebooted(reason, this.sentBytes > this.sentAtBoot);
    this.sentAtBoot = this.sentBytes;
  }

  private stopped({ code, signal }: { code?: number; signal?: string }): void {
    if (this.state !== "open") return;
    this.setState("exited", code);
    this.announce("exit", { exit_code: code, signal, hint: RESTART_HINT });
  }

  private lose(message: string): void {
    this.noteError(
      this.reconnector.reopenable
        ? message
        : `${message} A pty named by its number is not reopened: open a link to it instead.`,
    );
    this.setState(this.reconnector.lost());
    this.announce("disconnect", { port: this.address.port, message });
    if (this.state === "reconnecting") this.reconnector.start();
  }
}

/** Throws for a program. `action` completes the sentence "only a port can ...". */
export function requirePort(connection: Connection, action: string): PortConnection {
  if (connection instanceof PortConnection) return connection;
  throw unsupported(
    `${connection.name} is a program, and only a port can ${action}.`,
    "Name a port's connection. `status` lists them.",
  );
}
