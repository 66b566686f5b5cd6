import { join, resolve } from "node:path";
import { BenchError, invalidArgument } from "../base/errors.ts";
import { Jobs } from "../base/jobs.ts";
import { DEFAULTS } from "../base/limits.ts";
import { KeyedTurns } from "../base/turns.ts";
import { BoardNames } from "../board/board-names.ts";
import { Boards } from "../board/boards.ts";
import { NamedCallers } from "../connection/caller.ts";
import { Connections } from "../connection/connections.ts";
import { PortOpener } from "../connection/port/port-opener.ts";
import { Profiles } from "../devices/profiles/profiles.ts";
import { defaultProfilesPath } from "../devices/profiles/store.ts";
import type { DialectOptions } from "../dialects/dialect.ts";
import type { DialectName } from "../dialects/table.ts";
import type { ProbeSection } from "../firmware/probe-settings.ts";
import type { FirmwareProject } from "../firmware/project.ts";
import { Allowlist } from "../guard/allowlist.ts";
import type { Approvals } from "../guard/approvals.ts";
import { GuardPolicy } from "../guard/policy.ts";
import { CaptureFolder, DEFAULT_CAPTURE_QUOTAS } from "../journal/capture-folder.ts";
import { JournalStore } from "../journal/store.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import { selectTools } from "../tools/table.ts";
import type { Reply, Tool, Workspace } from "../tools/tool.ts";
import { CONFIG_FILE, type Config, readConfig } from "./config.ts";
import { LiveConfig } from "./live-config.ts";
import { projectFolder, projectState } from "./places.ts";

/** The command line's flags. */
export interface BenchOptions extends DialectOptions {
  dialect?: DialectName;
  project?: string;
  config?: string;
  stateDir?: string;
  journalMaxBytes?: number;
  tools?: string[];
  readOnly?: boolean;
  allowlist?: string[];
  captureDir?: string;
  captureMaxFileBytes?: number;
  captureMaxTotalBytes?: number;
  captureMaxFiles?: number;
}

function captureFolder(options: BenchOptions): CaptureFolder | undefined {
  const { captureDir, captureMaxFileBytes, captureMaxTotalBytes, captureMaxFiles } = options;
  if (captureDir === undefined) {
    if ((captureMaxFileBytes ?? captureMaxTotalBytes ?? captureMaxFiles) === undefined) return undefined;
    throw invalidArgument("The --capture-max flags need a capture folder.", "Add --capture-dir DIR.");
  }
  return new CaptureFolder(captureDir, {
    maxFileBytes: captureMaxFileBytes ?? DEFAULT_CAPTURE_QUOTAS.maxFileBytes,
    maxTotalBytes: captureMaxTotalBytes ?? DEFAULT_CAPTURE_QUOTAS.maxTotalBytes,
    maxFiles: captureMaxFiles ?? DEFAULT_CAPTURE_QUOTAS.maxFiles,
  });
}

/** A running instance: one project's connections and jobs. The constructor throws if a flag is wrong. */
export class Bench implements Workspace {
  readonly projectDir: string;
  readonly stateDir: string;
  readonly readOnly: boolean;
  readonly connections: Connections;
  readonly ports: PortOpener;
  readonly boards: Boards;
  readonly profiles: Profiles;
  /** Undefined unless --profiles-path was given. */
  readonly profilesPath: string | undefined;
  readonly cursors = new NamedCallers();
  readonly jobs = new Jobs<Reply>();
  readonly builds = new KeyedTurns();
  readonly policy: GuardPolicy;
  readonly approvals: Approvals;
  readonly allowlist: Allowlist;
  readonly captures: CaptureFolder | undefined;
  private readonly liveConfig: LiveConfig;
  private readonly toolSets: { plain: readonly Tool[]; guarded: readonly Tool[] };
  private readonly toolListeners = new Set<() => void>();
  private guardsApplied: Promise<void> | undefined;
  /** True until the guard has its start-up guards, which a file that was broken at the start could not give. */
  private awaitsFirstConfig: boolean;
  private probesAtStart: readonly ProbeSection[];

