import { isDeepStrictEqual } from "node:util";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, messageOf } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import { type Transport, type TransportSink, WriteFailed } from "../../transport/transport.ts";
import type { DebugLock } from "../debug-access.ts";
import type { RttPlaces } from "./rtt-places.ts";
import type { ProbeLaunch, ProbeServer, RttChannel, RttRequest } from "./server.ts";
import { startProbeServer } from "./table.ts";

/** What all ports on one probe share. */
export interface SharedProbe {
  probe: Probe;
  places: RttPlaces;
  debugLock: DebugLock;
  /** The connections that have been flashed or reset through it, and so count as its board's consoles. */
  consoles: WeakSet<object>;
}

type RttSource = Omit<RttRequest, "lost">;

/** An open rtt:// connection. It outlasts the server, which ends for a flasher that needs the probe. */
interface RttConsole extends RttSource {
  sink: TransportSink;
  /** Absent while no server runs. */
  link?: RttChannel;
}

/** The probe, held by one flash or reset, or shared with a debugger. */
export interface ProbeLease {
  server: ProbeServer;
  /** Reads the old firmware's last RTT output and invalidates its control block. `others` are reconnecting consoles. */
  whileHalted(others: RttSource[]): Promise<void>;
  /** After a failure the server is ended, which leaves the board running, and the next use starts afresh. */
  release(failed: boolean): Promise<void>;
}

/**
 * The one owner of a debug probe. Its server runs during a flash or reset, while an RTT console is open and while
 * it is shared. At other times the probe is free for the user's debugger.
 */
export class Probe {
  private readonly mutex = new Mutex();
  private readonly consoles = new Set<RttConsole>();
  private sharers = 0;
  private running: { server: ProbeServer; launch: ProbeLaunch } | undefined;

  /** Starts the server if need be. Nothing else uses the probe until the lease is released. */
  async acquire(launch: ProbeLaunch): Promise<ProbeLease> {
    const unlock = await this.lock(launch.signal);
    const server = await this.serverFor(launch).catch((error: unknown) => {
      unlock();
      throw error;
    });
    return {
      server,
      whileHalted: (others) => this.expectBoot(server, others),
      release: async (failed) => {
        if (failed) return this.restartAfter(async () => {}).finally(unlock);
        this.resumeRtt();
        void this.stopIfUnused().finally(unlock);
      },
    };
  }

  /** Keeps the server running for a debugger or a reader. RTT goes on, and a flash or reset may end the server. */
  share(launch: ProbeLaunch): Promise<ProbeLease> {
    return this.mutex.runExclusive(launch.signal, async () => {
      const { running } = this;
      if (launch.debug && running && !running.server.openGdb) {
        await this.drain().catch(() => {});
        running.launch = { ...running.launch, debug: true };
        await this.restartAfter(async () => {});
      }
      const server = await this.serverFor(launch);
      this.sharers++;
      return {
        server,
        whileHalted: (others) => this.expectBoot(server, others).finally(() => this.resumeRtt()),
        release: async () => {
          this.sharers--;
          await this.mutex.runExclusive(undefined, () => this.stopIfUnused());
        },
      };
    });
  }

  /** Starts no server, but one that `work` starts stays until its end. */
  async keepingServer<T>(work: () => Promise<T>): Promise<T> {
    this.sharers++;
    try {
      return await work();
    } finally {
      this.sharers--;
      void this.mutex.runExclusive(undefined, () => this.stopIfUnused());
    }
  }

