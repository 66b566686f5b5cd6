import { codeOf } from "../../base/errors.ts";
import { deviceOf } from "../../connection/port/address.ts";
import { ABSENT_PORT_MS, type PortConnection } from "../../connection/port/port-connection.ts";
import { follow, type Hit } from "../../connection/wait/follow.ts";
import type { ResetMode } from "../../devices/reset.ts";
import type { FirmwareProject, ResetCommand, UploadResult } from "../../firmware/project.ts";
import type { LineSettings, Transport, TransportSink } from "../../transport/transport.ts";
import type { BoardAction, Boot, Driver, DriverContext, Flashed, FlashRequest, ResetRequest } from "../driver.ts";
import { type ExternalRun, runBesideConsole, runWithPortLent } from "../external-tool.ts";
import { projectIfAny } from "../probe/board-probe.ts";
import { WithProbe } from "../probe/with-probe.ts";
import {
  checkResetByLines,
  hasResetLine,
  isSoftwareUsb,
  resetByCommand,
  resetByLines,
  unlessUnsupported,
} from "../reset.ts";

/** How soon after its restart a board is expected to print. */
const BOOT_MS = 300;

export function createDriver(context: DriverContext): Driver {
  return new WithProbe(context, new SerialDriver(context));
}

/** A board behind a serial port, local or over the network. The project's own tools flash it. */
class SerialDriver implements Driver {
  private readonly context: DriverContext;
  /** The project whose flasher turned out to open the port, though nothing said that it would. */
  private portWantedBy: string | undefined;
  /** Whether esptool did the last flash, by its project's files or its own output. */
  private flashedByEsptool: boolean | undefined;

  constructor(context: DriverContext) {
    this.context = context;
  }

  async openConsole(port: string, settings: LineSettings, sink: TransportSink): Promise<Transport> {
    const { scheme } = this.context.address;
    if (scheme === "tcp") return (await import("../../transport/tcp.ts")).openTcp(port, sink);
    if (scheme) return (await import("../../transport/rfc2217/open-rfc2217.ts")).openRfc2217(port, settings, sink);
    return (await import("../../transport/serial/open-serial.ts")).openSerial(port, settings, sink);
  }

  async mayReachAnyBoard(action: BoardAction): Promise<boolean> {
    const command = await this.resetCommand("reset" in action ? action.reset : "run");
    return ("flash" in action && !action.flash.flashUsesPort) || command?.usesPort === false;
  }

  async checkReset(connection: PortConnection, project: FirmwareProject | undefined): Promise<void> {
    if (!project?.reset) checkResetByLines(connection);
  }

  async reset(request: ResetRequest): Promise<number> {
    const command = await this.resetCommand(request.mode);
    return command ? resetByCommand(request, command) : resetByLines(request, await this.usesEsptool(request.target));
  }

  async flash(request: FlashRequest): Promise<Flashed> {
    const run = await this.runFlasher(request);
    if (!run.result.ok) return { upload: run.result };
    return { upload: run.result, firmware: { from: run.bootFrom, start: () => this.startFirmware(request, run) } };
  }

  private async resetCommand(mode: ResetMode): Promise<ResetCommand | undefined> {
    return mode === "run" ? (await projectIfAny(this.context))?.reset : undefined;
  }

  private async usesEsptool(target: string | undefined): Promise<boolean> {
    if (this.flashedByEsptool !== undefined) return this.flashedByEsptool;
    // A project that cannot be read must not keep its board from being reset.
    const artifacts = await (await projectIfAny(this.context))?.artifacts(target).catch(() => undefined);
    return artifacts?.flasher === "esptool";
  }

