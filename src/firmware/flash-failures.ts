import { KNOWN_FAILURES } from "./known-flash-failures.ts";

export interface FlashFailure {
  cause: string;
  hint?: string;
}

/** esptool's last words. Versions 4 and 5 differ in what they put before them. */
const FATAL = /A (?:fatal|serial exception) error occurred: /;
/** How avrdude 6 to 8, OpenOCD, dfu-util, st-flash, pyOCD, J-Link, nrfjprog, picotool, bossac and Python mark an error. */
const ERROR =
  /^(?:\W*(?:fatal )?error\b[^:]{0,60}:|avrdude(?:\.exe)?(?: OS)? error|OS error\b|[\w.]+(?:Error|Exception): |Invalid value for |\S+ (?:ERROR|C|E) )|^(?:avrdude(?:\.exe)?|dfu-util): .*(?:error|fail|can't|cannot|unable|not found|invalid)/i;
/** What a build system or a flasher says after the real error, and errors that flashers go on from. */
const NO_CAUSE =
  /command exited with status|uploading error: exit status|^\*\*\* |^CMake Error|failed with exit code|cannot set sck period|Invalid DFU suffix|error reading signature.*rc=0/i;
/** Once the chip answers, earlier errors were only failed attempts. */
const CONNECTED = /AVR device initialized|^Chip (?:is|type:) |^Reading \d+ bytes for /;
/** Errors after which a program may still exit with 0: in a pipe, J-Link Commander by default, idf.py for `linux`. */
const GAVE_UP =
  /A fatal error occurred: |^Cannot connect to target|^Connecting to J-Link .*FAILED|^skipping flash since/;
const SUCCEEDED = /^Hash of data verified|^Wrote \d+ bytes|^Downloading file \[/;
const MAX_QUOTE_LENGTH = 300;

/** Watches a flasher's output for the reason why it failed. */
export class FlashFailureWatch {
  /** True if the flasher's last word on the matter was that nothing was written, whatever its exit code. */
  gaveUp = false;
  private fatal: string | undefined;
  private fatalContinues = false;
  private firstError: string | undefined;
  private lastError: string | undefined;
  /** The first line that showed each known failure, by its place in the table. */
  private readonly matches = new Map<number, string>();

  read(printed: string): void {
    // esptool 5 draws a box around an error in its arguments.
    const line = printed.replace(/^[│|] | +[│|]$/g, "").trim();
    if (this.fatalContinues && continuesSentence(this.fatal, line)) {
      this.fatal = `${this.fatal} ${line}`;
      this.fatalContinues = this.fatal.length < MAX_QUOTE_LENGTH;
      return;
    }
    this.fatalContinues = FATAL.test(line);
    if (this.fatalContinues) this.fatal = line.slice(line.search(FATAL));
    if (GAVE_UP.test(line) || SUCCEEDED.test(line)) this.gaveUp = GAVE_UP.test(line);
    if (CONNECTED.test(line)) {
      this.firstError = this.lastError = undefined;
      for (const rank of this.matches.keys()) if (!KNOWN_FAILURES[rank]?.explains) this.matches.delete(rank);
    }
    if (ERROR.test(line) && !NO_CAUSE.test(line)) {
      this.firstError ??= line;
      this.lastError = line;
    }
    const rank = rankOf(line);
    if (rank !== -1 && !this.matches.has(rank)) this.matches.set(rank, line);
  }

  /** The failure in plain words where it is known, then in the flasher's own. */
  failure(): FlashFailure | undefined {
    const { fatal, matches } = this;
    // Beside a fatal line, another line counts only if it is known to explain that one.
    const ranks = [...matches.keys()].filter((rank) => !fatal || KNOWN_FAILURES[rank]?.explains?.test(fatal));
    const rank = Math.min(...ranks, ...(fatal ? [rankOf(fatal)].filter((own) => own !== -1) : []));
    const known = KNOWN_FAILURES[rank];
    const lines = fatal ? [fatal] : [matches.get(rank) ?? this.firstError, this.lastError];
    const quotes = [...new Set(lines)].flatMap((line) => line?.slice(0, MAX_QUOTE_LENGTH) ?? []).join(" | ");
    if (!quotes) return undefined;
    return known ? { cause: `${known.cause} The flasher said: ${quotes}`, hint: known.hint } : { cause: quotes };
  }
}

function rankOf(line: string): number {
  return KNOWN_FAILURES.findIndex(({ pattern }) => pattern.test(line));
}

/** True for the system's reason in brackets, and for the rest of a wrapped line that is not another tool's message. */
function continuesSentence(start: string | undefined, line: string): boolean {
  return line.startsWith("(") || (/[^.!?)]$/.test(start ?? "") && /^(?!\S+: )[a-z\d]/.test(line));
}
