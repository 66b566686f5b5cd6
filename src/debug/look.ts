// One call of `debug` on a live board.
import { codeOf, invalidArgument } from "../base/errors.ts";
import { DEFAULTS } from "../base/limits.ts";
import type { Board } from "../board/board.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { follow } from "../connection/wait/follow.ts";
import type { CrashSighting } from "../journal/events.ts";
import { MACHINE } from "../symbols/elf.ts";
import { checkCommand, checkReadOnly, irreversibleEffects, targetOf } from "./caller-input.ts";
import { checkFirmware } from "./check-firmware.ts";
import { runCommands } from "./commands.ts";
import { type Halted, requireDebugAccess, whileHalted } from "./debugger.ts";
import { type FaultAtStop, faultAtStop } from "./faults/at-stop.ts";
import { untilFaulted } from "./faults/core-poller.ts";
import { type Inspector, textOf, tuples } from "./inspector.ts";
import type { DebugRequest, DebugResult, DebugThread } from "./request.ts";
import { runUntil, type Stopped } from "./run-until.ts";
import type { ChipRegisters } from "./svd/chip-registers.ts";
import { assign, printValues } from "./values.ts";

export interface LookOptions {
  signal: AbortSignal;
  /** True if `commands` must not reach the host's shell or files. */
  onChipOnly: boolean;
  /** Aborts when the caller goes away, which ends its hold. */
  callerLeft?: AbortSignal;
}

export interface Look {
  result: DebugResult;
  /** A crash that was journalled during the call. */
  sighting?: CrashSighting;
}

const SHOWN_THREADS = 24;
const FRAMES_IN_THREAD = 4;
/** How long after gdb has lost QEMU its last words may take to arrive. */
const LAST_WORDS_MS = 1000;

/** The SVD file is read before the core is halted, and only for a call that may name a register. */
async function registersFor(board: Board, { print = [], set = [] }: DebugRequest): Promise<ChipRegisters | undefined> {
  if (print.length + set.length === 0) return undefined;
  const built = await board
    .project()
    .then((project) => project.artifacts(board.firmware?.target))
    .catch(() => undefined);
  return built?.svd ? (await import("./svd/chip-registers.ts")).ChipRegisters.read(built.svd) : undefined;
}

/** The guard knows option bytes by their addresses, so it is given those in place of SVD names. */
function byAddress(assignment: string, registers: ChipRegisters | undefined): string {
  const target = targetOf(assignment);
  const address = registers?.addressOf(target);
  return address === undefined ? assignment : assignment.replace(target, `*0x${address.toString(16)}`);
}

async function admit(
  board: Board,
  request: DebugRequest,
  onChipOnly: boolean,
  registers?: ChipRegisters,
): Promise<void> {
  const { break: places = [], watch = [], condition, set = [], commands = [] } = request;
  if (condition !== undefined && places.length + watch.length === 0)
    throw invalidArgument("condition needs break or watch.", "Say where to test it.");
  for (const place of places) checkReadOnly("break", place.replace(/\.c\+\+(?=:)/, ""));
  for (const expression of watch) checkReadOnly("watch", expression);
  if (condition !== undefined) checkReadOnly("condition", condition);
  const writes = set.map((assignment) => byAddress(assignment, registers));
  for (const command of commands) checkCommand(command, onChipOnly);

  const anyDevice = await (await requireDebugAccess(board)).mayReachGuarded();
  board.connection.guard.admit(
    { type: "debug", anyDevice, irreversible: irreversibleEffects(writes, commands) },
    ...(request.reset ? [{ type: "reset" as const, anyDevice }] : []),
  );
}

/** Halts the core, does what was asked, and lets it run again unless it is to be held. */
export async function look(board: Board, request: DebugRequest, options: LookOptions): Promise<Look> {
  const { connection } = board;
  const { signal, callerLeft } = options;
  const registers = await registersFor(board, request);
  await admit(board, request, options.onChipOnly, registers);
  const from = connection.journal.end;
  try {
    const { attachment, ...seen } = await whileHalted(board, { signal, toReset: request.reset }, async (halted) => {
      const seen = await examine(halted, request, board, registers);
      if (seen.result.state === "halted") halted.hold(callerLeft);
      return { ...seen, attachment: halted.attachment };
    });
    return { ...seen, result: { ...seen.result, halted_ms: attachment.lastHaltMs } };
  } catch (error) {
    // A lockup ends QEMU, and gdb with it has nothing to say.
    if (codeOf(error) !== "disconnected" || !(await board.debugAccess())?.emulated) throw error;
    const { sighting } = await untilCrash(connection, from, LAST_WORDS_MS, signal);
    if (!sighting) throw error;
    return { result: { state: "faulted", stop: "crash" }, sighting };
  }
}

function untilCrash(
  connection: PortConnection,
  from: number,
  timeoutMs: number,
  signal: AbortSignal,
): ReturnType<typeof follow> {
  return follow(connection, { from, conditions: [], timeoutMs, stopOnCrash: true, signal });
}