  /** `checkOnly` is for commands that only validate the flags and the configuration: it makes no state folder. */
  constructor(options: BenchOptions, { checkOnly = false }: { checkOnly?: boolean } = {}) {
    this.projectDir = projectFolder(options.project);
    const state = projectState(this.projectDir, { root: options.stateDir, create: !checkOnly });
    this.stateDir = state.folder;
    this.readOnly = options.readOnly ?? false;
    const configPath = resolve(options.config ?? join(this.projectDir, CONFIG_FILE));
    this.liveConfig = new LiveConfig(configPath, options.config !== undefined, () => this.applyConfig());
    this.awaitsFirstConfig = this.configError !== undefined;
    const { guard: guards = [], spawn, probe = [] } = this.config;
    this.probesAtStart = probe;
    // With a dialect, --tools names the dialect's.
    const tools = options.dialect ? undefined : options.tools;
    this.toolSets = {
      plain: selectTools({ ...options, tools }),
      guarded: selectTools({ ...options, tools, guarded: true }),
    };
    this.policy = new GuardPolicy({
      readOnly: this.readOnly,
      projectDir: this.projectDir,
      guards,
      spawn,
      otherWays: async () =>
        (await import("../board/probe/reach.ts")).otherWays({
          projectDir: this.projectDir,
          atStart: this.probesAtStart,
          now: this.config.probe ?? [],
        }),
    });
    this.approvals = this.policy.approvals;
    this.allowlist = new Allowlist(options.allowlist, this.projectDir);
    this.captures = captureFolder(options);
    this.profilesPath = options.profilesPath;
    this.profiles = new Profiles(resolve(options.profilesPath ?? defaultProfilesPath()));
    this.connections = new Connections(
      new JournalStore(join(this.stateDir, "journals"), options.journalMaxBytes ?? DEFAULTS.journalBytes),
    );
    const { projectDir, connections, profiles, allowlist, policy, liveConfig } = this;
    const mirrorLogs = options.project !== undefined;
    this.ports = new PortOpener({
      projectDir,
      connections,
      profiles,
      allowlist,
      policy,
      get protocols() {
        return liveConfig.current.protocols ?? {};
      },
      mirrorLogs,
    });
    this.boards = new Boards(connections, this.ports, {
      projectDir,
      stateDir: this.stateDir,
      names: new BoardNames(join(this.stateDir, "boards.json"), this.projectDir, state.firstPath),
      builds: this.builds,
      config: () => this.config,
      allowlist,
      guards: () => policy.guards,
      probesAtStart: () => this.probesAtStart,
      admitCommand: (command, cwd) => policy.admitCommand(command, cwd),
      project: (folder) => this.firmware(folder),
    });
  }

  /** benchwire.toml as of the latest call, or its last valid version. Read it at each use, and keep no copy. */
  get config(): Config {
    return this.liveConfig.current;
  }

  get configError(): BenchError | undefined {
    return this.liveConfig.error;
  }

  get protocols(): ProtocolsSection {
    return this.config.protocols ?? {};
  }

  /** The same array for as long as the offer stays the same. A guard adds tools and `token` arguments. */
  get tools(): readonly Tool[] {
    return this.policy.guards.length > 0 ? this.toolSets.guarded : this.toolSets.plain;
  }

  /** Applies any edit to benchwire.toml. Resolves once its guards hold on every open connection. */
  async reloadConfig(): Promise<void> {
    this.liveConfig.reload();
    await this.guardsApplied;
  }

  /** Calls `listener` when an edit has changed `tools`. Returns a function that unsubscribes. */
  onToolsChanged(listener: () => void): () => void {
    this.toolListeners.add(listener);
    return () => this.toolListeners.delete(listener);
  }

  private applyConfig(): void {
    if (this.configError) return;
    const { config, tools } = this;
    // An editor can leave the file empty or missing for a moment. That must not pass for the mended file.
    const asStart = this.awaitsFirstConfig && Object.keys(config).length > 0;
    if (asStart) {
      this.awaitsFirstConfig = false;
      this.probesAtStart = config.probe ?? [];
    }
    this.guardsApplied = this.policy.update({ guards: config.guard ?? [], spawn: config.spawn }, asStart);
    // The next call reports a failure. The watcher has nobody to report it to.
    this.guardsApplied.catch(() => {});
    if (this.tools !== tools) for (const listener of this.toolListeners) listener();
  }

  /** Another folder brings its own [firmware] section, and nothing else of its benchwire.toml. */
  async firmware(folder = "."): Promise<FirmwareProject> {
    const { openProject } = await import("../firmware/project.ts");
    const directory = resolve(this.projectDir, folder);
    const config = directory === this.projectDir ? this.config : readConfig(join(directory, CONFIG_FILE));
    return openProject(directory, { section: config?.firmware, stateDir: this.stateDir, root: this.projectDir });
  }

  /** Jobs go first: a port is not closed while its flasher runs. */
  async close(): Promise<void> {
    this.liveConfig.close();
    await this.jobs.abandonAll(
      new BenchError(
        "bench_ended",
        "The server was stopped during this call, and its connections are closed.",
        "What they printed is kept, and `log` reads it. Open them again to go on.",
      ),
    );
    await this.connections.closeAll();
  }
}
