import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { markDescendants } from "../base/descendants.ts";

export interface Place {
  function?: string;
  file?: string;
  line?: number;
}

const TIMEOUT_MS = 20_000;

/** For each address, its place and then those that it was inlined into. Empty where nothing is known. */
export async function addr2line(command: string[], elf: string, addresses: bigint[]): Promise<Place[][]> {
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
  return answers.map(placesOf);
}

function placesOf(answer: string): Place[] {
  const places: Place[] = [];
  for (const [, name, where = ""] of answer.matchAll(/(.+)\r?\n(.+)/g)) {
    const [, file, line] = /^(.+):([1-9]\d*)(?: \(discriminator \d+\))?$/.exec(where) ?? [];
    const place: Place = { ...(name !== "??" && { function: name }), ...(file && { file, line: Number(line) }) };
    if (place.function || place.file) places.push(place);
  }
  return places;
}
