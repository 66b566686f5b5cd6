import { isoTime, stampNow } from "../base/clock.ts";
import type { BenchError } from "../base/errors.ts";
import { Mutex } from "../base/mutex.ts";
import type { CrashFormatSource } from "../crash/format.ts";
import type { Persistence, ProfileReport } from "../devices/profiles/binding.ts";
import { Guard } from "../guard/guard.ts";
import { guardTransport } from "../guard/guard-transport.ts";
import type { GuardPolicy } from "../guard/policy.ts";
import type { CrashSighting, EventDetails, EventName, RecordEvent } from "../journal/events.ts";
import type { JournalWriter } from "../journal/records.ts";
import type { Screen } from "../text/screen.ts";
import type { LineErrors, LineSettings, ModemStatus, TerminalSize, Transport } from "../transport/transport.ts";
import { BorrowedWire } from "./borrowed-wire.ts";
import { Prompts } from "./exec/prompts.ts";
import { LogMirror } from "./log-mirror.ts";
import { Monitor } from "./monitor.ts";
import { type Notice, Notices } from "./notices.ts";
import type { Output, State } from "./output.ts";
import type { ConsoleSettings, PortSettings } from "./settings.ts";
import { type Query, Terminal } from "./terminal.ts";
import { TypedSecrets } from "./typed-secrets.ts";
import { type WriteOptions, Writer } from "./writer.ts";

const DOWNLOAD_MODE =
  "The chip is in its ROM loader, waiting for a flasher, so no firmware runs. Call reset. If it stays there, its BOOT button or boot pin is held low: release it and press RESET, or cycle the power.";

/** What `status` shows only for a port, or only for a program. */
export interface ConnectionDetails extends Partial<TerminalSize> {
  /** A port's path or URL. */
  port?: string;
  /** The board that its USB IDs belong to. */
  board?: string;
  /** The control lines, where the port has them. True means asserted. */
  modem?: ModemStatus;
  /** Errors since the port was opened, where Linux counts them. Rising ones mean that the two ends' settings differ. */
  line_errors?: LineErrors;
  /** How often the port has come back. */
  reconnects?: number;
  /** A program's command line. */
  command?: string;
  /** Its process id. */
  pid?: number;
  /** Its exit code, once it has ended. */
  exit_code?: number;
  /** The signal that ended it. */
  signal?: string;
}

/** What became of a port's profile. @shared Profile fields */
export interface ProfileFields {
  /** The profile that the connection uses. */
  profile?: ProfileReport;
  /** Whether this call's settings were saved in it. */
  profile_persistence?: Persistence;
}

/** A transport joined to a journal. Only its own methods change its state. */
export abstract class Connection implements Output {
  abstract readonly kind: "port" | "program";
  /** Whether a crash in the output ends a wait by default. A program may only be printing an old dump. */
  abstract readonly crashEndsWait: boolean;
  /** Whether output may come at any time, as a device's log does, and so bury a prompt. */
  abstract readonly printsUnasked: boolean;
  /** Whether the far end takes its terminal's size from us. */
  abstract readonly resizable: boolean;
  readonly name: string;
  readonly journal: JournalWriter;
  readonly start: number;
  readonly guard: Guard;
  readonly secrets: TypedSecrets;
  readonly writer: Readonly<Writer>;
  readonly terminal: Readonly<Terminal>;
  readonly notices = new Notices();
  readonly prompts = new Prompts();
  /** The lock for exchanges. An exchange is a write and the wait for its answer. */
  readonly exchanges = new Mutex();
  readonly openedMs = performance.now();
  protected transport: Transport | undefined;
  protected readonly monitor: Monitor;
  private status: { state: State; exitCode?: number } = { state: "open" };
  private heardMs = performance.now();
  private error: string | undefined;
  private borrowedWire: BorrowedWire | undefined;
  private mirror: LogMirror | undefined;
  private guarded: { transport: Transport; view: Transport } | undefined;
  private readonly listeners = new Set<() => void>();

