import { BenchError, messageOf } from "../../base/errors.ts";
import type { ConsoleSink, PortConnection } from "../../connection/port/port-connection.ts";
import { listProbes } from "../../devices/probes.ts";
import type { FirmwareProject } from "../../firmware/project.ts";
import type { LineSettings, Transport } from "../../transport/transport.ts";
import type { DebugAccess } from "../debug-access.ts";
import type { BoardAction, Boot, Driver, DriverContext, Flashed, FlashRequest, ResetRequest } from "../driver.ts";
import { hasResetLine } from "../reset.ts";
import { BoardProbe, markBoots, projectIfAny } from "./board-probe.ts";
import { probeOfPort } from "./choice.ts";

/** The serial number of the board's probe: the configured one, or else that of the probe which provides the port. */
async function serialOf(probe: BoardProbe | undefined, { address }: PortConnection): Promise<string | undefined> {
  return probe?.choice.settings.serial_number ?? probeOfPort(address, await listProbes())?.serial_number;
}

/** Lets the board behind a serial port be flashed and reset through its debug probe, if it has one. */
export class WithProbe implements Driver {
  private readonly context: DriverContext;
  private readonly serial: Driver;
  private last: BoardProbe | undefined;

  constructor(context: DriverContext, serial: Driver) {
    this.context = context;
    this.serial = serial;
  }

  openConsole(port: string, settings: LineSettings, sink: ConsoleSink): Promise<Transport> {
    return this.serial.openConsole(port, settings, sink);
  }

  async release(): Promise<void> {
    await this.last?.release();
  }

  explainSilence(connection: PortConnection): string | undefined {
    if (!this.last?.shared.consoles.has(connection)) return undefined;
    return "The probe restarted the chip, but this port has printed nothing. Check its wiring and baud rate, or open rtt:// if the firmware prints there.";
  }

  async otherConsoles(connection: PortConnection): Promise<PortConnection[]> {
    if (!this.context.consoles().some((other) => other !== connection)) return [];
    const project = await projectIfAny(this.context);
    return (await (await this.probeOf(connection, project))?.otherConsoles(connection)) ?? [];
  }

  async debugAccess(connection: PortConnection): Promise<DebugAccess | undefined> {
    return (await this.probeOf(connection, await projectIfAny(this.context)))?.debugAccess(connection);
  }

  async mayReachAnyBoard(action: BoardAction, connection: PortConnection): Promise<boolean> {
    const project = await projectIfAny(this.context);
    const probe = await this.probeOf(connection, project);
    const writes = probe && "flash" in action && !project?.hasFlasher;
    if (!writes && (await this.serial.mayReachAnyBoard?.(action, connection))) return true;
    const resets = "flash" in action || action.reset === "run";
    if (!probe || !(writes || (resets && this.resetsBy(probe, connection, project)))) return false;
    probe.check();
    return probe.mayReachGuarded(connection);
  }

  async checkReset(connection: PortConnection, project: FirmwareProject | undefined): Promise<void> {
    const probe = await this.probeOf(connection, project);
    if (!probe || !this.resetsBy(probe, connection, project)) await this.serial.checkReset?.(connection, project);
  }

  async reset(request: ResetRequest): Promise<number> {
    const { connection, others = [], mode, cause, signal } = request;
    const project = await projectIfAny(this.context);
    const probe = await this.probeOf(connection, project);
    const bySerial = { ...request, probeSerial: await serialOf(probe, connection) };
    if (!probe) return this.serial.reset(bySerial);
    if (mode === "run" && this.resetsBy(probe, connection, project)) return probe.reset(request);
    const reset = async (): Promise<number> => {
      await markBoots(others, cause);
      return this.serial.reset(bySerial);
    };
    return mode === "run" && project?.reset ? probe.shared.probe.lend(signal, reset) : reset();
  }

  async flash(request: FlashRequest): Promise<Flashed> {
    const { connection, others, project, artifacts, elf, work } = request;
    const probe = await this.probeOf(connection, project);
    if (probe && !project.hasFlasher) return probe.flash(request);
    if (!artifacts.flashUsesPort) probe?.check();
    const probeSerial = await serialOf(probe, connection);
    if (!probe) return this.serial.flash({ ...request, probeSerial });

    const { probe: owner, places } = probe.shared;
    const { upload, firmware } = await owner.lend(work.signal, () => {
      for (const other of others) other.expectBoot();
      return this.serial.flash({ ...request, probeSerial });
    });
    if (!firmware) return { upload };
    await places.flashing(elf);
    const startWithoutProbe = (): Promise<Boot> =>
      owner.lend(work.signal, async () => {
        if (project.reset || hasResetLine(connection)) await markBoots(others, "flash");
        return firmware.start();
      });
    const start = async (): Promise<Boot> => {
      if (!this.resetsBy(probe, connection, project)) return startWithoutProbe();
      try {
        // The flasher may have started the firmware, but only a reset tells where its boot begins.
        return { mark: await probe.reset({ connection, others, cause: "flash", signal: work.signal }), reset: true };
      } catch (error) {
        if (!(error instanceof BenchError)) throw error;
        return { ...(await startWithoutProbe()), note: `The probe could not reset the board. ${messageOf(error)}` };
      }
    };
    return { upload, firmware: { from: firmware.from, start } };
  }

  /** Whether to reset through the probe. A toolchain's probe counts only if it is attached, and never for an ESP32. */
  private resetsBy({ choice }: BoardProbe, connection: PortConnection, project: FirmwareProject | undefined): boolean {
    if (project?.reset || (connection.settings.reset_style ?? "none") !== "none") return false;
    if (choice.section) return true;
    return choice.candidates.length > 0 && !hasResetLine(connection) && project?.toolchain !== "esp-idf";
  }

  private async probeOf(connection: PortConnection, project?: FirmwareProject): Promise<BoardProbe | undefined> {
    const { context } = this;
    const probe = await BoardProbe.of(context, connection.address);
    // A [probe] that names no port is for this folder's board, not for one that another project flashes its own way.
    const foreign = project?.hasFlasher && project.origin !== context.projectDir;
    const tied = probe?.choice.console || probeOfPort(connection.address, probe?.choice.candidates ?? []);
    this.last = foreign && probe?.choice.section && !tied ? undefined : probe;
    return this.last;
  }
}
