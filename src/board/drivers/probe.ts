import { isDeepStrictEqual } from "node:util";
import { EXAMPLE_TABLES } from "../../base/config-examples.ts";
import { BenchError, codeOf, messageOf, unsupported } from "../../base/errors.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { NO_PORT } from "../../firmware/flasher-arguments.ts";
import type { LineSettings, Transport, TransportSink } from "../../transport/transport.ts";
import type { DebugAccess } from "../debug-access.ts";
import type { BoardAction, Boot, Driver, DriverContext, Flashed, FlashRequest, ResetRequest } from "../driver.ts";
import { BoardProbe, markBoots, projectIfAny } from "../probe/board-probe.ts";
import { parseProbeUrl } from "../probe/choice.ts";
import { admitResetCommand } from "../reset.ts";
import { NO_CONSOLE_HINT } from "../verdict.ts";

const NO_BLOCK =
  "No RTT control block has been found in the chip's RAM. Check that the firmware sets up RTT, or open its UART.";
/** How long the search for the RTT control block may run before a hint says that it is missing. */
const FIRST_SEARCH_MS = 1000;

const SILENT: Transport = {
  write: () => Promise.reject(unsupported("probe:// has no console.", NO_CONSOLE_HINT)),
  close: async () => {},
};

export function createDriver(context: DriverContext): Driver {
  return new ProbeDriver(context);
}

/** A board that is reached through its debug probe alone: rtt:// has a console in the chip's RAM, and probe:// none. */
class ProbeDriver implements Driver {
  readonly nameStem: string;
  readonly console: Driver["console"];
  private readonly context: DriverContext;
  private readonly url: { channel: number; serial?: string };
  private rtt: (Transport & { found(): boolean }) | undefined;
  private openedMs: number | undefined;
  private last: BoardProbe | undefined;

  constructor(context: DriverContext) {
    const { port, scheme = "probe" } = context.address;
    this.context = context;
    this.url = parseProbeUrl(port);
    this.nameStem = scheme;
    this.console = scheme === "rtt" ? "optional" : "none";
  }

  async openConsole(_port: string, _settings: LineSettings, sink: TransportSink): Promise<Transport> {
    const signal = new AbortController().signal;
    if (this.console === "none") {
      // Skip the chip's check before a flash: the flash reports the same failures, and its reset may wake the chip.
      if (!this.context.toFlash) {
        const probe = await this.requireProbe();
        await probe.shared.probe.check(probe.launch(false, signal));
      }
      return SILENT;
    }
    const { config } = this.context;
    const sections = config().probe;
    const probe = await this.requireProbe();
    const { probe: owner, places } = probe.shared;
    let edited = false;
    const currentPlaces = (): ReturnType<typeof places.list> => {
      if (!edited && !isDeepStrictEqual(config().probe, sections)) {
        edited = true;
        void owner.disconnect("[probe] in benchwire.toml was edited.");
      }
      return places.list();
    };
    // Another program may have flashed the chip while the probe was free.
    await places.flashing(undefined);
    const source = { channel: this.url.channel, places: currentPlaces };
    const first = this.openedMs === undefined;
    this.openedMs = Number.POSITIVE_INFINITY;
    try {
      this.rtt = await owner.openRtt(probe.launch(false, signal), source, sink);
      this.openedMs = performance.now();
      return this.rtt;
    } catch (error) {
      if (!first || !this.context.toFlash || codeOf(error) !== "chip_not_responding") throw error;
      // The flash may wake the chip, and the connection then comes back by itself.
      sink.ended({ type: "disconnect", message: messageOf(error) });
      return SILENT;
    }
  }

  get hint(): string | undefined {
    if (this.console === "none") return `probe:// has no console. ${NO_CONSOLE_HINT}`;
    const searched = performance.now() - (this.openedMs ?? 0) > FIRST_SEARCH_MS;
    return searched && !this.rtt?.found() ? NO_BLOCK : undefined;
  }

