import { join } from "node:path";
import { powerTable } from "../base/config-examples.ts";
import { type BenchError, reportOf, unsupported } from "../base/errors.ts";
import { runToEnd } from "../base/jobs.ts";
import type { KeyedMutex } from "../base/mutex.ts";
import { fileNameOf } from "../base/paths.ts";
import type { FaultWatch } from "../connection/output.ts";
import { ABSENT_PORT_MS, type PortConnection } from "../connection/port/port-connection.ts";
import { Wait, type WaitArguments } from "../connection/wait/wait.ts";
import { runningElf } from "../firmware/explain-crash.ts";
import type { BuildResult, FirmwareProject, Work } from "../firmware/project.ts";
import { admitBuild, admitFlash, type BurntEfuses } from "./admit-flash.ts";
import type { BoardNames, FirmwareChoice } from "./board-names.ts";
import { adoptConsoleSettings } from "./console-settings.ts";
import type { DebugAccess } from "./debug-access.ts";
import type { BoardConfig, Boot, Driver, FlashRequest, ProbeLimits, Upload } from "./driver.ts";
import { markBootNow, resetByPower, unlessUnsupported } from "./reset.ts";
import { DEFAULT_SETTLE_MS, judgeBoot, NO_CONSOLE_HINT, type Verdict, type WatchedBoot, watchBoot } from "./verdict.ts";

export const RESET_MODES = ["run", "bootloader", "power", "none"] as const;
/** How long a reset watches a board that has no console for a fault. */
const RESET_WATCH_MS = 500;

/** What boards need of the bench. */
export interface BoardServices extends ProbeLimits {
  projectDir: string;
  stateDir: string;
  names: BoardNames;
  /** One lock for each project folder: two builds in one would spoil each other. */
  builds: KeyedMutex;
  config(): BoardConfig;
  /** Throws a dry run if a command would do what can never be undone. */
  admitCommand(command: string[], cwd: string): void;
  watchFaults(board: Board, onFault: () => void): FaultWatch;
  /** `folder` defaults to the server's project. */
  project(folder?: string): Promise<FirmwareProject>;
}

export interface FlashOptions {
  /** Default: the one that was last flashed to this board, or else the server's. */
  project?: FirmwareProject;
  target?: string;
  /** A build that this call has made already. */
  built?: BuildResult;
  settleMs?: number;
  /** Called as the boot begins, since a wait counts its time from when it is made. */
  prepareWait(): Promise<Wait>;
}

/** All that a flash reports, but for the boot's output. @shared Flash report */
export interface FlashReport
  extends Omit<BuildResult, "ok" | "elapsed_ms">,
    Pick<Upload, "cause" | "hint" | "tail" | "notes"> {
  /**
   * The firmware was written, and booted without a crash or a `fail_on` match. Only with `until` does it prove that the
   * firmware runs.
   */
  ok: boolean;
  /** The last stage that was reached. */
  stage: "build" | "flash" | "boot";
  /** The firmware's folder, if it is not the server's project. */
  project?: string;
  /** The build's log, if diagnostics were omitted. */
  build_log_path?: string;
  /** False if the board could not be reset, so that `text` may lack the start of the boot. */
  reset?: boolean;
}

export interface FlashOutcome {
  report: FlashReport;
  /** Only once the firmware is written. */
  boot?: Verdict;
}

/** A board whose lock is held, for work that restarts it several times. */
export interface LockedBoard {
  connection: PortConnection;
  restart(signal: AbortSignal): Promise<Boot>;
  /** Why the board may have printed nothing since. */
  explainSilence(): string | undefined;
}

function refuseToAwait({ args }: Wait): void {
  if (args.until?.length || args.repeat)
    throw unsupported("probe:// has no console, so there is no output to wait for.", NO_CONSOLE_HINT);
}

/** A device that runs firmware. It goes by its console's name, and its driver does what depends on its kind. */
export class Board {
  readonly connection: PortConnection;
  /** When the board was last opened or flashed by this console. */
  usedMs = performance.now();
  /** How many flashes have begun to write. */
  writes = 0;
  private readonly driver: Driver;
  private readonly boardOf: (connection: PortConnection) => Board | undefined;
  private readonly services: BoardServices;
  private choice: FirmwareChoice | undefined;

  constructor(connection: PortConnection, driver: Driver, services: BoardServices, boardOf: Board["boardOf"]) {
    const { identity } = connection.address;
    this.connection = connection;
    this.driver = driver;
    this.services = services;
    this.boardOf = boardOf;
    this.choice = identity && services.names.recall(identity)?.firmware;
    if (driver.debugAccess) connection.watchFaults = (onFault) => services.watchFaults(this, onFault);
  }