  private async runFlasher(request: FlashRequest): Promise<ExternalRun<UploadResult>> {
    const { connection, project, artifacts, target, probeSerial, work } = request;
    const upload = async (): Promise<UploadResult> => {
      const result = await project.upload({ port: deviceOf(connection.address), target, probeSerial }, work);
      this.flashedByEsptool = artifacts.flasher === "esptool" || result.esptool !== undefined;
      return result;
    };
    if (!(artifacts.flashUsesPort ?? this.portWantedBy === project.directory)) {
      const run = await runBesideConsole(connection, upload, { mayOpenPort: artifacts.flashUsesPort === undefined });
      const wantedPort = run.lent || (artifacts.flashUsesPort === undefined && run.result.portRefused);
      if (run.lent) this.portWantedBy = project.directory;
      if (run.result.ok || !wantedPort) return run;
      await connection.whenOpen(ABSENT_PORT_MS, work.signal);
    }
    let run: ExternalRun<UploadResult> | undefined;
    try {
      run = await runWithPortLent(connection, upload);
      if (run.result.ok && !artifacts.flashUsesPort) this.portWantedBy = project.directory;
      return run;
    } finally {
      // A flasher that gave up or was cancelled may have left the chip in its loader.
      const signal = new AbortController().signal;
      if (!run?.result.ok)
        await resetByLines(
          { connection, mode: "run", cause: "failed flash", signal },
          await this.usesEsptool(target),
        ).catch(() => {});
    }
  }

  private async startFirmware(request: FlashRequest, run: ExternalRun<UploadResult>): Promise<Boot> {
    const { connection, project, target, probeSerial, work } = request;
    const reset: ResetRequest = { connection, mode: "run", cause: "flash", target, probeSerial, signal: work.signal };
    try {
      // Native USB leaves the bus as the flasher ends.
      await connection.whenOpen(ABSENT_PORT_MS, work.signal);
      if (project.reset) return { mark: await resetByCommand(reset, project.reset, run.bootFrom), reset: true };
      if (run.findBoot && !hasResetLine(connection)) return await resetIfSilent(reset, run.findBoot);
      // The lines do not restart Arduino's TinyUSB, so a second reset would only mute the boot that esptool began.
      if (run.result.esptool?.restarted && isSoftwareUsb(connection))
        return { mark: connection.markBoot("flash", run.bootFrom), reset: true };
      const mark = await unlessUnsupported(resetByLines(reset, await this.usesEsptool(target)));
      if (typeof mark === "number") return { mark, reset: true };
    } catch (error) {
      if (codeOf(error) !== "disconnected") throw error;
    }
    return { mark: connection.markBoot("flash", await afterStaleInput(connection, run)), reset: false };
  }
}

/**
 * Finds the boot after a flasher that did not use the port. DTR and RTS are seldom wired on such a board, and pulsing
 * them would move the boot mark past the banner. So they are pulsed only if the board stays silent, and count as a
 * reset only if it then prints.
 */
async function resetIfSilent(request: ResetRequest, findBoot: () => number): Promise<Boot> {
  const { connection, signal } = request;
  const { journal } = connection;
  const booted = async (from: number, begun: () => boolean): Promise<boolean> => {
    const push = (): Hit | undefined => (begun() ? { stop: "data", next: journal.end } : undefined);
    if (!begun())
      await follow(connection, { from, conditions: [{ push }], timeoutMs: BOOT_MS, stopOnCrash: false, signal });
    return begun();
  };
  const canPulse = connection.requireTransport().lines !== undefined;
  const started = await booted(journal.end, () => findBoot() < journal.end);
  const pulsed = !started && canPulse && (await unlessUnsupported(resetByLines(request)));
  if (typeof pulsed !== "number") return { mark: connection.markBoot("flash", findBoot()), reset: false };
  // A slow boot that the flasher started may have begun while the lines were held.
  const mark = Math.min(pulsed, findBoot());
  return { mark, reset: mark === pulsed && (await booted(pulsed, () => journal.end > pulsed)) };
}

/** A pty keeps what the old firmware printed while it was closed. Any other port begins afresh when it opens. */
async function afterStaleInput(connection: PortConnection, { lent, bootFrom }: ExternalRun<unknown>): Promise<number> {
  const transport = connection.state === "open" ? connection.requireTransport() : undefined;
  if (!lent || !connection.address.local || !transport || transport.lines) return bootFrom;
  await transport.drainInput?.();
  return connection.journal.end;
}
