import { invalidArgument } from "../../base/errors.ts";
import { isTable, type Table } from "../../base/table.ts";
import type { FromEnvironment } from "../record/format.ts";

/** A shorter value is not masked in reports, because it occurs all over ordinary text. */
const SHORTEST_HIDDEN = 4;

export function isFromEnvironment(value: unknown): value is FromEnvironment {
  if (!isTable(value)) return false;
  const { env, suffix = "", ...rest } = value;
  return typeof env === "string" && typeof suffix === "string" && Object.keys(rest).length === 0;
}

/** The parts of `{ parts = ["text", { env = "NAME" }] }`, or undefined for any other value. */
export function partsOf(value: unknown): (string | FromEnvironment)[] | undefined {
  if (!isTable(value) || Object.keys(value).length !== 1 || !Array.isArray(value.parts)) return undefined;
  return value.parts.every((part) => typeof part === "string" || isFromEnvironment(part)) ? value.parts : undefined;
}

/** Fills in `{ env = "NAME" }`, and keeps what it filled in out of reports. */
export class Environment {
  private readonly variables: NodeJS.ProcessEnv;
  private readonly used = new Set<string>();

  constructor(variables: NodeJS.ProcessEnv) {
    this.variables = variables;
  }

  fill(call: string, args: Table): Table {
    const filled = this.filled(args, call === "spawn" ? "env" : undefined);
    if (call === "spawn" && isTable(args.env)) filled.env = this.filled(args.env);
    const typesSecret = (call === "send" || call === "exec") && isFromEnvironment(args.data ?? args.command);
    return typesSecret ? { secret: true, ...filled } : filled;
  }

  hide(text: string): string {
    return [...this.used].reduce((hidden, value) => hidden.replaceAll(value, "*".repeat(value.length)), text);
  }

  private filled(table: Table, except?: string): Table {
    return Object.fromEntries(
      Object.entries(table).map(([name, value]) => [name, name === except ? value : this.filledValue(value)]),
    );
  }

  private filledValue(value: unknown): unknown {
    if (isFromEnvironment(value)) return this.valueOf(value);
    return (
      partsOf(value)
        ?.map((part) => this.filledValue(part))
        .join("") ?? value
    );
  }

  private valueOf({ env, suffix = "" }: FromEnvironment): string {
    const value = this.variables[env];
    // Refuse an empty value too: a CI service gives that for a secret that the job may not see.
    if (!value) throw invalidArgument(`The environment variable ${env} is not set.`, "Set it, and run again.");
    if (value.length >= SHORTEST_HIDDEN) this.used.add(value).add(JSON.stringify(value).slice(1, -1));
    return value + suffix;
  }
}