/** Runs the core as asked. A crash on the console, or a fault, ends that early. */
async function move(
  halted: Halted,
  request: DebugRequest,
  connection: PortConnection,
): Promise<Stopped & Pick<Look, "sighting">> {
  const { timeout_ms = DEFAULTS.timeoutMs } = request;
  const ended = new AbortController();
  const until = AbortSignal.any([ended.signal, halted.signal]);
  let sighting: CrashSighting | undefined;
  let faulted = false;
  let timer: NodeJS.Timeout | undefined;
  const startClock = (): AbortSignal => {
    timer = setTimeout(() => ended.abort(), timeout_ms);
    untilCrash(connection, connection.journal.end, timeout_ms, until).then(
      (outcome) => {
        sighting = outcome.sighting;
        if (sighting) ended.abort();
      },
      () => {},
    );
    if (halted.firmware?.machine === MACHINE.arm) {
      untilFaulted(halted.access, until).then(
        () => {
          faulted = true;
          ended.abort();
        },
        () => {},
      );
    }
    return until;
  };
  try {
    const stopped = await runUntil(halted, request, startClock);
    halted.signal.throwIfAborted();
    return (sighting || faulted) && stopped.stop === "timeout" ? { stop: "crash", sighting } : stopped;
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}

/** Where the halted core is, and why. Expressions then mean the variables of the backtrace's first frame. */
async function describeStop(
  board: Board,
  halted: Halted,
  stopped: Stopped,
): Promise<{ result: DebugResult; fault?: FaultAtStop }> {
  const fault = await faultAtStop(board, halted, stopped.stop);
  if (fault) return { result: { state: "faulted", stop: "crash", crash: fault.crash }, fault };
  return { result: { state: "running", ...stopped, backtrace: await halted.inspector.backtrace() } };
}

async function examine(halted: Halted, request: DebugRequest, board: Board, registers?: ChipRegisters): Promise<Look> {
  const { attachment, inspector, wasHeld } = halted;
  const { print = [], set = [], commands = [], step, timeout_ms = DEFAULTS.timeoutMs } = request;
  const moves = Boolean(request.break?.length || request.watch?.length || step || request.reset);
  if (moves && !wasHeld) await attachment.recordHalt("attach", []);
  await checkFirmware(halted);
  const { sighting, ...stopped }: Awaited<ReturnType<typeof move>> = moves
    ? await move(halted, request, board.connection)
    : { stop: "interrupt" };
  let { result, fault } = await describeStop(board, halted, stopped);
  const recordHalt = (): Promise<void> =>
    attachment.recordHalt(result.stop ?? "interrupt", result.backtrace ?? result.crash?.backtrace ?? []);
  if (moves || !wasHeld) await recordHalt();

  const writes = set.length + commands.length > 0;
  if (writes && (stopped.stop === "timeout" || stopped.stop === "crash"))
    inspector.warnings.add("`set` and `commands` were not run, since the core did not stop where it was meant to.");
  else if (writes) {
    await assign(halted, set, registers);
    const ran = commands.length > 0 ? await runCommands(halted, commands, timeout_ms) : undefined;
    ({ result, fault } = await describeStop(board, halted, ran?.stopped ?? stopped));
    result.output = ran?.output;
    if (ran?.stopped) await recordHalt();
  }
  const printAll = (): ReturnType<typeof printValues> => printValues(inspector, print, registers);
  if (print.length > 0) result.values = await (fault?.inFrame ? fault.inFrame(printAll) : printAll());
  if (request.threads) result.threads = await listThreads(inspector);
  if (request.hold ?? step !== undefined) result.state = "halted";
  return {
    result: { ...result, warning: [...inspector.warnings].join(" ") || undefined },
    sighting: fault?.sighting ?? sighting,
  };
}

export async function listThreads(inspector: Inspector): Promise<DebugThread[]> {
  const { values } = await inspector.gdb.command("-thread-info");
  const all = tuples(values.threads);
  if (all.length < 2)
    inspector.warnings.add("The gdb server knows of no RTOS tasks. OpenOCD does once its target has `-rtos auto`.");
  if (all.length > SHOWN_THREADS) inspector.warnings.add(`Only ${SHOWN_THREADS} of ${all.length} threads are shown.`);
  const threads: DebugThread[] = [];
  for (const { id, name, details } of all.slice(0, SHOWN_THREADS)) {
    const frames = await inspector.backtrace({ thread: textOf(id), detailed: 0 });
    threads.push({
      id: Number(id),
      name: textOf(details ?? name),
      current: id === values["current-thread-id"] || undefined,
      backtrace: frames.slice(0, FRAMES_IN_THREAD),
    });
  }
  await inspector.gdb.command(`-thread-select ${Number(values["current-thread-id"] ?? 1)}`);
  return threads;
}
