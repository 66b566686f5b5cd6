import { reportOf } from "../base/errors.ts";
import { openClient } from "./client.ts";
import type { ErrorCode } from "./tool-types.ts";
import type { BenchClient, ConnectOptions } from "./types.ts";

export type * from "./tool-types.ts";
export type * from "./types.ts";

/** What `connect` and every tool reject with. A timeout or a failed build is a result, not an error. */
export class BenchwireError extends Error {
  override readonly name = "BenchwireError";
  /** A stable name for the kind of error. */
  readonly code: ErrorCode;
  /** What to try next. */
  readonly hint: string;

  constructor(report: { code: ErrorCode; message: string; hint: string }) {
    super(report.message);
    this.code = report.code;
    this.hint = report.hint;
  }
}

function rethrow(error: unknown): never {
  throw new BenchwireError(reportOf(error));
}

/**
 * Joins the project's running server, or else starts a bench in this process. Clients in one process share that bench,
 * and `benchwire ui`, `attach` and `approve` reach it. It installs no signal handler, and keeps the process alive while
 * a connection is open. It runs on your event loop, so synchronous work delays its reads. Another program's `connect`
 * joins it only by `pid`. With TypeScript 5.2 or Node 24, `await using` disconnects the client.
 */
export async function connect(options: ConnectOptions = {}): Promise<BenchClient> {
  try {
    return await openClient(options, rethrow);
  } catch (error) {
    rethrow(error);
  }
}
