import { isoTime, stampNow } from "../base/clock.ts";
import type { BenchError } from "../base/errors.ts";
import { Turns } from "../base/turns.ts";
import { Guard } from "../guard/guard.ts";
import { guardTransport } from "../guard/guard-transport.ts";
import type { GuardPolicy } from "../guard/policy.ts";
import type { CrashSighting, EventDetails, EventName, RecordEvent } from "../journal/events.ts";
import type { JournalWriter } from "../journal/records.ts";
import type { Screen } from "../text/screen.ts";
import type { LineErrors, LineSettings, ModemStatus, TerminalSize, Transport } from "../transport/transport.ts";
import { Prompts } from "./exec/prompts.ts";
import { LogMirror } from "./log-mirror.ts";
import { Monitor } from "./monitor.ts";
import { type Notice, Notices } from "./notices.ts";
import type { Output, State } from "./output.ts";
import type { ConsoleSettings } from "./settings.ts";
import { type Query, Terminal } from "./terminal.ts";
import { TypedSecrets } from "./typed-secrets.ts";
import { type WriteOptions, Writer } from "./writer.ts";

const DOWNLOAD_MODE =
  "The chip is in its ROM loader, waiting for a flasher, so no firmware runs. Call reset. If it stays there, its BOOT button or boot pin is held low: release it and press RESET, or cycle the power.";

/** What `status` shows only for a port, or only for a program. */
export interface ConnectionDetails extends Partial<TerminalSize> {
  port?: string;
  board?: string;
  modem?: ModemStatus;
  line_errors?: LineErrors;
  reconnects?: number;
  command?: string;
  pid?: number;
  exit_code?: number;
  signal?: string;
}

/** A transport joined to a journal. */
export abstract class Connection implements Output {
  abstract readonly kind: "port" | "program";
  abstract settings: ConsoleSettings;
  readonly name: string;
  readonly journal: JournalWriter;
  readonly start: number;
  readonly guard: Guard;
  readonly secrets: TypedSecrets;
  readonly writer: Writer;
  readonly terminal: Terminal;
  readonly notices = new Notices();
  readonly prompts = new Prompts();
  /** Exchanges that write and then wait. */
  readonly exchanges = new Turns();
  readonly openedMs = performance.now();
  state: State = "open";
  exitCode: number | undefined;
  lastHeardMs = performance.now();
  /** Set while the bytes on the line are a file's: what looks like a query or a crash in them is neither. */
  binaryExchange = false;
  lastError: string | undefined;
  protected transport: Transport | undefined;
  protected readonly monitor: Monitor;
  private mirror: LogMirror | undefined;
  private guarded: { transport: Transport; view: Transport } | undefined;
  private readonly listeners = new Set<() => void>();

  constructor(journal: JournalWriter, policy: GuardPolicy, size: TerminalSize) {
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
      inTransfer: () => this.binaryExchange,
      record: this.record,
      wrote: (failure) => {
        this.lastError = failure ?? this.lastError;
        this.changed();
      },
    });
    this.terminal = new Terminal(journal, size, {
      // An answer would become the start of the next line.
      mayAnswer: (query) => !this.guard.rules && this.mayAnswer(query),
      type: async (text) => void (await this.write(Buffer.from(text), undefined, { person: this.writer.person })),
    });
    this.monitor = new Monitor(size.cols, {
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
  protected abstract mayAnswer(query: Query): boolean;
  /** Why nothing can be written in the present state. */
  protected abstract notOpen(): BenchError;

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

  crashAfter(offset: number): CrashSighting | undefined {
    return this.monitor.crashAfter(offset);
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** On a guarded port only whole lines go out, once the guard has passed them. */
  write(bytes: Buffer, signal?: AbortSignal, options: WriteOptions = {}): Promise<number> {
    return this.writer.write(bytes, signal, options);
  }

  /** Runs work that writes and then waits, after earlier exchanges. It fails unsent if its turn comes too late. */
  exchange<T>(signal: AbortSignal, deadlineMs: number | undefined, work: () => Promise<T>): Promise<T> {
    return this.writer.queue(this.exchanges, signal, deadlineMs, work);
  }

  /** How long this many bytes take on the wire. The system accepts a write long before it has gone out. */
  wireMs(count: number): number {
    const { baud, data_bits = 8, parity, stop_bits = 1 }: ConsoleSettings & Partial<LineSettings> = this.settings;
    return baud ? (count * (1 + data_bits + Number(parity !== "none") + stop_bits) * 1000) / baud : 0;
  }

  /** The same object for as long as the transport stays open. */
  openTransport(): Transport {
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
    this.openTransport().resize?.(size);
    this.terminal.resize(size);
    this.record("resize", { ...size });
  }

  mirrorTo(path: string): void {
    if (path === this.mirror?.path) return;
    this.mirror?.close();
    this.mirror = new LogMirror(path, (message) => this.notify("problem", { message }));
  }

  /** For a reader of the log file, which otherwise lags a little. */
  flushLog(): void {
    this.mirror?.flush();
  }

  readonly record: RecordEvent = (event, detail) => {
    this.journal.appendEvent(event, detail, stampNow());
    this.changed();
  };

  conceal(bytes: Buffer): Buffer {
    return this.secrets.conceal(bytes);
  }

  /** What came after `consoleFrom` was no longer the file's. */
  endBinaryExchange(consoleFrom: number): void {
    this.binaryExchange = false;
    for (const block of this.journal.blocks(consoleFrom, this.journal.end)) this.monitor.push(block, performance.now());
  }

  protected receive(bytes: Buffer): void {
    if (!this.binaryExchange) return void this.secrets.receive(bytes);
    // A transfer reads the journal, and a masked block would never pass its checksum.
    this.secrets.flush();
    this.store(bytes);
  }

  private store(bytes: Buffer): void {
    const stamp = stampNow();
    const offset = this.journal.end;
    this.lastHeardMs = stamp.monoUs / 1000;
    this.journal.appendReceived(bytes, stamp);
    if (!this.binaryExchange) this.monitor.push({ offset, bytes }, this.lastHeardMs);
    this.changed();
  }

  protected setState(state: State): void {
    this.secrets.flush();
    this.monitor.settle();
    this.state = state;
    this.lastHeardMs = performance.now();
    this.changed();
  }

  /** Records an event and makes sure that every caller hears of it. */
  protected announce<Name extends EventName & Notice["type"]>(event: Name, detail: EventDetails[Name]): void {
    this.record(event, detail);
    this.notify(event, { ...detail });
  }

  protected recordBoot(boot: EventDetails["boot"]): void {
    this.guard.booted(boot.cause);
    this.record("boot", boot);
  }

  /** No more bytes will come. The journal stays readable. */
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
