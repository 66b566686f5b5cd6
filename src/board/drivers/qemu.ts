import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { BenchError, codeOf, invalidArgument, unsupported } from "../../base/errors.ts";
import type { ConsoleSink } from "../../connection/port/port-connection.ts";
import { requireElf } from "../../firmware/toolchain.ts";
import { keepElf } from "../../symbols/elf-store.ts";
import type { LineSettings, Transport } from "../../transport/transport.ts";
import { type DebugAccess, type DebugLink, DebugLock } from "../debug-access.ts";
import type { BoardConfig, Boot, Driver, DriverContext, Flashed, FlashRequest, ResetRequest } from "../driver.ts";
import { Emulator } from "../qemu/emulator.ts";
import { checkLoaded, type Image, readImage } from "../qemu/image.ts";
import { checkMachine, commandFor, installedMachines } from "../qemu/machines.ts";
import { openStub, otherStackPointer, readRunning } from "../qemu/stub.ts";

const NO_FIRMWARE = "It has no firmware yet. `flash` builds the project and starts it.";

/** An emulated board. Its console stays open, while each flash starts a new QEMU behind it. */
class QemuDriver implements Driver {
  private readonly context: DriverContext;
  private readonly machine: string;
  private readonly debugLock = new DebugLock();
  private sink: ConsoleSink | undefined;
  private emulator: Emulator | undefined;
  /** The last image that was loaded. Like a real board's flash, it outlasts resets and rebuilds. */
  private image: Image | undefined;
  private released = false;
  private refusedImage = false;

  constructor(context: DriverContext) {
    this.context = context;
    this.machine = context.address.port.slice("qemu://".length);
    if (!/^\w[\w.-]*$/.test(this.machine)) {
      throw invalidArgument(
        `${context.address.port} does not name a machine.`,
        "Write qemu://MACHINE, such as qemu://mps2-an385. Its options go in `args` under [qemu].",
      );
    }
  }

  get hint(): string | undefined {
    return this.image ? undefined : NO_FIRMWARE;
  }

  get misfit(): boolean {
    return this.refusedImage && !this.image;
  }

  async openConsole(_port: string, _settings: LineSettings, sink: ConsoleSink): Promise<Transport> {
    const first = !this.sink;
    this.sink = sink;
    if (first) await this.powerOn();
    else if (this.image && !this.emulator?.running) sink.stopped({});
    const drain = async (): Promise<void> => this.emulator?.drain();
    return {
      write: async (bytes, signal) => this.requireRunning().write(bytes, signal),
      drainInput: drain,
      close: drain,
    };
  }

  async release(): Promise<void> {
    this.released = true;
    await this.debugLock.takeOver("close", async () => this.emulator?.stop());
  }

  async flash({ connection, artifacts }: FlashRequest): Promise<Flashed> {
    try {
      const { emulator, notes } = await this.load(await this.keep(requireElf(artifacts)));
      const start = async (): Promise<Boot> => {
        const mark = connection.markBoot("flash");
        await emulator.resume();
        return { mark, reset: true };
      };
      return { upload: { ok: true, notes }, firmware: { from: connection.journal.end, start } };
    } catch (error) {
      if (!(error instanceof BenchError)) throw error;
      this.refusedImage = true;
      return { upload: { ok: false, cause: error.message, hint: error.hint } };
    }
  }

  async reset({ connection, mode, cause }: ResetRequest): Promise<number> {
    if (mode !== "run") throw unsupported("An emulated board has no bootloader.", 'Use mode "run", or `flash`.');
    let mark = connection.journal.end;
    const markBoot = (): void => {
      mark = connection.markBoot(cause);
    };
    if (await this.emulator?.reset(markBoot)) return mark;
    const emulator = await this.reload();
    markBoot();
    await emulator.resume();
    return mark;
  }

