import { BenchError, invalidArgument } from "../base/errors.ts";
import type { Bench } from "../bench/bench.ts";
import type { Board } from "../board/board.ts";
import { NO_BOOT } from "../board/verdict.ts";
import { endHold, requireDebugAccess } from "../debug/debugger.ts";
import { DryRun, type Ticket } from "../guard/approvals.ts";
import { CallContext } from "../guard/call-context.ts";
import { consoleWait } from "../tools/waiting.ts";
import type { Link } from "./link.ts";
import { recoveriesOf, standstillOf } from "./stops.ts";
import type { RecoverRequest } from "./work-views.ts";

/** The front end, as the journal names it. */
const BY = "web";
/** How long a board may take to print its first line after a reset. */
const BOOT_MS = 5000;

/** Throws unless the board is still in the stop that the person saw, and the bench allows the action. */
async function requireAllowed(bench: Bench, board: Board, { action, at }: RecoverRequest): Promise<void> {
  await bench.requireValidConfig();
  const standstill = await standstillOf(board);
  if (standstill?.at !== at)
    throw invalidArgument(`${board.connection.name} has moved on since then.`, "Look at it again.");
  if (recoveriesOf(bench, standstill).includes(action)) return;
  throw new BenchError(
    bench.readOnly ? "read_only" : "tool_not_offered",
    `This server does not ${action} ${board.connection.name}.`,
    "Check its --read-only and --tools.",
  );
}

async function resume(bench: Bench, board: Board, request: RecoverRequest, signal: AbortSignal): Promise<string> {
  const access = await requireDebugAccess(board);
  const anyDevice = await access.mayReachGuarded();
  await access.lock.use(signal, async () => {
    await requireAllowed(bench, board, request);
    board.connection.guard.admit({ type: "debug", detail: "resume the halted core", anyDevice });
    await endHold(access.lock, BY);
  });
  board.connection.announceIntervention(BY, "The user resumed the core.");
  return "";
}

async function reset(bench: Bench, board: Board, request: RecoverRequest, signal: AbortSignal): Promise<string> {
  await requireAllowed(bench, board, request);
  const wait = await consoleWait(bench.workspace, board.connection, { until: ["\n"], timeout_ms: BOOT_MS });
  const { hint = "" } = await board.reset("run", wait, { signal, progress: () => {} });
  board.connection.announceIntervention(BY, "The user reset the board.");
  return hint === NO_BOOT ? `${request.connection} printed nothing after the reset. Try its own button.` : hint;
}

/**
 * Resumes or resets a board for a person, through its guard. What the guard previews waits for their approval.
 * Resolves with a note for them, which is empty if all went well.
 */
export async function recover(bench: Bench, request: RecoverRequest, link: Link): Promise<string> {
  const { boards, approvals } = bench.workspace;
  const board = boards.get(request.connection, "be resumed or reset");
  const act = request.action === "resume" ? resume : reset;
  // A reset that has begun is finished, even if the person leaves.
  const { signal } = new AbortController();
  let ticket: Ticket | undefined;
  // If the person leaves, nothing of theirs stays waiting.
  void link.nextLine().then(() => ticket && approvals.decide(ticket.approval.id, false, BY));
  for (;;) {
    const context = new CallContext({ token: ticket?.token, byPerson: true });
    try {
      return (await context.run(() => act(bench, board, request, signal))).value;
    } catch (error) {
      if (!(error instanceof DryRun)) throw error;
      ticket = error.ticket;
    }
    if (link.closed.aborted) approvals.decide(ticket.approval.id, false, BY);
    await approvals.whenSettled(ticket);
    if (ticket.state !== "approved") return `The ${request.action} of ${request.connection} was not approved.`;
  }
}
