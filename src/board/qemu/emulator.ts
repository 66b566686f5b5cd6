import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BenchError } from "../../base/errors.ts";
import { type Helper, type HelperExit, startHelper } from "../../base/helper-process.ts";
import { Mutex } from "../../base/mutex.ts";
import { openPipe, type Pipe } from "./pipe.ts";
import { Qmp, type QmpEvent } from "./qmp.ts";

const STOP_GRACE_MS = 1000;
/** Firmware that resets itself at once would otherwise fill the journal with boots. */
const SHORTEST_RUN_MS = 50;

type RebootCause = "software reset" | "watchdog";

export interface EmulatorListener {
  output(bytes: Buffer): void;
  /** The firmware has reset the machine. Its earlier output has been delivered, and none of the new run's. */
  rebooted(cause: RebootCause): void;
  /** QEMU has ended by itself, and all its output has been delivered. */
  exited(exit: HelperExit): void;
}

/** One QEMU process. It starts paused, and runs from `resume` on. */
export class Emulator {
  readonly qmp: Qmp;
  /** While gdb is attached, only gdb lets the core run. */
  debugged = false;
  private readonly uart: Pipe;
  private readonly control: Pipe;
  private readonly listener: EmulatorListener;
  private readonly resets = new Mutex();
  private helper: Helper | undefined;
  private ended: Promise<void> = Promise.resolve();
  private state: "starting" | "running" | "ended" = "starting";
  /** Counts the resets, so that one that the firmware asked for is dropped if another came first. */
  private boots = 0;
  private endsOnReboot = false;
  private resumedMs = 0;

  private constructor(folder: string, listener: EmulatorListener) {
    this.listener = listener;
    this.qmp = new Qmp(
      (bytes) => this.control.write(bytes),
      (event) => this.onEvent(event),
    );
    this.uart = openPipe(folder, "uart", listener.output);
    this.control = openPipe(folder, "qmp", (bytes) => this.qmp.receive(bytes));
  }

