import { maskCredentials } from "../base/credentials.ts";
import { BenchError, codeOf, limitExceeded } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { startsBootloader } from "../devices/reset-sequences.ts";
import type { RecordEvent } from "../journal/events.ts";
import type { JournalReader } from "../journal/records.ts";
import { WriteFailed } from "../transport/transport.ts";
import { type Action, type DeviceAction, INCLUDED_ACTIONS, type WriteAction } from "./actions.ts";
import { type Approvals, DryRun } from "./approvals.ts";
import { CallContext, type Grants } from "./call-context.ts";
import { isCertainBoot } from "./device-memory.ts";
import { HeldLines, NOTHING, type PlannedWrite, splitAtLineEnd } from "./held-lines.ts";
import { type Irreversible, irreversibleInCommand } from "./irreversible/commands.ts";
import { InputLine } from "./irreversible/input-line.ts";
import { type DeviceState, Judge, UNTOUCHED } from "./judge.ts";
import type { GuardPolicy } from "./policy.ts";
import { PortMatch, type Protection } from "./port-match.ts";
import { describeRequest, digestOf, permanenceWarnings, quoted } from "./preview.ts";
import { PRINTABLE } from "./readings.ts";
import { Refusal } from "./refusal.ts";
import type { Rules } from "./rules.ts";
import { TOKEN_LIFE_MS } from "./section.ts";
import type { Target } from "./targets.ts";
import { isPermitted, type Verdict, verdictOn } from "./verdict.ts";

/** What a guard needs of its connection. */
interface Host {
  readonly name: string;
  readonly journal: JournalReader;
  /** The line that the cursor is on. */
  readonly unfinishedLine: string;
  record: RecordEvent;
  /** A copy with secrets masked. */
  conceal(bytes: Buffer): Buffer;
}

/** What a call asks for in one go. */
interface Request {
  actions: DeviceAction[];
  writes: PlannedWrite[];
  /** The start of the first line, which an earlier call gave. */
  held: Buffer;
}

type Send = (bytes: Buffer) => Promise<void>;

const QUOTED_CHARACTERS = 120;

const quote = (line: string): string => quoted(line.slice(0, QUOTED_CHARACTERS));

/**
 * Everything that changes a device passes its connection's guard, also where no [[guard]] matches: refusals first, then
 * what needs approval. `admit` judges a call's actions together, and `write` checks each write again at the wire.
 */
export class Guard {
  private readonly policy: GuardPolicy;
  private readonly connection: Host;
  private readonly match: PortMatch;
  private readonly held = new HeldLines();
  private readonly input: InputLine;
  /** True if the last write went out with no rules, which therefore know nothing of its unfinished line. */
  private wroteUnguarded = false;
  private hasActed = false;
  private stopUpdates: (() => void) | undefined;

  constructor(policy: GuardPolicy, connection: Host) {
    this.policy = policy;
    this.connection = connection;
    this.match = new PortMatch(policy, connection.journal);
    this.input = new InputLine(() => connection.unfinishedLine);
  }

  /** Undefined unless a [[guard]] matches the port. */
  get rules(): Rules | undefined {
    return this.match.protection?.rules;
  }

  /** True if the server or the calling client is read-only. */
  get readOnly(): boolean {
    return this.policy.readOnly || Boolean(CallContext.current().options.readOnly);
  }

  /** True once someone has done more than listen. */
  get used(): boolean {
    return this.hasActed;
  }

  get approvals(): Approvals {
    return this.policy.approvals;
  }

  /** True if a guarded device has part of a line. */
  get hasPartialLine(): boolean {
    return Boolean(this.match.protection?.memory.state.fragment);
  }

  /** Call before each opening of the port. */
  async opening(target: Target): Promise<void> {
    const { policy, match, input, connection } = this;
    // A device keeps its unfinished line while the port is closed.
    if (match.port === undefined) input.text = policy.unfinishedLines.get(target.port) ?? "";
    match.add(target);
    this.stopUpdates ??= policy.onUpdate(async () => {
      const before = this.rules;
      await this.refresh();
      if (this.rules !== before) connection.record("guard_changed", { guarded: this.rules !== undefined });
    });
    await this.refresh();
  }

  /**
   * Throws unless all of these may go ahead, and otherwise grants them to the running call. Each is checked again at
   * the transport, so a call needs this only to have several judged before the first is done, or to say more about one.
   */
  admit(...actions: Action[]): void {
    this.admitFor(CallContext.current(), actions);
  }

