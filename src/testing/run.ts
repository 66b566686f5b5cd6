// One run of the firmware, from its boot to its verdict.
import { DEFAULTS, LIMITS } from "../base/limits.ts";
import type { LockedBoard } from "../board/board.ts";
import type { Boot } from "../board/driver.ts";
import { DEFAULT_SETTLE_MS, DUMP_MS, exitHint, judgeBoot, NO_BOOT, watchBoot } from "../board/verdict.ts";
import type { Typed } from "../connection/exec/echo.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { writePaced } from "../connection/send.ts";
import { LINE_ENDINGS } from "../connection/settings.ts";
import { type Condition, follow, type Hit } from "../connection/wait/follow.ts";
import { PrimedStream } from "../connection/wait/primed-stream.ts";
import type { Wait, Waited } from "../connection/wait/wait.ts";
import type { DebugFrame } from "../debug/inspector.ts";
import type { CrashSighting } from "../journal/events.ts";
import type { Block } from "../journal/records.ts";
import { FRAMEWORKS } from "./frameworks/table.ts";
import { countCases, type TestCase } from "./suite.ts";
import { SuiteReader } from "./suite-reader.ts";

export interface RunPlan {
  wait: Wait;
  command?: string;
  settleMs?: number;
}

export interface Run {
  ok: boolean;
  /** The run's output in the journal. */
  from: number;
  next: number;
  framework?: string;
  cases: TestCase[];
  lastTest?: string;
  /** What went wrong, other than tests that failed. */
  problem?: string;
  hint?: string;
  sighting?: CrashSighting;
  timedOut?: boolean;
  /** Where an emulator's firmware was at a timeout. */
  backtrace?: DebugFrame[];
  /** Set if the run says nothing about the firmware. */
  interrupted?: "cancelled" | "disconnected";
}

