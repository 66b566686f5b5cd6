import { invalidArgument, limitExceeded } from "../../base/errors.ts";
import type { DialectOptions } from "../dialect.ts";

/** @limit serial-mcp: one read's buffer, unless `--max-tool-buffered-bytes` is given. @past An error. */
const TOOL_BYTES = 2 ** 20;
/** @limit serial-mcp: all buffers, unless `--max-program-buffered-bytes` is given. @past An error. */
const PROGRAM_BYTES = 2 ** 30;

/** Limits the bytes that reads and subscriptions may buffer, each and in total. */
export class Budget {
  private readonly eachBytes: number;
  private freeBytes: number;

  constructor({ maxToolBufferedBytes = TOOL_BYTES, maxProgramBufferedBytes = PROGRAM_BYTES }: DialectOptions) {
    if (maxToolBufferedBytes > maxProgramBufferedBytes) {
      throw invalidArgument(
        `--max-tool-buffered-bytes (${maxToolBufferedBytes}) is more than --max-program-buffered-bytes (${maxProgramBufferedBytes}).`,
        "Lower the first, or raise the second.",
      );
    }
    this.eachBytes = maxToolBufferedBytes;
    this.freeBytes = maxProgramBufferedBytes;
  }

  /** Reserves `bytes` until `work` ends. Throws at once if there is no room. */
  reserve<Result>(bytes: number, work: () => Promise<Result>): Promise<Result> {
    if (bytes > this.eachBytes) {
      throw limitExceeded(
        `max_buffered_bytes is ${bytes}, and --max-tool-buffered-bytes allows ${this.eachBytes}.`,
        "Lower it with configure.",
      );
    }
    if (bytes > this.freeBytes) {
      throw limitExceeded(
        `This needs ${bytes} bytes, and other calls leave ${this.freeBytes} of --max-program-buffered-bytes.`,
        "End a subscription, wait for a read to end, or lower max_buffered_bytes with configure.",
      );
    }
    this.freeBytes -= bytes;
    return work().finally(() => {
      this.freeBytes += bytes;
    });
  }
}
