import { invalidArgument } from "../base/errors.ts";
import type { Board } from "../board/board.ts";
import { Connection } from "../connection/connection.ts";
import type { Output } from "../connection/output.ts";
import type { DumpOptions } from "../debug/dump/inspect.ts";
import { type DebugRequest, type DebugResult, STEPS } from "../debug/request.ts";
import { excerpt } from "../text/excerpt.ts";
import { choice, flag, list, text } from "./arguments.ts";
import { connection, milliseconds } from "./shared-arguments.ts";
import { defineTool, type Reply, readOnlyRefusal, type Workspace } from "./tool.ts";

/** @limit Items in a list of `debug`. @past Refused. */
const ITEMS = 16;
const TEXT_BYTES = 1000;

const items = (description?: string): ReturnType<typeof list<string>> =>
  list(text(undefined, 1000), ITEMS, description);

/** Programs beside the only board, and several consoles of one board, are no ambiguity. */
async function boardToDebug({ boards }: Workspace, name: string | undefined): Promise<Board> {
  return (name === undefined && (await boards.findToFlash({}, undefined))) || boards.get(name, "be debugged");
}

/** A password that was typed at the console may still lie in the firmware's buffers. */
function concealed(result: DebugResult, on: Connection): DebugResult {
  const conceal = (_name: string, value: unknown): unknown =>
    typeof value === "string" ? on.conceal(Buffer.from(value)).toString() : value;
  return JSON.parse(JSON.stringify(result, conceal));
}

async function debugDump(
  { connection: name, dump, core, ...request }: DebugRequest & { connection?: string; dump?: boolean; core?: string },
  workspace: Workspace,
  { onChipOnly, signal }: { onChipOnly: boolean; signal: AbortSignal },
): Promise<Reply<DebugResult>> {
  if (dump && core !== undefined) throw invalidArgument("Both dump and core were given.", "Give one of them.");
  const { inspectCore, inspectLastCrash } = await import("../debug/dump/inspect.ts");
  const { projectDir: cwd, stateDir, gdb } = workspace;
  const optionsFor = (about: Output | undefined): DumpOptions => {
    const folder = about && workspace.boards.of(about)?.firmware?.project;
    return { cwd, stateDir, gdb, onChipOnly, signal, project: () => workspace.firmware(folder) };
  };
  if (core !== undefined) {
    const named = name === undefined ? undefined : workspace.connections.output(name);
    return { fields: await inspectCore(core, request, optionsFor(named)) };
  }
  const about = workspace.connections.output(name);
  const result = await inspectLastCrash(about, request, optionsFor(about));
  return { fields: about instanceof Connection ? concealed(result, about) : result, about };
}

/**
 * The arguments act in this order: `reset`, `break` and `watch`, `step`, `set`, `commands`, `print`. gdb is connected
 * only during a call or a hold, and runs no `.gdbinit`. A probe's gdb server listens on 127.0.0.1, where other users of
 * this computer can reach it. With `rtt://` open, OpenOCD's does so until that connection closes.
 *
 * On a guarded board it is a dry run unless `permit` has `debug`, which lets `set` bypass every setpoint. Under
 * `--read-only`, only `dump` and `core` work. Behind a probe only 4 kB of the ELF are compared with the chip, so a
 * changed constant can go unnoticed. Its `reset` needs `reset` in `permit` too. A command or assignment that locks a
 * chip always needs a person, as far as it names the command or the address.
 */
export const debugTool = defineTool({
  name: "debug",
  description:
    "Halt a qemu:// or probe board with gdb, return the backtrace, and let it run on. With no argument: where is it, and why?",
  effect: "device",
  looksWhenReadOnly: true,
  dryRun: "guarded",
  input: {
    connection,
    /**
     * An SVD name such as `DMA.CH[2].CTRL` stands alone: `USART1.SR & 32` goes to gdb as C. A C variable wins over a
     * peripheral of the same name. Naming a data register reads it, with a warning.
     */
    print: items("C expressions, or SVD names such as USART1.SR"),
    break: items("First run to a function or file:line"),
    watch: items("First run until one of these values changes"),
    condition: text("C condition for break or watch", 1000),
    /** The breakpoints are in place by then, and a `watch` begins at `main`. */
    reset: flag("Restart first"),
    /** Takes one step in the source: into a call, over it, or out of this function. */
    step: choice(STEPS, "Stays halted"),
    /**
     * An SVD register or field takes `=`, `|=`, `&=` and `^=`, and a field its named values. The other fields of a
     * write-only register get their reset values.
     */
    set: items('At the stop, such as "gain = 3"'),
    /**
     * They run up to the first that fails. `gcore FILE` saves a core file, without a Cortex-M's fault status. While a
     * guard exists or `spawn` is not offered, only commands that act on the chip are taken.
     */
    commands: items("gdb commands, at the stop"),
    threads: flag("List RTOS tasks"),
    /** `flash`, `reset`, `close` and the client's leaving also let the core run. */
    hold: flag("Stay halted until a debug without it"),
    /** Memory that the dump lacks gives an error. `frame 2` in `commands` chooses the frame for `print`. */
    dump: flag("Inspect the last printed crash or core dump; needs no probe"),
    /**
     * An ELF core file, or ESP-IDF's core dump in its ELF format: raw, in base64 or within a log. An Xtensa ESP32's
     * needs that chip's own gdb.
     */
    core: text("Inspect this core file"),
    /** How long to run towards `break` or `watch`. Default 10000. */
    timeout_ms: milliseconds(),
    /** After this long, return a job. Default 45000. */
    wait_ms: milliseconds(),
  },
  async run(args, { workspace, session, caller, signal }): Promise<Reply<DebugResult>> {
    const onChipOnly = workspace.policy.guards.length > 0 || !session.offers("spawn");
    if (args.dump || args.core !== undefined) return debugDump(args, workspace, { onChipOnly, signal });
    if (session.readOnly) throw readOnlyRefusal("halt a live board. `dump` and `core` work");
    const board = await boardToDebug(workspace, args.connection);
    const about = board.connection;
    const from = about.journal.end;
    const { look } = await import("../debug/look.ts");
    const { result, sighting } = await look(board, args, { signal, onChipOnly, callerLeft: session.ended });
    if (about.state === "closed") return { fields: result, about };
    const next = about.journal.end;
    const { text: printed } = excerpt(about, "text", from, next, TEXT_BYTES);
    // The cursor passes only over what this reply shows, so a later `read` loses nothing.
    const shownWhole = caller.cursor(about) === from && next - from <= TEXT_BYTES;
    return {
      fields: { ...concealed(result, about), text: printed || undefined },
      about,
      sighting,
      read: shownWhole ? { reader: caller, next } : undefined,
    };
  },
});
