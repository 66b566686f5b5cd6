// Finds the boards that stand still, halted by `debug` or in a fault, and where they stand.
import { messageOf } from "../base/errors.ts";
import type { Bench } from "../bench/bench.ts";
import type { Board } from "../board/board.ts";
import type { Connection } from "../connection/connection.ts";
import { isHeld } from "../debug/holds.ts";
import { crashedFirmware } from "../firmware/explain-crash.ts";
import type { CrashSighting } from "../journal/events.ts";
import { type EventRecord, eventsNamed } from "../journal/records.ts";
import { asPrinted, type ResolvedFrame } from "../symbols/backtrace.ts";
import { readSourceLines } from "../symbols/source-lines.ts";
import { crashReport } from "../tools/results.ts";
import type { Workspace } from "../tools/tool.ts";
import type { Recovery, Stop } from "./work-views.ts";

const CONTEXT_LINES = 2;
const LINE_CHARACTERS = 240;

const HALT_REASONS: Record<string, string> = {
  break: "At a breakpoint",
  watch: "At a watchpoint",
  step: "After a step",
  crash: "In a fault",
  timeout: "Where it was when the wait ran out",
};

/** Why a board stands still. A core can be held while it is in a fault. */
interface Standstill {
  at: number;
  halt: EventRecord<"halt"> | undefined;
  sighting: CrashSighting | undefined;
}

/** Unix time in milliseconds. A silent fault has no bytes whose time could be asked for, so its event's is taken. */
export function crashTime({ journal }: Connection, { from, to }: CrashSighting): number | undefined {
  const [stamp] = from === to ? eventsNamed(journal, "crash") : [journal.stampAt(from)];
  return stamp && stamp.wallUs / 1000;
}

export async function standstillOf(board: Board): Promise<Standstill | undefined> {
  const { connection } = board;
  // A held core also runs, while a `debug` call takes it to its next stop.
  const [last] = (await isHeld(board)) ? eventsNamed(connection.journal, "halt", "resume") : [];
  const halt = last?.event === "halt" && last.offset >= connection.start ? last : undefined;
  // A board that is unplugged or being flashed may have left its fault.
  const present = connection.state === "open" || connection.state === "exited";
  // A core that the debugger found outside a fault has left it too.
  const sighting = present && (!halt || halt.detail.stop === "crash") ? connection.standingCrash : undefined;
  const at = halt ? halt.wallUs / 1000 : sighting && crashTime(connection, sighting);
  return at === undefined ? undefined : { at, halt, sighting };
}

/** A person may do what the bench lets an agent do. */
export function recoveriesOf({ readOnly, tools }: Bench, { halt, sighting }: Standstill): Recovery[] {
  const offers = (tool: string): boolean => !readOnly && tools.some(({ name }) => name === tool);
  return [
    ...(halt && offers("debug") ? ["resume" as const] : []),
    ...(sighting && offers("reset") ? ["reset" as const] : []),
  ];
}

/** The source of the innermost frame that has any. Files in `printed` are not read: a device must not choose them. */
async function sourceOf(
  backtrace: ResolvedFrame[],
  elf: string | undefined,
  printed: (string | undefined)[] = [],
): Promise<Pick<Stop, "source" | "warning">> {
  for (const [frame, { file, line }] of backtrace.entries()) {
    if (!elf || !file || !line || printed.includes(file)) continue;
    const { lines, warning } = await readSourceLines(file, elf);
    if (warning) return { warning };
    if (!lines || line > lines.length) continue;
    const firstLine = Math.max(1, line - CONTEXT_LINES);
    const shown = lines.slice(firstLine - 1, line + CONTEXT_LINES).map((text) => text.slice(0, LINE_CHARACTERS));
    return { source: { frame, firstLine, lines: shown } };
  }
  return {};
}

/** What takes time to find out: a dump's functions and lines, and the source. */
async function resolved(workspace: Workspace, board: Board, { halt, sighting }: Standstill): Promise<Partial<Stop>> {
  const { connection } = board;
  if (!sighting) {
    const { findFirmware, requireDebugAccess } = await import("../debug/debugger.ts");
    const firmware = await findFirmware(board, await requireDebugAccess(board));
    return sourceOf(halt?.detail.backtrace ?? [], firmware?.path);
  }
  const { backtrace, warning } = await crashReport(workspace, connection, sighting);
  const { elf } = await crashedFirmware(connection.journal, sighting, workspace.stateDir, () => board.project());
  const { frames, unwound } = sighting.crash;
  const source = await sourceOf(backtrace, elf, unwound ? [] : frames.map(({ file }) => file));
  return { backtrace, ...source, warning: [warning, source.warning].filter(Boolean).join(" ") };
}

function asJournalled({ halt, sighting }: Standstill): Omit<Stop, "connection" | "at" | "recoveries"> {
  if (!sighting) {
    const { stop = "", backtrace = [] } = halt?.detail ?? {};
    return { state: "halted", reason: HALT_REASONS[stop] ?? "Interrupted", backtrace };
  }
  const { reason, task, fault_address, frames } = sighting.crash;
  const state = sighting.from === sighting.to ? "faulted" : "crashed";
  return { state, reason, task, fault_address, backtrace: frames.map(asPrinted) };
}

/** Lists a bench's stops without waiting for addr2line or gdb, which would hold up the approvals that are sent with them. */
export class Stops {
  private readonly bench: Bench;
  private readonly details = new WeakMap<Board, { at: number; found?: Partial<Stop> }>();

  constructor(bench: Bench) {
    this.bench = bench;
  }

  /** `again` is called when more is known of one of them. */
  async list(again: () => void): Promise<Stop[]> {
    const byChip = new Map<object, Stop>();
    for (const board of this.bench.workspace.boards.all()) {
      const standstill = await standstillOf(board);
      if (!standstill) continue;
      // Each console of a chip has that chip's halts and faults.
      const chip = (await board.debugAccess().catch(() => undefined))?.lock ?? board;
      if (byChip.has(chip)) continue;
      byChip.set(chip, {
        connection: board.connection.name,
        at: standstill.at,
        recoveries: recoveriesOf(this.bench, standstill),
        ...asJournalled(standstill),
        ...this.detailsOf(board, standstill, again),
      });
    }
    return [...byChip.values()];
  }

  private detailsOf(board: Board, standstill: Standstill, again: () => void): Partial<Stop> | undefined {
    const known = this.details.get(board);
    if (known?.at === standstill.at) return known.found;
    const entry: NonNullable<typeof known> = { at: standstill.at };
    this.details.set(board, entry);
    void resolved(this.bench.workspace, board, standstill)
      .catch((error: unknown) => ({ warning: messageOf(error) }))
      .then((found) => {
        entry.found = found;
        again();
      });
    return undefined;
  }
}
