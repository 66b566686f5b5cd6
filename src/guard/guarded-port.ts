import { createHash } from "node:crypto";
import { BenchError, codeOf } from "../base/errors.ts";
import { WriteFailed } from "../transport/transport.ts";
import type { Approvals } from "./approvals.ts";
import type { DeviceMemory } from "./device-memory.ts";
import type { Action } from "./gate.ts";
import { type HeldLines, NOTHING, splitAtLineEnd } from "./held-lines.ts";
import { type ClearedWrite, Intent } from "./intent.ts";
import { type DeviceState, Judge } from "./judge.ts";
import { checkTicket, DryRun, describeBytes, escaped, quoted } from "./preview.ts";
import { RESTART_TO_LOOSEN, Refusal } from "./refusal.ts";
import type { Rules } from "./rules.ts";

/** What the gate needs of a connection. */
export interface GuardedConnection {
  readonly name: string;
  record(event: string, detail: Record<string, unknown>): void;
  /** A copy with secrets masked. */
  conceal(bytes: Buffer): Buffer;
}

export interface Guarding {
  rules: Rules;
  memory: DeviceMemory;
  /** For a person to recognise it by. */
  device: string;
}

type Deed = Exclude<Action, { type: "write" }>;

/** A flash resets, and a reset moves the lines, without asking again. */
const INCLUDED: Record<Deed["type"], string[]> = {
  flash: ["flash", "reset", "control"],
  power: ["power"],
  reset: ["reset", "control"],
  control: ["control"],
  transfer: ["transfer"],
};
const QUOTED_CHARACTERS = 120;

const quote = (line: string): string => quoted(line.slice(0, QUOTED_CHARACTERS));

/** `summary` starts with the tool's name, which is often the deed's too. */
function describeDeed({ type, detail }: Deed, summary: string = type): string {
  const call = summary.split(" ")[0] === type ? summary : `${type} by ${summary}`;
  return detail ? `${call} (${detail})` : call;
}

/** Throws what refuses any of these. True if none needs approval. */
function passes(judge: Judge, rules: Rules, writes: Buffer[], deeds: Deed[]): boolean {
  const allowed = writes.map((bytes) => judge.write(bytes));
  for (const { content } of deeds) if (content) judge.file(content);
  return !allowed.includes(false) && isPermitted(rules, deeds);
}

function isPermitted({ permits }: Rules, deeds: Deed[]): boolean {
  return deeds.every(({ type }) => permits.includes(type === "power" ? "reset" : type));
}

