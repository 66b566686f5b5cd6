import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { EXAMPLE_LINES } from "../../base/config-examples.ts";
import { BenchError, codeOf, unsupported } from "../../base/errors.ts";
import { type Address, sameAddress } from "../../connection/port/address.ts";
import type { PortConnection } from "../../connection/port/port-connection.ts";
import { listProbes, type ProbeInfo } from "../../devices/probes.ts";
import type { ProbeSettings } from "../../firmware/probe-settings.ts";
import type { FirmwareProject } from "../../firmware/project.ts";
import { requireElf } from "../../firmware/toolchain.ts";
import { irreversibleInCommand } from "../../guard/irreversible/commands.ts";
import { type DebugAccess, type DebugLink, DebugLock, type RunningChip } from "../debug-access.ts";
import type { DriverContext, Flashed, FlashRequest, ResetRequest } from "../driver.ts";
import { markBootNow } from "../reset.ts";
import { chooseProbe, isProbeUrl, type ProbeChoice, parseProbeUrl, probeOfPort } from "./choice.ts";
import { Probe, type ProbeLease, type SharedProbe } from "./probe.ts";
import { checkProbeAllowed, guardsOfProbe, type Wiring } from "./reach.ts";
import { RttPlaces } from "./rtt-places.ts";
import type { ProbeLaunch } from "./server.ts";
import { readsRunningChip } from "./table.ts";

/** A USB serial bridge holds back what it has received for up to 16 ms. */
const UART_LATENCY_MS = 25;

/** A project that has no firmware to build can still have a probe. */
export async function projectIfAny(context: DriverContext): Promise<FirmwareProject | undefined> {
  return context.project().catch((error: unknown) => {
    if (codeOf(error) !== "project_not_found") throw error;
    return undefined;
  });
}

/** Marks a boot on each console, and gives the marks. One that is being closed meanwhile must not stop the restart. */
export function markBoots(consoles: PortConnection[], cause: string): Promise<number[]> {
  const mark = (console: PortConnection): Promise<number> =>
    markBootNow(console, cause).catch((error: unknown) => {
      if (!(error instanceof BenchError)) throw error;
      return console.journal.end;
    });
  return Promise.all(consoles.map((console) => (console.state === "closed" ? console.journal.end : mark(console))));
}

/** The probe that the project's toolchain names. A project that cannot be read says so when it is built. */
async function describedProbe(context: DriverContext): Promise<ProbeSettings | undefined> {
  try {
    return (await (await context.project()).artifacts(context.target())).probe;
  } catch (error) {
    if (!(error instanceof BenchError)) throw error;
    return undefined;
  }
}

/** The debug probe of one port's board, as chosen for one call. */
export class BoardProbe {
  readonly choice: ProbeChoice;
  readonly shared: SharedProbe;
  private readonly context: DriverContext;
  private readonly address: Address;
  private readonly attached: ProbeInfo[];

  private constructor(context: DriverContext, address: Address, choice: ProbeChoice, attached: ProbeInfo[]) {
    this.context = context;
    this.address = address;
    this.choice = choice;
    this.attached = attached;
    const builtElf = async (): Promise<string | undefined> => (await (await context.project()).artifacts()).elf;
    this.shared = context.probes.get(choice.key) ?? {
      probe: new Probe(),
      places: new RttPlaces(builtElf),
      debugLock: new DebugLock(),
      consoles: new WeakSet(),
    };
    context.probes.set(choice.key, this.shared);
  }

  static async of(context: DriverContext, address: Address): Promise<BoardProbe | undefined> {
    const described = await describedProbe(context);
    const { probe: sections = [] } = context.config();
    if (sections.length === 0 && !described) return undefined;
    const attached = await listProbes();
    const choice = await chooseProbe(address, { sections, described, attached, projectDir: context.projectDir });
    return choice && new BoardProbe(context, address, choice, attached);
  }