  /** Frees the probe while another program uses it. RTT consoles stay open, and go on afterwards. */
  lend<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.mutex.runExclusive(signal, async () => {
      await this.drain().catch(() => {});
      return this.restartAfter(work);
    });
  }

  /** Resolves once no server of an earlier flash or reset is still ending. */
  settled(): Promise<void> {
    return this.mutex.runExclusive(undefined, async () => {});
  }

  /** Throws unless the probe and the chip answer. */
  check(launch: ProbeLaunch): Promise<void> {
    return this.mutex.runExclusive(launch.signal, async () => {
      await this.serverFor(launch);
      await this.stopIfUnused();
    });
  }

  openRtt(launch: ProbeLaunch, source: RttSource, sink: TransportSink): Promise<Transport & { found(): boolean }> {
    return this.mutex.runExclusive(launch.signal, async () => {
      if ([...this.consoles].some(({ channel }) => channel === source.channel)) {
        const message = `RTT channel ${source.channel} of this probe is open already.`;
        throw new BenchError("port_busy", message, "Use that connection. `status` lists it.");
      }
      const console: RttConsole = { ...source, sink };
      try {
        await this.connect(console, await this.serverFor(launch));
        this.consoles.add(console);
      } finally {
        await this.stopIfUnused();
      }
      return {
        found: () => console.link?.found ?? false,
        write: async (bytes, signal) => {
          if (!console.link) await this.settled();
          if (!console.link) throw new WriteFailed("disconnected", 0, bytes.length);
          await console.link.write(bytes, signal);
        },
        // A probe that is gone ends the transport by itself.
        drainInput: async () => console.link?.drainInput().catch(() => {}),
        close: () => this.mutex.runExclusive(undefined, () => this.remove(console)),
      };
    });
  }

  /** Ends every RTT console, which then reconnects with the settings and guards of that moment. */
  disconnect(message: string): Promise<void> {
    return this.mutex.runExclusive(undefined, () => this.dropConsoles(message));
  }

  private lock(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      this.mutex.runExclusive(signal, () => new Promise<void>((unlock) => resolve(unlock))).catch(reject);
    });
  }

  private async serverFor(launch: ProbeLaunch): Promise<ProbeServer> {
    const kept = ({ cwd, settings }: ProbeLaunch): unknown => [cwd, { ...settings, port: 0, serial_number: 0, gdb: 0 }];
    if (this.running && isDeepStrictEqual(kept(this.running.launch), kept(launch))) return this.running.server;
    await this.dropConsoles("The probe's settings have changed.");
    return this.start(launch);
  }

  private async start(launch: ProbeLaunch): Promise<ProbeServer> {
    const server = await startProbeServer(launch);
    this.running = { server, launch };
    void server.ended.then((message) => this.lose(server, message));
    return server;
  }

  private lose(server: ProbeServer, message: string): Promise<void> {
    return this.mutex.runExclusive(undefined, async () => {
      if (this.running?.server === server) await this.dropConsoles(message);
    });
  }

  private async connect(console: RttConsole, server: ProbeServer): Promise<void> {
    if (!server.openRtt) {
      throw new BenchError(
        "unsupported",
        "This probe server offers no RTT.",
        `Use the board's UART, or set ${EXAMPLE_LINES.openocdServer} ("jlink" and "pyocd" have RTT too).`,
      );
    }
    const { channel, places, sink } = console;
    console.link = await server.openRtt({ channel, places, lost: (message) => void this.lose(server, message) }, sink);
  }

  private async expectBoot(server: ProbeServer, others: RttSource[]): Promise<void> {
    await this.drain();
    for (const { link } of this.consoles) await link?.expectBoot();
    for (const source of others) {
      const link = await server.openRtt?.({ ...source, lost: () => {} }, { data: () => {} });
      await link?.expectBoot().finally(() => link.close());
    }
  }

  private resumeRtt(): void {
    for (const { link } of this.consoles) link?.resume();
  }

  private async drain(): Promise<void> {
    for (const { link } of this.consoles) await link?.drainInput();
  }

  private async restartAfter<T>(work: () => Promise<T>): Promise<T> {
    const launch = this.running?.launch;
    await this.stop();
    try {
      return await work();
    } finally {
      if (launch && this.consoles.size > 0) {
        try {
          const server = await this.start({ ...launch, mayReset: false, signal: new AbortController().signal });
          for (const console of this.consoles) await this.connect(console, server);
        } catch (error) {
          await this.dropConsoles(messageOf(error));
        }
      }
    }
  }

  private async remove(console: RttConsole): Promise<void> {
    await console.link?.close();
    console.link = undefined;
    this.consoles.delete(console);
    await this.stopIfUnused();
  }

  private async dropConsoles(message: string): Promise<void> {
    await this.stop();
    const consoles = [...this.consoles];
    this.consoles.clear();
    for (const { sink } of consoles) sink.ended({ type: "disconnect", message });
  }

  private async stopIfUnused(): Promise<void> {
    if (this.consoles.size + this.sharers === 0) await this.stop();
  }

  private async stop(): Promise<void> {
    const server = this.running?.server;
    this.running = undefined;
    for (const console of this.consoles) {
      await console.link?.close();
      console.link = undefined;
    }
    await server?.close();
  }
}
