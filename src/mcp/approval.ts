import { randomUUID } from "node:crypto";
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Session } from "../bench/session.ts";
import type { Approval, Approvals } from "../guard/approvals.ts";
import type { Peer } from "../ipc/peer.ts";

const QUESTION = "approval";

/**
 * The question that was last put about each approval. The SDK passes on any answer that a client volunteers, so one
 * counts only with this nonce. A request over HTTP may have a server of its own, so they are kept here.
 */
const nonces = new WeakMap<Approval, string>();

/** The process behind each session on a stream, and behind each request over HTTP. */
export const peers = new WeakMap<Session | Request, Peer>();

/** A client is asked only if it has forms, and is no program that a server started. No other client learns a nonce. */
export async function canAsk(server: Server, session: Session, { mcpReq, http }: ServerContext): Promise<boolean> {
  const envelope: Record<string, ClientCapabilities | undefined> = { ...(mcpReq.envelope as object) };
  const { elicitation } = envelope[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities() ?? {};
  const hasForms = elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
  return hasForms && (await peers.get(http?.req ?? session)?.mayApprove()) === true;
}

function formOf({ connection, device, actions, hex, warnings }: Approval): ElicitRequestFormParams {
  const message = [
    `Allow this on ${connection} (${device})? It may not be possible to undo.`,
    ...actions,
    ...(hex ? [`Exact bytes: ${hex.replace(/..\B/g, "$& ")}`] : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join("\n");
  // The form needs a field, because Codex with approvals off accepts an empty form without asking anybody.
  const properties = { approve: { type: "boolean", title: "Approve" } } as const;
  return { mode: "form", message, requestedSchema: { type: "object", properties, required: ["approve"] } };
}

/** Only an accepted form with `approve: true` approves. A dismissed or unfilled form decides nothing. */
function record(approvals: Approvals, { id }: Approval, action: string, content?: Record<string, unknown>): void {
  const ticked = action === "accept" ? content?.approve : undefined;
  if (ticked === true) approvals.decide(id, true, "elicitation");
  else if (ticked === false || action === "decline") approvals.declineInClient(id);
}

/** For protocol version 2026-07-28: the client repeats the call with its answer, which `takeAnswer` reads. */
export function askInResult(approval: Approval): InputRequiredResult {
  const requestState = randomUUID();
  nonces.set(approval, requestState);
  return inputRequired({ inputRequests: { [QUESTION]: inputRequired.elicit(formOf(approval)) }, requestState });
}

/** Records the answer that a call carries. False if it answers no question of ours. */
export function takeAnswer(approvals: Approvals, { mcpReq }: ServerContext): boolean {
  const nonce = mcpReq.requestState();
  const approval = nonce === undefined ? undefined : approvals.pending().find((each) => nonces.get(each) === nonce);
  if (!approval) return false;
  nonces.delete(approval);
  const answer = inputResponse(mcpReq.inputResponses, QUESTION);
  if (answer.kind === "elicit") record(approvals, approval, answer.action, answer.content);
  return true;
}

/**
 * For the 2025 protocol versions: asks, and records the answer. The SDK could do this from `askInResult`, but if the
 * client failed to ask, the SDK's error would not offer `benchwire approve`.
 */
export async function askInRequest(approvals: Approvals, approval: Approval, { mcpReq }: ServerContext): Promise<void> {
  const options = { signal: mcpReq.signal, timeout: Math.max(1, Date.parse(approval.expires_at) - Date.now()) };
  const answer = await mcpReq
    .send({ method: "elicitation/create", params: formOf(approval) }, options)
    .catch(() => undefined);
  mcpReq.signal.throwIfAborted();
  if (answer) record(approvals, approval, answer.action, answer.content);
}