  async debugAccess(): Promise<DebugAccess> {
    return {
      lock: this.debugLock,
      emulated: true,
      elf: this.image?.path,
      gdb: this.context.config().probe?.find(({ gdb }) => gdb)?.gdb,
      mayReachGuarded: async () => false,
      watchable: async () => this.image?.architecture === "arm",
      processStackPointer: () => otherStackPointer(this.requireRunning()).catch(() => undefined),
      openGdb: (toReset) => this.openGdb(toReset),
      openRunning: async () => readRunning(this.requireRunning()),
    };
  }

  private async openGdb(toReset: boolean): Promise<DebugLink> {
    const emulator = toReset && !this.emulator?.running ? await this.reload() : this.requireRunning();
    const port = openStub(emulator);
    // This marks a new QEMU as started. Its core waits for gdb.
    await emulator.resume();
    return {
      port,
      reset: (gdb, consoles) =>
        port.resetHalted(gdb, async () => {
          for (const connection of consoles) connection.markBoot("reset");
        }),
    };
  }

  private requireRunning(): Emulator {
    if (this.emulator?.running) return this.emulator;
    throw new BenchError(
      "disconnected",
      `Nothing is running on ${this.context.address.port}.`,
      this.hint ?? "Wait for `flash`, or `reset` it.",
    );
  }

  /** Starts a new, paused QEMU with what the board holds. */
  private async reload(): Promise<Emulator> {
    const image = this.image ?? (await this.builtImage());
    if (!image) throw unsupported(`${this.context.address.port} has nothing to run.`, NO_FIRMWARE);
    return (await this.load(image)).emulator;
  }

  /** A new board runs what the project last built, unless a flash is about to replace that. */
  private async powerOn(): Promise<void> {
    const { config, projectDir, toFlash } = this.context;
    const image = toFlash ? undefined : await this.builtImage();
    if (image) await (await this.load(image)).emulator.resume();
    else await checkMachine(this.machine, undefined, config().qemu ?? {}, projectDir);
  }

  private async builtImage(): Promise<Image | undefined> {
    // Errors in the project are ignored here, since `flash` reports them.
    const artifacts = await this.context
      .project()
      .then((project) => project.artifacts())
      .catch(() => undefined);
    return artifacts?.elf && existsSync(artifacts.elf) ? this.keep(artifacts.elf) : undefined;
  }

  private async keep(elf: string): Promise<Image> {
    const { stateDir, projectDir } = this.context;
    return readImage(await keepElf(elf, join(stateDir, "qemu", this.machine)), relative(projectDir, elf));
  }

  /** Ends the old QEMU first, since `args` may name a file or a port that only one can have. The new one is paused. */
  private async load(image: Image): Promise<{ emulator: Emulator; notes: string[] }> {
    const { machine, context } = this;
    const settings = context.config().qemu ?? {};
    const command = commandFor(machine, image, settings);
    const wasRunning = this.emulator?.running;
    await this.emulator?.stop();
    try {
      const emulator = await Emulator.start(command, context.projectDir, {
        output: (bytes) => this.sink?.data(bytes),
        rebooted: (reason) => this.sink?.rebooted(reason),
        exited: ({ code, signal }) => this.sink?.stopped({ code: code ?? undefined, signal }),
      });
      this.emulator = emulator;
      const notes = await checkLoaded(emulator.qmp, image, machine);
      if (this.released) throw new BenchError("unknown_connection", "The board was closed.", "Open it again.");
      this.image = image;
      return { emulator, notes };
    } catch (error) {
      await this.emulator?.stop();
      if (wasRunning) this.sink?.stopped({});
      // Listing machines takes as long as starting one, so the name is checked only after a failure.
      if (codeOf(error) === "emulator_failed" || codeOf(error) === "toolchain_missing")
        await checkMachine(machine, image, settings, context.projectDir);
      throw error;
    }
  }
}

export async function listPorts({ qemu = {} }: BoardConfig, projectDir: string): Promise<string[]> {
  return (await installedMachines(qemu, projectDir)).map((machine) => `qemu://${machine}`);
}

export function createDriver(context: DriverContext): Driver {
  return new QemuDriver(context);
}
