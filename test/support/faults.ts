import { readFileSync } from "node:fs";
import { resolve } from "node:path";

/** The benchmarks bundle this file, so it cannot find the rigs from its own URL. */
const rigFile = (name: string): string => resolve("test/rigs", name);

export const FOR_STM32 = ["-DSTM32", "-Wl,-Ttext=0x08000000"];

/** A benchwire.toml that builds test/rigs/cm-faults.c. Later flags win. */
export function faultsToml(flags: string[] = [], more = ""): string {
  const compiler = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Og", "-g", "-nostdlib"];
  const build = [...compiler, "-T", rigFile("cm-demo.ld"), rigFile("cm-faults.c"), ...flags, "-o", "app.elf"];
  return `[firmware]\nbuild = ${JSON.stringify(build)}\nelf = "app.elf"\n${more}`;
}

/** The number of the line of cm-faults.c that has this text. */
export function faultLine(text: string): number {
  const lines = readFileSync(rigFile("cm-faults.c"), "utf8").split("\n");
  return lines.findIndex((line) => line.includes(text)) + 1;
}