  /** What `flash` last used here. */
  get firmware(): FirmwareChoice | undefined {
    return this.choice;
  }

  /** Why a console that depends on the firmware, or does not exist, has no output. */
  get silenceHint(): string | undefined {
    return this.driver.console && this.driver.hint;
  }

  get drivePins(): Driver["drivePins"] {
    return this.driver.drivePins;
  }

  get misfit(): boolean {
    return this.driver.misfit ?? false;
  }

  get hasConsole(): boolean {
    return this.driver.console !== "none";
  }

  /** False for a kind of board that no configuration can give a gdb server. */
  get mayHaveDebugger(): boolean {
    return this.driver.debugAccess !== undefined;
  }

  get mayHaveOtherConsoles(): boolean {
    return this.driver.otherConsoles !== undefined;
  }

  /** The bench's other connections to this board, such as RTT beside its UART. */
  async otherConsoles(): Promise<PortConnection[]> {
    return (await this.driver.otherConsoles?.(this.connection)) ?? [];
  }

  /** The server's project folder, where the paths in benchwire.toml start. */
  get projectDir(): string {
    return this.services.projectDir;
  }

  get hint(): string | undefined {
    return this.driver.hint;
  }

  /** Undefined for a board with no gdb server. */
  async debugAccess(): Promise<DebugAccess | undefined> {
    return this.driver.debugAccess?.(this.connection);
  }

  project(): Promise<FirmwareProject> {
    return this.services.project(this.choice?.project);
  }

  /** A board that can be recognised keeps its name and firmware after a close or a restart. */
  async remember(firmware = this.choice): Promise<void> {
    const { name, address } = this.connection;
    this.choice = firmware;
    if (address.identity) await this.services.names.remember({ name, board: address.identity, firmware });
  }

  /** The target that `flash` last used, if that was with this project. */
  targetOf({ origin }: FirmwareProject): string | undefined {
    return this.choice?.project === origin ? this.choice.target : undefined;
  }

  /** Builds, writes the firmware, and judges its boot. */
  async flash(options: FlashOptions, work: Work): Promise<FlashOutcome> {
    const { settleMs } = options;
    const { report, value: verdict } = await this.withFirmware(options, work, async (_, boot) => {
      work.progress("waiting for the boot");
      const wait = await options.prepareWait();
      if (this.hasConsole) return this.explained(await judgeBoot(this.connection, boot, wait, settleMs, work.signal));
      const watched = await this.watchCore(boot, wait.args, settleMs ?? DEFAULT_SETTLE_MS, work.signal);
      const { sighting } = watched.waited;
      return sighting && { ...watched, ok: false, sighting };
    });
    if (verdict) return { report: { ...report, ok: verdict.ok }, boot: verdict };
    if (!report.ok) return { report };
    const hint = `The firmware was written. probe:// has no console, so its boot was not seen. ${NO_CONSOLE_HINT}`;
    return { report: { ...report, stage: "flash", hint } };
  }

  /** Builds and writes the firmware. If that works, `use` gets the boot, with the lock still held. */
  async withFirmware<T>(
    options: FlashOptions,
    work: Work,
    use: (board: LockedBoard, boot: Boot) => Promise<T>,
  ): Promise<{ report: FlashReport; value?: T }> {
    const { builds, projectDir } = this.services;
    const { signal } = work;
    const project = options.project ?? (await this.project());
    const given = options.target ?? this.targetOf(project);
    const target = (await this.driver.chooseTarget?.(project, given)) ?? given;

    if (!options.built) admitBuild(this.connection.guard, project, { target, compile: true });

    // The folder stays locked until its image is on the board, but not while the boot is watched.
    return builds.runExclusive(project.directory, signal, async (releaseFolder) => {
      const {
        ok,
        elapsed_ms: _buildMs,
        ...build
      } = options.built ?? (await project.build({ target, compile: true }, work));
      const built = { project: project.directory === projectDir ? undefined : project.directory, ...build };
      // The choice is kept after a failed build too: the call that follows the fix means the same project.
      await this.remember({ project: project.origin, target });
      if (!ok) return { report: { ok, stage: "build", ...built } };

      if (!this.hasConsole) refuseToAwait(await options.prepareWait());
      this.usedMs = performance.now();
      return this.locked(signal, async (others) => {
        const { upload, notes, boot } = await this.write(project, target, others, work);
        releaseFolder();
        const { cause, hint, tail, log_path } = upload;
        const report = {
          ...built,
          cause,
          hint,
          tail,
          log_path: log_path ?? built.log_path,
          build_log_path: log_path && built.diagnostics_omitted ? built.log_path : undefined,
          notes: [...(built.notes ?? []), ...(upload.notes ?? []), ...notes, ...(boot?.note ? [boot.note] : [])],
        };
        if (!boot) return { report: { ok: false, stage: "flash", ...report } };
        const value = await use(this.asLocked(others), boot);
        return { report: { ok: true, stage: "boot", ...report, reset: boot.reset }, value };
      });
    });
  }

