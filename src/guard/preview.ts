import { BenchError } from "../base/errors.ts";
import type { Approval, Ticket } from "./approvals.ts";
import { isTyping } from "./readings.ts";

/** Safe to show in a terminal or a dialog: nothing in it can move the cursor or pass for other text. */
export function escaped(text: string): string {
  return text.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function quoted(text: string): string {
  return escaped(JSON.stringify(text)).replace(/(?<!\\)\\u00/g, "\\x");
}

export function describeBytes(bytes: Buffer): string {
  const data = bytes.toString("latin1");
  return isTyping(data) ? quoted(data) : `${bytes.length} bytes: ${bytes.toString("hex").replace(/..\B/g, "$& ")}`;
}

/** What a call returns in place of acting, when it needs approval. */
export interface DryRunResult {
  dry_run: true;
  would_send: string;
  /** Set if `would_send` is in hex. */
  encoding?: "hex";
  /** Each thing that would happen, if there are several. */
  actions?: string[];
  warnings?: string[];
  /** Repeat the call with this to go ahead. */
  token: string;
  /** Set if a person must approve first, with `benchwire approve`. */
  approval_id?: string;
  expires_at: string;
  hint: string;
}

/** Ends a call before it has done anything. Whoever runs the call makes a result of it. */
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

/** A front end that can ask a person catches this. */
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
export function checkTicket(ticket: Ticket | undefined, scope: object, binding: string): asserts ticket is Ticket {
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
