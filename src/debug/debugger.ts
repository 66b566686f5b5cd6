import { open } from "node:fs/promises";
import { EXAMPLE_LINES, EXAMPLE_TABLES } from "../base/config-examples.ts";
import { BenchError, messageOf, unsupported } from "../base/errors.ts";
import type { Board } from "../board/board.ts";
import type { DebugAccess, DebugLock } from "../board/debug-access.ts";
import { findGdb } from "../board/gdb/find-gdb.ts";
import { GdbSession } from "../board/gdb/session.ts";
import type { PortConnection } from "../connection/port/port-connection.ts";
import { runningElf } from "../firmware/explain-crash.ts";
import { Elf } from "../symbols/elf.ts";
import { Attachment, PATIENCE_MS } from "./attachment.ts";
import { heldChips } from "./holds.ts";
import { INSPECTOR_SETTINGS, Inspector } from "./inspector.ts";

/** gdb stays loaded between calls, unconnected, since reading the symbols takes most of a first call. */
const IDLE_GDB_MS = 600_000;
const RESCUE_MS = 15_000;

const LIVE_SETTINGS = ["mi-async on", "confirm off", "remotetimeout 20", "unwindonsignal on"];

export interface Firmware {
  path: string;
  /** The ELF's e_machine. */
  machine: number;
  modifiedMs: number;
}

/** A halted core, for the length of one call. */
export interface Halted {
  attachment: Attachment;
  inspector: Inspector;
  access: DebugAccess;
  /** Undefined if no ELF is known. */
  firmware: Firmware | undefined;
  /** True if an earlier call left the core halted. */
  wasHeld: boolean;
  /** Also aborts when a flash, a reset or a close takes the chip. */
  signal: AbortSignal;
  /** Leaves the core halted when the work ends well, but no longer than until `callerLeft` aborts. */
  hold(callerLeft?: AbortSignal): void;
  /** Says that gdb's settings may have been changed, so that the next attachment gets a new gdb. */
  spoil(): void;
}

export async function requireDebugAccess(board: Board): Promise<DebugAccess> {
  const access = await board.debugAccess();
  if (access) return access;
  if (!board.mayHaveDebugger) {
    throw unsupported(
      `${board.connection.address.port} has no debugger.`,
      "Have the firmware print what you need to see. `debug` works on qemu://MACHINE, and on a board with a probe.",
    );
  }
  throw unsupported(
    `${board.connection.name} has no debug probe.`,
    `Run the firmware on qemu://MACHINE, or add OpenOCD's files for your probe and chip to benchwire.toml (see benchwire://docs/guides/probes.md):\n${EXAMPLE_TABLES.probe}`,
  );
}

/** The ELF that the board runs, as far as is known: the one last flashed, or else the project's. */
export async function findFirmware(board: Board, access: DebugAccess): Promise<Firmware | undefined> {
  const built = async (): Promise<string | undefined> =>
    (await (await board.project()).artifacts(board.firmware?.target)).elf;
  for (const find of [async () => access.elf, async () => runningElf(board.connection.journal), built]) {
    const path = await find().catch(() => undefined);
    const file = path && (await open(path).catch(() => undefined));
    if (!file) continue;
    try {
      return { path, machine: (await Elf.read(file)).machine, modifiedMs: (await file.stat()).mtimeMs };
    } catch (error) {
      const hint = `Build again, or set ${EXAMPLE_LINES.elf}.`;
      throw new BenchError("invalid_image", `gdb cannot use ${path}: ${messageOf(error)}.`, hint);
    } finally {
      await file.close();
    }
  }
  return undefined;
}

const debuggers = new WeakMap<DebugLock, Debugger>();

function debuggerOf(lock: DebugLock): Debugger {
  const owner = debuggers.get(lock) ?? new Debugger(lock);
  debuggers.set(lock, owner);
  return owner;
}

/**
 * Halts the board's core for `work`. However that ends, the core then runs and has no breakpoint, unless `work` ends
 * well and has called `hold`. The guard is not asked: that is for the caller. `work` journals the halt.
 */
export async function whileHalted<T>(
  board: Board,
  { signal, toReset = false }: { signal: AbortSignal; toReset?: boolean },
  work: (halted: Halted) => Promise<T>,
): Promise<T> {
  const { lock } = await requireDebugAccess(board);
  return lock.use(signal, (either) => debuggerOf(lock).use(board, toReset, either, work));
}

/** Lets a held core run. Call it with the lock in use. `by` is for the `resume` event. */
export function endHold(lock: DebugLock, by: string): Promise<void> {
  return debuggerOf(lock).leave(by);
}

/** Starts gdb and reads the symbols ahead of `whileHalted`. The chip is not touched. */
export function loadDebugger(board: Board, access: DebugAccess, signal: AbortSignal): Promise<void> {
  return access.lock.use(signal, () => debuggerOf(access.lock).preload(board, access));
}

/** One chip's gdb. It is connected only during a call and while the core is held, so the probe is otherwise free. */
class Debugger {
  private readonly lock: DebugLock;
  private loaded: { gdb: GdbSession; key: string } | undefined;
  private attached: { attachment: Attachment; firmware: Firmware | undefined; rescue(): Promise<void> } | undefined;
  private forgetCaller: (() => void) | undefined;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(lock: DebugLock) {
    this.lock = lock;
    lock.onTakeOver = async (by) => {
      await this.leave(by);
      if (by !== "reset") await this.unload();
    };
  }