/** What the edited file alone would ask for. Undefined if the file is not edited, or refuses too. */
function needsAfterRestart(
  { edited }: Rules,
  state: DeviceState,
  writes: Buffer[],
  deeds: Deed[],
): "nothing" | "token" | "person" | undefined {
  if (!edited) return undefined;
  try {
    if (edited === "unguarded" || passes(new Judge(edited, state), edited, writes, deeds)) return "nothing";
    return edited.needsPerson ? "person" : "token";
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** The gate of one guarded connection: refusals, then what is allowed, then preview and approval. */
export class GuardedPort {
  guarding: Guarding;
  private readonly held: HeldLines;
  private readonly connection: GuardedConnection;
  private readonly approvals: Approvals;

  constructor(connection: GuardedConnection, approvals: Approvals, held: HeldLines, guarding: Guarding) {
    this.held = held;
    this.connection = connection;
    this.approvals = approvals;
    this.guarding = guarding;
  }

  /** Judges the actions as one, and clears the running call for them. Otherwise it throws, and drops the held line. */
  admit(actions: Action[], intent: Intent): void {
    const { rules, memory } = this.guarding;
    const clearance = intent.clearanceOn(this.connection);
    const deeds = actions.filter(
      (action): action is Deed => action.type !== "write" && !clearance.actions.has(action.type),
    );
    if (deeds.length === 0 && actions.every(({ type }) => type !== "write")) return;
    const { held, writes } = this.writesOf(actions, intent);
    const judge = new Judge(rules, memory.state);
    // Twice, for what the end of a repeated text makes with its start.
    const judged = [...writes, ...writes.filter(({ repeated }) => repeated)].map(({ bytes }) => bytes);
    const approved = !this.journalled(() => passes(judge, rules, judged, deeds), judged, deeds);
    const permitted = isPermitted(rules, deeds);
    if (approved) {
      const needed = needsAfterRestart(rules, memory.state, judged, deeds);
      const loosened = needed === "nothing" || (needed === "token" && rules.needsPerson);
      this.seekApproval(deeds, writes, held, [...judge.warnings, ...(loosened ? [RESTART_TO_LOOSEN] : [])], intent);
    }
    // The person saw the whole call, so `open` may both detect the baud rate and reset.
    const included = [...deeds.flatMap(({ type }) => INCLUDED[type]), ...(permitted ? [] : INCLUDED.reset)];
    for (const type of included) clearance.actions.add(type);
    clearance.writes.push(...writes.map((write) => ({ ...write, approved })));
  }

  /** Hands `send` what may go on the wire now. The refusals are checked again: time has passed since `admit`. */
  async write(given: Buffer, inTransfer: boolean, send: (bytes: Buffer) => Promise<void>): Promise<void> {
    const intent = Intent.current();
    const { rules, memory } = this.guarding;
    const judge = new Judge(rules, memory.state);
    if (inTransfer && intent.clearanceOn(this.connection).actions.has("transfer")) {
      this.journalled(() => judge.file(given));
      return this.deliver(given, judge, send);
    }
    const { bytes, rest, approved } = this.clearedWrite(given, intent);
    if (!this.journalled(() => judge.write(bytes), [bytes]) && !approved) {
      const error = "Another caller left part of a line on the device meanwhile, so this was not sent.";
      throw new BenchError("approval_required", error, "Repeat the call for a preview.");
    }
    if (bytes.length > 0) await this.deliver(bytes, judge, send);
    this.held.add(intent.options.owner, rest);
    intent.outcome = {
      sentBytes: (intent.outcome?.sentBytes ?? 0) + bytes.length,
      held: this.connection.conceal(this.held.of(intent.options.owner)).toString(),
    };
    for (const warning of judge.warnings) intent.warnings.add(warning);
  }

  private writesOf(actions: Action[], intent: Intent): { held: Buffer; writes: ClearedWrite[] } {
    const { owner, repeat } = intent.options;
    const given = actions.filter((action) => action.type === "write");
    let held = given.length > 0 ? this.held.take(owner) : NOTHING;
    // A preview takes the held start of its line along, so that an abandoned one spoils no later line.
    if (given.length > 0 && held.length === 0) held = this.approvals.find(intent.token)?.preview.held ?? NOTHING;
    let rest = held;
    const writes = given.map(({ bytes, whole }): ClearedWrite => {
      const split = splitAtLineEnd(rest, bytes, Boolean(whole || repeat || !owner));
      rest = NOTHING;
      return { given: bytes, ...split, repeated: false, approved: false };
    });
    if (repeat && !intent.clearanceOn(this.connection).writes.some(({ repeated }) => repeated)) {
      const bytes = Buffer.from(repeat);
      writes.push({ given: bytes, ...splitAtLineEnd(NOTHING, bytes, true), repeated: true, approved: false });
    }
    return { held, writes };
  }

  private clearedWrite(given: Buffer, intent: Intent): ClearedWrite {
    const { writes } = intent.clearanceOn(this.connection);
    const find = (): ClearedWrite | undefined => writes.find((write) => write.given.equals(given));
    if (!find()) this.admit([{ type: "write", bytes: given }], intent);
    const cleared = find();
    if (!cleared) throw new Error("A write was admitted but not cleared.");
    if (!cleared.repeated) writes.splice(writes.indexOf(cleared), 1);
    return cleared;
  }

  private seekApproval(deeds: Deed[], writes: ClearedWrite[], held: Buffer, warnings: string[], intent: Intent): void {
    const { connection, approvals } = this;
    const { rules, device, memory } = this.guarding;
    const { summary } = intent.options;
    const sent = writes.filter(({ bytes }) => bytes.length > 0);
    const described = (show: (bytes: Buffer) => Buffer): string[] => [
      ...deeds.map((deed) => escaped(show(Buffer.from(describeDeed(deed, summary))).toString())),
      ...sent.map(({ bytes, repeated }) => `send ${repeated ? "again and again " : ""}${describeBytes(show(bytes))}`),
    ];
    const binding = createHash("sha256")
      .update(JSON.stringify([device, described((bytes) => bytes)]))
      .digest("hex");
    if (intent.token !== undefined) {
      const ticket = approvals.find(intent.token);
      // An edit since the preview may ask for a person, or give a token less time. The call is then previewed again.
      const outdated =
        ticket?.preview.scope === this &&
        ((rules.needsPerson && !ticket.preview.needsPerson) || rules.tokenLifeMs < ticket.preview.lifeMs);
      if (!outdated) this.journalled(() => checkTicket(ticket, this, binding));
      if (ticket) approvals.remove(ticket, outdated ? "expired" : "token_used");
      intent.token = undefined;
      if (!outdated) return;
    }
    const conceal = (bytes: Buffer): Buffer => connection.conceal(bytes);
    const { fragment } = memory.state;
    if (sent.length > 0 && /[!-~]/.test(fragment))
      warnings.push(
        `The device already has the start of a line: ${memory.secretInFragment ? "a secret" : quote(conceal(Buffer.from(fragment, "latin1")).toString("latin1"))}.`,
      );
    if (sent.some(({ bytes }) => this.holdsSecret(bytes)))
      warnings.push("Part of this is masked as a secret. Agree only if a password is expected here.");
    throw new DryRun(
      approvals.issue({
        connection: connection.name,
        device,
        actions: described(conceal),
        hex: sent.map(({ bytes }) => conceal(bytes).toString("hex")).join(""),
        warnings,
        scope: this,
        binding,
        held,
        needsPerson: rules.needsPerson || intent.options.byPerson === true,
        lifeMs: rules.tokenLifeMs,
        record: (event, detail) => connection.record(event, detail),
      }),
    );
  }

  private async deliver(bytes: Buffer, judge: Judge, send: (bytes: Buffer) => Promise<void>): Promise<void> {
    const { rules, memory } = this.guarding;
    const before = memory.state;
    memory.secretInFragment = this.holdsSecret(bytes) || (memory.secretInFragment && before.fragment !== "");
    memory.state = judge.state;
    try {
      await send(bytes);
    } catch (error) {
      const arrived = bytes.subarray(0, error instanceof WriteFailed ? error.written : 0);
      const partial = new Judge(rules, { ...before, values: arrived.length > 0 ? judge.state.values : before.values });
      partial.leave(arrived.toString("latin1"));
      memory.state = partial.state;
      throw error;
    }
    for (const [name, last] of judge.state.values) {
      if (last !== before.values.get(name))
        this.connection.record("setpoint", { name, value: last.value, device: memory.key });
    }
  }

  private holdsSecret(bytes: Buffer): boolean {
    return !this.connection.conceal(bytes).equals(bytes);
  }

  /** A refusal's reason names the pin, address or value that it read, so it is not given for a secret. */
  private explain({ line, message }: Refusal, judged: Buffer[]): string {
    const { secretInFragment, state } = this.guarding.memory;
    const quotable = Buffer.from(line ?? "", "latin1");
    if ((secretInFragment && state.fragment) || [quotable, ...judged].some((bytes) => this.holdsSecret(bytes)))
      return "This is refused. The line and the reason are left out, since they could show a secret.";
    return `${line === undefined ? "This" : quote(line)} is refused. ${message}`;
  }

  private journalled<T>(judge: () => T, judged: Buffer[] = [], deeds: Deed[] = []): T {
    try {
      return judge();
    } catch (error) {
      if (!(error instanceof BenchError) || codeOf(error) === "approval_pending") throw error;
      if (error instanceof Refusal) error.message = this.explain(error, judged);
      this.connection.record("refused", { code: error.code, message: error.message });
      const { rules, memory } = this.guarding;
      const loosened = judged.length + deeds.length > 0 && needsAfterRestart(rules, memory.state, judged, deeds);
      throw error instanceof Refusal && loosened ? error.withHint(RESTART_TO_LOOSEN) : error;
    }
  }
}
