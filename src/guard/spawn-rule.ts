import { resolve } from "node:path";
import { splitCommand } from "../base/shell-words.ts";
import { Refusal } from "./refusal.ts";
import type { SpawnSection } from "./section.ts";

export interface Spawning {
  command: string[];
  cwd: string;
  env: Record<string, string>;
}

/** An entry is a program, or a program and its first arguments. Another file of the same name is another program. */
export function listsCommand(allow: string[], launch: Omit<Spawning, "env">, projectDir: string): boolean {
  const located = ([program = "", ...rest]: string[], base: string): string[] => [
    /[\\/]/.test(program) ? resolve(base, program) : program,
    ...rest,
  ];
  const command = located(launch.command, launch.cwd);
  return allow.some((entry) => located(splitCommand(entry), projectDir).every((word, at) => word === command[at]));
}

export function checkSpawn({ allow, env }: SpawnSection, launch: Spawning, projectDir: string): void {
  if (!listsCommand(allow, launch, projectDir)) {
    throw new Refusal(
      "denied",
      `A program could reach a guarded device by itself, so only these can be spawned: ${allow.join(", ") || "none"}.`,
      "Ask the user to add it to allow under [spawn] in benchwire.toml and restart the server.",
    );
  }
  const variable = Object.keys(launch.env).find((name) => !env.includes(name));
  if (variable === undefined) return;
  throw new Refusal(
    "denied",
    `Variables can make an allowed program run another, so ${variable} cannot be set.`,
    "Leave it out, or ask the user to add it to env under [spawn] in benchwire.toml and restart the server.",
  );
}
