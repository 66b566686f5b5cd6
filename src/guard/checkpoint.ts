import { isDeepStrictEqual } from "node:util";
import { startsBootloader } from "../devices/reset-sequences.ts";
import type { JournalReader } from "../journal/records.ts";
import { type DeviceMemory, isCertainBoot } from "./device-memory.ts";
import type { Action, Gate } from "./gate.ts";
import { type GuardedConnection, GuardedPort } from "./guarded-port.ts";
import { fragmentAfter, HeldLines } from "./held-lines.ts";
import { Intent } from "./intent.ts";
import { Judge, UNTOUCHED } from "./judge.ts";
import { escaped } from "./preview.ts";
import { Refusal } from "./refusal.ts";
import { Rules } from "./rules.ts";
import type { GuardSection } from "./section.ts";
import { deviceKey, type Target } from "./targets.ts";

type Host = GuardedConnection & { readonly journal: JournalReader };

/** One connection's way through the gate. */
export class Checkpoint {
  /** Someone has done more than listen. */
  used = false;
  private readonly gate: Gate;
  private readonly connection: Host;
  private guarded: GuardedPort | undefined;
  /** Judges the project's commands, which can reach a guarded device whatever this port is. */
  private commands: GuardedPort | undefined;
  /** Each path that the port has had, the newest last. */
  private readonly targets = new Map<string, Target>();
  /** The guards from the start and those in the file, from which `rules` was made. */
  private matched: GuardSection[][] = [];
  private memory: DeviceMemory | undefined;
  private readonly held = new HeldLines();
  /** The unfinished line that went out with no guard. A guard that is added later judges it with its end. */
  private unguardedFragment: string | undefined;
  private stopUpdates: (() => void) | undefined;

  constructor(gate: Gate, connection: Host) {
    this.gate = gate;
    this.connection = connection;
  }

  /** Undefined unless the port is guarded. */
  get rules(): Rules | undefined {
    return this.guarded?.guarding.rules;
  }

  /** The server is, or the client whose call this is. */
  get readOnly(): boolean {
    return this.gate.readOnly || Boolean(Intent.current().options.readOnly);
  }

  get approvals(): Gate["approvals"] {
    return this.gate.approvals;
  }

  /** Whether the device has part of a line. */
  get midLine(): boolean {
    return Boolean(this.guarded?.guarding.memory.state.fragment);
  }

  /** Call before each opening of the port. A board that comes back on another path keeps its guards and gains that path's. */
  async arriveAt(target: Target): Promise<void> {
    this.targets.delete(target.port);
    this.targets.set(target.port, target);
    this.stopUpdates ??= this.gate.onUpdate(async () => {
      const before = this.rules;
      await this.match();
      if (this.rules !== before) this.connection.record("guard_changed", { guarded: this.rules !== undefined });
    });
    await this.match();
  }

  /**
   * Throws unless all of these may go ahead. Each action is checked again where it meets the transport, so a call
   * needs this only to have several judged before the first is done, or to say more about one.
   */
  admit(...actions: Action[]): void {
    for (const action of actions) this.gate.admit(action);
    const port = this.guardCommand(actions) ?? this.guarded;
    port?.admit(actions, Intent.current());
    this.used ||= actions.length > 0;
  }

  /** Opening a port has no dry run, so opening at a rate that starts bootloaders is refused unless resets are allowed. */
  admitOpening(baud: number): void {
    const { guarded } = this;
    if (!guarded || !startsBootloader(baud)) return;
    this.gate.admit({ type: "reset" });
    if (guarded.guarding.rules.permits.includes("reset") || Intent.current().clearanceOn(guarded).actions.has("reset"))
      return;
    throw new Refusal(
      "denied",
      `This port is guarded, and opening it at ${baud} baud starts the bootloader of many boards.`,
      `Open it with another baud, closing it first if it is listed. A change to ${baud} is then a dry run. For a device that speaks at ${baud}, the user can add "reset" to permit.`,
    );
  }

  /** Calls `send` with what may go on the wire now, if there is any. */
  write(bytes: Buffer, inTransfer: boolean, send: (bytes: Buffer) => Promise<void>): Promise<void> {
    this.gate.admit({ type: "write" });
    this.used = true;
    if (this.guarded) return this.guarded.write(bytes, inTransfer, send);
    // A guard that has been removed may still hold the start of this line.
    const held = this.held.take(Intent.current().options.owner);
    const whole = held.length > 0 ? Buffer.concat([held, bytes]) : bytes;
    this.unguardedFragment = inTransfer ? "" : fragmentAfter(this.unguardedFragment, whole.toString("latin1"));
    return send(whole);
  }