  constructor(journal: JournalWriter, policy: GuardPolicy, size: TerminalSize, crashFormat: CrashFormatSource) {
    this.name = journal.name;
    this.journal = journal;
    this.start = journal.end;
    this.guard = new Guard(policy, this);
    this.secrets = new TypedSecrets(
      { journal, unfinishedLine: () => this.unfinishedLine, fullScreen: () => this.terminal.fullScreen },
      (bytes) => this.store(bytes),
    );
    this.writer = new Writer({
      journal,
      guard: this.guard,
      secrets: this.secrets,
      transport: () => this.rawTransport(),
      wireMs: (count) => this.wireMs(count),
      borrowed: () => this.borrowedWire?.binary === true,
      record: this.record,
      wrote: (failure) => {
        if (failure) this.noteError(failure);
        this.changed();
      },
    });
    this.terminal = new Terminal(journal, size, {
      // Answer no query on a guarded port: the answer would become the start of the device's next line.
      mayAnswer: (query) => !this.guard.rules && this.mayAnswer(query),
      type: async (text) => void (await this.write(Buffer.from(text), undefined, { by: "bench" })),
    });
    this.monitor = new Monitor(size.cols, crashFormat, {
      lines: (text) => this.mirror?.append(text),
      escape: (sequence, end) => this.terminal.escape(sequence, end),
      crashed: (sighting) => {
        this.record("crash", sighting);
        this.notify("crash", {}, sighting);
      },
      rebooted: ({ from, first, ...boot }) => {
        this.recordBoot({ cause: "reboot", from: Math.max(from, this.start), ...boot });
        if (!first) this.notify("reboot", boot, undefined, Math.max(from, this.start));
      },
      enteredDownloadMode: () => this.announce("download_mode", { message: DOWNLOAD_MODE }),
    });
  }

  /** Frees the port, or ends the program and its children. */
  abstract close(): Promise<void>;
  /** What `status` shows beside the fields that every connection has. */
  abstract describe(): Promise<ConnectionDetails>;
  /** Applies the settings that a caller chose. A port also saves them in its profile. */
  abstract changeSettings(changes: Partial<PortSettings>): Promise<Persistence | undefined>;
  protected abstract mayAnswer(query: Query): boolean;
  /** The error that says why nothing can be written in the present state. */
  protected abstract notOpen(): BenchError;

  abstract get settings(): Readonly<ConsoleSettings>;

  /** The baud rate and character format, if the bytes go over a serial line. */
  get line(): LineSettings | undefined {
    return undefined;
  }

  get state(): State {
    return this.status.state;
  }

  get exitCode(): number | undefined {
    return this.status.exitCode;
  }

  get lastHeardMs(): number {
    return this.heardMs;
  }

  get lastError(): string | undefined {
    return this.error;
  }

  get width(): number {
    return this.terminal.size.cols;
  }

  get screen(): Screen {
    return this.terminal.screen;
  }

  get sentBytes(): number {
    return this.writer.sentBytes;
  }

  get logPath(): string | undefined {
    return this.mirror?.path;
  }

  /** The line the cursor is on now. */
  get unfinishedLine(): string {
    return this.monitor.stream.view.unfinished;
  }

  /** Keeps a failure that no call could report, for `status`. */
  noteError(message: string): void {
    this.error = message;
  }

  /** The profile for a reply. Empty for a connection that cannot have one. */
  profileFields(_persistence?: Persistence): ProfileFields {
    return {};
  }

