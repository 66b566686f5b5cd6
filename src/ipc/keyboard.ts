import { reportOf } from "../base/errors.ts";
import { Mutex } from "../base/mutex.ts";
import type { Bench } from "../bench/bench.ts";
import type { Connection } from "../connection/connection.ts";
import { Person } from "../connection/person.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import type { Ticket } from "../guard/approvals.ts";
import { CTRL_C } from "../guard/judge.ts";
import type { TerminalSize } from "../transport/transport.ts";
import type { Link } from "./link.ts";
import type { Peer } from "./peer.ts";
import type { PersonInput } from "./protocol.ts";
import type { InputFeedback } from "./views.ts";

/** A step resolves with a note for the person, if it has one. */
type Step = () => Promise<string | undefined>;

/** Takes one person's keys and answers, and tells them what the guard made of each. */
class Keyboard {
  private readonly bench: Bench;
  private readonly connection: Connection;
  private readonly by: string;
  private readonly link: Link;
  private readonly person: Person;
  /** An answer can come from anywhere at any time, so it queues with the keys. */
  private readonly steps = new Mutex();

  constructor(bench: Bench, connection: Connection, by: string, link: Link) {
    this.bench = bench;
    this.connection = connection;
    this.by = by;
    this.link = link;
    this.person = new Person(connection, by);
  }

  type(typed: string): Promise<void> {
    return this.run(async () => {
      // Keys that were typed before the question appeared must neither answer it nor overtake its line.
      const from = this.person.ticket ? typed.indexOf(CTRL_C) : 0;
      if (from < 0) return "Not sent: what followed the line that waits for approval. Ctrl-C withdraws that line.";
      this.person.withdraw();
      await this.bench.requireValidConfig();
      const keys = typed.slice(from).replace(/\r\n?/g, LINE_ENDINGS[this.connection.settings.eol]);
      await this.person.type(Buffer.from(keys, "latin1"));
    });
  }

  answer(approved: boolean, peer: Peer): Promise<void> {
    return this.run(async () => {
      const { ticket } = this.person;
      if (!ticket) return;
      if (approved) await peer.requirePerson();
      this.bench.workspace.approvals.decide(ticket.approval.id, approved, this.by);
    });
  }

  /** Declines any line that still waits for approval. */
  leave(): Promise<void> {
    return this.steps.runExclusive(undefined, async () => this.person.withdraw());
  }

  private async sendWhenApproved(ticket: Ticket): Promise<void> {
    await this.bench.workspace.approvals.whenSettled(ticket);
    await this.run(async () => {
      if (this.person.ticket !== ticket) return;
      if (ticket.state !== "approved") {
        this.person.withdraw();
        if (ticket.state === "declined") return "Not sent: it was declined.";
        return `Not sent: ${this.connection.state === "closed" ? "the connection was closed" : "nobody approved it in time"}.`;
      }
      await this.bench.requireValidConfig();
      await this.person.sendApproved();
    });
  }

  private run(step: Step): Promise<void> {
    const { person } = this;
    return this.steps.runExclusive(undefined, async () => {
      const before = { ticket: person.ticket, ...person.heldLine };
      const note = await step().catch((error: unknown) => {
        person.withdraw();
        return `Not sent: ${reportOf(error).message}`;
      });
      const { ticket, heldLine } = person;
      const events: InputFeedback[] = [];
      if (heldLine.held !== before.held || heldLine.cursor !== before.cursor) events.push(heldLine);
      if (ticket !== before.ticket) events.push({ approval: ticket?.approval ?? null });
      if (note) events.push({ note });
      if (ticket && ticket !== before.ticket) this.sendWhenApproved(ticket).catch(() => this.link.close());
      for (const event of events) this.link.send({ event });
      // Only a reply to the keys waits for the link to drain, so Ctrl-C gets through a flood of output.
      if (events.length > 0) await this.link.drained();
    });
  }
}

/** Sends a person's keys through the guard until the link closes. `by` names their front end in the journal. */
export async function forwardKeys(
  bench: Bench,
  connection: Connection,
  by: string,
  link: Link,
  peer: Peer,
  resized?: (size: TerminalSize) => void,
): Promise<void> {
  const keyboard = new Keyboard(bench, connection, by, link);
  for (let message = await link.next<PersonInput>(); message; message = await link.next<PersonInput>()) {
    if ("size" in message) resized?.(message.size);
    else if ("typed" in message) await keyboard.type(message.typed);
    else await keyboard.answer(message.approved, peer);
  }
  await keyboard.leave();
}
