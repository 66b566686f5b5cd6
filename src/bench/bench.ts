import { join, resolve } from "node:path";
import { BenchError } from "../base/errors.ts";
import { selectTools } from "../tools/table.ts";
import type { Tool, Workspace } from "../tools/tool.ts";
import { CONFIG_FILE } from "./config.ts";
import { LiveConfig } from "./live-config.ts";
import type { BenchOptions } from "./options.ts";
import { projectFolder } from "./places.ts";
import { ProjectWorkspace } from "./workspace.ts";

/** A running instance. It owns a workspace, keeps it in step with benchwire.toml, and decides which tools are offered. */
export class Bench {
  readonly options: BenchOptions;
  readonly readOnly: boolean;
  readonly workspace: Workspace;
  readonly config: LiveConfig;
  private readonly toolSets: { plain: readonly Tool[]; guarded: readonly Tool[] };
  private readonly toolListeners = new Set<() => void>();
  private guardsApplied: Promise<void> | undefined;

  /**
   * Throws if a flag is wrong. A mistake in benchwire.toml becomes the workspace's `configError` instead.
   * `checkOnly` is for commands that only validate the flags and the configuration: it makes no state folder.
   */
  constructor(options: BenchOptions, { checkOnly = false }: { checkOnly?: boolean } = {}) {
    this.options = options;
    this.readOnly = options.readOnly ?? false;
    const projectDir = projectFolder(options.project);
    // With a dialect, --tools names the dialect's.
    const tools = options.dialect ? undefined : options.tools;
    this.toolSets = {
      plain: selectTools({ ...options, tools }),
      guarded: selectTools({ ...options, tools, guarded: true }),
    };
    const configPath = resolve(options.config ?? join(projectDir, CONFIG_FILE));
    this.config = new LiveConfig(configPath, options.config !== undefined);
    this.workspace = new ProjectWorkspace(projectDir, this.config, options, checkOnly);
    if (!checkOnly) this.config.watch(() => this.applyConfig());
  }

  /** The tools on offer, to which a guard adds. The array stays the same for as long as the offer does. */
  get tools(): readonly Tool[] {
    return this.workspace.policy.guards.length > 0 ? this.toolSets.guarded : this.toolSets.plain;
  }

  /** Applies any edit to benchwire.toml. Resolves once its guards hold on every open connection. */
  async reloadConfig(): Promise<void> {
    this.config.reload();
    await this.guardsApplied;
  }

  /** Applies any edit to benchwire.toml, and throws if the file has a mistake. */
  async requireValidConfig(): Promise<void> {
    await this.reloadConfig();
    if (this.workspace.configError) throw this.workspace.configError;
  }

  /** Calls `listener` when an edit has changed `tools`. Returns a function that unsubscribes. */
  onToolsChanged(listener: () => void): () => void {
    this.toolListeners.add(listener);
    return () => this.toolListeners.delete(listener);
  }

  /** Ends jobs before it closes connections, so that no port closes under a running flasher. */
  async close(): Promise<void> {
    this.config.close();
    await this.workspace.jobs.abandonAll(
      new BenchError(
        "bench_ended",
        "The server was stopped during this call, and its connections are closed.",
        "What they printed is kept, and `log` reads it. Open them again to go on.",
      ),
    );
    await this.workspace.connections.closeAll();
  }

  private applyConfig(): void {
    const { current, atStart, error } = this.config;
    if (error) return;
    const { tools } = this;
    const guardConfig = { guards: current.guard ?? [], spawn: current.spawn };
    this.guardsApplied = this.workspace.policy.update(guardConfig, current === atStart);
    // The next call reports a failure. The watcher has nobody to report it to.
    this.guardsApplied.catch(() => {});
    if (this.tools !== tools) for (const listener of this.toolListeners) listener();
  }
}