  private admitFor(call: CallContext, given: Action[]): void {
    for (const action of given) this.policy.requireWritable(action.type);
    const grants = call.grantsOn(this);
    const isNew = (action: DeviceAction): boolean =>
      !grants.actions.has(action.type) || this.irreversibleIn({ actions: [action], writes: [] }, grants).length > 0;
    const actions = given.filter((action): action is DeviceAction => action.type !== "write" && isNew(action));
    const typed = given.filter((action) => action.type === "write");
    if (actions.length + typed.length === 0) return;
    const protection =
      actions.map((action) => this.match.againstCommand(action)).find(Boolean) ?? this.match.protection;
    const request = { actions, ...this.planWrites(typed, call) };
    const verdict = protection && this.judge(protection, bytesToJudge(request.writes), actions);
    const irreversible = this.irreversibleIn(request, grants);
    const approved = irreversible.length > 0 || (verdict !== undefined && verdict.needs !== "nothing");
    if (approved) this.seekApproval(request, protection, verdict?.warnings ?? [], irreversible, call);
    this.hasActed = true;
    for (const { command } of irreversible) grants.irreversible.add(command);
    if (!protection) return;
    // The person saw the whole call, so `open` may both detect the baud rate and reset.
    const implied = isPermitted(protection.rules, actions) ? [] : INCLUDED_ACTIONS.reset;
    for (const type of [...actions.flatMap(({ type }) => INCLUDED_ACTIONS[type]), ...implied]) grants.actions.add(type);
    grants.writes.push(...request.writes.map((write) => ({ ...write, approved })));
  }

  /** For a program that acts on no device of its own, such as a build. */
  admitCommand(command: readonly string[], cwd: string): void {
    this.policy.admitCommand(command, cwd);
  }

  /** Opening a port has no dry run, so opening at a rate that starts bootloaders is refused unless resets are allowed. */
  admitOpening(baud: number): void {
    const { rules } = this;
    if (!rules || !startsBootloader(baud)) return;
    this.policy.requireWritable("reset");
    if (rules.permits.includes("reset") || CallContext.current().grantsOn(this).actions.has("reset")) return;
    throw new Refusal(
      "denied",
      `This port is guarded, and opening it at ${baud} baud starts the bootloader of many boards.`,
      `Open it with another baud, closing it first if it is listed. A change to ${baud} is then a dry run. For a device that speaks at ${baud}, the user can add "reset" to permit.`,
    );
  }

  /** The person who wrote the guard has approved this one line. Another guard can still refuse it. */
  admitKeepAlive(bytes: Buffer): void {
    this.policy.requireWritable("write");
    const { rules } = this;
    if (!rules || bytes.toString().replace(/\r?\n?$/, "") !== rules.keepAlive?.line)
      throw new Error("Only the configured line can be a keep-alive.");
    new Judge(rules, UNTOUCHED).write(bytes);
  }

  /** The check at the wire. Calls `send` with what may go out now, if there is any, and returns its length. */
  write(bytes: Buffer, inTransfer: boolean, send: Send): Promise<number> {
    this.policy.requireWritable("write");
    this.hasActed = true;
    const { protection } = this.match;
    return protection
      ? this.writeGuarded(protection, bytes, inTransfer, send)
      : this.writeUnguarded(bytes, inTransfer, send);
  }

  booted(cause: string): void {
    const { protection } = this.match;
    if (isCertainBoot(cause)) protection?.memory.booted(protection.rules.setpoints);
  }

  closed(): void {
    const { policy, match, input } = this;
    this.stopUpdates?.();
    policy.approvals.removeAll(this);
    if (match.port === undefined) return;
    if (input.started) policy.unfinishedLines.set(match.port, input.text);
    else policy.unfinishedLines.delete(match.port);
  }

  /** The unfinished line that this call's writes have left here, with secrets masked. Empty if there is none. */
  heldAfter(call: CallContext): string {
    if (!this.rules) return "";
    return this.connection.conceal(this.held.of(call.options.owner, call.grantsOn(this))).toString();
  }

  /** For `status`: the bounds, and the line that is held for this caller. */
  describe(owner: object): Record<string, unknown> | undefined {
    if (!this.match.protection) return undefined;
    const { rules, memory } = this.match.protection;
    const held = this.connection.conceal(this.held.of(owner)).toString();
    return { ...rules.describe((name) => memory.state.values.get(name)?.value), held: held || undefined };
  }

  private async refresh(): Promise<void> {
    await this.match.refresh();
    const memory = this.match.protection?.memory;
    if (!memory || !this.wroteUnguarded) return;
    memory.state = { ...memory.state, fragment: this.input.text };
    this.wroteUnguarded = false;
  }

  private async writeUnguarded(given: Buffer, inTransfer: boolean, send: Send): Promise<number> {
    // A guard that an edit has removed may still hold the start of this line.
    const { owner } = CallContext.current().options;
    const held = this.held.of(owner);
    const bytes = held.length > 0 ? Buffer.concat([held, given]) : given;
    if (!inTransfer) this.admit({ type: "write", bytes });
    this.held.take(owner);
    this.wroteUnguarded = true;
    this.input.sent(bytes);
    await send(bytes);
    return bytes.length;
  }

