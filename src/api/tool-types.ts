// Each tool's arguments and result, derived from its definition. For the package, scripts/declarations.mjs writes
// these types out in full, so that the published declarations import nothing.
import type { DryRunResult as Preview } from "../guard/approvals.ts";
import type { Given } from "../tools/arguments.ts";
import type { GuardFields } from "../tools/guarded-run.ts";
import type { Compact, ConnectionFields } from "../tools/results.ts";
import type { AnyTool } from "../tools/table.ts";

export type { ErrorCode } from "../base/error-codes.ts";
export type { RunningJob } from "../tools/results.ts";

/** What a call returns in place of acting, when it needs approval. @shared Dry run */
export interface DryRunResult extends Preview, ConnectionFields {}

/** The tools that can answer with a dry run. */
export type DryRunTool = Exclude<AnyTool, { dryRun?: undefined }>["name"];

/** The tools whose `wait_ms` turns a long call into a job. */
export type JobTool = Exclude<Extract<AnyTool, { input: { wait_ms: unknown } }>["name"], "job">;

/** Without a `JobTool`'s `wait_ms`, which changes the result's type and so has an overload of its own. */
export type ToolArguments = {
  [T in AnyTool as T["name"]]: Omit<Given<T["input"]>, T["name"] extends JobTool ? "wait_ms" : never> &
    (T["name"] extends DryRunTool
      ? {
          /** Repeats a call that was a dry run. It works once, on the same connection, for the same arguments and bytes. */
          token?: string;
        }
      : unknown);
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
