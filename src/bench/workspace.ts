import { dirname, join, resolve } from "node:path";
import type { BenchError } from "../base/errors.ts";
import { Jobs } from "../base/jobs.ts";
import { DEFAULTS } from "../base/limits.ts";
import { KeyedMutex } from "../base/mutex.ts";
import { BoardNames } from "../board/board-names.ts";
import { Boards } from "../board/boards.ts";
import { isVirtual } from "../board/drivers/table.ts";
import { NamedCallers } from "../connection/caller.ts";
import { Connections } from "../connection/connections.ts";
import { PortOpener } from "../connection/port/port-opener.ts";
import { watchFaults } from "../debug/faults/watch.ts";
import { Profiles } from "../devices/profiles/profiles.ts";
import { defaultProfilesPath } from "../devices/profiles/store.ts";
import type { FirmwareProject } from "../firmware/project.ts";
import { Allowlist } from "../guard/allowlist.ts";
import type { Approvals } from "../guard/approvals.ts";
import { GuardPolicy } from "../guard/policy.ts";
import { CaptureFolder, type CaptureQuotas, DEFAULT_CAPTURE_QUOTAS } from "../journal/capture-folder.ts";
import { JournalStore } from "../journal/store.ts";
import type { ProtocolsSection } from "../protocol/framing-spec.ts";
import { RecentJobs } from "../tools/recent-jobs.ts";
import type { Reply, Workspace } from "../tools/tool.ts";
import { CONFIG_FILE, readConfig } from "./config.ts";
import { crashFormatOf } from "./crash-section.ts";
import type { LiveConfig } from "./live-config.ts";
import type { BenchOptions } from "./options.ts";
import { defaultStateRoot, projectState } from "./places.ts";

function captureQuotas({ captureMaxFileBytes, captureMaxTotalBytes, captureMaxFiles }: BenchOptions): CaptureQuotas {
  return {
    maxFileBytes: captureMaxFileBytes ?? DEFAULT_CAPTURE_QUOTAS.maxFileBytes,
    maxTotalBytes: captureMaxTotalBytes ?? DEFAULT_CAPTURE_QUOTAS.maxTotalBytes,
    maxFiles: captureMaxFiles ?? DEFAULT_CAPTURE_QUOTAS.maxFiles,
  };
}

/** One project's connections, boards, jobs and guards: the state that all sessions' tool calls share. */
export class ProjectWorkspace implements Workspace {
  readonly projectDir: string;
  readonly stateDir: string;
  readonly connections: Connections;
  readonly ports: PortOpener;
  readonly boards: Boards;
  readonly profiles: Profiles;
  readonly cursors = new NamedCallers();
  readonly jobs = new Jobs<Reply>();
  readonly recentJobs = new RecentJobs<Reply>();
  readonly builds = new KeyedMutex();
  readonly policy: GuardPolicy;
  readonly approvals: Approvals;
  readonly allowlist: Allowlist;
  readonly captures: CaptureFolder | undefined;
  readonly captureQuotas: CaptureQuotas;
  private readonly config: LiveConfig;
  private readonly logsInRoot: boolean;

  constructor(folder: string, config: LiveConfig, options: BenchOptions, checkOnly: boolean) {
    this.projectDir = folder;
    this.config = config;
    const state = projectState(this.projectDir, { root: options.stateDir, create: !checkOnly });
    this.stateDir = state.folder;
    // Build logs follow a --state-dir that the user chose. Compare paths, since a shared bench always gets that flag.
    this.logsInRoot = dirname(state.folder) === defaultStateRoot();
    const { guard: guards = [], spawn } = config.atStart;
    this.policy = new GuardPolicy({
      readOnly: options.readOnly ?? false,
      projectDir: this.projectDir,
      guards,
      spawn,
      otherWays: async () =>
        (await import("../board/probe/reach.ts")).otherWays({
          projectDir: this.projectDir,
          atStart: config.atStart.probe ?? [],
          now: config.current.probe ?? [],
          isVirtual,
        }),
    });
    this.approvals = this.policy.approvals;
    this.allowlist = new Allowlist(options.allowlist, this.projectDir);
    this.captureQuotas = captureQuotas(options);
    this.captures =
      options.captureDir === undefined ? undefined : new CaptureFolder(options.captureDir, this.captureQuotas);
    this.profiles = new Profiles(resolve(options.profilesPath ?? defaultProfilesPath()));
    this.connections = new Connections(
      new JournalStore(join(this.stateDir, "journals"), options.journalMaxBytes ?? DEFAULTS.journalBytes),
      () => crashFormatOf(config.current.crash),
    );
    const { projectDir, connections, profiles, allowlist, policy } = this;
    const mirrorLogs = options.project !== undefined;
    this.ports = new PortOpener({
      projectDir,
      connections,
      profiles,
      allowlist,
      policy,
      get protocols() {
        return config.current.protocols ?? {};
      },
      mirrorLogs,
    });
    this.boards = new Boards(connections, this.ports, {
      projectDir,
      stateDir: this.stateDir,
      names: new BoardNames(join(this.stateDir, "boards.json"), this.projectDir, state.firstPath),
      builds: this.builds,
      config: () => config.current,
      allowlist,
      guards: () => policy.guards,
      probesAtStart: () => config.atStart.probe ?? [],
      admitCommand: (command, cwd) => policy.admitCommand(command, cwd),
      project: (folder) => this.firmware(folder),
      watchFaults,
    });
  }

  get gdb(): string | undefined {
    return this.config.current.probe?.find(({ gdb }) => gdb)?.gdb;
  }

  get configError(): BenchError | undefined {
    return this.config.error;
  }

  get protocols(): ProtocolsSection {
    return this.config.current.protocols ?? {};
  }

  /** Opens the firmware project in `folder`. Of another folder's benchwire.toml, only [firmware] is used. */
  async firmware(folder = "."): Promise<FirmwareProject> {
    const { openProject } = await import("../firmware/project.ts");
    const directory = resolve(this.projectDir, folder);
    const config = directory === this.projectDir ? this.config.current : readConfig(join(directory, CONFIG_FILE));
    const { stateDir, projectDir: root, logsInRoot } = this;
    return openProject(directory, { section: config?.firmware, stateDir, root, logsInRoot });
  }
}
