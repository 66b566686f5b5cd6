import { maskCredentials } from "../base/credentials.ts";
import { GdbError, type GdbSession } from "../board/gdb/session.ts";
import type { Halted } from "./debugger.ts";
import { refusal, shorten } from "./inspector.ts";
import { type Stopped, stoppedBy } from "./run-until.ts";

export const OUTPUT_CHARACTERS = 8000;
/** How long gdb has to give up a command after Ctrl-C. */
const INTERRUPT_MS = 3000;

/** A command may call a function that never returns, or read for minutes. */
async function interruptible(gdb: GdbSession, line: string, until: AbortSignal): Promise<string | GdbError> {
  let timer: NodeJS.Timeout | undefined;
  const interrupt = (): void => {
    gdb.interrupt();
    timer = setTimeout(() => void gdb.close(), INTERRUPT_MS);
  };
  until.addEventListener("abort", interrupt);
  try {
    return await gdb.console(line).catch(refusal);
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

/** Runs a caller's gdb commands until one fails. `stopped` is given if they let the core run. */
export async function runCommands(
  halted: Halted,
  commands: string[],
  until: AbortSignal,
): Promise<{ output: string; stopped?: Stopped }> {
  const { attachment, inspector } = halted;
  const { gdb } = attachment;
  let output = "";
  let stopped: Stopped | undefined;
  halted.spoil();
  await gdb.command("-gdb-set may-call-functions on");
  for (const [index, command] of commands.entries()) {
    attachment.record("debug_write", { command: maskCredentials(command) });
    const { resumes } = attachment;
    const printed = await interruptible(gdb, command, until);
    output += printedBy(printed);
    if (attachment.resumes > resumes) {
      const record = await attachment.awaitStop(until).catch(refusal);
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
