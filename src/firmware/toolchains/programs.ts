import { homedir } from "node:os";
import { join } from "node:path";
import { EXAMPLE_TABLES } from "../../base/config-examples.ts";
import { BenchError, invalidArgument } from "../../base/errors.ts";
import { findProgram } from "../../base/find-program.ts";
import { runProgram } from "../../base/run-program.ts";
import { DATA_LINE_LENGTH, ToolLines } from "../tool-lines.ts";
import type { InstallStatus } from "../toolchain.ts";
import { cmakeCacheEntry } from "./project-files.ts";

export function firstProgram(names: string[]): string | undefined {
  return names.map((name) => findProgram(name, { cwd: homedir() })).find(Boolean);
}

/** Asks a build tool a question, outside the log. If it fails, the build itself reports why. */
export async function query(
  command: string[],
  { cwd, signal, env }: { cwd: string; signal: AbortSignal; env?: NodeJS.ProcessEnv },
  onLine: (line: string) => void,
): Promise<void> {
  const lines = new ToolLines(onLine, { maxLength: DATA_LINE_LENGTH });
  const onOutput = (bytes: Buffer, stream: string): void => {
    if (stream === "stdout") lines.push(bytes);
  };
  await runProgram({ command, cwd, signal, env: { ...env, LANGUAGE: "en" }, keepDaemons: true, onOutput });
  lines.end();
}

/** Where a Python virtual environment keeps its programs. */
export function venvPrograms(venv: string): string {
  return join(venv, process.platform === "win32" ? "Scripts" : "bin");
}

export function toolchainMissing(name: string, howToInstall: string): BenchError {
  return new BenchError(
    "toolchain_missing",
    `This project needs ${name}, which was not found.`,
    `${howToInstall} To use other tools, give their commands in benchwire.toml:\n${EXAMPLE_TABLES.firmware}`,
  );
}

export function installStatus(location: string | undefined, howToInstall: string): InstallStatus {
  return location ? { found: true, detail: location } : { found: false, detail: "not found", hint: howToInstall };
}

/** The addr2line that comes with a compiler: `avr-addr2line` for `avr-gcc`. */
export function addr2lineBeside(compiler: string | undefined): string[] {
  const beside = compiler?.replace(/-g(?:cc|\+\+)(\.exe)?$/, "-addr2line$1");
  return beside && beside !== compiler ? [beside] : [];
}

export function cmakeAddr2line(buildFolder: string): string[] {
  const program = cmakeCacheEntry(buildFolder, "CMAKE_ADDR2LINE");
  return program && !program.endsWith("-NOTFOUND") ? [program] : [];
}

export function notBuiltFor(target: string): BenchError {
  return invalidArgument(
    `The project was last built for another target than ${target}.`,
    `Build it for ${target} first.`,
  );
}
