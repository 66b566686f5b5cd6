import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { demoCommand } from "./probe.ts";

/** The benchmarks bundle this file, so it cannot find the rigs from its own URL. */
const BUGS = resolve("test/rigs/cm-bugs.c");

export const STM32 = "qemu://stm32vldiscovery";

/** The command that builds test/rigs/cm-bugs.c as `elf`. Later flags win. */
export function bugsCommand(elf: string, ...flags: string[]): string[] {
  return demoCommand(elf, "bugs boot", "-Og", "-g3", ...flags).map((word) =>
    word.endsWith("cm-demo.c") ? BUGS : word,
  );
}

export function bugsToml(more = "", ...flags: string[]): string {
  return `[firmware]\nbuild = ${JSON.stringify(bugsCommand("app.elf", ...flags))}\nelf = "app.elf"\n${more}`;
}

/** The number of the line of cm-bugs.c that has this text. */
export function lineOf(text: string): number {
  return (
    readFileSync(BUGS, "utf8")
      .split("\n")
      .findIndex((line) => line.includes(text)) + 1
  );
}
