// One call of `debug` with `dump` or `core`.
import { open, readdir, readFile, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { EXAMPLE_LINES, EXAMPLE_TABLES } from "../../base/config-examples.ts";
import { BenchError, invalidArgument, limitExceeded } from "../../base/errors.ts";
import { resolveInside } from "../../base/paths.ts";
import { GdbError } from "../../board/gdb/session.ts";
import type { Output } from "../../connection/output.ts";
import { Wait } from "../../connection/wait/wait.ts";
import { crashedFirmware, explainCrash } from "../../firmware/explain-crash.ts";
import type { FirmwareProject } from "../../firmware/project.ts";
import { type Artifacts, requireElf } from "../../firmware/toolchain.ts";
import type { CrashSighting } from "../../journal/events.ts";
import { readBytes } from "../../journal/read-bytes.ts";
import { eventsNamed, type JournalReader, outputStartOf } from "../../journal/records.ts";
import { CORE_DUMP_END, CORE_DUMP_START, MAX_PRINTED_CORE_BYTES } from "../../text/core-dump.ts";
import { checkCommand } from "../caller-input.ts";
import { OUTPUT_CHARACTERS, printedBy } from "../commands.ts";
import { refusal, shorten } from "../inspector.ts";
import { listThreads } from "../look.ts";
import type { DebugRequest, DebugResult } from "../request.ts";
import { printValues } from "../values.ts";
import { unpackEspCore } from "./esp-core.ts";
import { type OpenDump, withDump } from "./open-dump.ts";
import { coreOf } from "./panic.ts";
import { type GdbChoice, printedPanic } from "./unwind-panic.ts";

export interface DumpOptions extends GdbChoice {
  stateDir: string;
  project(): Promise<FirmwareProject>;
  /** True if `commands` must not reach the host's shell or files. */
  onChipOnly: boolean;
  signal: AbortSignal;
}

const LIVE_ARGUMENTS = ["break", "watch", "condition", "reset", "step", "set", "hold"] as const;
/** @limit An ESP-IDF core file or log. @past Refused. */
const MAX_ESP_CORE_FILE_BYTES = 32 * 1024 * 1024;
const GDB_MS = 30_000;
/** 100 kB of base64 take nine seconds at 115200 baud. */
const PRINTING = { timeout_ms: 40_000, idle_ms: 500 };

function checkRequest(request: DebugRequest, onChipOnly: boolean): void {
  const live = LIVE_ARGUMENTS.find((name) => (Array.isArray(request[name]) ? request[name].length : request[name]));
  if (live) throw invalidArgument(`${live} needs a live board, and a dump cannot run or change.`, `Leave out ${live}.`);
  for (const command of request.commands ?? []) checkCommand(command, onChipOnly);
}

async function examine({ inspector }: OpenDump, request: DebugRequest): Promise<DebugResult> {
  const { print = [], commands = [] } = request;
  const result: DebugResult = { state: "dump", backtrace: await inspector.backtrace() };
  let output = "";
  for (const command of commands) {
    const printed = await inspector.gdb.console(command).catch(refusal);
    output += printedBy(printed);
    if (printed instanceof GdbError) break;
  }
  if (output) result.output = shorten(output.trimEnd(), OUTPUT_CHARACTERS);
  if (print.length > 0) result.values = await printValues(inspector, print);
  if (request.threads) result.threads = await listThreads(inspector);
  return { ...result, warning: [...inspector.warnings].join(" ") || undefined };
}

/** A dump's `commands` could run for ever, and no board's timeout ends them. */
async function inTime<T>(
  request: DebugRequest,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limitMs = Math.max(GDB_MS, request.timeout_ms ?? 0);
  const timeout = AbortSignal.timeout(limitMs);
  return work(AbortSignal.any([signal, timeout])).catch((error: unknown) => {
    if (signal.aborted || !timeout.aborted) throw error;
    throw new BenchError("gdb_failed", `gdb was still busy after ${limitMs / 1000} s.`, "Raise `timeout_ms`.");
  });
}

/** The copy that a flash kept of the ELF with this hash. */
async function keptElf(stateDir: string, hash: string | undefined): Promise<string | undefined> {
  const folder = join(stateDir, "elf");
  const paths = hash ? await readdir(folder, { recursive: true }).catch(() => []) : [];
  const kept = paths.find((path) => basename(path).startsWith(hash ?? "") && path.endsWith(".elf"));
  return kept && join(folder, kept);
}

/** An ELF core file is left to gdb, however large. */
async function coreAt(path: string): Promise<string | Buffer> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) throw invalidArgument(`${path} is not a file.`, "Give a core file's path in the project.");
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(4), 0, 4, 0).finally(() => file.close());
  if (buffer.toString("latin1") === "\x7fELF") return path;
  if (stats.size <= MAX_ESP_CORE_FILE_BYTES) return unpackEspCore(await readFile(path));
  throw limitExceeded(`${path} is no ELF core file, and is larger than 32 MiB.`, "Cut the core dump out of it.");
}

