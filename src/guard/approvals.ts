import { randomBytes } from "node:crypto";
import { BenchError } from "../base/errors.ts";
import type { RecordEvent } from "../journal/events.ts";
import type { CallContext, Stage } from "./call-context.ts";
import { isTyping } from "./readings.ts";

/** What a person is asked to agree to. Plain data, whose text has no control characters. */
export interface Approval {
  /** Short enough to type. It is not the token, and sends nothing by itself. */
  id: string;
  connection: string;
  /** The port, and the board if it is known. */
  device: string;
  /** One line for each thing that would happen, such as `send "FOO\n"` or `reset`. */
  actions: string[];
  /** The exact bytes, with a secret's masked. Empty if there are none. */
  hex: string;
  warnings: string[];
  /** True if this comes from the page or `attach`. It then happens once it is approved, and no call has to be repeated. */
  byPerson?: boolean;
  expires_at: string;
}

export interface Preview extends Omit<Approval, "id" | "expires_at">, Stage {
  /** The start of the line, which an earlier call gave. */
  held: Buffer;
  lifeMs: number;
  record: RecordEvent;
}

export interface Ticket {
  readonly token: string;
  readonly approval: Approval;
  readonly preview: Preview;
  /** All that the token stands for, in order. A call such as `flash` can need approval at several stages. */
  readonly stages: readonly Stage[];
  /** Some clients decline without asking anybody, so a person can still answer a ticket that a client declined. */
  state: "pending" | "approved" | "declined" | "declined_in_client";
}

const awaitsPerson = ({ state }: Ticket): boolean => state === "pending" || state === "declined_in_client";

function isStricter(now: Preview, before: Preview): boolean {
  return (now.needsPerson && !before.needsPerson) || now.lifeMs < before.lifeMs;
}

const DECLINED_IN_CLIENT = "This was declined in the agent's client, by you or by the client itself.";

/** @limit Unused dry runs. @past The oldest expires. */
const MAX_TICKETS = 64;

/** The previews that have not been used, and the people's answers to them. No tool reaches `decide`. */
export class Approvals {
  private readonly tickets = new Map<Ticket, NodeJS.Timeout>();
  private readonly listeners = new Set<() => void>();

  /** What waits for a person, oldest first. */
  pending(): Approval[] {
    return [...this.tickets.keys()].filter(awaitsPerson).map(({ approval }) => approval);
  }

  /** False if `id` is not pending any more. `by` says where the person answered, for the journal. */
  decide(id: string, approved: boolean, by: string): boolean {
    const ticket = this.awaiting(id);
    if (!ticket) return false;
    ticket.state = approved ? "approved" : "declined";
    ticket.preview.record(ticket.state, { id, by });
    this.changed();
    return true;
  }

  /** Stops the agent, and the client is not asked again. The ticket stays open for `benchwire approve`. */
  declineInClient(id: string): void {
    const ticket = this.awaiting(id);
    if (ticket?.state !== "pending") return;
    ticket.state = "declined_in_client";
    ticket.approval.warnings = [...ticket.approval.warnings, DECLINED_IN_CLIENT];
    ticket.preview.record("declined", { id, by: "elicitation" });
    this.changed();
  }

  /** Resolves once somebody has answered the ticket, wherever they did, or it has expired. */
  async whenSettled(ticket: Ticket): Promise<void> {
    while (this.awaiting(ticket.approval.id)) {
      await new Promise<void>((resolve) => {
        const stop = this.subscribe(() => {
          stop();
          resolve();
        });
      });
    }
  }

  /** Calls `listener` whenever `pending()` may have changed. Returns a function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /**
   * Returns if the call's token stands for what `preview` shows, and spends it. Without a token it throws a dry run.
   * A repeated call starts from the beginning, so a new token also stands for the stages that this call has passed.
   */
  require(preview: Preview, call: CallContext): void {
    const isThis = ({ scope, binding }: Stage): boolean => scope === preview.scope && binding === preview.binding;
    if (call.token !== undefined) {
      const ticket = this.find(call.token);
      const { scope, binding } = ticket?.stages.some(isThis) ? ticket.preview : preview;
      // An edit since the preview may ask for a person, or give a token less time. The call is then previewed again.
      const outdated = ticket?.preview.scope === preview.scope && isStricter(preview, ticket.preview);
      if (!outdated) checkTicket(ticket, scope, binding);
      if (ticket) this.remove(ticket, outdated ? "expired" : "token_used");
      call.spendToken(outdated ? [] : (ticket?.stages ?? []));
    }
    if (call.passStage((stage) => isThis(stage) && (stage.needsPerson || !preview.needsPerson))) return;
    throw new DryRun(this.issue(preview, call.passedStages));
  }

