import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { lineUnder } from "../base/config-examples.ts";
import { maskCredentials } from "../base/credentials.ts";
import { BenchError } from "../base/errors.ts";
import { joinCommand, splitCommand } from "../base/shell-words.ts";
import type { Action } from "./actions.ts";
import { Approvals } from "./approvals.ts";
import { CallContext } from "./call-context.ts";
import { DeviceMemory } from "./device-memory.ts";
import { NOTHING } from "./held-lines.ts";
import { irreversibleInCommand } from "./irreversible/commands.ts";
import { programName } from "./irreversible/shell-line.ts";
import { commandText, digestOf, escaped, permanenceWarnings } from "./preview.ts";
import { RESTART_TO_LOOSEN, Refusal } from "./refusal.ts";
import { type GuardSection, type SpawnSection, TOKEN_LIFE_MS } from "./section.ts";
import { deviceKey, guardsPort, type Target } from "./targets.ts";

/** The sections of benchwire.toml that restrict what a caller may do. */
interface GuardConfig {
  guards: readonly GuardSection[];
  spawn: SpawnSection | undefined;
}

/** A board with a debug probe has more ways to it than its serial port. */
export interface OtherWays {
  /** Those of `guards` that name another way to the board of `target`. */
  guardsOf(target: Target, guards: readonly GuardSection[]): Promise<GuardSection[]>;
  /** For a way through a probe: the serial port of the same board. */
  consoleOf(target: Target, guards: readonly GuardSection[]): Promise<Target | undefined>;
}

interface PolicyOptions extends GuardConfig {
  readOnly: boolean;
  projectDir: string;
  otherWays?(): Promise<OtherWays>;
}

/** Once a guard exists, a missing [spawn] allows nothing. */
function withSpawnDefault({ guards, spawn }: GuardConfig): GuardConfig {
  return { guards, spawn: spawn ?? (guards.length > 0 ? { allow: [], env: [] } : undefined) };
}

interface Spawning {
  command: string[];
  cwd: string;
  env: Record<string, string>;
}

/** An entry is a program, or a program and its first arguments. Another file of the same name is another program. */
function listsCommand(allow: string[], launch: Omit<Spawning, "env">, projectDir: string): boolean {
  const located = ([program = "", ...rest]: string[], base: string): string[] => [
    /[\\/]/.test(program) ? resolve(base, program) : program,
    ...rest,
  ];
  const command = located(launch.command, launch.cwd);
  return allow.some((entry) => located(splitCommand(entry), projectDir).every((word, at) => word === command[at]));
}

function checkSpawn({ allow, env }: SpawnSection, launch: Spawning, projectDir: string): void {
  if (!listsCommand(allow, launch, projectDir)) {
    // The whole command is the narrowest entry that allows it.
    const wanted = [...allow, maskCredentials(joinCommand(launch.command))];
    const allowed = allow.length > 0 ? `only these can be spawned: ${allow.join(", ")}` : "none can be spawned";
    throw new Refusal(
      "denied",
      `A program could reach a guarded device by itself, so ${allowed}.`,
      `Ask the user to set ${lineUnder("spawn", `allow = ${JSON.stringify(wanted)}`)} and restart the server.`,
    );
  }
  const variable = Object.keys(launch.env).find((name) => !env.includes(name));
  if (variable === undefined) return;
  throw new Refusal(
    "denied",
    `Variables can make an allowed program run another, so ${variable} cannot be set.`,
    `Leave it out, or ask the user to set ${lineUnder("spawn", `env = ${JSON.stringify([...env, variable])}`)} and restart the server.`,
  );
}

/** The rules of a whole server, and its approvals. Each connection has a `Guard`, which applies those for its port. */
export class GuardPolicy {
  readonly readOnly: boolean;
  readonly approvals = new Approvals();
  /** What the server started with. An agent can edit the file, so these hold until a person restarts the server. */
  atStart: GuardConfig;
  /** By port, the start of a line that a device still had when it was closed. */
  readonly unfinishedLines = new Map<string, string>();
  /** True once any guard has existed, even one that an edit has since removed. */
  everGuarded: boolean;
  private inFile: GuardConfig;
  private applying: Promise<unknown> = Promise.resolve();
  private readonly projectDir: string;
  private readonly otherWays: PolicyOptions["otherWays"];
  private readonly memories = new Map<string, DeviceMemory>();
  private readonly listeners = new Set<() => Promise<void>>();

