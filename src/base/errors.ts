import type { ErrorCode } from "./error-codes.ts";

export interface ErrorReport {
  /** A stable name in snake_case, for programs to match. */
  code: ErrorCode;
  /** What happened. */
  message: string;
  /** What to try next. */
  hint: string;
}

/** A failure that the caller can act on. Anything else that is thrown is a bug. */
export class BenchError extends Error implements ErrorReport {
  readonly code: ErrorCode;
  readonly hint: string;

  constructor(code: ErrorCode, message: string, hint: string, cause?: unknown) {
    super(message, { cause });
    this.code = code;
    this.hint = hint;
  }
}

export function invalidArgument(message: string, hint: string): BenchError {
  return new BenchError("invalid_argument", message, hint);
}

export function unsupported(message: string, hint: string): BenchError {
  return new BenchError("unsupported", message, hint);
}

export function limitExceeded(message: string, hint: string): BenchError {
  return new BenchError("limit_exceeded", message, hint);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A BenchError's code, or a system error's such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function reportOf(error: unknown): ErrorReport {
  if (error instanceof BenchError) return { code: error.code, message: error.message, hint: error.hint };
  return {
    code: "internal_error",
    message: messageOf(error),
    hint: "Benchwire did not expect this. Check `status`, and report it if it happens again.",
  };
}