  private issue(last: Preview, earlier: readonly Stage[]): Ticket {
    const stages = [...earlier, last];
    const actions = stages.flatMap((stage) => stage.actions);
    const warnings = [...new Set(stages.flatMap((stage) => stage.warnings))];
    const needsPerson = stages.some((stage) => stage.needsPerson);
    const preview = { ...last, needsPerson };
    const { connection, device, hex, byPerson, lifeMs } = preview;
    const [oldest] = this.tickets.keys();
    if (oldest && this.tickets.size >= MAX_TICKETS) this.remove(oldest, "expired");
    const id = randomBytes(4).toString("hex");
    const expires_at = new Date(Date.now() + lifeMs).toISOString();
    const ticket: Ticket = {
      token: `t-${randomBytes(12).toString("base64url")}`,
      approval: { id, connection, device, actions, hex, warnings, byPerson, expires_at },
      preview,
      stages,
      state: needsPerson ? "pending" : "approved",
    };
    this.tickets.set(ticket, setTimeout(() => this.remove(ticket, "expired"), lifeMs).unref());
    preview.record("preview", { id, actions, warnings });
    this.changed();
    return ticket;
  }

  /** Expiry is also checked against the wall clock, since timers stand still while a laptop sleeps. */
  find(token: string | undefined): Ticket | undefined {
    const ticket = [...this.tickets.keys()].find((each) => each.token === token);
    if (!ticket || Date.now() < Date.parse(ticket.approval.expires_at)) return ticket;
    this.remove(ticket, "expired");
    return undefined;
  }

  private remove(ticket: Ticket, event: "token_used" | "expired"): void {
    clearTimeout(this.tickets.get(ticket));
    if (!this.tickets.delete(ticket)) return;
    if (ticket.state !== "declined") ticket.preview.record(event, { id: ticket.approval.id });
    this.changed();
  }

  /** Expires the previews of a connection that has closed. */
  removeAll(scope: object): void {
    for (const ticket of this.tickets.keys()) if (ticket.preview.scope === scope) this.remove(ticket, "expired");
  }

  private awaiting(id: string): Ticket | undefined {
    return [...this.tickets.keys()].find((ticket) => ticket.approval.id === id && awaitsPerson(ticket));
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}

/** What a call returns in place of acting, when it needs approval. */
export interface DryRunResult {
  /** Nothing was sent or done. */
  dry_run: true;
  /** The bytes, or the action in words. */
  would_send: string;
  /** Set if `would_send` is in hex. */
  encoding?: "hex";
  /** Each thing that would happen, if there are several. */
  actions?: string[];
  /** Risks to check first. */
  warnings?: string[];
  /** Repeat the call with this to go ahead. */
  token: string;
  /** Set if a person must approve first, with `benchwire approve`. */
  approval_id?: string;
  /** When the token expires, as an ISO time. */
  expires_at: string;
  /** How to go on. */
  hint: string;
}

/** Ends a call before it has done anything. `runGuarded` turns it into the call's result. */
export class DryRun extends BenchError {
  readonly ticket: Ticket;

  constructor(ticket: Ticket) {
    const { actions, connection } = ticket.approval;
    super("approval_required", `On ${connection}, ${actions.join(", ")} needs approval.`, nextStep(ticket));
    this.ticket = ticket;
  }

  get fields(): DryRunResult {
    const { token, approval } = this.ticket;
    const { id, actions, hex, warnings, expires_at } = approval;
    const bytes = Buffer.from(hex, "hex");
    const text = isTyping(bytes.toString("latin1"));
    return {
      dry_run: true,
      would_send: hex === "" ? actions.join("\n") : text ? bytes.toString() : hex,
      encoding: text ? undefined : "hex",
      actions: actions.length > 1 ? actions : undefined,
      warnings,
      token,
      approval_id: this.ticket.preview.needsPerson ? id : undefined,
      expires_at,
      hint: this.hint,
    };
  }
}

function nextStep({ preview }: Ticket): string {
  return preview.needsPerson
    ? "Nothing was sent. Repeat the same call with this token: the user is then asked, or runs `benchwire approve`."
    : "Nothing was sent. Check would_send, then repeat the same call with this token.";
}

/** Thrown while nobody has answered. A front end that can ask a person catches it. */
export class ApprovalPending extends BenchError {
  readonly approval: Approval;

  constructor(approval: Approval) {
    super(
      "approval_pending",
      `Nobody has approved ${approval.id} yet, so nothing was sent.`,
      `Ask the user to run \`benchwire approve\` in the project folder, then repeat this call. The token is good until ${approval.expires_at}.`,
    );
    this.approval = approval;
  }
}

/** Throws unless the ticket lets exactly these actions go ahead now. */
function checkTicket(ticket: Ticket | undefined, scope: object, binding: string): asserts ticket is Ticket {
  const again = "Nothing was sent. Call without token for a new preview.";
  if (!ticket) throw new BenchError("invalid_token", "This token is unknown, used or expired.", again);
  const { approval, preview, state } = ticket;
  if (preview.scope !== scope || preview.binding !== binding) {
    const issued = `${approval.actions.join(", ").slice(0, 200)} on ${approval.connection}`;
    throw new BenchError("invalid_token", `This token is for something else: ${issued}.`, again);
  }
  if (state === "pending") throw new ApprovalPending(approval);
  if (state === "declined_in_client")
    throw new BenchError(
      "approval_declined",
      "This was declined in the client, so nothing was sent.",
      "Stop and tell the user. Some clients decline without asking: if the user does want this, they can run `benchwire approve` in the project folder, and this token then works.",
    );
  if (state === "declined")
    throw new BenchError(
      "approval_declined",
      "The user declined, so nothing was sent.",
      "Do not retry unless asked to.",
    );
}
