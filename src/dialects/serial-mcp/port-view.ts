import { BenchError } from "../../base/errors.ts";
import type { Caller } from "../../connection/caller.ts";
import type { Output } from "../../connection/output.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import type { Persistence } from "../../devices/profiles/binding.ts";
import type { Defaults } from "../../devices/profiles/schema.ts";
import type { Fields, Workspace } from "../../tools/tool.ts";
import { type ProfileSettings, profileSettingsOf } from "./defaults.ts";

/** Presents a journal as serial-mcp's ring buffer. The journal itself loses nothing. */
class RingBuffer {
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

  /** How many bytes have been overwritten to make room. */
  overwritten(size: number): number {
    return this.overwrittenBefore + this.start(size) - this.clearedTo;
  }

  /** Hides everything that has been received so far. */
  clear(size: number): void {
    this.overwrittenBefore = this.overwritten(size);
    this.clearedTo = this.output.journal.end;
  }
}

const views = new WeakMap<PortConnection, PortView>();

/** A port as serial-mcp shows it. Its offsets count from its opening. */
export class PortView {
  readonly port: PortConnection;
  /** The label that the caller gave. The id is the connection's own name. */
  name: string | null = null;
  openedBy: Caller | undefined;
  /** When each client of a shared bench cleared its event log, on the journal's monotonic clock. */
  readonly logClearedUs = new WeakMap<Caller, number>();
  readonly counters = { read_ops: 0, write_ops: 0, truncation_count: 0 };
  private readonly ringBuffers = new WeakMap<Caller, RingBuffer>();
  private known: { defaults: Defaults; settings: ProfileSettings } | undefined;

  private constructor(port: PortConnection) {
    this.port = port;
  }

  static of(port: PortConnection): PortView {
    const view = views.get(port) ?? new PortView(port);
    views.set(port, view);
    return view;
  }

  static all(workspace: Workspace): PortView[] {
    return workspace.ports.ports().map(PortView.of);
  }

  static withId(workspace: Workspace, id: string): PortView {
    const ports = workspace.ports.ports();
    const port = ports.find(({ name }) => name === id);
    if (port) return PortView.of(port);
    throw new BenchError(
      "unknown_connection",
      `No open connection has the id "${id}".`,
      ports.length > 0 ? `Open now: ${ports.map(({ name }) => name).join(", ")}.` : "Call open first.",
    );
  }

  get settings(): ProfileSettings {
    const { defaults } = this.port.profile;
    if (this.known?.defaults !== defaults) this.known = { defaults, settings: profileSettingsOf(defaults) };
    return this.known.settings;
  }

  /** The fields with which most results begin. */
  get identity(): { connection_id: string; name: string | null } {
    return { connection_id: this.port.name, name: this.name };
  }

  get summary(): Fields {
    const { address, settings, profile } = this.port;
    const { baud: baud_rate, flow_control } = settings;
    return { ...this.identity, port: address.port, baud_rate, flow_control, profile: profile.report() };
  }

  /** The port's state. serial-mcp has no "lent", so a lent port shows as reconnecting. */
  get state(): string {
    return this.port.state === "lent" ? "reconnecting" : this.port.state;
  }

  profileFields(persistence: Persistence): Fields {
    return { profile: this.port.profile.report(), profile_persistence: persistence };
  }

  /** Returns the client's ring buffer. Each has its own, so that one client's flush hides nothing from another. */
  ringBuffer(caller: Caller): RingBuffer {
    const ringBuffer = this.ringBuffers.get(caller) ?? new RingBuffer(this.port);
    this.ringBuffers.set(caller, ringBuffer);
    return ringBuffer;
  }

  ringStart(caller: Caller): number {
    return this.ringBuffer(caller).start(this.settings.rx_buffer_size);
  }

  /** Converts a journal offset to serial-mcp's, which counts from the opening of the port. */
  clientOffset(offset: number): number {
    return offset - this.port.start;
  }

  ringFields(caller: Caller): { start_offset: number; end_offset: number } {
    return {
      start_offset: this.clientOffset(this.ringStart(caller)),
      end_offset: this.clientOffset(this.port.journal.end),
    };
  }
}