  /** The refusals are checked again, since time has passed since `admit`. */
  private async writeGuarded(protection: Protection, given: Buffer, inTransfer: boolean, send: Send): Promise<number> {
    const call = CallContext.current();
    const grants = call.grantsOn(this);
    if (inTransfer && (grants.actions.has("transfer") || grants.actions.has("flash"))) {
      const { state } = this.judge(protection, [], [{ type: "transfer", content: given }]);
      await this.deliver(protection, given, state, send);
      return given.length;
    }
    const write = this.takeGrant(given, call);
    const { bytes, rest, approved } = write;
    const { needs, warnings, state } = this.judge(protection, [bytes], []);
    const unseen = this.irreversibleIn({ actions: [], writes: [{ ...write, repeated: false }] }, grants);
    if ((needs !== "nothing" && !approved) || unseen.length > 0) {
      const error =
        "Another caller left part of a line on the device meanwhile, or its guard changed, so this was not sent.";
      throw new BenchError("approval_required", error, "Repeat the call for a preview.");
    }
    if (bytes.length > 0) await this.deliver(protection, bytes, state, send);
    this.held.add(call.options.owner, rest, grants);
    call.warn(...warnings);
    return bytes.length;
  }

  /** Admits a write that the call has not had admitted. Only a repeated write's grant is good more than once. */
  private takeGrant(given: Buffer, call: CallContext): Grants["writes"][number] {
    const { writes } = call.grantsOn(this);
    const find = (): Grants["writes"][number] | undefined => writes.find((write) => write.given.equals(given));
    if (!find()) this.admitFor(call, [{ type: "write", bytes: given }]);
    const granted = find();
    if (!granted) throw new Error("A write was admitted but not granted.");
    if (!granted.repeated) writes.splice(writes.indexOf(granted), 1);
    return granted;
  }

  /** On a guarded port this takes the caller's held line, so a refusal or a dry run drops it. */
  private planWrites(given: WriteAction[], call: CallContext): Omit<Request, "actions"> {
    const { owner, repeat } = call.options;
    const guarded = this.rules !== undefined;
    // A preview keeps the held start of its line, so that an abandoned one spoils no later line.
    const taken = guarded && given.length > 0 ? this.held.take(owner) : undefined;
    const held = (taken?.length === 0 ? this.approvals.find(call.token)?.preview.held : taken) ?? NOTHING;
    const plan = (bytes: Buffer, before: Buffer, whole: boolean, repeated: boolean): PlannedWrite => ({
      given: bytes,
      ...(guarded ? splitAtLineEnd(before, bytes, whole) : { bytes, rest: NOTHING }),
      repeated,
    });
    const writes = given.map(({ bytes, whole }, at) =>
      plan(bytes, at === 0 ? held : NOTHING, Boolean(whole || repeat || !owner), false),
    );
    if (repeat && !call.grantsOn(this).writes.some(({ repeated }) => repeated))
      writes.push(plan(Buffer.from(repeat), NOTHING, true, true));
    return { held, writes };
  }

  /** What the request would do for good, and a person has not yet approved for this call. */
  private irreversibleIn({ actions, writes }: Omit<Request, "held">, grants: Grants): Irreversible[] {
    const done = actions.flatMap(({ commands = [], irreversible = [] }) => [
      ...commands.flatMap(irreversibleInCommand),
      ...irreversible.map((effect) => ({ command: effect, effect })),
    ]);
    const typed = this.input.irreversibleIn(bytesToJudge(writes));
    return [...done, ...typed].filter(({ command }) => !grants.irreversible.has(command));
  }

  /** Throws a refusal, and records it. */
  private judge({ rules, memory }: Protection, writes: Buffer[], actions: DeviceAction[]): Verdict {
    const verdict = verdictOn(rules, memory.state, { writes, actions });
    if (!(verdict instanceof Refusal)) return verdict;
    const { line, message } = verdict;
    // A refusal's reason names the pin, address or value that it read, so it is not given for a secret.
    const secret =
      (memory.secretInFragment && memory.state.fragment !== "") ||
      [Buffer.from(line ?? "", "latin1"), ...writes].some((bytes) => this.holdsSecret(bytes));
    const explained = secret
      ? "This is refused. The line and the reason are left out, since they could show a secret."
      : `${line === undefined ? "This" : quote(line)} is refused. ${message}`;
    this.connection.record("refused", { code: verdict.code, message: explained });
    throw verdict.with({ message: explained });
  }

