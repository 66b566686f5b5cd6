import { join } from "node:path";
import { type BenchError, reportOf, unsupported } from "../base/errors.ts";
import { runToEnd } from "../base/jobs.ts";
import type { KeyedTurns } from "../base/turns.ts";
import { applySettings } from "../connection/port/change-settings.ts";
import { ABSENT_PORT_MS, type PortConnection } from "../connection/port/port-connection.ts";
import type { Wait } from "../connection/wait/wait.ts";
import type { BuildResult, FirmwareProject, Work } from "../firmware/project.ts";
import type { Artifacts } from "../firmware/toolchain.ts";
import { admitBuild, admitFlash, type BurntEfuses } from "./admit-flash.ts";
import type { BoardNames, FirmwareChoice } from "./board-names.ts";
import type { BoardConfig, Boot, Driver, FlashRequest, Upload } from "./driver.ts";
import { markBootNow, resetByPower, unlessUnsupported } from "./reset.ts";
import { judgeBoot, type Verdict, type WatchedBoot, watchBoot } from "./verdict.ts";

export const RESET_MODES = ["run", "bootloader", "power", "none"] as const;

/** What boards need of the bench. */
export interface BoardServices {
  projectDir: string;
  stateDir: string;
  names: BoardNames;
  /** One lock for each project folder: two builds in one would spoil each other. */
  builds: KeyedTurns;
  config(): BoardConfig;
  /** `folder` defaults to the server's project. */
  project(folder?: string): Promise<FirmwareProject>;
}

export interface FlashOptions {
  /** Default: the one that was last flashed to this board, or else the server's. */
  project?: FirmwareProject;
  target?: string;
  settleMs?: number;
  /** Called as the boot begins, since a wait counts its time from when it is made. */
  prepareWait(): Promise<Wait>;
}

/** All that a flash reports, but for the boot's output. */
export interface FlashReport
  extends Omit<BuildResult, "ok" | "elapsed_ms">,
    Pick<Upload, "cause" | "hint" | "tail" | "notes"> {
  ok: boolean;
  /** The last stage that was reached. */
  stage: "build" | "flash" | "boot";
  /** Only if it is not the server's. */
  project?: string;
  build_log_path?: string;
  reset?: boolean;
}

export interface FlashOutcome {
  report: FlashReport;
  /** Only once the firmware is written. */
  boot?: Verdict;
}

/** A device that runs firmware. It goes by its console's name, and its driver does what depends on its kind. */
export class Board {
  readonly connection: PortConnection;
  private readonly driver: Driver;
  private readonly services: BoardServices;
  private choice: FirmwareChoice | undefined;

  constructor(connection: PortConnection, driver: Driver, services: BoardServices) {
    const { identity } = connection.address;
    this.connection = connection;
    this.driver = driver;
    this.services = services;
    this.choice = identity && services.names.recall(identity)?.firmware;
  }

  /** What `flash` last used here. */
  get firmware(): FirmwareChoice | undefined {
    return this.choice;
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

  /** Builds, writes the firmware, and judges its boot. */
  async flash(options: FlashOptions, work: Work): Promise<FlashOutcome> {
    const { builds, projectDir } = this.services;
    const { signal } = work;
    const project = options.project ?? (await this.project());
    const target = options.target ?? (this.choice?.project === project.directory ? this.choice.target : undefined);

    admitBuild(this.connection.gate, project, { target, compile: true });

    // The folder stays locked until its image is on the board, but not while the boot is watched.
    return builds.take(project.directory, signal, async (releaseFolder) => {
      const { ok, elapsed_ms: _buildMs, ...build } = await project.build({ target, compile: true }, work);
      const built = { project: project.directory === projectDir ? undefined : project.directory, ...build };
      // The choice is kept after a failed build too: the call that follows the fix means the same project.
      await this.remember({ project: project.directory, target });
      if (!ok) return { report: { ok, stage: "build", ...built } };

      return this.locked(signal, async () => {
        const { upload, notes, boot } = await this.write(project, target, work);
        releaseFolder();
        const { cause, hint, tail, log_path } = upload;
        const report = {
          ...built,
          cause,
          hint,
          tail,
          log_path: log_path ?? built.log_path,
          build_log_path: log_path && built.diagnostics_omitted ? built.log_path : undefined,
          notes: [...(built.notes ?? []), ...(upload.notes ?? []), ...notes],
        };
        if (!boot) return { report: { ok: false, stage: "flash", ...report } };

        work.progress("waiting for the boot");
        const verdict = await judgeBoot(this.connection, boot, await options.prepareWait(), options.settleMs, signal);
        return {
          report: { ok: verdict.ok, stage: "boot", ...report, reset: boot.reset },
          boot: verdict,
        };
      });
    });
  }

  /** Restarts the board and waits for its boot. */
  reset(mode: (typeof RESET_MODES)[number], wait: Wait, { signal, progress }: Work): Promise<WatchedBoot> {
    return this.locked(signal, async () => {
      const mark = await this.restart(mode, mode === "bootloader" ? "reset to bootloader" : "reset", signal);
      progress("waiting for the boot");
      return watchBoot(this.connection, { mark, reset: mode === "run" }, wait, signal);
    });
  }

  /** Restarts the board without waiting for its boot. Gives the boot's offset, or why this board cannot be reset. */
  resetIfPossible(cause: string, signal: AbortSignal): Promise<number | BenchError> {
    return this.locked(signal, () => unlessUnsupported(this.restart("run", cause, signal)));
  }

  /** The board's one lock is its console's, so that no command is typed into a flash or a reset. */
  private locked<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.connection.exchanges.take(signal, work);
  }