  crashAfter(offset: number): CrashSighting | undefined {
    return this.monitor.crashAfter(offset);
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Writes through the guard. On a guarded port, only whole lines go out. */
  write(bytes: Buffer, signal?: AbortSignal, options: WriteOptions = {}): Promise<number> {
    return this.writer.write(bytes, signal, options);
  }

  /** Runs work that writes and then waits, after earlier exchanges. It fails unsent if its turn comes too late. */
  exchange<T>(signal: AbortSignal, deadlineMs: number | undefined, work: () => Promise<T>): Promise<T> {
    // A late answer to a prompt's cursor query would be typed into the command that follows it.
    const afterAnswers = (): Promise<T> => this.terminal.whenAnswered()?.then(work) ?? work();
    return this.writer.queue(this.exchanges, signal, deadlineMs, afterAnswers);
  }

  /** How long this many bytes take on the wire. The system accepts a write long before it has gone out. */
  wireMs(count: number): number {
    const { line } = this;
    return line
      ? (count * (1 + line.data_bits + Number(line.parity !== "none") + line.stop_bits) * 1000) / line.baud
      : 0;
  }

  /** The guarded transport, which is the same object while it stays open. Throws if the connection is not open. */
  requireTransport(): Transport {
    const transport = this.rawTransport();
    if (this.guarded?.transport !== transport) {
      this.guarded = {
        transport,
        view: guardTransport(transport, this.guard, async (bytes, signal) => void (await this.write(bytes, signal))),
      };
    }
    return this.guarded.view;
  }

  resize(size: TerminalSize): void {
    this.requireTransport().resize?.(size);
    this.terminal.resize(size);
    this.record("resize", { ...size });
  }

  mirrorTo(path: string): void {
    if (path === this.mirror?.path) return;
    this.mirror?.close();
    this.mirror = new LogMirror(path, (message) => this.notify("problem", { message }));
  }

  /** Writes out the log file, which otherwise lags a little behind the journal. */
  flushLog(): void {
    this.mirror?.flush();
  }

  readonly record: RecordEvent = (event, detail) => {
    this.journal.appendEvent(event, detail, stampNow());
    this.changed();
  };

  /** Tells every caller what a person did to the board, which they would otherwise think is where they left it. */
  announceIntervention(by: string, message: string): void {
    this.announce("intervention", { by, message });
  }

  conceal(bytes: Buffer): Buffer {
    return this.secrets.conceal(bytes);
  }

  /**
   * Lends the wire to a binary protocol, which reads from the offset `from`. From its first write on, other writes are
   * refused, and what looks like a terminal query or a crash is ignored. Call it within an exchange.
   */
  async exclusive<T>(from: number, work: (wire: BorrowedWire) => Promise<T>): Promise<T> {
    const wire = new BorrowedWire(this, from);
    this.borrowedWire = wire;
    try {
      return await work(wire);
    } finally {
      this.borrowedWire = undefined;
      wire.release();
      // Output after the protocol's last byte is console text, which the monitor has not seen yet.
      for (const block of this.journal.blocks(wire.unmonitoredFrom, this.journal.end))
        this.monitor.push(block, performance.now());
    }
  }

  protected receive(bytes: Buffer): void {
    if (!this.borrowedWire?.binary) return void this.secrets.receive(bytes);
    // Do not mask a transfer's bytes: it reads them from the journal, and a masked block would fail its checksum.
    this.secrets.flush();
    this.store(bytes);
  }

  private store(bytes: Buffer): void {
    const stamp = stampNow();
    const offset = this.journal.end;
    this.heardMs = stamp.monoUs / 1000;
    this.journal.appendReceived(bytes, stamp);
    if (!this.borrowedWire?.binary) this.monitor.push({ offset, bytes }, this.lastHeardMs);
    this.changed();
  }

  protected setState(state: State, exitCode?: number): void {
    this.secrets.flush();
    this.monitor.settle();
    this.status = { state, exitCode };
    this.heardMs = performance.now();
    this.changed();
  }

  /** Records an event, and adds it to every caller's next reply. */
  protected announce<Name extends EventName & Notice["type"]>(event: Name, detail: EventDetails[Name]): void {
    this.record(event, detail);
    this.notify(event, { ...detail });
  }

  protected recordBoot(boot: EventDetails["boot"]): void {
    this.guard.booted(boot.cause);
    this.record("boot", boot);
  }

  /** Closes the log file and the journal after the last byte. The journal stays readable. */
  protected releaseFiles(): void {
    this.guard.closed();
    this.monitor.stream.view.peek((text) => this.mirror?.append(text.endsWith("\n") ? text : `${text}\n`));
    this.mirror?.close();
    this.mirror = undefined;
    this.journal.close();
  }

  private rawTransport(): Transport {
    if (this.state === "open" && this.transport) return this.transport;
    throw this.notOpen();
  }

  private notify(
    type: Notice["type"],
    detail: Record<string, unknown>,
    sighting?: CrashSighting,
    offset = sighting?.from ?? this.journal.end,
  ): void {
    this.notices.add({
      type,
      offset,
      at: isoTime(stampNow().wallUs),
      detail,
      sighting,
    });
    this.changed();
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}
