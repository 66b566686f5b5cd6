import { BenchError } from "../../base/errors.ts";
import type { Caller } from "../../connection/caller.ts";
import type { Output } from "../../connection/output.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import type { Persistence } from "../../devices/profiles/binding.ts";
import type { Defaults } from "../../devices/profiles/schema.ts";
import type { Fields, Workspace } from "../../tools/tool.ts";
import { type SessionSettings, sessionSettingsOf } from "./defaults.ts";

/** The part of a journal that a reader who thinks of it as a ring buffer can see. The journal itself loses nothing. */
class Window {
  private readonly output: Output;
  private clearedTo: number;
  private overwrittenBefore = 0;

  constructor(output: Output) {
    this.output = output;
    this.clearedTo = output.start;
  }

  /** The oldest offset in a ring of this size. */
  start(size: number): number {
    const { journal } = this.output;
    return Math.max(journal.start, this.clearedTo, journal.end - size);
  }

  /** How many bytes have left it to make room. */
  overwritten(size: number): number {
    return this.overwrittenBefore + this.start(size) - this.clearedTo;
  }

  /** Hides all that has been received so far. */
  clear(size: number): void {
    this.overwrittenBefore = this.overwritten(size);
    this.clearedTo = this.output.journal.end;
  }
}

const sessions = new WeakMap<PortConnection, Session>();

/** A port as serial-mcp shows it. Its offsets count from its opening. */
export class Session {
  readonly port: PortConnection;
  /** The caller's label. The id is the connection's own name. */
  name: string | null = null;
  openedBy: Caller | undefined;
  /** When each client of a shared bench cleared its event log, on the journal's monotonic clock. */
  readonly logClearedUs = new WeakMap<Caller, number>();
  readonly counters = { read_ops: 0, write_ops: 0, truncation_count: 0 };
  private readonly windows = new WeakMap<Caller, Window>();
  private known: { defaults: Defaults; settings: SessionSettings } | undefined;

  private constructor(port: PortConnection) {
    this.port = port;
  }

  static of(port: PortConnection): Session {
    const session = sessions.get(port) ?? new Session(port);
    sessions.set(port, session);
    return session;
  }

  static all(workspace: Workspace): Session[] {
    return workspace.ports.ports().map(Session.of);
  }

  static withId(workspace: Workspace, id: string): Session {
    const ports = workspace.ports.ports();
    const port = ports.find(({ name }) => name === id);
    if (port) return Session.of(port);
    throw new BenchError(
      "unknown_connection",
      `No open connection has the id "${id}".`,
      ports.length > 0 ? `Open now: ${ports.map(({ name }) => name).join(", ")}.` : "Call open first.",
    );
  }

  get settings(): SessionSettings {
    const { defaults } = this.port.profile;
    if (this.known?.defaults !== defaults) this.known = { defaults, settings: sessionSettingsOf(defaults) };
    return this.known.settings;
  }

  /** How most results begin. */
  get identity(): { connection_id: string; name: string | null } {
    return { connection_id: this.port.name, name: this.name };
  }

  get summary(): Fields {
    const { address, settings, profile } = this.port;
    const { baud: baud_rate, flow_control } = settings;
    return { ...this.identity, port: address.port, baud_rate, flow_control, profile: profile.report() };
  }

  /** A lent port is, to serial-mcp, one that will come back. */
  get state(): string {
    return this.port.state === "lent" ? "reconnecting" : this.port.state;
  }

  profileFields(persistence: Persistence): Fields {
    return { profile: this.port.profile.report(), profile_persistence: persistence };
  }

  /** Each client has its own, so that one's flush hides nothing from another. */
  window(caller: Caller): Window {
    const window = this.windows.get(caller) ?? new Window(this.port);
    this.windows.set(caller, window);
    return window;
  }

  ringStart(caller: Caller): number {
    return this.window(caller).start(this.settings.rx_buffer_size);
  }

  /** A journal's offset as clients see it. */
  shown(offset: number): number {
    return offset - this.port.start;
  }

  ringFields(caller: Caller): { start_offset: number; end_offset: number } {
    return { start_offset: this.shown(this.ringStart(caller)), end_offset: this.shown(this.port.journal.end) };
  }
}
