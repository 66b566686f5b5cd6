// Each tool's arguments and result, derived from its definition. For the package, scripts/declarations.mjs writes
// these types out in full, so that the published declarations import nothing.
import type { DryRunResult as Preview } from "../guard/approvals.ts";
import type { Given } from "../tools/arguments.ts";
import type { GuardFields } from "../tools/guarded-run.ts";
import type { Compact, ConnectionFields } from "../tools/results.ts";
import type { AnyTool } from "../tools/table.ts";

export type { ErrorCode } from "../base/error-codes.ts";
export type { RunningJob } from "../tools/results.ts";

/**
 * What a call returns in place of acting, when it needs approval.
 *
 * With or without a guard, it is returned for the known commands that can never be undone: those of espefuse, `idf.py`,
 * U-Boot, mmc-utils, Zephyr's shell, OpenOCD, STM32CubeProgrammer, st-flash, nrfjprog, nrfutil, SEGGER's tools,
 * stm32flash, bossac, blhost, Simplicity Commander, picotool and avrdude, and memory writes to STM32 option bytes or
 * Nordic's `APPROTECT`. They are recognised when typed, spawned, or run from `[firmware]` or `[power]`. If one comes in
 * several writes, the write with its line ending is the dry run. With no guard, its start has then reached the device,
 * and Ctrl-C drops that. Reads, `--help`, and commands that only show text, such as `grep` and `echo`, ask nothing.
 * Such a command is refused as a `keep_alive` line.
 *
 * A build that burns eFuses is asked about once for each board and option. A board is known by its USB serial number,
 * so boards that share one adapter count as one. A board without a number counts as new after a close or an unplug. The
 * options are those of secure boot, flash encryption, anti-rollback, the ROM's download mode, log and console, and an
 * HMAC key for NVS. With `CONFIG_EFUSE_VIRTUAL`, nothing is burnt or asked.
 * @shared Dry run
 */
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
          /** Repeats a call that was a dry run. It works once, on that connection, for the same arguments, bytes, file or image. */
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
