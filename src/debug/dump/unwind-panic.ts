import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { codeOf, messageOf } from "../../base/errors.ts";
import type { CrashedFirmware } from "../../firmware/explain-crash.ts";
import type { CrashSighting } from "../../journal/events.ts";
import type { ResolvedFrame } from "../../symbols/backtrace.ts";
import type { ResolvedCrash } from "../../symbols/resolve.ts";
import { excerpt, type TextSource } from "../../text/excerpt.ts";
import { type DumpRequest, hasHash, withDump } from "./open-dump.ts";
import { coreOf, type Panic, parsePanic } from "./panic.ts";

export type GdbChoice = Pick<DumpRequest, "gdb" | "cwd">;

interface Unwound {
  frames: ResolvedFrame[];
  warnings: string[];
}

/** @limit Unwinding a panic with gdb. @past The backtrace has guesses. */
const TIMEOUT_MS = 20_000;
const MAX_PANIC_BYTES = 256 * 1024;
const MAX_CACHED = 16;

/** A board in a boot loop prints the same panic again and again. */
const cache = new Map<string, Promise<Unwound>>();

/** The registers and stack that a crash printed, if it is a RISC-V ESP32's and the journal still has it. */
export function printedPanic(output: TextSource, { from, to }: CrashSighting): Panic | undefined {
  return from < output.journal.start ? undefined : parsePanic(excerpt(output, "text", from, to, MAX_PANIC_BYTES).text);
}

async function unwind(panic: Panic, elf: string, choice: GdbChoice): Promise<Unwound> {
  const core = coreOf(panic);
  const { ino, size, ctimeMs } = await stat(elf);
  const key = JSON.stringify([
    elf,
    ino,
    size,
    ctimeMs,
    choice,
    panic.wildPc,
    createHash("sha256").update(core).digest("hex"),
  ]);
  const request = { ...choice, core, elf: async () => elf, wildPc: panic.wildPc };
  const unwound =
    cache.get(key) ??
    withDump({ ...request, signal: AbortSignal.timeout(TIMEOUT_MS) }, async ({ inspector }) => ({
      frames: await inspector.backtrace({ detailed: 0 }),
      warnings: [...inspector.warnings],
    }));
  cache.set(key, unwound);
  // A failure is not cached: the user may install gdb and ask again.
  unwound.catch(() => cache.delete(key));
  for (const oldest of cache.keys()) if (cache.size > MAX_CACHED) cache.delete(oldest);
  return structuredClone(await unwound);
}

function withWarnings(crash: ResolvedCrash, ...warnings: (string | undefined)[]): ResolvedCrash {
  const { warning: _old, ...rest } = crash;
  const warning = warnings.filter(Boolean).join(" ");
  return { ...rest, ...(warning && { warning }) };
}

/** Replaces the guesses in a RISC-V panic's backtrace with the frames that gdb unwinds. Never throws. */
export async function unwindPanic(
  output: TextSource,
  sighting: CrashSighting,
  { elf, runningHash }: CrashedFirmware,
  guessed: ResolvedCrash,
  choice: GdbChoice,
): Promise<ResolvedCrash> {
  const panic = printedPanic(output, sighting);
  if (!elf || !panic?.stack.length) return guessed;
  const hash = sighting.crash.elf_sha256 ?? runningHash;
  // `guessed` already warns of an ELF that is missing or another firmware's. Unwinding with it would only add errors.
  if (!(await hasHash(elf, hash ?? "").catch(() => false))) return guessed;
  try {
    const { frames, warnings } = await unwind(panic, elf, choice);
    const certain = frames.filter((frame) => !frame.guess);
    const [first] = frames;
    if (!certain.some((frame) => frame.line && frame.address !== first?.address) && warnings.length > 0)
      return withWarnings(guessed, guessed.warning, ...warnings);
    const backtrace = certain.map(({ address, ...frame }) => (frame.inlined ? frame : { ...frame, address }));
    // gdb cannot unwind through the chip's ROM, so the return addresses further up the stack are all there is.
    const seen = new Set(certain.map(({ function: name }) => name));
    const beyond = certain.at(-1)?.function && certain.length === frames.length ? [] : guessed.backtrace;
    const guesses = beyond.filter((frame) => frame.guess && !seen.has(frame.function));
    return withWarnings({ ...guessed, backtrace: [...backtrace, ...guesses] }, ...warnings);
  } catch (error) {
    const advice =
      codeOf(error) === "toolchain_missing"
        ? "Install riscv32-esp-elf-gdb or gdb-multiarch to unwind the stack in place of guessing."
        : `gdb did not unwind the stack (${messageOf(error).slice(0, 200)}). Install riscv32-esp-elf-gdb or gdb-multiarch.`;
    return withWarnings(guessed, guessed.warning, advice);
  }
}