  async use<T>(board: Board, toReset: boolean, signal: AbortSignal, work: (halted: Halted) => Promise<T>): Promise<T> {
    clearTimeout(this.idleTimer);
    const access = await requireDebugAccess(board);
    const consoles = [board.connection, ...(await board.otherConsoles())];
    const wasHeld = this.attached !== undefined;
    let held = false;
    this.forgetCaller?.();
    // A gdb that waits for a dead probe would keep a cancel or a flash waiting too.
    let impatience: NodeJS.Timeout | undefined;
    const hurry = (): void => {
      impatience = setTimeout(() => void this.unload(), PATIENCE_MS);
    };
    signal.addEventListener("abort", hurry);
    try {
      const { attachment, firmware } = this.attached ?? (await this.attach(board, access, consoles, toReset, signal));
      attachment.consoles = consoles;
      if (wasHeld) await attachment.confirmHalted();
      let wanted = false;
      const result = await work({
        attachment,
        inspector: new Inspector(attachment.gdb, firmware?.path),
        access,
        firmware,
        wasHeld,
        signal,
        hold: (callerLeft) => {
          wanted = true;
          const release = (): void => void this.leaveBetweenCalls(attachment, "client left");
          callerLeft?.addEventListener("abort", release);
          this.forgetCaller = () => callerLeft?.removeEventListener("abort", release);
        },
        spoil: () => {
          if (this.loaded) this.loaded.key = "";
        },
      });
      signal.throwIfAborted();
      await attachment.confirmHalted();
      if (wanted) {
        await attachment.gdb.command("-break-delete");
        attachment.record("hold", {});
        heldChips.add(this.lock);
        held = true;
      }
      return result;
    } catch (error) {
      signal.throwIfAborted();
      // When the server has gone, gdb's complaint about the last command hides that.
      throw this.attached?.attachment.failure ?? error;
    } finally {
      signal.removeEventListener("abort", hurry);
      clearTimeout(impatience);
      if (!held) await this.leave("debug");
    }
  }

  async preload(board: Board, access: DebugAccess): Promise<void> {
    if (this.attached) return;
    await this.load(board.projectDir, access.gdb, await findFirmware(board, access));
    this.unloadWhenIdle();
  }

  private async attach(
    board: Board,
    access: DebugAccess,
    consoles: PortConnection[],
    toReset: boolean,
    signal: AbortSignal,
  ): Promise<NonNullable<Debugger["attached"]>> {
    const firmware = await findFirmware(board, access);
    const cwd = board.projectDir;
    const connect = async (reset: boolean, until: AbortSignal): Promise<Attachment> => {
      const gdb = await this.load(cwd, access.gdb, firmware);
      const attachment = new Attachment(gdb, await access.openGdb(reset, until), consoles);
      this.attached = { attachment, firmware, rescue };
      await attachment.connect(until);
      return attachment;
    };
    // Servers drop a dead gdb's breakpoints when the next gdb attaches.
    const rescue = async (): Promise<void> => {
      await connect(false, AbortSignal.timeout(RESCUE_MS)).catch(() => {});
      await this.attached?.attachment.leave("debug");
      this.attached = undefined;
    };
    const attachment = await connect(toReset, signal);
    void attachment.lost.then(() => this.leaveBetweenCalls(attachment, "error"));
    return { attachment, firmware, rescue };
  }

  private async leaveBetweenCalls(attachment: Attachment, by: string): Promise<void> {
    const leave = async (): Promise<void> => {
      if (this.attached?.attachment === attachment) await this.leave(by);
    };
    // A takeover that aborts this leaves the chip itself.
    await this.lock.use(new AbortController().signal, leave).catch(() => {});
  }

  async leave(by: string): Promise<void> {
    const { attached } = this;
    this.forgetCaller?.();
    heldChips.delete(this.lock);
    this.attached = undefined;
    if (attached && !(await attached.attachment.leave(by))) {
      await this.unload();
      await attached.rescue();
    }
    this.unloadWhenIdle();
  }

  private unloadWhenIdle(): void {
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => void this.unload(), IDLE_GDB_MS).unref();
  }

  private async load(cwd: string, configured: string | undefined, firmware: Firmware | undefined): Promise<GdbSession> {
    const key = JSON.stringify([configured, firmware]);
    if (this.loaded?.key === key) return this.loaded.gdb;
    await this.unload();
    const program = await findGdb({ cwd, configured, machine: firmware?.machine });
    const gdb = await GdbSession.start({ program, cwd, elf: firmware?.path });
    this.loaded = { gdb, key: "" };
    void gdb.ended.then(() => {
      if (this.loaded?.gdb === gdb) this.loaded = undefined;
    });
    for (const setting of [...LIVE_SETTINGS, ...INSPECTOR_SETTINGS]) await gdb.command(`-gdb-set ${setting}`);
    // By default gdb passes these on to the program, and does not stop for the second.
    await gdb.console("handle SIGQUIT SIGALRM stop print nopass");
    this.loaded = { gdb, key };
    return gdb;
  }

  private async unload(): Promise<void> {
    const gdb = this.loaded?.gdb;
    this.loaded = undefined;
    await gdb?.close();
  }
}