  /** Throws if the probe may be another board's, or must not be used. */
  check(): void {
    if (this.choice.refusal) throw this.choice.refusal;
    const { commands = [], args = [] } = this.choice.settings;
    const [irreversible] = irreversibleInCommand(["openocd", ...commands.flatMap((line) => ["-c", line]), ...args]);
    if (irreversible) {
      throw new BenchError(
        "denied",
        "[probe] has a command that can never be undone, and it would run each time the probe is used.",
        "Take it out of [probe]. `spawn` can run it once, with a person's approval.",
      );
    }
    checkProbeAllowed(this.address, this.choice, this.context.allowlist, this.wiring());
  }

  /** Whether a guard that does not hold on `connection` may be for the board that this probe is wired to. */
  async mayReachGuarded(connection: PortConnection): Promise<boolean> {
    const own = connection.guard.rules?.guards ?? [];
    const others = this.context.guards().filter((guard) => !own.includes(guard));
    return (await guardsOfProbe(this.choice, others, this.wiring(), this.attached)).length > 0;
  }

  /** The other open connections to this probe's board. */
  async otherConsoles(connection: PortConnection): Promise<PortConnection[]> {
    return this.consolesAmong(this.context.consoles().filter((other) => other !== connection));
  }

  private async consolesAmong(candidates: PortConnection[]): Promise<PortConnection[]> {
    const { context, attached, choice, shared } = this;
    if (choice.refusal) return [];
    const described = await describedProbe(context);
    const facts = { sections: context.config().probe ?? [], described, attached, projectDir: context.projectDir };
    const uarts = context.consoles().filter(({ address }) => !isProbeUrl(address));
    const isConsole = async (other: PortConnection): Promise<boolean> => {
      const theirs = await chooseProbe(other.address, facts);
      if (theirs?.key !== choice.key || theirs.refusal) return false;
      const { address } = other;
      const declared = theirs.console && sameAddress(theirs.console, address);
      if (isProbeUrl(address) || declared || probeOfPort(address, attached) || shared.consoles.has(other)) return true;
      // A lone UART is assumed to be this board's, unless it is guarded: a boot mark would clear its setpoints.
      return uarts.length === 1 && !other.guard.rules;
    };
    const found = await Promise.all(candidates.map(isConsole));
    return candidates.filter((_, index) => found[index]);
  }

  launch(mayReset: boolean, signal: AbortSignal): ProbeLaunch {
    this.check();
    return { settings: this.choice.settings, cwd: this.context.projectDir, mayReset, signal };
  }

  /** Writes and verifies the ELF. The chip then stays halted, and the probe held, until the firmware is started. */
  async flash(request: FlashRequest): Promise<Flashed> {
    const { connection, others, project, artifacts, elf = requireElf(artifacts), work } = request;
    this.check();
    if (!existsSync(elf)) {
      throw new BenchError(
        "no_elf",
        `The build has made no ${elf}.`,
        "Correct `elf` under [firmware] in benchwire.toml.",
      );
    }
    const consoles = [connection, ...others];
    let lease: ProbeLease | undefined;
    let halted = false;
    const abandon = async (): Promise<void> => {
      if (halted) await markBoots(consoles, "failed flash");
      await lease?.release(true);
    };
    const upload = await project
      .uploadWith(async (log, signal) => {
        const held = await this.shared.probe.acquire(this.launch(true, signal));
        lease = held;
        const whileHalted = async (): Promise<void> => {
          halted = true;
          await this.endOldRun(held, consoles);
        };
        await held.server.flash({ elf, signal, log, whileHalted });
      }, work)
      .catch(async (error: unknown) => {
        await abandon();
        throw error;
      });
    if (!upload.ok || !lease) {
      await abandon();
      return { upload };
    }
    const held = lease;
    await this.shared.places.flashing(elf);
    // A chip that has been written is started, also if the call has been cancelled since.
    const reset = { connection, others, cause: "flash", signal: new AbortController().signal };
    const start = async () => ({ mark: await this.restart(held, reset, halted), reset: true });
    return { upload, firmware: { from: connection.journal.end, start } };
  }

