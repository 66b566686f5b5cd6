import { randomBytes } from "node:crypto";
import type { RecordEvent } from "../journal/events.ts";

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
  expires_at: string;
}

export interface Preview extends Omit<Approval, "id" | "expires_at"> {
  /** The connection's gate: a token is worth nothing on another. */
  scope: object;
  /** A digest of the actions. */
  binding: string;
  /** The start of the line, which an earlier call gave. */
  held: Buffer;
  needsPerson: boolean;
  lifeMs: number;
  record: RecordEvent;
}

export interface Ticket {
  readonly token: string;
  readonly approval: Approval;
  readonly preview: Preview;
  /** Some clients decline without asking anybody, so a person can still answer a ticket that a client declined. */
  state: "pending" | "approved" | "declined" | "declined_in_client";
}

const awaitsPerson = ({ state }: Ticket): boolean => state === "pending" || state === "declined_in_client";

const DECLINED_IN_CLIENT = "This was declined in the agent's client, by you or by the client itself.";

/** When there are more tickets, the oldest is removed. */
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

  /** Calls `listener` whenever `pending()` may have changed. Returns the way to stop. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  issue(preview: Preview): Ticket {
    const { connection, device, actions, hex, warnings, lifeMs, needsPerson } = preview;
    const [oldest] = this.tickets.keys();
    if (oldest && this.tickets.size >= MAX_TICKETS) this.remove(oldest, "expired");
    const id = randomBytes(4).toString("hex");
    const expires_at = new Date(Date.now() + lifeMs).toISOString();
    const ticket: Ticket = {
      token: `t-${randomBytes(12).toString("base64url")}`,
      approval: { id, connection, device, actions, hex, warnings, expires_at },
      preview,
      state: needsPerson ? "pending" : "approved",
    };
    this.tickets.set(ticket, setTimeout(() => this.remove(ticket, "expired"), lifeMs).unref());
    preview.record("preview", { id, actions, warnings });
    this.changed();
    return ticket;
  }

  /** Timers stand still while a laptop sleeps, so the wall clock has a say too. */
  find(token: string | undefined): Ticket | undefined {
    const ticket = [...this.tickets.keys()].find((each) => each.token === token);
    if (!ticket || Date.now() < Date.parse(ticket.approval.expires_at)) return ticket;
    this.remove(ticket, "expired");
    return undefined;
  }

  remove(ticket: Ticket, event: "token_used" | "expired"): void {
    clearTimeout(this.tickets.get(ticket));
    if (!this.tickets.delete(ticket)) return;
    if (ticket.state !== "declined") ticket.preview.record(event, { id: ticket.approval.id });
    this.changed();
  }

  /** A closed connection's previews can never be used. */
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
