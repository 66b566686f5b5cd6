const KiB = 1024;
const MiB = 1024 * KiB;

/** Limits on what a call may ask for. Those of a single module are beside its code. */
export const LIMITS = {
  /** @limit `max_bytes`. @past Refused. */
  replyBytes: MiB,
  /** @limit One write. @past Refused. */
  writeBytes: MiB,
  /** @limit One write to a guarded port, or a call with a command that can never be undone. @past Refused. */
  guardedWriteBytes: 16 * KiB,
  /** @limit `timeout_ms`, `idle_ms`, `wait_ms`, `repeat_ms`. @past Refused. */
  timeoutMs: 24 * 60 * 60 * 1000,
  /** @limit Patterns in `until`, or in `fail_on`. @past Refused. */
  patterns: 64,
  /** @limit A pattern. @past Refused. */
  patternLength: 4 * KiB,
  /** @limit Connections. @past Refused, once no exited program can give way. */
  connections: 256,
  /** @limit `lines` of `log`. @past Refused. */
  logLines: 1_000_000,
  /** @limit `baud`. @past Refused. */
  baud: 12_000_000,
  /** @limit `rows`, `cols`. @past Refused. */
  terminalSide: 1000,
  /**
   * @limit `benchwire.toml`, `profiles.toml` or a client's configuration.
   * @past It is not read, and the error names it.
   */
  configBytes: 256 * KiB,
} as const;

export const DEFAULTS = {
  replyBytes: 16 * KiB,
  timeoutMs: 10_000,
  jobWaitMs: 45_000,
  /** @limit A project's journals, unless `--journal-max-bytes` is given. @past The largest loses its oldest output. */
  journalBytes: 2048 * MiB,
} as const;
