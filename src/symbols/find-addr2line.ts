import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { MACHINE } from "./elf.ts";

const PREFIXES: Record<number, string> = {
  [MACHINE.arm]: "arm-",
  [MACHINE.xtensa]: "xtensa-",
  [MACHINE.aarch64]: "aarch64-",
  [MACHINE.riscv]: "riscv",
};

/** Highest version first. Empty for a folder that is not there. */
async function namesIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names.sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
}

/** The `bin` of every folder that lies `depth` levels below `root`. */
async function* binsBelow(root: string, depth: number): AsyncGenerator<string> {
  if (depth === 0) yield join(root, "bin");
  else for (const name of await namesIn(root)) yield* binsBelow(join(root, name), depth - 1);
}

async function* toolFolders(): AsyncGenerator<string> {
  const { PATH = "", IDF_TOOLS_PATH, PLATFORMIO_CORE_DIR } = process.env;
  yield* PATH.split(delimiter).filter(Boolean);
  yield* binsBelow(join(IDF_TOOLS_PATH || join(homedir(), ".espressif"), "tools"), 3);
  yield* binsBelow(join(PLATFORMIO_CORE_DIR || join(homedir(), ".platformio"), "packages"), 1);
}

/** Programs to try for an ELF of this machine, best first. The host's own reads most of them too. */
export async function* findAddr2line(machine: number): AsyncGenerator<string> {
  const prefix = PREFIXES[machine];
  if (prefix) {
    for await (const folder of toolFolders()) {
      const names = await readdir(folder).catch(() => []);
      const name = names.find((file) => file.startsWith(prefix) && /-addr2line(?:\.exe)?$/.test(file));
      if (name) yield join(folder, name);
    }
  }
  yield* ["addr2line", "llvm-addr2line"];
}
