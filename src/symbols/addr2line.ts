import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { markDescendants } from "../base/descendants.ts";
import { findCrossTools } from "./cross-tools.ts";

export interface SourceLocation {
  function?: string;
  file?: string;
  line?: number;
}

/** @limit One run of `addr2line`. @past It is ended. */
const TIMEOUT_MS = 20_000;

/** For each address, its source location and then those of the calls that it was inlined into. Empty if unknown. */
export async function addr2line(program: string, elf: string, addresses: bigint[]): Promise<SourceLocation[][]> {
  const hex = addresses.map((address) => `0x${address.toString(16)}`);
  markDescendants();
  const run = promisify(execFile)(program, ["-a", "-f", "-i", "-C", "-e", elf, ...hex], {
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

/** The addr2line programs to try for this architecture, best first. The host's own comes last, and reads most ELFs. */
export async function* findAddr2line(machine: number): AsyncGenerator<string> {
  yield* findCrossTools(machine, "addr2line");
  yield* ["addr2line", "llvm-addr2line"];
}
