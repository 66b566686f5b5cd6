// Each tool's arguments and result, derived from its definition. For the package, scripts/declarations.mjs writes
// these types out in full, so that the published declarations import nothing.
import type { Given } from "../tools/arguments.ts";
import type { GuardFields } from "../tools/guarded-run.ts";
import type { Compact, ConnectionFields } from "../tools/results.ts";
import type { AnyTool } from "../tools/table.ts";

export type { DryRunResult } from "../guard/approvals.ts";
export type { RunningJob } from "../tools/results.ts";

/** The tools that can answer with a dry run. */
export type DryRunTool = Exclude<AnyTool, { dryRun?: undefined }>["name"];

export type ToolArguments = {
  [T in AnyTool as T["name"]]: Given<T["input"]> & (T["name"] extends DryRunTool ? { token?: string } : unknown);
};

export type ToolResults = {
  [T in AnyTool as T["name"]]: Compact<Awaited<ReturnType<T["run"]>>["fields"]> &
    (T["name"] extends DryRunTool ? GuardFields : unknown) &
    ("connection" extends keyof T["input"]
      ? ConnectionFields
      : T["name"] extends DryRunTool
        ? ConnectionFields
        : unknown);
};