  /** Spends the call's token, or throws a dry run. */
  private seekApproval(
    { actions, writes: planned, held }: Request,
    protection: Protection | undefined,
    warnings: string[],
    irreversible: Irreversible[],
    call: CallContext,
  ): void {
    const { connection, match } = this;
    const conceal = (bytes: Buffer): Buffer =>
      Buffer.from(maskCredentials(connection.conceal(bytes).toString("latin1")), "latin1");
    const writes = planned.filter(({ bytes }) => bytes.length > 0);
    if (!protection) checkReviewable(writes);
    const request = { actions, writes, summary: call.options.summary?.() };
    const elsewhere =
      protection !== match.protection && actions.find(({ type, anyDevice }) => type === "power" || anyDevice);
    const device = elsewhere ? `whatever its ${elsewhere.type} command reaches` : match.device;
    const preview = {
      connection: connection.name,
      device,
      actions: describeRequest(request, conceal),
      hex: writes.map(({ bytes }) => conceal(bytes).toString("hex")).join(""),
      warnings: [...permanenceWarnings(irreversible), ...warnings, ...this.warningsAbout(writes, conceal)],
      scope: this,
      // A line ending is approved for the command that it ends, and for no other.
      binding: digestOf(
        device,
        describeRequest(request),
        irreversible.length > 0 && [permanenceWarnings(irreversible), this.input.text],
      ),
      held,
      byPerson: call.options.byPerson,
      needsPerson: irreversible.length > 0 || Boolean(protection?.rules.needsPerson || call.options.byPerson),
      lifeMs: protection?.rules.tokenLifeMs ?? TOKEN_LIFE_MS,
      record: connection.record,
    };
    try {
      this.approvals.require(preview, call);
    } catch (error) {
      if (error instanceof BenchError && !(error instanceof DryRun) && codeOf(error) !== "approval_pending")
        connection.record("refused", { code: error.code, message: error.message });
      throw error;
    }
  }

  /** What a person cannot see from the bytes alone. */
  private warningsAbout(writes: PlannedWrite[], conceal: (bytes: Buffer) => Buffer): string[] {
    if (writes.length === 0) return [];
    const memory = this.match.protection?.memory;
    const fragment = memory?.state.fragment ?? this.input.text;
    const shown = (text: string): string => quoted(conceal(Buffer.from(text, "latin1")).toString("latin1"));
    const warnings: string[] = [];
    if (/[!-~]/.test(fragment)) {
      const start = `The device already has the start of a line: ${memory?.secretInFragment ? "a secret" : shown(fragment)}.`;
      warnings.push(memory ? start : `${start} Ctrl-C drops it.`);
    }
    // Keys may have edited the line or recalled another.
    if (!memory && !PRINTABLE.test(fragment))
      warnings.push(`Its screen shows ${shown(this.connection.unfinishedLine)}.`);
    if (writes.some(({ bytes }) => this.holdsSecret(bytes)))
      warnings.push("Part of this is masked as a secret. Agree only if a password is expected here.");
    return warnings;
  }

  /** Sends judged bytes, and keeps the device's memory true to what arrived. */
  private async deliver({ rules, memory }: Protection, bytes: Buffer, after: DeviceState, send: Send): Promise<void> {
    const before = memory.state;
    memory.secretInFragment = this.holdsSecret(bytes) || (memory.secretInFragment && before.fragment !== "");
    memory.state = after;
    this.input.sent(bytes);
    try {
      await send(bytes);
    } catch (error) {
      const arrived = bytes.subarray(0, error instanceof WriteFailed ? error.written : 0);
      const partial = new Judge(rules, { ...before, values: arrived.length > 0 ? after.values : before.values });
      partial.trackFragment(arrived.toString("latin1"));
      memory.state = partial.state;
      throw error;
    }
    for (const [name, last] of after.values) {
      if (last !== before.values.get(name))
        this.connection.record("setpoint", { name, value: last.value, device: memory.key });
    }
  }

  private holdsSecret(bytes: Buffer): boolean {
    return !this.connection.conceal(bytes).equals(bytes);
  }
}

/** `repeat` is judged twice: the end of one copy and the start of the next could form a denied line. */
function bytesToJudge(writes: PlannedWrite[]): Buffer[] {
  return [...writes, ...writes.filter(({ repeated }) => repeated)].map(({ bytes }) => bytes);
}

function checkReviewable(writes: PlannedWrite[]): void {
  const length = writes.reduce((sum, { bytes }) => sum + bytes.length, 0);
  if (length <= LIMITS.guardedWriteBytes) return;
  throw limitExceeded(
    `Among these ${length} bytes is a command that can never be undone, and a person is shown at most ${LIMITS.guardedWriteBytes}.`,
    "Nothing was sent. Send that command in a call of its own.",
  );
}