  /** The person who wrote the guard has approved this one line. Another guard can still refuse it. */
  admitKeepAlive(bytes: Buffer): void {
    this.gate.admit({ type: "write" });
    const { rules } = this;
    if (!rules || bytes.toString().replace(/\r?\n?$/, "") !== rules.keepAlive?.line)
      throw new Error("Only the configured line can be a keep-alive.");
    new Judge(rules, UNTOUCHED).write(bytes);
  }

  booted(cause: unknown): void {
    if (isCertainBoot(cause)) this.guarded?.guarding.memory.booted(this.guarded.guarding.rules.setpoints);
  }

  closed(): void {
    this.stopUpdates?.();
    for (const port of [this.guarded, this.commands]) if (port) this.gate.approvals.removeAll(port);
  }

  /** For `status`: the bounds, and the line that is held for this caller. */
  describe(owner: object): Record<string, unknown> | undefined {
    if (!this.guarded) return undefined;
    const { rules, memory } = this.guarded.guarding;
    const held = this.connection.conceal(this.held.of(owner)).toString();
    return { ...rules.describe((name) => memory.state.values.get(name)?.value), held: held || undefined };
  }

  /** Finds the guards of every path that the port has had. */
  private async match(): Promise<void> {
    const { gate, connection } = this;
    const { now } = gate;
    const targets = [...this.targets.values()];
    const target = targets.at(-1);
    const found = (await Promise.all(targets.map((each) => gate.guardsOf(each)))).flat();
    const key = target && found.length > 0 && !this.memory ? await deviceKey(target) : undefined;
    if (gate.now !== now) return this.match();
    const matched = new Set([...(this.rules?.guards ?? []), ...found]);
    const lists = [gate.atStart, now].map(({ guards }) => guards.filter((guard) => matched.has(guard)));
    const [atStart = [], present = []] = lists;
    if (!target || atStart.length + present.length === 0) {
      if (!this.guarded) return;
      this.unguardedFragment = this.guarded.guarding.memory.state.fragment;
      gate.approvals.removeAll(this.guarded);
      this.guarded = undefined;
      return;
    }
    const rules = this.rules && isDeepStrictEqual(lists, this.matched) ? this.rules : new Rules(atStart, present);
    this.matched = lists;
    this.memory ??= gate.memoryOf(key);
    const { memory } = this;
    memory.recall(rules.setpoints, connection.journal);
    const { board, description, serial_number } = target.info ?? {};
    const device = escaped([target.port, board ?? description, serial_number].filter(Boolean).join(", "));
    if (this.guarded) {
      this.guarded.guarding = { rules, memory, device };
      return;
    }
    if (this.unguardedFragment !== undefined) memory.state = { ...memory.state, fragment: this.unguardedFragment };
    this.guarded = new GuardedPort(connection, gate.approvals, this.held, { rules, memory, device });
  }

  /**
   * A project's command may reach another device than this connection's, so it needs approval unless every guard
   * permits it. Power is the exception where the port has guards of its own: they decide.
   */
  private guardCommand(actions: Action[]): GuardedPort | undefined {
    const action = actions.find((each) => each.type === "power" || (each.type !== "write" && each.anyDevice));
    if (!action) return undefined;
    const { gate, connection } = this;
    const own = this.rules?.guards ?? [];
    const needed = action.type === "power" ? "reset" : action.type;
    const objecting = [gate.atStart, gate.now].flatMap(({ guards }) => {
      if (action.type === "power" && guards.some((guard) => own.includes(guard))) return [];
      return guards.every(({ permit }) => permit.some((type) => type === needed)) ? [] : guards;
    });
    if (objecting.length === 0) return undefined;
    const rules = new Rules([...new Set([...objecting, ...own])].map((guard) => ({ ...guard, permit: [] })));
    const device = action.type === "power" ? "its power command" : `whichever board its ${action.type} command finds`;
    const guarding = { rules, memory: this.memory ?? gate.memoryOf(undefined), device };
    this.commands ??= new GuardedPort(connection, gate.approvals, new HeldLines(), guarding);
    this.commands.guarding = guarding;
    return this.commands;
  }
}
