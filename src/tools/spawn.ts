import { basename, resolve } from "node:path";
import { maskCredentials } from "../base/credentials.ts";
import { invalidArgument } from "../base/errors.ts";
import { splitCommand } from "../base/shell-words.ts";
import { checkName, numbered, usableStem } from "../connection/connections.ts";
import type { State } from "../connection/output.ts";
import { ProgramConnection } from "../connection/program-connection.ts";
import { dictionary, required, text, verbatim, withDefault } from "./arguments.ts";
import { terminalSide } from "./shared-arguments.ts";
import { defineTool, type Reply } from "./tool.ts";

export interface SpawnResult {
  /** The connection's state, as in `status`. */
  state: State;
  /** The program's process id. */
  pid?: number;
}

/** @limit `command` of `spawn`. @past Refused. */
const MAX_COMMAND_LENGTH = 128 * 1024;

/** As in a shell, `NAME=value` before the program sets a variable. */
function splitVariables(words: string[]): { command: string[]; variables: Record<string, string> } {
  const assignments = words.map((word) => /^([A-Za-z_]\w*)=(.*)$/s.exec(word));
  const first = assignments.indexOf(null);
  if (first < 0)
    throw invalidArgument("The command sets variables but names no program.", "Add the program after them.");
  const variables = Object.fromEntries(assignments.slice(0, first).map((match) => [match?.[1], match?.[2]]));
  return { command: words.slice(first), variables };
}

/**
 * `command` is quoted as in a shell, and `NAME=value` before the program sets a variable. For pipes on Windows, use
 * `cmd /c`. A program that asks its terminal for its cursor, size, colours or identity gets an answer. A port is told
 * only the cursor's place, and only once someone has typed on it, so that line noise never causes a write.
 */
export const spawnTool = defineTool({
  name: "spawn",
  description: "Run a program (bash, ssh, python3) on a terminal that stays open, for exec, send and read.",
  effect: "device",
  opens: true,
  dryRun: "always",
  step: "recorded",
  input: {
    command: required(text("With its arguments. For pipes, use sh -c", MAX_COMMAND_LENGTH)),
    /** The connection's name. Default: the program's. */
    name: text(),
    /** Its working folder. Default: the project. */
    cwd: text(),
    /** More environment variables. */
    env: dictionary(verbatim()),
    /** The terminal's height. */
    rows: withDefault(40, terminalSide),
    /** The terminal's width. */
    cols: withDefault(120, terminalSide),
  },
  async run(
    { command: commandLine, name, cwd = ".", env = {}, rows, cols },
    { workspace },
  ): Promise<Reply<SpawnResult>> {
    const { connections, policy, projectDir } = workspace;
    const { command, variables } = splitVariables(splitCommand(commandLine));
    const launch = {
      command,
      commandLine,
      cwd: resolve(projectDir, cwd),
      env: { ...env, ...variables },
      size: { rows, cols },
    };
    policy.admitSpawn(launch);
    if (name !== undefined) {
      checkName(name);
      await connections.releaseName(name);
    }
    const names =
      name === undefined
        ? numbered(usableStem(basename(maskCredentials(command[0] ?? ""), ".exe"), "program"))
        : [name];
    const connection = await connections.add(names, (journal) =>
      ProgramConnection.spawn(journal, policy, { ...launch, crashFormat: connections.crashFormat }),
    );
    return { fields: { state: connection.state, pid: connection.pid }, about: connection };
  },
});