  /** Restarts the board and waits for its boot. */
  reset(mode: (typeof RESET_MODES)[number], wait: Wait, { signal, progress }: Work): Promise<WatchedBoot> {
    return this.locked(signal, async (others) => {
      if (!this.hasConsole) refuseToAwait(wait);
      const mark = await this.restart(mode, mode === "bootloader" ? "reset to bootloader" : "reset", others, signal);
      progress("waiting for the boot");
      const boot = { mark, reset: mode === "run" };
      if (!this.hasConsole) return this.watchCore(boot, wait.args, wait.args.timeout_ms ?? RESET_WATCH_MS, signal);
      return this.explained(await watchBoot(this.connection, boot, wait, signal));
    });
  }

  /** Restarts the board without waiting for its boot. Gives the boot's offset, or why this board cannot be reset. */
  resetIfPossible(cause: string, signal: AbortSignal): Promise<number | BenchError> {
    return this.locked(signal, (others) => unlessUnsupported(this.restart("run", cause, others, signal)));
  }

  withLock<T>(signal: AbortSignal, use: (board: LockedBoard) => Promise<T>): Promise<T> {
    return this.locked(signal, (others) => use(this.asLocked(others)));
  }

  /** Throws if the board cannot be restarted, and touches nothing. `project` is one that is about to be flashed. */
  async checkReset(project?: FirmwareProject): Promise<void> {
    // A folder with no project can still have a board that its lines reset.
    await this.driver.checkReset?.(this.connection, project ?? (await this.project().catch(() => undefined)));
  }

  private asLocked(others: PortConnection[]): LockedBoard {
    const { connection, driver } = this;
    return {
      connection,
      restart: async (signal) => {
        // Native USB leaves the bus at a crash or a reboot.
        if (!driver.console) await connection.whenOpen(ABSENT_PORT_MS, signal);
        return { mark: await this.restart("run", "reset", others, signal), reset: true };
      },
      explainSilence: () => driver.explainSilence?.(connection),
    };
  }

  /** The board's one lock is that of all its consoles, so that no command is typed into a flash or a reset. */
  private async locked<T>(signal: AbortSignal, work: (others: PortConnection[]) => Promise<T>): Promise<T> {
    const others = await this.otherConsoles();
    // Every caller takes the locks in one order, so two calls cannot wait for each other.
    const consoles = [this.connection, ...others].sort((a, b) => (a.name < b.name ? -1 : 1));
    const take = ([first, ...rest]: PortConnection[]): Promise<T> =>
      first
        ? first.exchanges.runExclusive(signal, () => take(rest))
        : work(others.filter(({ state }) => state !== "closed"));
    // The server that restarts the chip also watches it for faults, and only it would know of a lockup.
    const access = await this.debugAccess();
    return access?.keepingServer ? access.keepingServer(() => take(consoles)) : take(consoles);
  }

  /** Without a console, a boot can show only a fault. A core that cannot be read is not waited for. */
  private async watchCore({ mark }: Boot, args: WaitArguments, ms: number, signal: AbortSignal): Promise<WatchedBoot> {
    const { on_crash } = args;
    const watchable = on_crash !== "ignore" && (await (await this.debugAccess())?.watchable());
    const wait = await Wait.prepare({ timeout_ms: watchable ? ms : 0, on_crash });
    return { wait, waited: await wait.run(this.connection, { from: mark, signal }) };
  }

  private async withoutDebugger<T>(by: "flash" | "reset", work: () => Promise<T>): Promise<T> {
    const access = await this.debugAccess();
    return access ? access.lock.takeOver(by, work) : work();
  }

  /** The driver knows better than the verdict why a board that it restarted prints nothing. */
  private explained<Watched extends WatchedBoot>(boot: Watched): Watched {
    const { connection, driver } = this;
    const silent = boot.hint !== undefined && boot.waited.next === boot.waited.from && connection.state === "open";
    return { ...boot, hint: (silent && driver.explainSilence?.(connection)) || boot.hint };
  }

