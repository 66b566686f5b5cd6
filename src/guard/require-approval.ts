import type { Approvals, Preview, Ticket } from "./approvals.ts";
import type { Consent, Intent } from "./intent.ts";
import { checkTicket, DryRun } from "./preview.ts";

/** What each ticket stands for, in the order in which its call reaches it. */
const consentsOf = new WeakMap<Ticket, Consent[]>();

/**
 * Returns if the call's token stands for what `preview` shows, and spends it. Without a token it throws a dry run.
 * A repeated call starts from the beginning, so a new token also stands for what this call was approved to do so far.
 */
export function requireApproval(approvals: Approvals, preview: Preview, call: Intent): void {
  const { token, ledger } = call;
  const isThis = ({ scope, binding }: Consent): boolean => scope === preview.scope && binding === preview.binding;
  if (token !== undefined) {
    const ticket = approvals.find(token);
    const consents = (ticket && consentsOf.get(ticket)) ?? [];
    const { scope, binding } = ticket && consents.some(isThis) ? ticket.preview : preview;
    // An edit since the preview may ask for a person, or give a token less time. The call is then previewed again.
    const outdated =
      ticket !== undefined &&
      ticket.preview.scope === preview.scope &&
      ((preview.needsPerson && !ticket.preview.needsPerson) || preview.lifeMs < ticket.preview.lifeMs);
    if (!outdated) checkTicket(ticket, scope, binding);
    if (ticket) approvals.remove(ticket, outdated ? "expired" : "token_used");
    ledger.spentTokens.add(token);
    for (const consent of outdated ? [] : consents) ledger.unusedConsents.add(consent);
  }
  const consent = [...ledger.unusedConsents].find((each) => isThis(each) && (each.needsPerson || !preview.needsPerson));
  if (consent) {
    ledger.unusedConsents.delete(consent);
    ledger.consents.push(consent);
    return;
  }
  const consents = [...ledger.consents, preview];
  const ticket = approvals.issue({
    ...preview,
    actions: consents.flatMap(({ actions }) => actions),
    warnings: [...new Set(consents.flatMap(({ warnings }) => warnings))],
    needsPerson: consents.some(({ needsPerson }) => needsPerson),
  });
  consentsOf.set(ticket, consents);
  throw new DryRun(ticket);
}
