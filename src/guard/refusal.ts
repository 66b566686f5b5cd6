import { BenchError } from "../base/errors.ts";

type Code = "pin_forbidden" | "address_not_whitelisted" | "setpoint_out_of_range" | "setpoint_too_soon" | "denied";

/** The hint for when the guards from the server's start are all that stands in a call's way. */
export const RESTART_TO_LOOSEN =
  "benchwire.toml has been loosened, but the rules that the server started with hold until the user restarts it (a shared bench: `benchwire stop`).";

/** An error that no token and no person can override. */
export class Refusal extends BenchError {
  declare readonly code: Code;
  /** The line that was refused, as it was given. */
  readonly line: string | undefined;

  constructor(
    code: Code,
    message: string,
    hint = "No token or approval changes this. Tell the user if it is needed.",
    line?: string,
  ) {
    super(code, message, hint);
    this.line = line;
  }

  /** A copy with some of its parts replaced. */
  with({ message = this.message, hint = this.hint, line = this.line }: Partial<Refusal>): Refusal {
    return new Refusal(this.code, message, hint, line);
  }
}
