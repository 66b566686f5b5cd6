import type { Approval } from "../guard/approvals.ts";
import { DryRun } from "../guard/approvals.ts";
import { CallContext } from "../guard/call-context.ts";
import type { Connection } from "./connection.ts";
import { LINE_ENDINGS } from "./settings.ts";

export interface Typed {
  /** On a guarded port, the line so far. The device has not seen it, so the front end shows it. */
  held: string;
  /** Set if the line needs approval and was not sent. Show it, and pass the answer to `confirm`. */
  approval?: Approval;
}

/** A person's keyboard on a connection. It passes the same guard as any call. */
export class Person {
  private readonly connection: Connection;
  private readonly by: string;
  private line: string[] = [];
  private previewed: { bytes: Buffer; token: string; id: string } | undefined;

  /** `by` names the front end in the journal: "attach", "web". */
  constructor(connection: Connection, by: string) {
    this.connection = connection;
    this.by = by;
  }

  /** Sends keys, or throws their refusal. Typing while a preview is open declines it. */
  async type(keys: Buffer): Promise<Typed> {
    if (this.previewed) await this.confirm(false);
    if (!this.connection.guard.rules) return this.passOn(keys);
    const lines = this.edit(keys.toString());
    if (lines === "") return this.typed();
    return this.send(Buffer.from(lines));
  }

  async confirm(approved: boolean): Promise<Typed> {
    const { previewed } = this;
    this.previewed = undefined;
    if (!previewed) return this.typed();
    this.connection.guard.approvals.decide(previewed.id, approved, this.by);
    return approved ? this.send(previewed.bytes, previewed.token) : this.typed();
  }

  private passOn(keys: Buffer): Promise<Typed> {
    if (/[\r\n]/.test(keys.toString("latin1")) || keys.includes(0x03)) this.connection.prompts.noteLineTyped();
    // A guard that an edit has removed may have left the start of this line here.
    return this.send(Buffer.concat([Buffer.from(this.line.splice(0).join("")), keys]));
  }

  /**
   * Edits the line locally, so that the guard judges exactly what the device gets. Returns finished lines and other
   * control keys.
   */
  private edit(keys: string): string {
    let entered = "";
    // Keep an escape sequence in one piece for the guard.
    const escapeAt = keys.includes("\x1b") ? keys.indexOf("\x1b") : keys.length;
    for (const key of [...keys.slice(0, escapeAt).replaceAll("\r\n", "\n"), keys.slice(escapeAt)]) {
      if (key === "\b" || key === "\x7f") this.line.pop();
      else if (key === "\x15" || key === "\x03") this.line = [];
      else if (key >= " ") this.line.push(key);
      else if (key === "\r" || key === "\n")
        entered += this.line.splice(0).join("") + LINE_ENDINGS[this.connection.settings.eol];
      else entered += key;
      if (key === "\x03") entered += key;
    }
    return entered;
  }

  private async send(bytes: Buffer, token?: string): Promise<Typed> {
    try {
      await new CallContext({ token, byPerson: true }).run(() =>
        this.connection.write(bytes, undefined, { person: this.by }),
      );
      return this.typed();
    } catch (error) {
      if (!(error instanceof DryRun)) throw error;
      const { approval } = error.ticket;
      this.previewed = { bytes, token: error.ticket.token, id: approval.id };
      return { ...this.typed(), approval };
    }
  }

  private typed(): Typed {
    return { held: this.connection.secrets.atPasswordPrompt ? "*".repeat(this.line.length) : this.line.join("") };
  }
}
