// Lets a halted core run to a breakpoint, a changed value or the end of a step.
import { invalidArgument } from "../base/errors.ts";
import { isTuple, type MiTuple, type MiValue, miString } from "../board/gdb/mi.ts";
import { GdbError } from "../board/gdb/session.ts";
import { MACHINE } from "../symbols/elf.ts";
import type { Halted } from "./debugger.ts";
import { refusal, shorten, textOf } from "./inspector.ts";
import { explainRefusal } from "./refusals.ts";
import type { Changed, DebugRequest, DebugStop } from "./request.ts";
import { withoutWrites } from "./values.ts";

export interface Stopped {
  stop: DebugStop;
  changed?: Changed;
}

const STEP_COMMANDS = { into: "-exec-step", over: "-exec-next", out: "-exec-finish" } as const;
const CHANGE_CHARACTERS = 300;

const field = (tuple: MiValue | undefined, name: string): string => (isTuple(tuple) && textOf(tuple[name])) || "";

async function explained<T>(what: string, work: Promise<T>): Promise<T> {
  const outcome = await work.catch(refusal);
  if (outcome instanceof GdbError) throw explainRefusal(what, outcome);
  return outcome;
}

async function addCondition({ inspector }: Halted, number: string, condition: string | undefined): Promise<void> {
  if (condition === undefined) return;
  // The brackets keep gdb from taking a leading minus for an option.
  await explained("The condition cannot be used there.", inspector.gdb.console(`condition ${number} (${condition})`));
}

async function setBreakpoints(halted: Halted, { break: places = [], condition }: DebugRequest): Promise<void> {
  for (const place of places) {
    const location = /^0x[\da-f]+$/i.test(place) ? `*${place}` : place;
    const inserting = halted.inspector.gdb.command(`-break-insert -- ${miString(location)}`);
    const { values } = await explained(`break cannot be ${JSON.stringify(place)}.`, inserting);
    await addCondition(halted, field(values.bkpt, "number"), condition);
  }
}

/** Returns their numbers. */
async function setWatchpoints(halted: Halted, { watch = [], condition }: DebugRequest): Promise<string[]> {
  const { gdb } = halted.inspector;
  const numbers: string[] = [];
  for (const expression of watch) {
    const what = `watch cannot be ${JSON.stringify(expression)}.`;
    const { values } = await explained(what, gdb.command(`-break-watch -- ${miString(expression)}`));
    const number = field(values.wpt, "number");
    // Without a comparator gdb would step through every instruction, which all but stops the firmware.
    if (!(await gdb.console(`info watchpoints ${number}`)).includes("hw watchpoint"))
      throw invalidArgument(what, "The chip can watch only memory, and this is in a register or too large.");
    await addCondition(halted, number, condition);
    numbers.push(number);
  }
  return numbers;
}

/**
 * gdb steps once more after a watchpoint, so it often stops on a later line or even in the caller. Only its log of the
 * run has the address at which the chip stopped: before the write on QEMU and RISC-V, and after it on a real Arm core.
 */
async function writingLine(
  { inspector, attachment, firmware }: Halted,
  frame: MiValue | undefined,
): Promise<string | undefined> {
  const { gdb } = inspector;
  const trap = [...attachment.saidBeforeStop.matchAll(/stop_pc ?= ?(0x\w+)\n.*stopped by watchpoint/g)].at(-1)?.[1];
  if (!trap) return undefined;
  const isQemu = (await gdb.console("maintenance packet qqemu.sstepbits")).includes("ENABLE");
  const back = firmware?.machine === MACHINE.arm && !isQemu ? 1 : 0;
  const answer = await gdb.console(`info line *(${trap} - ${back})`).catch((error: unknown) => refusal(error).output);
  const [, line, file] = /^Line (\d+) of "(.*?)"/.exec(answer) ?? [];
  return line && line !== field(frame, "line") ? `${file}:${line}` : undefined;
}

/** What one of gdb's `*stopped` records means. With none, the time ran out. */
export async function stoppedBy(halted: Halted, record: MiTuple | undefined): Promise<Stopped> {
  if (!record) return { stop: "timeout" };
  const { warnings } = halted.inspector;
  if (halted.attachment.saidBeforeStop.includes("Error in testing"))
    warnings.add("gdb stopped because it could not evaluate the condition.");
  const reason = textOf(record.reason) ?? "";
  if (reason === "watchpoint-scope") warnings.add("The watched variable's function has returned.");
  if (reason === "breakpoint-hit") return { stop: "break" };
  if (/^(?:end-stepping-range|function-finished|location-reached)$/.test(reason)) return { stop: "step" };
  if (!reason.endsWith("watchpoint-trigger")) return { stop: "interrupt" };
  if (!record.wpt) return { stop: "watch" };
  const value = (name: string): string => shorten(field(record.value, name), CHANGE_CHARACTERS);
  const written_at = await writingLine(halted, record.frame);
  return {
    stop: "watch",
    changed: { expression: field(record.wpt, "exp"), old: value("old"), new: value("new"), written_at },
  };
}

/** Start-up code writes every variable, so after a reset the watch begins at `main`. Gives any stop before that. */
async function runToMain(halted: Halted, watchpoints: string[], until: AbortSignal): Promise<Stopped | undefined> {
  const { gdb } = halted.inspector;
  const main = await gdb.command("-break-insert -t main").catch(refusal);
  if (main instanceof GdbError) return undefined;
  await gdb.command(`-break-disable ${watchpoints.join(" ")}`);
  const record = await halted.attachment.run("-exec-continue", until);
  if (record?.bkptno !== field(main.values.bkpt, "number")) return stoppedBy(halted, record);
  await gdb.command(`-break-enable ${watchpoints.join(" ")}`);
  return undefined;
}

/** Resets, runs and steps as asked, in that order. When `until` aborts, the core is halted where it is. */
export async function runUntil(halted: Halted, request: DebugRequest, until: () => AbortSignal): Promise<Stopped> {
  const { attachment } = halted;
  const { gdb } = attachment;
  const { reset, step } = request;
  // The points are set first, so that a mistake in one costs no reset.
  const watchpoints = await withoutWrites(gdb, async () => {
    await setBreakpoints(halted, request);
    return setWatchpoints(halted, request);
  });
  if (reset) await attachment.reset();
  const ended = until();
  const run = async (command: string): Promise<Stopped> => stoppedBy(halted, await attachment.run(command, ended));
  const runToPoint = async (): Promise<Stopped> =>
    (reset && watchpoints.length > 0 && (await runToMain(halted, watchpoints, ended))) || run("-exec-continue");

  let stopped: Stopped = { stop: "interrupt" };
  if (request.break?.length || watchpoints.length > 0) {
    if (watchpoints.length > 0) await gdb.command("-gdb-set debug infrun 1");
    const running = request.condition ? withoutWrites(gdb, runToPoint) : runToPoint();
    stopped = await explained("The core could not run with these.", running).finally(() =>
      gdb.command("-gdb-set debug infrun 0").catch(() => {}),
    );
    await gdb.command("-break-delete");
    if (stopped.stop !== "break" && stopped.stop !== "watch") return stopped;
  }
  return step ? { ...stopped, ...(await explained(`step ${step} failed.`, run(STEP_COMMANDS[step]))) } : stopped;
}
