import { isDeepStrictEqual } from "node:util";
import { BenchError } from "../base/errors.ts";
import { splitCommand } from "../base/shell-words.ts";
import { Approvals } from "./approvals.ts";
import { DeviceMemory } from "./device-memory.ts";
import { Intent } from "./intent.ts";
import { RESTART_TO_LOOSEN, Refusal } from "./refusal.ts";
import type { GuardSection, SpawnSection } from "./section.ts";
import { checkSpawn, listsCommand, type Spawning } from "./spawn-rule.ts";
import { guardsPort, type Target } from "./targets.ts";

/** Everything that changes a device. */
export type Action =
  /** A `whole` write is a frame: its end is not held back as an unfinished line. */
  | { type: "write"; bytes: Buffer; whole?: boolean }
  /**
   * A token is bound to `detail`, such as an image's digest. `content` is a file that would go over the wire.
   * `anyDevice` marks a command that picks its own board, so every guard applies.
   */
  | {
      type: "reset" | "power" | "flash" | "control" | "transfer";
      detail?: string;
      content?: Buffer;
      anyDevice?: boolean;
    };

/** The sections of benchwire.toml that restrict what a caller may do. */
export interface GuardConfig {
  guards: readonly GuardSection[];
  spawn: SpawnSection | undefined;
}

export interface GateOptions extends GuardConfig {
  readOnly: boolean;
  projectDir: string;
}

/** Once a guard exists, a missing [spawn] allows nothing. */
function withSpawnDefault({ guards, spawn }: GuardConfig): GuardConfig {
  return { guards, spawn: spawn ?? (guards.length > 0 ? { allow: [], env: [] } : undefined) };
}

/** The rules of a whole server. Each connection has a `Checkpoint`, which applies those for its port. */
export class Gate {
  readonly readOnly: boolean;
  readonly approvals = new Approvals();
  /** What the server started with. An agent can edit the file, so these hold until a person restarts the server. */
  readonly atStart: GuardConfig;
  private inFile: GuardConfig;
  private applying: Promise<unknown> = Promise.resolve();
  private readonly projectDir: string;
  private readonly memories = new Map<string, DeviceMemory>();
  private readonly listeners = new Set<() => Promise<void>>();

  constructor({ readOnly, projectDir, ...config }: GateOptions) {
    this.readOnly = readOnly;
    this.projectDir = projectDir;
    this.atStart = withSpawnDefault(config);
    this.inFile = this.atStart;
  }

  /** What the file says now. */
  get now(): GuardConfig {
    return this.inFile;
  }

  /** Every guard in force: those from the start, then those that edits have added or changed. */
  get guards(): GuardSection[] {
    return [...new Set([...this.atStart.guards, ...this.now.guards])];
  }

  /** Takes the file's present guards and [spawn]. Resolves once they hold on every open connection. */
  async update({ guards, spawn }: GuardConfig): Promise<void> {
    // An unchanged guard keeps its identity, and with it the ports that it has matched.
    const known = this.guards;
    const same = guards.map((guard) => known.find((other) => isDeepStrictEqual(guard, other)) ?? guard);
    const config = withSpawnDefault({ guards: same, spawn });
    if (!isDeepStrictEqual(config, this.inFile)) {
      this.inFile = config;
      this.applying = Promise.all([...this.listeners].map((listener) => listener()));
    }
    await this.applying;
  }

  /** `update` calls and awaits `listener` after each edit. Returns a function that unsubscribes. */
  onUpdate(listener: () => Promise<void>): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Throws if this server never does such a thing. */
  admit({ type }: { type: Action["type"] | "spawn" }): void {
    if (!this.readOnly && !Intent.current().options.readOnly) return;
    throw new BenchError(
      "read_only",
      `This server was started with --read-only, so it does not ${type}.`,
      "Ask the user to start it without that flag.",
    );
  }

  async guardsOf(target: Target): Promise<GuardSection[]> {
    const { guards } = this;
    const matches = await Promise.all(guards.map((guard) => guardsPort(guard, target, this.projectDir)));
    return guards.filter((_, index) => matches[index]);
  }

  /** Tells the running call if there are guards and none is for this port, which may be a slip in one. */
  async warnIfUnguarded(target: Target): Promise<void> {
    const { guards } = this;
    if (guards.length === 0 || (await this.guardsOf(target)).length > 0) return;
    const { unguardedWarning } = await import("./near-miss.ts");
    Intent.current().warnings.add(await unguardedWarning(guards, target, this.projectDir));
  }

  admitSpawn(launch: Spawning): void {
    this.admit({ type: "spawn" });
    if (this.now.spawn) checkSpawn(this.now.spawn, launch, this.projectDir);
    try {
      if (this.atStart.spawn) checkSpawn(this.atStart.spawn, launch, this.projectDir);
    } catch (error) {
      throw error instanceof Refusal ? error.withHint(RESTART_TO_LOOSEN) : error;
    }
  }

  /** The entries of [spawn] that both versions of the file allow. Undefined if anything can be spawned. */
  get spawnable(): string[] | undefined {
    const sections = [this.atStart.spawn, this.now.spawn].filter((section) => section !== undefined);
    if (sections.length === 0) return undefined;
    const { projectDir } = this;
    return [...new Set(sections.flatMap(({ allow }) => allow))].filter((entry) =>
      sections.every(({ allow }) => listsCommand(allow, { command: splitCommand(entry), cwd: projectDir }, projectDir)),
    );
  }

  memoryOf(key: string | undefined): DeviceMemory {
    const memory = (key !== undefined && this.memories.get(key)) || new DeviceMemory(key);
    if (key !== undefined) this.memories.set(key, memory);
    return memory;
  }
}
