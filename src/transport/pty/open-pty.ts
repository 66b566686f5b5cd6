import { markDescendants } from "../../base/descendants.ts";
import { BenchError, invalidArgument, messageOf } from "../../base/errors.ts";
import { findProgram, inheritEnvironment, isFolder } from "../../base/find-program.ts";
import { ProcessTree } from "../../base/process-tree.ts";
import { inShell } from "../../base/shell-words.ts";
import type { TerminalSize, Transport, TransportSink } from "../transport.ts";
import { openConPty } from "./conpty.ts";
import { PosixPty } from "./posix-pty.ts";

export interface PtyOptions {
  command: string[];
  cwd: string;
  /** Laid over this process's environment. */
  env: Record<string, string>;
  size: TerminalSize;
}

/** These describe the terminal that Benchwire was started in. COLUMNS and LINES would also override every resize. */
const OUTER_TERMINAL = ["COLUMNS", "LINES", "TERMCAP", "TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID"];

/** Runs a program on a new terminal, without a shell. */
export async function openPty({ command, cwd, env, size }: PtyOptions, sink: TransportSink): Promise<Transport> {
  const [name, ...args] = command;
  if (!name) throw invalidArgument("The command is empty.", "Give a program and its arguments, such as `bash`.");
  checkPassable(command, env);
  if (!isFolder(cwd)) {
    throw new BenchError("program_not_found", `There is no folder ${cwd} to run ${name} in.`, "Check `cwd`.");
  }
  const program = findProgram(name, { cwd, env });
  if (!program) {
    throw new BenchError(
      "program_not_found",
      `${name} was not found, or is not executable.`,
      `Check the name, or give its full path. No shell is run, so an alias or a built-in needs ${inShell("...")}.`,
    );
  }

  markDescendants();
  const tree = new ProcessTree();
  const outer = Object.fromEntries(OUTER_TERMINAL.map((variable) => [variable, undefined]));
  const variables = inheritEnvironment(outer, { TERM: "xterm-256color", PWD: cwd }, env, tree.mark);
  const launch = { program, args, cwd, env: variables, size, tree };
  try {
    return process.platform === "win32" ? await openConPty(launch, sink) : new PosixPty(launch, sink);
  } catch (error) {
    await tree.end([], 0);
    if (error instanceof BenchError) throw error;
    throw new BenchError(
      "spawn_failed",
      `${name} could not be started on a terminal: ${messageOf(error)}`,
      "The system may be out of terminals, processes or open files. Close some connections and try again.",
      error,
    );
  }
}

/** Refuses arguments and variables that node-pty would silently cut short. */
function checkPassable(command: string[], env: Record<string, string>): void {
  if ([...command, ...Object.entries(env).flat()].some((text) => text.includes("\0"))) {
    throw invalidArgument("The command or its environment holds a NUL character.", "Remove it.");
  }
  const badName = Object.keys(env).find((name) => name === "" || name.includes("="));
  if (badName !== undefined) {
    throw invalidArgument(`"${badName}" cannot name an environment variable.`, 'Give `env` as {"NAME": "value"}.');
  }
}
