import type { Ticket } from "../guard/approvals.ts";
import { ApprovalPending, DryRun } from "../guard/approvals.ts";
import { CallContext } from "../guard/call-context.ts";
import { type Argument, text } from "./arguments.ts";
import { SEND_WAIT } from "./shared-arguments.ts";
import type { Call, Fields, Reply, Tool } from "./tool.ts";

/** What a guard adds to the result of a call that went ahead. @shared Guard fields */
export interface GuardFields {
  /**
   * The start of a line, which is sent once its ending follows. Each caller has its own, and Ctrl-C or a refusal drops
   * it. A frame and a `repeat` text are never held.
   */
  held?: string;
  /** What to do about `held`. */
  hint?: string;
  /** The guard's warnings about what was sent. */
  warnings?: string[];
}

const HELD_HINT = "This port is guarded, so an unfinished line waits here until its ending is sent. Ctrl-C drops it.";

/**
 * With no guard, dry runs are rare and each says how to use its token. The argument then has no description, and is
 * `listed` only where a dry run is likely, for clients that send nothing but listed arguments.
 */
export function tokenArgument({ guarded, listed }: { guarded: boolean; listed: boolean }): Argument<string, false> {
  const argument = text(guarded ? "From this call's dry run" : undefined);
  return guarded || listed ? argument : { ...argument, unlisted: true };
}

/** The summary of the call that each preview was made for. */
const previewedCalls = new WeakMap<Ticket, string>();

/**
 * Describes a call for matching it to its token. It omits the wait arguments, and sorts the rest, since clients reorder
 * them.
 */
function summaryOf(tool: Tool, { token: _token, connection: _connection, ...args }: Fields): string {
  const acting = Object.entries(args).filter(([name]) => !(name in SEND_WAIT));
  return [tool.name, ...acting.map(([name, value]) => `${name}=${JSON.stringify(value)}`).sort()].join(" ");
}

/** Runs a tool in a call context, so that a guard can preview it, redeem its token and hold its unfinished line. */
export async function runGuarded(tool: Tool, args: Fields, call: Call): Promise<Reply> {
  const { token, ...own } = args;
  const summary = (): string => summaryOf(tool, args);
  const ticket = typeof token === "string" ? call.workspace.policy.approvals.find(token) : undefined;
  // Ask for approval before any work: after a slow build the call would be a job, and a job cannot ask the person.
  if (ticket?.state === "pending" && previewedCalls.get(ticket) === summary()) {
    const { approval } = ticket;
    if ((args.connection ?? approval.connection) === approval.connection) throw new ApprovalPending(approval);
  }
  const context = new CallContext({
    owner: tool.writesWholeMessages ? undefined : call.caller,
    readOnly: call.session.readOnly,
    token: typeof token === "string" ? token : undefined,
    repeat: typeof args.repeat === "string" ? args.repeat : undefined,
    summary,
  });
  // A context slows each promise of the call. A plain write needs none: it has no token, grant or held line to carry.
  const plain =
    tool.onlyWrites && !token && !args.repeat && !call.session.readOnly && !call.workspace.policy.everGuarded;
  try {
    if (plain) return await tool.run(own, call);
    const { value: reply, warnings } = await context.run(() => tool.run(own, call));
    const held = call.workspace.connections
      .all()
      .map(({ guard }) => guard.heldAfter(context))
      .join("");
    if (held === "" && warnings.length === 0) return reply;
    const notes: GuardFields = { ...(held && { held, hint: HELD_HINT }), ...(warnings.length > 0 && { warnings }) };
    return { ...reply, fields: { ...reply.fields, ...notes } };
  } catch (error) {
    if (!(error instanceof DryRun)) throw error;
    previewedCalls.set(error.ticket, summary());
    const about = call.workspace.connections.all().find(({ guard }) => guard === error.ticket.preview.scope);
    return { fields: error.fields, about };
  }
}