  async reset(request: Omit<ResetRequest, "mode">): Promise<number> {
    return this.restart(await this.shared.probe.acquire(this.launch(true, request.signal)), request, false);
  }

  debugAccess(connection: PortConnection): DebugAccess {
    const readable = readsRunningChip(this.choice.settings);
    return {
      lock: this.shared.debugLock,
      emulated: false,
      gdb: this.choice.settings.gdb,
      mayReachGuarded: () => this.mayReachGuarded(connection),
      watchable: async () => readable && (await this.consolesAmong([connection])).length > 0,
      keepingServer: readable ? (work) => this.shared.probe.keepingServer(work) : undefined,
      openGdb: (toReset, signal) => this.openGdb({ ...this.launch(toReset, signal), debug: true }),
      openRunning: async (signal) => this.openRunning(this.launch(false, signal)),
    };
  }

  /** For a console that is being closed: ends a debugger's hold, and waits until the probe is free. */
  release(): Promise<void> {
    return this.shared.debugLock.takeOver("close", () => this.shared.probe.settled());
  }

  private async openGdb(launch: ProbeLaunch): Promise<DebugLink> {
    const lease = await this.shared.probe.share(launch);
    try {
      const port = await lease.server.openGdb?.();
      if (!port)
        throw unsupported(
          "This probe server does not serve gdb.",
          `Choose another, such as ${EXAMPLE_LINES.openocdServer}.`,
        );
      return {
        port: { ...port, close: () => port.close().then(() => lease.release(false)) },
        reset: (gdb, consoles) =>
          port.resetHalted(gdb, async () => {
            await this.endOldRun(lease, consoles);
            await markBoots(consoles, "reset");
          }),
      };
    } catch (error) {
      await lease.release(true);
      throw error;
    }
  }

  private async openRunning(launch: ProbeLaunch): Promise<RunningChip | undefined> {
    const { server, release } = await this.shared.probe.share(launch);
    const [readWords, haltedAt] = [server.readWords?.bind(server), server.haltedAt?.bind(server)];
    if (readWords) return { readWords, haltedAt, close: () => release(false) };
    await release(false);
    return undefined;
  }

  /** Marks the boot on every console while the core stands still, and returns the mark of the one that was named. */
  private async restart(lease: ProbeLease, request: Omit<ResetRequest, "mode">, silent: boolean): Promise<number> {
    const { connection, others = [], cause, signal } = request;
    let mark: number | undefined;
    let failed = true;
    try {
      await lease.server.reset(async () => {
        await this.endOldRun(lease, [connection, ...others], silent);
        [mark] = await markBoots([connection, ...others], cause);
      }, signal);
      failed = false;
    } finally {
      await lease.release(failed);
    }
    this.shared.consoles.add(connection);
    return mark ?? connection.journal.end;
  }

  /** Reads the halted firmware's last output. `silent` says that it was halted long ago, so no UART bytes are due. */
  private async endOldRun(lease: ProbeLease, consoles: PortConnection[], silent = false): Promise<void> {
    const { places } = this.shared;
    const away = consoles
      .filter(({ address, state }) => address.scheme === "rtt" && state !== "open")
      .map(({ address }) => ({ channel: parseProbeUrl(address.port).channel, places: () => places.list() }));
    const hasUart = consoles.some(({ address }) => !isProbeUrl(address));
    await Promise.all([lease.whileHalted(away), hasUart && !silent && sleep(UART_LATENCY_MS)]);
  }

  private wiring(): Wiring {
    const { projectDir, probesAtStart, config } = this.context;
    return { isVirtual: this.context.isVirtual, projectDir, atStart: probesAtStart(), now: config().probe ?? [] };
  }
}