export async function inspectCore(given: string, request: DebugRequest, options: DumpOptions): Promise<DebugResult> {
  checkRequest(request, options.onChipOnly);
  const path = resolveInside(options.cwd, given);
  const core = await coreAt(path);
  const built = await options
    .project()
    .then((project) => project.artifacts())
    .catch((): Artifacts => ({}));
  let elfPath = "";
  const elf = async (hash: string | undefined): Promise<string> => {
    elfPath = (await keptElf(options.stateDir, hash)) ?? requireElf(built);
    return elfPath;
  };
  return inTime(request, options.signal, (signal) =>
    withDump({ ...options, gdb: options.gdb ?? built.probe?.gdb, core, elf, signal }, async (dump) => {
      if (!dump.elfChecked && (await stat(elfPath)).mtimeMs > (await stat(path)).mtimeMs)
        dump.inspector.warnings.add(`${basename(elfPath)} was built after this dump, and may be other firmware.`);
      return { ...(await examine(dump, request)), reason: dump.facts.reason };
    }),
  );
}

/** The newest crash that was printed, and where the next boot's output begins if there was one. */
function lastPrinted(journal: JournalReader): { sighting: CrashSighting; nextBoot?: number } {
  const starts: number[] = [];
  for (const record of eventsNamed(journal, "crash", "boot", "open")) {
    if (record.event !== "crash") starts.push(outputStartOf(record));
    else if (record.detail.crash.kind !== "boot_loop" && record.detail.from < record.detail.to)
      return { sighting: record.detail, nextBoot: starts.findLast((start) => start > record.detail.from) };
  }
  throw new BenchError(
    "no_crash",
    `${journal.name} has printed no crash.`,
    `Leave out \`dump\` to look at the live board. If it prints crashes in a format of its own, add that to benchwire.toml (see benchwire://docs/guides/crashes.md):\n${EXAMPLE_TABLES.crash}`,
  );
}

/** The text of the core dump that followed a crash. It waits for one that is still being printed. */
async function printedCore(
  output: Output,
  from: number,
  nextBoot: number | undefined,
  signal: AbortSignal,
): Promise<Buffer | undefined> {
  if (nextBoot === undefined && output.state === "open") {
    const wait = await Wait.prepare({ until: [CORE_DUMP_END, "Rebooting...", "CPU halted."], ...PRINTING });
    await wait.run(output, { from, signal, stopOnCrash: false });
  }
  const { journal } = output;
  const bytes = readBytes(journal, from, Math.min(nextBoot ?? journal.end, from + MAX_PRINTED_CORE_BYTES));
  const start = bytes.indexOf(CORE_DUMP_START);
  const end = bytes.indexOf(CORE_DUMP_END, start);
  return start < 0 ? undefined : bytes.subarray(start, end < 0 ? undefined : end);
}

/**
 * Uses the kept ELF whose hash the dump names, or else the one that was flashed before the crash. It touches no board,
 * so the connection may be closed.
 */
export async function inspectLastCrash(
  output: Output,
  request: DebugRequest,
  options: DumpOptions,
): Promise<DebugResult> {
  checkRequest(request, options.onChipOnly);
  const { sighting, nextBoot } = lastPrinted(output.journal);
  const firmware = await crashedFirmware(output.journal, sighting, options.stateDir, options.project);
  const printed = await explainCrash(sighting, firmware);
  const panic = printedPanic(output, sighting);
  const text = await printedCore(output, sighting.from, nextBoot, options.signal);
  let core = panic && coreOf(panic);
  let damage: string | undefined;
  try {
    if (text) core = unpackEspCore(text);
  } catch (error) {
    if (!(error instanceof BenchError)) throw error;
    damage = `${error.message} ${error.hint}`;
  }
  if (!core) {
    const lacking =
      sighting.from < output.journal.start
        ? "The journal no longer has this crash's text, so gdb cannot look into it."
        : "This crash printed no registers and stack that gdb can read. ESP-IDF does with CONFIG_ESP_COREDUMP_ENABLE_TO_UART.";
    const values = request.print?.map((expression) => [expression, "error: the dump does not hold it"]);
    return { state: "dump", crash: printed, values: values && Object.fromEntries(values), warning: damage ?? lacking };
  }

  const printedHash = sighting.crash.elf_sha256 ?? sighting.running_hash;
  const elf = async (hash = printedHash): Promise<string> => {
    const path = (await keptElf(options.stateDir, hash)) ?? firmware.elf;
    if (path) return path;
    const cause = firmware.gone ? "The ELF that was flashed then is no longer kept." : "No ELF is known.";
    throw new BenchError("no_elf", cause, `Use \`flash\`, or set ${EXAMPLE_LINES.elf}, and crash it again.`);
  };
  const wildPc = text && !damage ? undefined : panic?.wildPc;
  const source = { ...options, core, elf, printedHash, wildPc };
  const { backtrace = [], ...result } = await inTime(request, options.signal, (signal) =>
    withDump({ ...source, signal }, (dump) => {
      if (damage) dump.inspector.warnings.add(`${damage} Only the panic's registers and stack were read.`);
      if (Number(wildPc) && (request.print || request.commands))
        dump.inspector.warnings.add(`gdb shows $pc as 0, but it was ${wildPc}.`);
      return examine(dump, request);
    }),
  );
  return { ...result, crash: { ...printed, backtrace, warning: undefined } };
}