  /** `command` says what to emulate. If QEMU refuses it, this throws `emulator_failed` with QEMU's words. */
  static async start(command: string[], cwd: string, listener: EmulatorListener): Promise<Emulator> {
    const folder = mkdtempSync(join(tmpdir(), "benchwire-qemu-"));
    let emulator: Emulator | undefined;
    try {
      emulator = new Emulator(folder, listener);
      await emulator.launch(command, cwd);
      return emulator;
    } catch (error) {
      await emulator?.stop();
      throw error;
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  get running(): boolean {
    return this.state === "running";
  }

  write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    return this.uart.write(bytes, signal);
  }

  async drain(): Promise<void> {
    await this.uart.drain();
  }

  async resume(): Promise<void> {
    if (this.state === "starting") this.state = "running";
    this.resumedMs = performance.now();
    if (this.debugged) return;
    // Firmware can end QEMU before it answers. The listener hears of that.
    await this.qmp.execute("cont").catch((error: unknown) => {
      if (this.state !== "ended") throw error;
    });
  }

  /** Resets the machine, and calls `whileHeld` between the two runs' output. False if only a new QEMU can do that. */
  async reset(whileHeld: () => void): Promise<boolean> {
    if (!this.running || !this.uart.dropUnread) return false;
    return this.resets
      .runExclusive(undefined, () => this.restart(whileHeld))
      .then(
        () => true,
        () => false,
      );
  }

  /** As `reset`, for a debugger. */
  resetPaused(whileHeld: () => Promise<void>): Promise<void> {
    return this.resets.runExclusive(undefined, () => this.restart(whileHeld));
  }

  /** Resolves once a reset that the firmware or its watchdog has asked for is done. */
  async whenRebooted(): Promise<void> {
    while (["shutdown", "watchdog"].includes(await this.resets.runExclusive(undefined, () => this.status())))
      await sleep(SHORTEST_RUN_MS / 5);
  }

  whenEnded(): Promise<void> {
    return this.ended;
  }

  /** Delivers the last output. The listener is not told of this end. */
  async stop(): Promise<void> {
    this.state = "ended";
    if (!this.helper) await this.closePipes();
    await this.helper?.stop();
    await this.ended;
  }

  private async launch(command: string[], cwd: string): Promise<void> {
    const chardev = (id: string, { path }: Pipe): string[] => [
      "-chardev",
      `pipe,id=${id},path=${path.replaceAll(",", ",,")}`,
    ];
    const helper = await startHelper({
      command: [
        ...command,
        ...["-nodefaults", "-no-user-config", "-nic", "none", "-display", "none"],
        // A reset by the firmware only pauses QEMU, so that the journal can mark exactly where the next boot begins.
        ...["-S", "-no-reboot", "-no-shutdown", "-action", "watchdog=pause"],
        ...[...chardev("benchwire-uart", this.uart), "-serial", "chardev:benchwire-uart"],
        ...[...chardev("benchwire-qmp", this.control), "-mon", "chardev=benchwire-qmp,mode=control"],
      ],
      cwd,
      graceMs: STOP_GRACE_MS,
    });
    this.helper = helper;
    this.endsOnReboot = command.includes("-no-reboot");
    // Semihosting prints to these, and so does QEMU itself when the core locks up.
    for (const stream of [helper.stdout, helper.stderr]) stream.on("data", (bytes: Buffer) => this.forward(bytes));

    const gone = new AbortController();
    this.ended = helper.exited.then(async (exit) => {
      const unasked = this.running;
      this.state = "ended";
      const said = helper
        .stderrTail()
        .replace(/^.*warning: nic .* has no peer\r?\n/gm, "")
        .trim();
      const error = new BenchError(
        "emulator_failed",
        `QEMU ended: ${said || `code ${exit.code}`}`,
        "Check `args` under [qemu], and that the firmware is built for this machine.",
      );
      gone.abort(error);
      this.qmp.end(error);
      await this.closePipes();
      if (unasked) this.listener.exited(exit);
    });
    for (const pipe of [this.uart, this.control])
      await pipe.connect(gone.signal).catch(() => gone.signal.throwIfAborted());
    await this.qmp.execute("qmp_capabilities");
  }

  private async closePipes(): Promise<void> {
    await Promise.all([this.uart.close(), this.control.close()]);
  }

  private forward(bytes: Buffer): void {
    if (!this.running) return;
    void this.uart.drain();
    this.listener.output(bytes);
  }

  private async status(): Promise<string> {
    return ((await this.qmp.execute("query-status")) as { status: string }).status;
  }

  private async restart(whileHeld: () => Promise<void> | void): Promise<void> {
    const { qmp, uart } = this;
    await qmp.execute("stop");
    uart.dropUnread?.();
    // Under -no-reboot even `system_reset` would only pause.
    await qmp.execute("set-action", { reboot: "reset" });
    await qmp.execute("system_reset", {}, "RESET");
    await qmp.execute("set-action", { reboot: "shutdown" });
    this.boots++;
    await uart.drain();
    await whileHeld();
    await this.resume();
  }

  private onEvent(event: QmpEvent): void {
    // If QEMU has ended meanwhile, the listener hears of that. One that does not answer is ended here.
    this.followGuest(event).catch(() => this.helper?.stop());
  }

  private async followGuest({ event, data }: QmpEvent): Promise<void> {
    const { boots, qmp } = this;
    let cause: RebootCause = "software reset";
    if (event === "STOP") {
      // QEMU sends its WATCHDOG event only once a second, so the reason for each pause is asked for.
      if ((await this.status()) !== "watchdog") return;
      cause = "watchdog";
    } else if (event !== "SHUTDOWN" || !data?.guest) return;
    else if (data.reason !== "guest-reset" || this.endsOnReboot) return void (await qmp.execute("quit"));

    const leftMs = this.resumedMs + SHORTEST_RUN_MS - performance.now();
    if (leftMs > 0) await sleep(leftMs);
    await this.resets.runExclusive(undefined, async () => {
      if (this.boots === boots && this.running) await this.restart(() => this.listener.rebooted(cause));
    });
  }
}