  private async restart(
    mode: (typeof RESET_MODES)[number],
    cause: string,
    others: PortConnection[],
    signal: AbortSignal,
  ): Promise<number> {
    const { connection, services } = this;
    if (mode === "none") {
      return this.withoutDebugger("reset", async () => {
        for (const other of others) await markBootNow(other, "button");
        return markBootNow(connection, "button");
      });
    }
    if (mode !== "power") {
      const anyDevice = await this.driver.mayReachAnyBoard?.({ reset: mode }, connection);
      // Throw now if the port is closed, before a token is spent.
      if (!(this.driver.console && connection.gone)) connection.requireBoard();
      connection.guard.admit({ type: "reset", anyDevice });
      const request = { connection, others, mode, cause, target: this.choice?.target, signal };
      return this.withoutDebugger("reset", () => this.driver.reset(request));
    }
    const command = new Map(Object.entries(services.config().power ?? {})).get(connection.name);
    if (!command) {
      throw unsupported(
        `benchwire.toml has no power command for ${connection.name}.`,
        `Use mode "run", or add a command that cycles its power to benchwire.toml:\n${powerTable(connection.name)}`,
      );
    }
    connection.guard.admit({ type: "power", commands: [command] });
    return this.withoutDebugger("reset", async () => {
      for (const other of others) await markBootNow(other, "power");
      return resetByPower(connection, command, services.projectDir, signal);
    });
  }

  private async write(
    project: FirmwareProject,
    target: string | undefined,
    others: PortConnection[],
    work: Work,
  ): Promise<{ upload: Upload; notes: string[]; boot?: Boot }> {
    const { connection } = this;
    const artifacts = await project.artifacts(target);
    if (artifacts.runsOnHost) {
      const cause = `Nothing was flashed: ${artifacts.target} builds a program for this computer.`;
      return {
        upload: { ok: false, cause, hint: "Run the program with `spawn`, or set `target` to the board's." },
        notes: [],
      };
    }
    const anyDevice =
      !artifacts.scripts && Boolean(await this.driver.mayReachAnyBoard?.({ flash: artifacts }, connection));
    const burnt = await admitFlash(connection, project, artifacts, anyDevice);
    const { keepElf } = await import("../symbols/elf-store.ts");
    // A project without its ELF can still be flashed. Its crashes then say that they cannot be resolved.
    const keep = async ({ name, journal }: PortConnection): Promise<string | undefined> =>
      artifacts.elf &&
      keepElf(artifacts.elf, join(this.services.stateDir, "elf", fileNameOf(name)), runningElf(journal)).catch(
        () => undefined,
      );
    const [elf, ...otherElfs] = await Promise.all([connection, ...others].map(keep));
    if (connection.borrower === "user") await connection.reclaim();
    if (!this.driver.console) await connection.whenOpen(ABSENT_PORT_MS, work.signal);
    const notes = await adoptConsoleSettings(connection, artifacts);

    this.writes++;
    // A board that is left half written may not start again, so from here on only a cancel stops the work.
    const written = await runToEnd(work.signal, (signal) =>
      this.withoutDebugger("flash", () =>
        this.upload(
          { connection, others, project, target, artifacts, elf, work: { ...work, signal } },
          otherElfs,
          burnt,
        ),
      ),
    );
    return { ...written, notes };
  }

  /** Each console has its own copy of the ELF, for the crashes of this firmware. */
  private async upload(
    request: FlashRequest,
    otherElfs: (string | undefined)[],
    burnt: BurntEfuses,
  ): Promise<{ upload: Upload; boot?: Boot }> {
    const { connection, others, project, artifacts } = request;
    const scripts = artifacts.scripts?.();
    const flashing = scripts
      ? (await import("./copy-scripts.ts")).copyScripts(request, scripts)
      : this.driver.flash(request);
    const { upload, firmware } = await flashing.catch((error: unknown) => {
      connection.record("flash", { ok: false, project: project.directory, cause: reportOf(error).message });
      throw error;
    });
    const record = (on: PortConnection, from: number | undefined, elf: string | undefined): void => {
      const detail = firmware ? { from, elf, addr2line: artifacts.addr2line } : { cause: upload.cause };
      on.record("flash", { ok: upload.ok, project: project.directory, target: artifacts.target, ...detail, ...burnt });
    };
    record(connection, firmware?.from, request.elf);
    for (const [index, other] of others.entries()) record(other, other.journal.end, otherElfs[index]);
    const boot = await firmware?.start();
    for (const other of others) await this.boardOf(other)?.remember(this.choice);
    return { upload, boot };
  }
}