/** A command is typed at a prompt, or after this much silence, or after this long in any case. */
const READY = { promptMs: 30, idleMs: 1500, timeoutMs: 5000 };
/** A shell's prompt, or the last words of ESP-IDF's test menu. */
const PROMPT = /(?:[>$#] ?|see the list of tests\.\n|Enter test for running\.\n)$/;
const PROMPT_CHARACTERS = 40;
/** TAP explains a failure after its result, which may be the suite's last. */
const DIAGNOSTICS_MS = 100;
/** A flood is given this long past a deadline, since it leaves no quiet moment. */
const FLOOD_MS = 50;
const NO_FRAMEWORK_HINT = `${Object.keys(FRAMEWORKS).join(", ")} are recognised. Give \`command\` if the tests must be started, or \`until\` to judge other firmware.`;
const TIMEOUT_HINT = "For a test that needs longer, raise timeout_ms.";

export function commandBytes({ settings }: PortConnection, command: string): Buffer {
  return Buffer.from(command + LINE_ENDINGS[settings.eol]);
}

/** Ends a wait when the suite has ended and settled, has stalled, or the board has rebooted during it. */
class SuiteWatch implements Condition {
  readonly reader = new SuiteReader();
  rebooted = false;
  private readonly connection: PortConnection;
  private readonly text: PrimedStream;
  private readonly timeoutMs: number;
  private readonly settleMs: number;
  private readonly onProgress: (results: number) => void;
  private position: number;
  /** Where the tests began. A reboot before that is still part of the boot. */
  private begunAt: number | undefined;
  private progress = 0;
  private progressMs = performance.now();

  constructor(connection: PortConnection, from: number, plan: RunPlan, onProgress: (results: number) => void) {
    this.connection = connection;
    this.text = new PrimedStream(connection, from);
    this.timeoutMs = plan.wait.args.timeout_ms ?? DEFAULTS.timeoutMs;
    this.settleMs = plan.settleMs ?? DEFAULT_SETTLE_MS;
    this.onProgress = onProgress;
    this.position = from;
    this.begunAt = plan.command === undefined ? undefined : from;
  }

  push({ offset, bytes }: Block): Hit | undefined {
    // Each line is read alone, so that a reboot falls between the right two lines however they arrived.
    for (let start = 0; start < bytes.length; ) {
      const end = bytes.indexOf(0x0a, start) + 1 || bytes.length;
      const reboot = this.rebootBefore(offset + end - 1);
      if (reboot) return reboot;
      for (const { text } of this.text.push({ offset: offset + start, bytes: bytes.subarray(start, end) }))
        this.reader.push(text);
      this.position = offset + end;
      start = end;
      const { state, lastTest } = this.reader.suite;
      if (state !== "waiting" || lastTest !== undefined) this.begunAt ??= this.position;
      if (state === "over") return { stop: "match", next: this.position };
    }
    const { progress, cases } = this.reader.suite;
    if (progress !== this.progress) {
      [this.progress, this.progressMs] = [progress, performance.now()];
      this.onProgress(cases.length);
    }
    return this.remainingMs() < -FLOOD_MS ? this.expire() : undefined;
  }

  quiet(silenceMs: number): Hit | number | undefined {
    const reboot = this.rebootBefore(this.position);
    if (reboot || silenceMs === Number.POSITIVE_INFINITY) return reboot;
    const remainingMs = this.remainingMs();
    return remainingMs > 0 ? silenceMs + remainingMs : this.expire();
  }

  private remainingMs(): number {
    const { state, cases } = this.reader.suite;
    const settleMs = Math.max(this.settleMs, cases.at(-1)?.status === "failed" ? DIAGNOSTICS_MS : 0);
    const allowedMs = (state === "between" ? settleMs : this.timeoutMs) + (this.connection.inCrashDump ? DUMP_MS : 0);
    return this.progressMs + allowedMs - performance.now();
  }

  private expire(): Hit {
    const gone = this.connection.state === "reconnecting";
    const stop = this.reader.suite.state === "between" ? "match" : gone ? "disconnect" : "timeout";
    return { stop, next: this.position };
  }

  private rebootBefore(offset: number): Hit | undefined {
    const { rebootOffset } = this.connection.notices;
    if (this.begunAt === undefined || rebootOffset < this.begunAt || rebootOffset > offset) return undefined;
    this.rebooted = this.reader.suite.state !== "between";
    return { stop: this.rebooted ? "fail" : "match", next: this.position };
  }
}

/** Waits until the firmware can take a command. */
async function awaitPrompt(
  connection: PortConnection,
  { mark: from, reset }: Boot,
  wait: Wait,
  signal: AbortSignal,
): Promise<Hit> {
  const text = new PrimedStream(connection, from);
  // A board that was not reset may be at its prompt already.
  let tail = reset ? "" : text.lead.text;
  const prompt: Condition = {
    push(block) {
      for (const piece of text.push(block)) tail = (tail + piece.text).slice(-PROMPT_CHARACTERS);
      return undefined;
    },
    quiet(silenceMs) {
      if (!PROMPT.test(tail)) return undefined;
      return silenceMs < READY.promptMs ? READY.promptMs : { stop: "prompt", next: connection.journal.end };
    },
  };
  const stopOnCrash = wait.args.on_crash !== "ignore";
  return follow(connection, { from, conditions: [prompt], stopOnCrash, signal, ...READY });
}

export function crashProblem({ crash }: CrashSighting): string {
  return `The firmware crashed: ${crash.reason}`;
}

/** What a wait's end says by itself, whatever was awaited. */
function stopProblem({ stop, matched, sighting }: Hit): string | undefined {
  if (sighting) return crashProblem(sighting);
  if (stop === "disconnect") return "The board was disconnected.";
  return stop === "fail" && matched !== undefined ? `It printed ${JSON.stringify(matched)}.` : undefined;
}

function suiteProblem(
  { reader, rebooted }: SuiteWatch,
  connection: PortConnection,
  waited: Waited,
): string | undefined {
  const { state, problem, cases, repeatedAfter } = reader.suite;
  const ended = state === "between" || state === "over";
  const { passed, failed } = countCases(cases);
  if (rebooted) return "The board rebooted before the tests had ended.";
  if (repeatedAfter !== undefined && (problem || !ended))
    return "The tests started again before their summary, as after a reboot.";
  if (problem) return problem;
  if (waited.stop === "exit" && !ended) return "The firmware exited before the summary of its tests.";
  if (state === "waiting") return "No test result was printed.";
  if (!ended) return "The tests stopped before their summary.";
  if (passed + failed === 0) return cases.length > 0 ? "Every test was skipped." : "The suite has no tests.";
  return waited.stop === "exit" && failed === 0 ? exitHint(connection) : undefined;
}

type Judged = Omit<Run, "from" | "ok">;

async function judgeSuite(
  connection: PortConnection,
  boot: Boot,
  plan: RunPlan,
  watch: SuiteWatch,
  signal: AbortSignal,
): Promise<Judged> {
  const { waited, hint } = await watchBoot(connection, boot, plan.wait, signal, {
    also: watch,
    boot: false,
    timeoutMs: LIMITS.timeoutMs,
  });
  const { reader } = watch;
  if (waited.stop !== "match") reader.end();
  const { cases, lastTest, repeatedAfter, state } = reader.suite;
  const problem = stopProblem(waited) ?? suiteProblem(watch, connection, waited);
  const advice = state === "waiting" && lastTest === undefined ? NO_FRAMEWORK_HINT : TIMEOUT_HINT;
  return {
    next: waited.next,
    framework: reader.framework,
    cases,
    lastTest: problem && (waited.sighting || watch.rebooted ? lastTest : (repeatedAfter ?? lastTest)),
    problem,
    hint: hint ?? (waited.stop === "timeout" && repeatedAfter === undefined ? advice : undefined),
    sighting: waited.sighting,
    timedOut: waited.stop === "timeout",
    interrupted: waited.stop === "disconnect" ? "disconnected" : undefined,
  };
}

async function judgeUntil(
  connection: PortConnection,
  boot: Boot,
  { wait, settleMs }: RunPlan,
  typed: Typed | undefined,
  signal: AbortSignal,
): Promise<Judged> {
  const { ok, waited, sighting, hint } = await judgeBoot(connection, boot, wait, settleMs, signal, typed);
  const { stop, next } = waited;
  const unmatched = stop === "timeout" || stop === "idle";
  const silence = next > boot.mark ? "Nothing matched `until`." : "The board printed nothing.";
  const problem = stopProblem({ ...waited, sighting }) ?? (unmatched ? silence : hint);
  return {
    next: Math.max(next, sighting?.to ?? 0),
    cases: [],
    problem: ok ? undefined : (problem ?? "The boot failed."),
    hint: unmatched && next === boot.mark ? NO_BOOT : undefined,
    sighting,
    timedOut: stop === "timeout",
    interrupted: stop === "disconnect" ? "disconnected" : undefined,
  };
}

/** Judges the run that begins with `boot`. A cancelled run returns the results that it has. */
export async function judgeRun(
  { connection, explainSilence }: LockedBoard,
  boot: Boot,
  plan: RunPlan,
  signal: AbortSignal,
  onProgress: (results: number) => void,
): Promise<Run> {
  const { command, wait } = plan;
  let watch: SuiteWatch | undefined;
  const judge = async (): Promise<Judged> => {
    let [start, typed]: [Boot, Typed | undefined] = [boot, undefined];
    if (command !== undefined) {
      const { stop, next, sighting } = await awaitPrompt(connection, boot, wait, signal);
      if (sighting) return { next, cases: [], problem: crashProblem(sighting), sighting };
      if (stop === "exit") return { next, cases: [], problem: "The firmware exited before `command` was typed." };
      start = { mark: connection.journal.end, reset: false };
      typed = { command, prompt: connection.unfinishedLine };
      await writePaced(connection, commandBytes(connection, command), {}, signal);
    }
    if (wait.args.until?.length) return judgeUntil(connection, start, plan, typed, signal);
    watch = new SuiteWatch(connection, start.mark, plan, onProgress);
    return judgeSuite(connection, start, plan, watch, signal);
  };
  const judged = await judge().catch((error: unknown): Judged => {
    if (!signal.aborted) throw error;
    const { suite, framework } = watch?.reader ?? {};
    const { cases = [], lastTest } = suite ?? {};
    return { next: connection.journal.end, framework, cases, lastTest, interrupted: "cancelled" };
  });
  const ok = !judged.problem && !judged.interrupted && countCases(judged.cases).failed === 0;
  const silent = judged.problem !== undefined && judged.next === boot.mark;
  return { ...judged, ok, from: boot.mark, hint: (silent && explainSilence()) || judged.hint };
}
