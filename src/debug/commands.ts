import { maskCredentials } from "../base/credentials.ts";
import { BenchError } from "../base/errors.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import type { Halted } from "./debugger.ts";
import { refusal, shorten } from "./inspector.ts";
import { type Stopped, stoppedBy } from "./run-until.ts";

/** @limit `output` of `debug`. @past Cut. */
export const OUTPUT_CHARACTERS = 8000;
/** How long gdb has to give up a command after Ctrl-C. */
const INTERRUPT_MS = 3000;
/** Commands get this long even when `timeout_ms` is shorter. */
const SHORTEST_MS = 1000;

interface Ran {
  output: string;
  /** Only if the commands let the core run, or the time ran out. */
  stopped?: Stopped;
}

/** gdb reads no input during `continue`, a call of a function that never returns, or a long read. Ctrl-C reaches it. */
async function interruptible<T>(gdb: GdbSession, work: Promise<T>, until: AbortSignal): Promise<T | GdbError> {
  let timer: NodeJS.Timeout | undefined;
  let ended = false;
  const interrupt = (): void => {
    gdb.interrupt();
    timer = setTimeout(() => {
      ended = true;
      void gdb.close();
    }, INTERRUPT_MS);
  };
  if (until.aborted) interrupt();
  until.addEventListener("abort", interrupt);
  try {
    return await work.catch(refusal);
  } catch (error) {
    if (!ended) throw error;
    const message = "A command did not end within timeout_ms, nor on Ctrl-C, so gdb was ended.";
    throw new BenchError("gdb_failed", message, "Use commands that ask for no input. The board runs on.");
  } finally {
    until.removeEventListener("abort", interrupt);
    clearTimeout(timer);
  }
}

/** What a command printed, and then its error if it failed. */
export function printedBy(outcome: string | GdbError): string {
  if (!(outcome instanceof GdbError)) return outcome;
  return `${outcome.output.replace(`${outcome.message}\n`, "")}error: ${outcome.message}\n`;
}

/** Runs a caller's gdb commands until one fails. */
export async function runCommands(halted: Halted, commands: string[], timeoutMs: number): Promise<Ran> {
  // Node may collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.max(timeoutMs, SHORTEST_MS));
  return runEach(halted, commands, AbortSignal.any([halted.signal, late.signal])).finally(() => clearTimeout(timer));
}

async function runEach(halted: Halted, commands: string[], until: AbortSignal): Promise<Ran> {
  const { attachment, inspector } = halted;
  const { gdb } = attachment;
  let output = "";
  let stopped: Stopped | undefined;
  halted.spoil();
  await gdb.command("-gdb-set may-call-functions on");
  for (const [index, command] of commands.entries()) {
    attachment.record("debug_write", { command: maskCredentials(command) });
    const { resumes } = attachment;
    const printed = await interruptible(gdb, gdb.console(command), until);
    output += printedBy(printed);
    if (attachment.resumes > resumes) {
      const record = await interruptible(gdb, attachment.awaitStop(until), until);
      if (record instanceof GdbError) output += `error: ${record.output}\n`;
      stopped = record instanceof GdbError ? { stop: "interrupt" } : await stoppedBy(halted, record);
    }
    if (!until.aborted && !(printed instanceof GdbError)) continue;
    if (until.aborted) stopped = { stop: "timeout" };
    if (index < commands.length - 1)
      inspector.warnings.add(`The commands after ${JSON.stringify(command)} were not run.`);
    break;
  }
  await gdb.command("-gdb-set may-call-functions off");
  // A `monitor` command can change the core behind gdb's back.
  if (commands.some((command) => /^\s*mon/.test(command))) await attachment.forgetState();
  return { output: shorten(output.trimEnd(), OUTPUT_CHARACTERS), stopped };
}
