import { codeOf } from "../../base/errors.ts";
import type { Connection } from "../../connection/connection.ts";
import type { Typed } from "../../connection/exec/echo.ts";
import { writePaced } from "../../connection/send.ts";
import { type Condition, type Following, follow, type Outcome } from "../../connection/wait/follow.ts";
import { whileTyping } from "../../connection/wait/wait-on.ts";
import { deadlineAfter } from "../../connection/writer.ts";
import { CallContext } from "../../guard/call-context.ts";
import type { Call } from "../../tools/tool.ts";
import { ListedCondition } from "./listed-condition.ts";
import type { ListedPattern } from "./listed-matcher.ts";
import type { TerminalSession } from "./sessions.ts";
import { replyTextBetween, textBetween } from "./views.ts";

export interface Expectation {
  patterns: ListedPattern[];
  timeoutMs: number;
  command?: Buffer;
  poll?: { bytes: Buffer; everyMs: number };
  interrupt?: Buffer;
  /** A command that prints the exit code. It is typed after a match. */
  probe?: Buffer;
}

export interface ExpectResult {
  /** What ended the first wait. A match may still follow an interrupt. */
  ended: "match" | "timeout" | "exit";
  output: string;
  omitted?: object;
  match?: { pattern?: string; match: string; before: string; after: string };
  interrupted: boolean;
  exitCode: number | null;
}

const RECOVERY_MS = 1500;
const PROBE_MS = 3000;
/** How long to wait for a new program's prompt. A command typed before it would be echoed twice. */
const START_UP = { withinMs: 2000, idleMs: 200 };

function waitFor(
  connection: Connection,
  condition: Condition,
  following: Omit<Following, "conditions" | "stopOnCrash">,
): Promise<Outcome> {
  const unplugged: Condition = {
    push: () => undefined,
    quiet: () =>
      connection.state === "reconnecting" && typeof condition.quiet?.(Number.POSITIVE_INFINITY) !== "object"
        ? { stop: "disconnect", next: connection.journal.end }
        : undefined,
  };
  return follow(connection, { ...following, conditions: [condition, unplugged], stopOnCrash: false });
}

async function waitForStartup(
  connection: Connection,
  { patterns, timeoutMs }: Expectation,
  signal: AbortSignal,
): Promise<void> {
  const { kind, prompts, openedMs, start: from } = connection;
  const leftMs = Math.min(timeoutMs, openedMs + START_UP.withinMs - performance.now());
  if (kind === "port" || prompts.lineTyped || leftMs <= 0) return;
  const following = { from, timeoutMs: leftMs, idleMs: START_UP.idleMs, idleAfterOutput: true, signal };
  await waitFor(connection, new ListedCondition(connection, patterns, from), following);
}

/** Types into the connection. Returns false if it has ended, which the wait then reports. */
async function type(connection: Connection, bytes: Buffer, signal: AbortSignal, timeoutMs: number): Promise<boolean> {
  try {
    await writePaced(connection, bytes, { deadlineMs: deadlineAfter(timeoutMs) }, signal);
    return true;
  } catch (error) {
    if (codeOf(error) === "exited" || codeOf(error) === "disconnected") return false;
    throw error;
  }
}

function typedAt(connection: Connection, command: Buffer): Typed {
  const [firstLine = ""] = connection
    .conceal(command)
    .toString()
    .split(/[\r\n]/, 1);
  return { command: firstLine, prompt: connection.unfinishedLine };
}

function consume(connection: Connection, next: number, { caller }: Call): void {
  caller.moveTo(connection, Math.max(next, caller.cursor(connection)));
}

/** Types `probe`, and returns the last integer between its echo and the next prompt. */
async function probeExitCode(
  connection: Connection,
  probe: Buffer,
  patterns: ListedPattern[],
  call: Call,
): Promise<number | null> {
  const { signal } = call;
  const from = connection.journal.end;
  const condition = new ListedCondition(connection, patterns, from, typedAt(connection, probe));
  if (!(await type(connection, probe, signal, PROBE_MS))) return null;
  const { stop, next } = await waitFor(connection, condition, { from, timeoutMs: PROBE_MS, signal });
  if (stop !== "match") return null;
  consume(connection, next, call);
  const lines = textBetween(connection, from, next).text.split("\n").slice(1, -1);
  // Prefer a line that has only a number, since a log line can come in between.
  const line = lines.findLast((each) => /^\s*-?\d+\s*$/.test(each)) ?? (lines.length === 1 ? lines[0] : undefined);
  const code = line?.match(/-?\d+/g)?.at(-1);
  return code === undefined ? null : Number(code);
}

async function run(session: TerminalSession, expectation: Expectation, call: Call): Promise<ExpectResult> {
  const { connection } = session;
  const { patterns, timeoutMs, command, poll, interrupt, probe } = expectation;
  const { caller, signal } = call;
  if (command) await waitForStartup(connection, expectation, signal);
  const wroteAt = connection.journal.end;
  const typed = command && typedAt(connection, command);
  const written = command !== undefined && (await type(connection, command, signal, timeoutMs));
  if (written) consume(connection, wroteAt, call);
  const from = command ? wroteAt : caller.cursor(connection);
  const condition = new ListedCondition(connection, patterns, from, typed);
  const wait = (signal: AbortSignal): Promise<Outcome> => waitFor(connection, condition, { from, timeoutMs, signal });

  const first = await (poll ? whileTyping(connection, poll, signal, wait) : wait(signal));
  const ended = first.stop === "match" || first.stop === "timeout" ? first.stop : "exit";
  const interrupted =
    ended === "timeout" && interrupt !== undefined && (await type(connection, interrupt, signal, RECOVERY_MS));
  const { stop, next, matched, groups } = interrupted
    ? await waitFor(connection, condition, { from: first.next, timeoutMs: RECOVERY_MS, signal })
    : first;
  const { text: output, omitted } = replyTextBetween(session, from, next);
  const result = { ended, output, omitted, interrupted } as const;
  if (stop !== "match") return { ...result, exitCode: connection.exitCode ?? null };

  consume(connection, next, call);
  const match = groups?.[0] ?? "";
  const before = output.endsWith(match) ? output.slice(0, -match.length) : output;
  const after = textBetween(connection, next, connection.journal.end).text;
  const exitCode = probe && ended === "match" ? await probeExitCode(connection, probe, patterns, call) : null;
  return { ...result, match: { pattern: matched, match, before, after }, exitCode };
}

/**
 * Types and waits. The guard judges everything that may be typed before anything is. Only a call that types takes the
 * lock.
 */
export function typeAndWait(session: TerminalSession, expectation: Expectation, call: Call): Promise<ExpectResult> {
  const { guard } = session.connection;
  const { command, poll, interrupt, probe } = expectation;
  const writes = [command, probe, interrupt].filter((bytes) => bytes !== undefined);
  if (writes.length === 0 && !poll) return run(session, expectation, call);
  return session.connection.exchange(call.signal, deadlineAfter(expectation.timeoutMs), async () => {
    const polling = CallContext.current().with({ repeat: poll?.bytes });
    const { value } = await polling.run(() => {
      if (command) session.connection.secrets.inspect(command);
      guard.admit(...writes.map((bytes) => ({ type: "write" as const, bytes, whole: true })));
      return run(session, expectation, call);
    });
    return value;
  });
}