  async release(): Promise<void> {
    await this.last?.release();
  }

  explainSilence(): string {
    return this.rtt?.found()
      ? `The firmware has set up RTT, but has written nothing to channel ${this.url.channel}.`
      : NO_BLOCK;
  }

  async otherConsoles(connection: PortConnection): Promise<PortConnection[]> {
    return (await (await this.probe())?.otherConsoles(connection)) ?? [];
  }

  async debugAccess(connection: PortConnection): Promise<DebugAccess | undefined> {
    return (await this.probe())?.debugAccess(connection);
  }

  async mayReachAnyBoard(action: BoardAction, connection: PortConnection): Promise<boolean> {
    const project = await projectIfAny(this.context);
    if (project?.reset || ("flash" in action && project?.hasFlasher)) return true;
    const probe = await this.requireProbe();
    probe.check();
    return probe.mayReachGuarded(connection);
  }

  async flash(request: FlashRequest): Promise<Flashed> {
    const { connection, others, project, artifacts, target, elf, work } = request;
    if (!project.hasFlasher) return (await this.requireProbe()).flash(request);
    if (artifacts.flashUsesPort) throw this.needsSerialPort("flasher");
    const probe = await this.probe();
    probe?.check();
    const probeSerial = this.serialOf(probe);
    let from = connection.journal.end;
    const upload = await this.besideProbe(probe, work.signal, () => {
      from = connection.journal.end;
      for (const each of [connection, ...others]) each.expectBoot();
      return project.upload({ port: NO_PORT, target, probeSerial }, work);
    });
    if (!upload.ok) return { upload };
    await probe?.shared.places.flashing(elf);
    const start = async (): Promise<Boot> => {
      // The flasher has started the firmware, but only a reset tells where its boot begins.
      if (project.reset || (probe && (this.console !== "none" || probe.choice.section)))
        return {
          mark: await this.reset({ connection, others, mode: "run", cause: "flash", target, ...work }),
          reset: true,
        };
      return { mark: connection.markBoot("flash", from), reset: false };
    };
    return { upload, firmware: { from, start } };
  }

  async reset(request: ResetRequest): Promise<number> {
    const { connection, others = [], mode, cause, signal } = request;
    if (mode !== "run") throw unsupported("A probe cannot start the chip's bootloader.", 'Use mode "run".');
    const command = (await projectIfAny(this.context))?.reset;
    if (!command) return (await this.requireProbe()).reset(request);
    if (command.usesPort) throw this.needsSerialPort("reset command");
    const probe = await this.probe();
    const runReset = await admitResetCommand({ ...request, probeSerial: this.serialOf(probe) }, command);
    return this.besideProbe(probe, signal, async () => {
      await markBoots(others, cause);
      const mark = connection.markBoot(cause);
      await runReset();
      return mark;
    });
  }

  private serialOf(probe: BoardProbe | undefined): string | undefined {
    return probe?.choice.settings.serial_number ?? this.url.serial;
  }

  private besideProbe<T>(probe: BoardProbe | undefined, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return probe ? probe.shared.probe.lend(signal, work) : work();
  }

  private async probe(): Promise<BoardProbe | undefined> {
    this.last = await BoardProbe.of(this.context, this.context.address);
    return this.last;
  }

  private async requireProbe(): Promise<BoardProbe> {
    const probe = await this.probe();
    if (probe) return probe;
    throw new BenchError(
      "probe_config",
      "This project names no debug probe.",
      `Add OpenOCD's files for your probe and chip to benchwire.toml (for J-Link or pyOCD, see benchwire://docs/guides/probes.md):\n${EXAMPLE_TABLES.probe}`,
    );
  }

  private needsSerialPort(tool: string): BenchError {
    return unsupported(
      `This project's ${tool} needs a serial port, and ${this.context.address.port} is none.`,
      "Name the board's serial port.",
    );
  }
}