  constructor({ readOnly, projectDir, otherWays, ...config }: PolicyOptions) {
    this.otherWays = otherWays;
    this.readOnly = readOnly;
    this.projectDir = projectDir;
    this.atStart = withSpawnDefault(config);
    this.inFile = this.atStart;
    this.everGuarded = config.guards.length > 0;
  }

  /** What the file says now. */
  get now(): GuardConfig {
    return this.inFile;
  }

  /** Every guard in force: those from the start, then those that edits have added or changed. */
  get guards(): GuardSection[] {
    return [...new Set([...this.atStart.guards, ...this.now.guards])];
  }

  /**
   * Takes the file's present guards and [spawn]. Resolves once they hold on every open connection. `asStart` is for
   * the first valid version of a file that was broken when the server started.
   */
  async update({ guards, spawn }: GuardConfig, asStart = false): Promise<void> {
    // An unchanged guard keeps its identity, and with it the ports that it has matched.
    const known = this.guards;
    const same = guards.map((guard) => known.find((other) => isDeepStrictEqual(guard, other)) ?? guard);
    const config = withSpawnDefault({ guards: same, spawn });
    this.everGuarded ||= guards.length > 0;
    if (asStart) this.atStart = config;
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

  /** Throws if the server or the calling client is read-only. */
  requireWritable(type: Action["type"] | "spawn"): void {
    if (!this.readOnly && !CallContext.current().options.readOnly) return;
    throw new BenchError(
      "read_only",
      `This server was started with --read-only, so it does not ${type}.`,
      "Ask the user to start it without that flag.",
    );
  }

  async guardsOf(target: Target): Promise<GuardSection[]> {
    const { guards } = this;
    const matches = await Promise.all(guards.map((guard) => guardsPort(guard, target, this.projectDir)));
    const rest = guards.filter((_, index) => !matches[index]);
    const indirect = rest.length > 0 ? await (await this.otherWays?.())?.guardsOf(target, rest) : [];
    return guards.filter((guard, index) => matches[index] || indirect?.includes(guard));
  }

  /** Tells the running call if there are guards and none is for this port, which may be a slip in one. */
  async warnIfUnguarded(target: Target): Promise<void> {
    const { guards } = this;
    if (guards.length === 0 || (await this.guardsOf(target)).length > 0) return;
    const { unguardedWarning } = await import("./near-miss.ts");
    CallContext.current().warn(await unguardedWarning(guards, target, this.projectDir));
  }

  admitSpawn(launch: Spawning): void {
    this.requireWritable("spawn");
    if (this.now.spawn) checkSpawn(this.now.spawn, launch, this.projectDir);
    try {
      if (this.atStart.spawn) checkSpawn(this.atStart.spawn, launch, this.projectDir);
    } catch (error) {
      throw error instanceof Refusal ? error.with({ hint: RESTART_TO_LOOSEN }) : error;
    }
    this.admitCommand(launch.command, launch.cwd, launch.env);
  }

  /** For a program that belongs to no connection yet. Throws a dry run if it would do what can never be undone. */
  admitCommand(command: readonly string[], cwd: string, env: Record<string, string> = {}): void {
    const warnings = permanenceWarnings(irreversibleInCommand(command));
    if (warnings.length === 0) return;
    const variables = Object.keys(env).join(", ");
    const preview = {
      connection: escaped(programName(commandText(command.slice(0, 1)))),
      device: escaped(`a program to be started in ${cwd}`),
      actions: [escaped(`run ${commandText(command)}${variables && ` with ${variables} set`}`)],
      hex: "",
      warnings,
      scope: this,
      binding: digestOf(command, cwd, env),
      held: NOTHING,
      needsPerson: true,
      lifeMs: TOKEN_LIFE_MS,
      record: () => {},
    };
    this.approvals.require(preview, CallContext.current());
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

  /** The consoles of one board share its setpoints, or taking turns between them would get round `max_step`. */
  async memoryFor(target: Target, guards: readonly GuardSection[]): Promise<DeviceMemory> {
    const console = target.local ? undefined : await (await this.otherWays?.())?.consoleOf(target, guards);
    const memory = this.memoryOf(await deviceKey(console ?? target));
    return console ? new DeviceMemory(memory.key, memory) : memory;
  }

  memoryOf(key: string | undefined): DeviceMemory {
    const memory = (key !== undefined && this.memories.get(key)) || new DeviceMemory(key);
    if (key !== undefined) this.memories.set(key, memory);
    return memory;
  }
}
