import { DryRun, type Ticket } from "../guard/approvals.ts";
import { CallContext } from "../guard/call-context.ts";
import type { Connection } from "./connection.ts";
import { PendingLine } from "./pending-line.ts";
import { LINE_ENDINGS } from "./settings.ts";

/** On a guarded port, the line so far. The device has not seen it, so the front end shows it. */
export interface HeldLine {
  held: string;
  /** The cursor's index in `held`. */
  cursor: number;
}

/** A person's keyboard on a connection. It passes the same guard as any call. */
export class Person {
  private readonly connection: Connection;
  private readonly by: string;
  private readonly line = new PendingLine();
  private previewed: { bytes: Buffer; ticket: Ticket } | undefined;

  /** `by` names the front end in the journal: "attach", "web". */
  constructor(connection: Connection, by: string) {
    this.connection = connection;
    this.by = by;
  }

  get heldLine(): HeldLine {
    const { left, right } = this.line.text;
    const shown = (text: string): string =>
      text && this.connection.secrets.atPasswordPrompt ? text.replace(/./gsu, "*") : text;
    return { held: shown(left + right), cursor: shown(left).length };
  }

  /** Set while a line waits for approval. Call `sendApproved` or `withdraw` before typing on. */
  get ticket(): Ticket | undefined {
    return this.previewed?.ticket;
  }

  /** Sends keys, or throws their refusal. */
  async type(keys: Buffer): Promise<void> {
    if (!this.connection.guard.rules) return this.passOn(keys);
    const entered = this.line.edit(keys, LINE_ENDINGS[this.connection.settings.eol]);
    if (entered !== "") await this.send(Buffer.from(entered));
  }

  /** Sends the line that waited. The guard throws unless it was approved. */
  async sendApproved(): Promise<void> {
    const { previewed } = this;
    this.previewed = undefined;
    if (previewed) await this.send(previewed.bytes, previewed.ticket.token);
  }

  /** Forgets the line that waits, and declines it if nobody has answered. */
  withdraw(): void {
    if (this.ticket) this.connection.guard.approvals.decide(this.ticket.approval.id, false, this.by);
    this.previewed = undefined;
  }

  private passOn(keys: Buffer): Promise<void> {
    if (/[\r\n]/.test(keys.toString("latin1")) || keys.includes(0x03)) this.connection.prompts.noteLineTyped();
    // A guard that an edit has removed may have left the start of this line here.
    return this.send(Buffer.concat([Buffer.from(this.line.take()), keys]));
  }

  private async send(bytes: Buffer, token?: string): Promise<void> {
    try {
      await new CallContext({ token, byPerson: true }).run(() =>
        this.connection.write(bytes, undefined, { by: this.by }),
      );
    } catch (error) {
      if (!(error instanceof DryRun)) throw error;
      this.previewed = { bytes, ticket: error.ticket };
    }
  }
}
