import { reportOf } from "../base/errors.ts";
import type { Fields } from "../tools/tool.ts";

export const EXIT = {
  /** Done. A timeout is 0 when nothing was awaited, as with `--timeout-ms` or `--fail-on` alone. */
  ok: 0,
  /**
   * It ran and failed: `ok: false`, `--fail-on` matched, a crash, a non-zero `exit_code`, or no line for `--grep` or
   * `--level`.
   */
  failed: 1,
  /** Wrong arguments. */
  usage: 2,
  /** What was awaited did not come: `--until`, the prompt, or the end of a job. */
  notReceived: 3,
  /** Not sent: refused, a dry run, or waiting for approval. */
  notSent: 4,
  /** It could not run: no such port, connection or server, or a missing toolchain. */
  error: 5,
  /** Interrupted. */
  interrupted: 130,
} as const;

export const EXIT_HELP = `Exit codes: 0 done, 1 it ran and failed, 2 wrong arguments, 3 what was awaited did not come,
4 refused or waiting for approval, 5 it could not run, 130 interrupted.`;

const USAGE = ["invalid_argument", "limit_exceeded", "ambiguous_connection", "ambiguous_server"];
const REFUSALS = [
  "read_only",
  "port_not_allowed",
  "pin_forbidden",
  "address_not_whitelisted",
  "setpoint_out_of_range",
  "setpoint_too_soon",
  "denied",
  "invalid_token",
];

export function exitCodeOfError(error: unknown): number {
  const { code } = reportOf(error);
  if (USAGE.includes(code)) return EXIT.usage;
  if (code === "cancelled") return EXIT.interrupted;
  return REFUSALS.includes(code) || code.startsWith("approval_") ? EXIT.notSent : EXIT.error;
}

/** Maps a result to an exit code. `timeout` is no failure for a call that only watches for a set time. */
export function exitCodeOf(tool: string, args: Fields, result: Fields): number {
  const { stop, ok, exit_code, exception, dry_run, held, state, job, matches, frames } = result;
  if (dry_run || held) return EXIT.notSent;
  if (state === "cancelled" && tool !== "job") return EXIT.interrupted;
  // A bisect is never `ok`, but one that names its commit has done its job, as `git bisect run` has.
  if (result.first_bad && result.restored !== false) return EXIT.ok;
  if (
    ok === false ||
    exception !== undefined ||
    stop === "fail" ||
    stop === "crash" ||
    state === "faulted" ||
    matches === 0
  )
    return EXIT.failed;
  if ((state === "running" && job !== undefined) || stop === "disconnect") return EXIT.notReceived;
  if (args.until !== undefined && stop !== undefined && stop !== "match") return EXIT.notReceived;
  if (exit_code && (stop === "prompt" || stop === "exit")) return EXIT.failed;
  if (stop === "input") return EXIT.notReceived;
  const watches = args.timeout_ms !== undefined && args.idle_ms === undefined && args.max_frames === undefined;
  const awaitsMore =
    tool === "exec" ||
    tool === "modbus" ||
    tool === "debug" ||
    (args.protocol !== undefined && tool === "send" && !frames);
  return stop === "timeout" && (awaitsMore || !(watches || args.fail_on !== undefined)) ? EXIT.notReceived : EXIT.ok;
}