  private async restart(mode: (typeof RESET_MODES)[number], cause: string, signal: AbortSignal): Promise<number> {
    const { connection, services } = this;
    if (mode === "none") return markBootNow(connection, "button");
    if (mode !== "power") {
      const anyDevice = await this.driver.mayReachAnyBoard?.({ reset: mode });
      // Throw now if the port is closed, before a token is spent.
      connection.openTransport();
      connection.gate.admit({ type: "reset", anyDevice });
      return this.driver.reset({ connection, mode, cause, target: this.choice?.target, signal });
    }
    const command = new Map(Object.entries(services.config().power ?? {})).get(connection.name);
    if (!command) {
      throw unsupported(
        `benchwire.toml has no power command for ${connection.name}.`,
        `Add ${connection.name} = ["PROGRAM", "ARGUMENT"] under [power], or use mode "run".`,
      );
    }
    connection.gate.admit({ type: "power", commands: [command] });
    return resetByPower(connection, command, services.projectDir, signal);
  }

  private async write(
    project: FirmwareProject,
    target: string | undefined,
    work: Work,
  ): Promise<{ upload: Upload; notes: string[]; boot?: Boot }> {
    const { connection } = this;
    const artifacts = await project.artifacts(target);
    const anyDevice = (await this.driver.mayReachAnyBoard?.({ flash: artifacts })) ?? false;
    const burnt = await admitFlash(connection, project, artifacts, anyDevice);
    const { keepElf } = await import("../symbols/elf-store.ts");
    const elfFolder = join(this.services.stateDir, "elf", connection.name);
    // A project without its ELF can still be flashed. Its crashes then say that they cannot be resolved.
    const elf = artifacts.elf && (await keepElf(artifacts.elf, elfFolder).catch(() => undefined));
    if (connection.borrower === "user") await connection.reclaim();
    await connection.whenOpen(ABSENT_PORT_MS, work.signal);
    const notes = await this.adoptBaud(artifacts);

    // A board that is left half written may not start again, so from here on only a cancel stops the work.
    const written = await runToEnd(work.signal, (signal) =>
      this.upload({ connection, project, target, artifacts, work: { ...work, signal } }, elf, burnt),
    );
    return { ...written, notes };
  }

  /** `elf` is the kept copy, for the crashes of this firmware. */
  private async upload(
    request: FlashRequest,
    elf: string | undefined,
    burnt: BurntEfuses,
  ): Promise<{ upload: Upload; boot?: Boot }> {
    const { connection, project, artifacts } = request;
    const { upload, firmware } = await this.driver.flash(request).catch((error: unknown) => {
      connection.record("flash", { ok: false, project: project.directory, cause: reportOf(error).message });
      throw error;
    });
    const detail = firmware ? { from: firmware.from, elf, addr2line: artifacts.addr2line } : { cause: upload.cause };
    connection.record("flash", {
      ok: upload.ok,
      project: project.directory,
      target: artifacts.target,
      ...detail,
      ...burnt,
    });
    return { upload, boot: await firmware?.start() };
  }

  private async adoptBaud({ baud }: Artifacts): Promise<string[]> {
    const { connection } = this;
    if (!baud || baud === connection.settings.baud || connection.baudChosen) return [];
    if (!connection.openTransport().configure) return [];
    await applySettings(connection, { baud });
    return [`The connection now uses ${baud} baud, the project's console rate.`];
  }
}
