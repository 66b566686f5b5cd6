import { BenchError } from "../../base/errors.ts";
import { runProgram } from "../../base/run-program.ts";

/** A server that a git hook started has these, and they would lead every command to the user's repository and index. */
const LOCATING_VARIABLES = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_COMMON_DIR",
  "GIT_OBJECT_DIRECTORY",
  "GIT_PREFIX",
];

const ENVIRONMENT = {
  ...Object.fromEntries(LOCATING_VARIABLES.map((name) => [name, undefined])),
  // Without this, even a command that only reads may refresh the index.
  GIT_OPTIONAL_LOCKS: "0",
  GIT_TERMINAL_PROMPT: "0",
  GIT_DEFAULT_REF_FORMAT: "files",
};

const NO_HOOKS = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "submodule.recurse=false"];

/** Runs git in a folder, and returns what it printed without the last line ending. */
export async function git(cwd: string, args: string[], signal: AbortSignal): Promise<string> {
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const { code } = await runProgram({
    command: ["git", ...NO_HOOKS, ...args],
    cwd,
    env: ENVIRONMENT,
    signal,
    onOutput: (bytes, stream) => output[stream].push(bytes),
  });
  if (code === 0) return Buffer.concat(output.stdout).toString().replace(/\n$/, "");
  const said = Buffer.concat(output.stderr).toString().trim().slice(-300);
  throw new BenchError(
    "git_failed",
    `git ${args[0]} failed in ${cwd}. ${said}`,
    "Check the repository with `git status`.",
  );
}

/** Undefined if git answers with an error. */
export function gitIfItCan(cwd: string, args: string[], signal: AbortSignal): Promise<string | undefined> {
  return git(cwd, args, signal).catch((error: unknown) => {
    if (error instanceof BenchError && error.code === "git_failed") return undefined;
    throw error;
  });
}

/** The entries of output that was asked for with -z. */
export const entriesIn = (output: string | undefined): string[] => output?.split("\0").filter(Boolean) ?? [];
