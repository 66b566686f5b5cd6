import { execFile } from "node:child_process";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { markDescendants } from "../base/descendants.ts";
import { MACHINE } from "./elf.ts";

export interface SourceLocation {
  function?: string;
  file?: string;
  line?: number;
}

const TIMEOUT_MS = 20_000;

/** For each address, its source location and then those of the calls that it was inlined into. Empty if unknown. */
export async function addr2line(command: string[], elf: string, addresses: bigint[]): Promise<SourceLocation[][]> {
  const [program = "", ...options] = command;
  const hex = addresses.map((address) => `0x${address.toString(16)}`);
  markDescendants();
  const run = promisify(execFile)(program, [...options, "-a", "-f", "-i", "-C", "-e", elf, ...hex], {
    timeout: TIMEOUT_MS,
    windowsHide: true,
  });
  run.child.stdin?.end();
  const answers = (await run).stdout.split(/^0x[0-9a-f]+\r?\n/m).slice(1);
  if (answers.length !== addresses.length) throw new Error("its output is not that of addr2line");
  return answers.map(locationsIn);
}

function locationsIn(answer: string): SourceLocation[] {
  const locations: SourceLocation[] = [];
  for (const [, name, where = ""] of answer.matchAll(/(.+)\r?\n(.+)/g)) {
    const [, file, line] = /^(.+):([1-9]\d*)(?: \(discriminator \d+\))?$/.exec(where) ?? [];
    const location: SourceLocation = {
      ...(name !== "??" && { function: name }),
      ...(file && { file, line: Number(line) }),
    };
    if (location.function || location.file) locations.push(location);
  }
  return locations;
}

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

/** The addr2line programs to try for this architecture, best first. The host's own comes last, and reads most ELFs. */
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
