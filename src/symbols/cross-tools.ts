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

/** A folder's entries, highest version first. Empty if the folder is missing. */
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

/**
 * The installed cross toolchains' `tool` for an ELF of this machine, such as arm-none-eabi-gdb. Best first. They are
 * looked for on the PATH, and where ESP-IDF and PlatformIO install theirs.
 */
export async function* findCrossTools(machine: number, tool: "addr2line" | "gdb"): AsyncGenerator<string> {
  const prefix = PREFIXES[machine];
  if (!prefix) return;
  for await (const folder of toolFolders()) {
    const names = await readdir(folder).catch(() => []);
    const name = names.find((file) => file.startsWith(prefix) && file.replace(/\.exe$/, "").endsWith(`-${tool}`));
    if (name) yield join(folder, name);
  }
}
