import { open, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { EXAMPLE_LINES } from "../base/config-examples.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Crash } from "../journal/crash.ts";
import { addr2line, findAddr2line, type SourceLocation } from "./addr2line.ts";
import { asPrinted, assemble, planLookups, type ResolvedFrame } from "./backtrace.ts";
import { Elf, sha256Of } from "./elf.ts";

export interface ResolveOptions {
  elf?: string;
  /** The addr2line programs to try first, best first. */
  addr2line?: string[];
  /** The hash that the board logged at boot. A hash in the dump itself is preferred. */
  runningHash?: string;
}

/** A crash, with its addresses resolved against the ELF that was flashed. @shared Crash */
export interface ResolvedCrash extends Pick<Crash, "kind" | "reason" | "survived" | "task" | "core" | "fault_address"> {
  /** The calls, innermost first. */
  backtrace: ResolvedFrame[];
  /** Why the backtrace is unresolved, or may be wrong. */
  warning?: string;
}

interface Decoded {
  backtrace: ResolvedFrame[];
  warnings: string[];
}

/** @limit Frames of a crash, with inlined ones. @past Left out. */
const MAX_RESOLVED_FRAMES = 48;
const MAX_CACHED = 64;

/** Decoded crashes are cached, because a board in a boot loop prints the same one again and again. */
const cache = new Map<string, Promise<Decoded>>();

/** Turns a dump's addresses into functions and lines. It never throws, and reports problems in `warning`. */
export async function resolveCrash(crash: Crash, options: ResolveOptions): Promise<ResolvedCrash> {
  const {
    frames,
    stack_words: _words,
    elf_sha256: _hash,
    backtrace_corrupted: corrupted,
    unwound: _unwound,
    ...facts
  } = crash;
  const { backtrace, warnings } = await decodeCached(crash, options).catch((error: unknown) => {
    const cause = codeOf(error) === "ENOENT" ? "it does not exist. Build the project" : messageOf(error);
    return { backtrace: frames.map(asPrinted), warnings: [`Not resolved against ${options.elf}: ${cause}.`] };
  });
  const corruption = corrupted ? ["The board found its stack corrupted, so the backtrace stops early."] : [];
  const warning = [...(crash.warning ? [crash.warning] : []), ...warnings, ...corruption].join(" ");
  return { ...facts, backtrace: structuredClone(backtrace.slice(0, MAX_RESOLVED_FRAMES)), ...(warning && { warning }) };
}

function hasAddresses(crash: Crash): boolean {
  return crash.frames.some((frame) => frame.address) || Boolean(crash.stack_words?.length);
}

async function decodeCached(crash: Crash, options: ResolveOptions): Promise<Decoded> {
  const printed = crash.frames.map(asPrinted);
  if (crash.unwound) return { backtrace: printed, warnings: [] };
  if (!options.elf) {
    const hint = `No ELF is known, so addresses are not resolved. Use \`flash\`, or set ${EXAMPLE_LINES.elf}.`;
    return { backtrace: printed, warnings: hasAddresses(crash) ? [hint] : [] };
  }
  if (!hasAddresses(crash) && !crash.frames.some((frame) => frame.offset)) return { backtrace: printed, warnings: [] };

  const path = resolve(options.elf);
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a file");
  const runningHash = crash.elf_sha256 ?? options.runningHash;
  const version = [stats.ino, stats.size, stats.ctimeMs];
  const key = JSON.stringify([path, version, options.addr2line, runningHash, crash.frames, crash.stack_words]);
  let decoded = cache.get(key);
  if (!decoded) {
    decoded = decode(crash, path, options.addr2line ?? [], runningHash);
    cache.set(key, decoded);
    // A failure is not cached: the user may install the missing tool and ask again.
    decoded.catch(() => cache.delete(key));
    for (const oldest of cache.keys()) if (cache.size > MAX_CACHED) cache.delete(oldest);
  }
  return decoded;
}

async function decode(crash: Crash, path: string, preferred: string[], runningHash?: string): Promise<Decoded> {
  const warnings: string[] = [];
  const hash = runningHash && (await sha256Of(path)).slice(0, runningHash.length);
  if (hash !== runningHash?.toLowerCase()) {
    warnings.push(
      `The board is not running this ELF (its SHA-256 starts ${runningHash}, that of ${path} ${hash}), ` +
        "so functions and lines may be wrong. Flash again.",
    );
  }

  const file = await open(path);
  try {
    const elf = await Elf.read(file);
    const lookups = await planLookups(crash, elf);
    const targets = lookups.flatMap(({ target }) => target ?? []);
    const locations = targets.length > 0 ? await lookUp(targets, path, elf.machine, preferred, warnings) : [];
    if (targets.length === 0 && hasAddresses(crash)) warnings.push(`None of the addresses is code in ${path}.`);
    if (targets.length > 0 && !locations.flat().some((location) => location.line)) {
      warnings.push(`${path} has no line numbers for these addresses. Build with -g, and do not strip it.`);
    }
    const locationsAt = new Map(targets.map((target, index) => [target, locations[index] ?? []]));
    return { backtrace: assemble(lookups, locationsAt), warnings };
  } finally {
    await file.close();
  }
}

async function lookUp(
  targets: bigint[],
  path: string,
  machine: number,
  preferred: string[],
  warnings: string[],
): Promise<SourceLocation[][]> {
  let withoutLines: SourceLocation[][] | undefined;
  const failures: string[] = [];
  for (const program of preferred) {
    try {
      const locations = await addr2line(program, path, targets);
      if (locations.flat().some((location) => location.line)) return locations;
      withoutLines ??= locations;
    } catch (error) {
      failures.push(failureOf(program, error));
    }
  }
  if (withoutLines) return withoutLines;
  if (failures[0]) warnings.push(`${failures[0]}, so another addr2line was used.`);
  let failure = "no addr2line was found";
  for await (const program of findAddr2line(machine)) {
    try {
      const locations = await addr2line(program, path, targets);
      if (locations.flat().some((location) => location.line)) return locations;
      // An old toolchain cannot read a newer one's debug information, and says so only on stderr.
      withoutLines ??= locations;
    } catch (error) {
      if (codeOf(error) !== "ENOENT") failure = failureOf(program, error);
    }
  }
  if (withoutLines) return withoutLines;
  throw new Error(`${failure}. Install the toolchain or binutils, or set ${EXAMPLE_LINES.addr2line}`);
}

function failureOf(program: string, error: unknown): string {
  if (codeOf(error) === "ENOENT") return `${program} was not found`;
  const reason = messageOf(error).trim().split("\n").at(-1)?.slice(0, 200);
  return `${program} failed (${reason})`;
}
