import { isDeepStrictEqual } from "node:util";
import type { JournalReader } from "../journal/records.ts";
import { type DeviceAction, permitFor } from "./actions.ts";
import type { DeviceMemory } from "./device-memory.ts";
import type { GuardPolicy } from "./policy.ts";
import { escaped } from "./preview.ts";
import { Rules } from "./rules.ts";
import type { GuardSection } from "./section.ts";
import type { Target } from "./targets.ts";

/** The rules for a device, and what is known of its state. */
export interface Protection {
  rules: Rules;
  memory: DeviceMemory;
}

/** Which guards apply to one connection. A board that comes back on another path keeps its guards and gains that path's. */
export class PortMatch {
  /** Undefined while no guard matches. */
  protection: Protection | undefined;
  private readonly policy: GuardPolicy;
  private readonly journal: JournalReader;
  /** Each path that the port has had, the newest last. */
  private targets: Target[] = [];
  /** The guards from the start and those in the file, from which the rules were made. */
  private matched: GuardSection[][] = [];
  private memory: DeviceMemory | undefined;

  constructor(policy: GuardPolicy, journal: JournalReader) {
    this.policy = policy;
    this.journal = journal;
  }

  /** Undefined for a program. */
  get port(): string | undefined {
    return this.targets.at(-1)?.port;
  }

  /** For a person to recognise the device by. */
  get device(): string {
    const { board, description, serial_number } = this.targets.at(-1)?.info ?? {};
    return escaped([this.port, board ?? description, serial_number].filter(Boolean).join(", ") || "a spawned program");
  }

  add(target: Target): void {
    this.targets = [...this.targets.filter(({ port }) => port !== target.port), target];
  }

  /** Finds the guards again, after the port has moved or the file was edited. */
  async refresh(): Promise<void> {
    const { policy, targets } = this;
    const { now } = policy;
    const newest = targets.at(-1);
    const found = (await Promise.all(targets.map((target) => policy.guardsOf(target)))).flat();
    if (newest && found.length > 0) this.memory ??= await policy.memoryFor(newest, found);
    if (policy.now !== now || this.targets !== targets) return this.refresh();
    const applying = new Set([...this.matched.flat(), ...found]);
    const matched = [policy.atStart, now].map(({ guards }) => guards.filter((guard) => applying.has(guard)));
    if (isDeepStrictEqual(matched, this.matched)) return;
    this.matched = matched;
    const [atStart = [], inFile = []] = matched;
    const { memory } = this;
    this.protection = memory && matched.flat().length > 0 ? { rules: new Rules(atStart, inFile), memory } : undefined;
    if (this.protection) memory?.recall(this.protection.rules.setpoints, this.journal);
  }

  /**
   * A project's command may reach another device than this connection's, so it needs approval unless every guard
   * permits it. Power is the exception where the port has guards of its own: they decide. Undefined if none objects.
   */
  againstCommand(action: DeviceAction): Protection | undefined {
    if (action.type !== "power" && !action.anyDevice) return undefined;
    const { policy } = this;
    const [ownAtStart = [], ownInFile = []] = this.matched;
    const objectors = (all: readonly GuardSection[], own: GuardSection[]): GuardSection[] | undefined => {
      const permitted = all.every(({ permit }) => permit.includes(permitFor(action)));
      if (permitted || (action.type === "power" && own.length > 0)) return undefined;
      return all.map((guard) => ({ ...guard, permit: [] }));
    };
    const [atStart, inFile] = [objectors(policy.atStart.guards, ownAtStart), objectors(policy.now.guards, ownInFile)];
    if (!atStart && !inFile) return undefined;
    const rules = new Rules(atStart ?? ownAtStart, inFile ?? ownInFile);
    return { rules, memory: this.memory ?? policy.memoryOf(undefined) };
  }
}
