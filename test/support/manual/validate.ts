// Checks of the examples that are not run.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect } from "vitest";
import { CONFIG_FILE, readConfig } from "../../../src/bench/config.ts";
import { readArguments } from "../../../src/tools/arguments.ts";
import { GUARDED_TOOLS } from "../../../src/tools/table.ts";
import { EXECUTABLE, isolatedEnvironment } from "../client.ts";
import { tempDir } from "../scratch.ts";
import { callOf } from "./transcript.ts";

export function validateCall(request: string): void {
  const { tool, args } = callOf(request);
  const definition = GUARDED_TOOLS.find(({ name }) => name === tool);
  expect(definition, `the tool ${tool}`).toBeDefined();
  readArguments(definition.input, args, tool);
}

/** TOML is taken for benchwire.toml, unless it has steps or names another file. */
export function validateToml(text: string, file = CONFIG_FILE): void {
  const { step } = parse(text) as { step?: Record<string, unknown>[] };
  for (const { call, expect: _, pause_ms, ...args } of step ?? []) {
    const { input } = GUARDED_TOOLS.find(({ name }) => name === call);
    expect(Object.keys(input)).toEqual(expect.arrayContaining(Object.keys(args)));
  }
  if (step || !file.endsWith(CONFIG_FILE)) return;
  const path = join(tempDir(), CONFIG_FILE);
  writeFileSync(path, text);
  readConfig(path);
}

const helps = new Map<string, string>();

function helpOf(...command: string[]): string {
  const key = command.join(" ");
  const options = { encoding: "utf8", env: isolatedEnvironment() } as const;
  if (!helps.has(key)) helps.set(key, execFileSync(process.execPath, [EXECUTABLE, ...command, "--help"], options));
  return helps.get(key);
}

/** Each `benchwire` line of a script must have a command and long flags that the help lists. */
export function validateCommands(script: string): void {
  const unquoted = script.replaceAll("\\\n", " ").replace(/"[^"\n]*"|'[^'\n]*'| #.*/g, "");
  for (const [, command, rest] of unquoted.matchAll(/^(?:npx )?benchwire(?: ([a-z][\w-]*))?([^|&;\n]*)/gm)) {
    if (command) expect(helpOf()).toMatch(new RegExp(`^ +${command}\\b`, "m"));
    const help = helpOf() + (command ? helpOf(command) : "");
    for (const [, flag] of rest.matchAll(/ --(?:no-)?([\w-]+)/g))
      expect(help, `--${flag} of benchwire ${command ?? ""}`).toMatch(new RegExp(`--(no-)?${flag}(?![\\w-])`));
  }
}
