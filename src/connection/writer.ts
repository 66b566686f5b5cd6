import { stampNow } from "../base/clock.ts";
import { BenchError, codeOf, messageOf } from "../base/errors.ts";
import { Mutex } from "../base/mutex.ts";
import type { Guard } from "../guard/guard.ts";
import type { RecordEvent } from "../journal/events.ts";
import type { JournalWriter } from "../journal/records.ts";
import { type Transport, WriteFailed } from "../transport/transport.ts";
import type { TypedSecrets } from "./typed-secrets.ts";

/** However short a call's timeout is, a device gets this long to accept a write. */
const MIN_WRITE_MS = 250;
/** A write with a deadline goes out in slices of about a driver's buffer, which show whether the device is reading. */
const SLICE_BYTES = 4096;
const STUCK_HINT =
  'Check flow_control and that the device is reading. control with flush "output" drops what is still queued.';

/** When a call with this `timeout_ms` stops waiting to write, on the clock of `performance.now()`. */
export function deadlineAfter(timeoutMs: number | undefined): number | undefined {
  return timeoutMs === undefined ? undefined : performance.now() + timeoutMs;
}

/** A signal that aborts with `signal`, or after a time. Call `clear` when the wait is over. */
function timeLimit(
  signal: AbortSignal | undefined,
  ms: number,
): { signal: AbortSignal; expired(): boolean; clear(): void } {
  const limit = new AbortController();
  const cancel = (): void => limit.abort(signal?.reason);
  const timer = setTimeout(() => limit.abort(), ms);
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  return {
    signal: limit.signal,
    expired: () => limit.signal.aborted && !signal?.aborted,
    clear() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
    },
  };
}

type Write = (piece: Buffer) => Promise<void>;

/** Sends `bytes` by calling `write` with one piece after another. */
type Pace = (bytes: Buffer, write: Write) => Promise<void>;

/** Pairs each piece with its part of `recorded`, the copy that was masked whole: a piece may hold half a secret. */
function withRecordedCopy(recorded: Buffer, write: (piece: Buffer, recorded: Buffer) => Promise<void>): Write {
  let at = 0;
  return (piece) => {
    at += piece.length;
    return write(piece, recorded.subarray(at - piece.length, at));
  };
}

/** Paces a guarded write. A cancel first finishes the line in progress: the guard passed "SP 24", not "SP 2". */
async function paceWholeLines(bytes: Buffer, signal: AbortSignal, pace: Pace, write: Write): Promise<void> {
  let written = 0;
  const counting: Write = async (piece) => {
    await write(piece);
    written += piece.length;
  };
  try {
    await pace(bytes, counting);
  } catch (error) {
    if (!signal.aborted || error instanceof WriteFailed) throw error;
    const fromLastSent = written > 0 ? bytes.toString("latin1", written - 1) : "";
    const rest = /^[^\r\n]([^\r\n]*(?:\r\n|\r|\n))/.exec(fromLastSent)?.[1];
    if (rest) await counting(Buffer.from(rest, "latin1"));
    throw new WriteFailed("cancelled", written, bytes.length);
  }
}

export interface WriteOptions {
  /** Who writes, as the `writer` event names them. By default the agent. */
  by?: string;
  /** After this time the write fails if it is still queued, or if the device is not reading. */
  deadlineMs?: number;
  /** True for the bytes of the protocol that has borrowed the wire. They are not searched for secrets. */
  binary?: boolean;
}

/** What a writer needs of its connection. */
interface WriterHost {
  journal: JournalWriter;
  guard: Guard;
  secrets: TypedSecrets;
  /** Throws unless the connection is open. */
  transport(): Transport;
  wireMs(count: number): number;
  /** True while a binary protocol has the wire. */
  borrowed(): boolean;
  record: RecordEvent;
  /** Called after each write, with `failure` if not all of it went out. */
  wrote(failure: string | undefined): void;
}

/** The only way to a connection's wire: one write at a time, through the guard, and into the journal without its secrets. */
export class Writer {
  sentBytes = 0;
  lastWriteMs = 0;
  /** The journal's end at the last write. */
  wroteAt: number;
  /** True if the last write did not end its line, so the device may hold a half-typed command. */
  midLine = false;
  /** Who made the last write. */
  private lastBy = "agent";
  private readonly host: WriterHost;
  private readonly writes = new Mutex();
  /** The lock that keeps two paced writes from mixing their characters. */
  private readonly pacedWrites = new Mutex();
  /** The count of writes that ran into the transport's own time limit. */
  private stalls = 0;

  constructor(host: WriterHost) {
    this.host = host;
    this.wroteAt = host.journal.end;
  }

  /** Returns how many bytes went out, which differs from those given where a guard holds a line back. */
  write(bytes: Buffer, signal: AbortSignal | undefined, options: WriteOptions): Promise<number> {
    const { secrets } = this.host;
    if (!options.binary) secrets.inspect(bytes);
    return this.throughGuard(bytes, signal, options, (passed) =>
      this.recordAndTransmit(passed, secrets.send(passed), signal, options),
    );
  }

  /**
   * Writes with pauses. Another write, such as Ctrl-C, can come between the pieces, except on a guarded port, where it
   * would form a line that the guard has not judged.
   */
  writeInPieces(bytes: Buffer, signal: AbortSignal, options: WriteOptions, pace: Pace): Promise<number> {
    const { guard, secrets } = this.host;
    secrets.inspect(bytes);
    if (guard.rules) {
      return this.throughGuard(bytes, signal, options, (passed) => {
        const write = withRecordedCopy(secrets.send(passed), (piece, recorded) =>
          this.recordAndTransmit(piece, recorded, undefined, options),
        );
        return paceWholeLines(passed, signal, pace, write);
      });
    }
    return this.queue(this.pacedWrites, signal, options.deadlineMs, async () => {
      // The whole text is judged first, so that a dry run leaves none of it on the device.
      guard.admit({ type: "write", bytes });
      let sent = 0;
      const write = withRecordedCopy(secrets.send(bytes), async (piece, recorded) => {
        // The port may have reconnected as a guarded one. Its guard then passes a whole line, which needs masking anew.
        sent += await this.throughGuard(piece, signal, options, (passed) =>
          this.recordAndTransmit(passed, passed === piece ? recorded : secrets.send(passed), signal, options),
        );
      });
      await pace(bytes, write);
      return sent;
    });
  }

  /** Runs work that writes, in its turn. It leaves the queue at its deadline, or when a write ahead of it stalls. */
  async queue<T>(
    mutex: Mutex,
    signal: AbortSignal | undefined,
    deadlineMs: number | undefined,
    work: () => Promise<T>,
  ): Promise<T> {
    if (mutex.idle) return mutex.runExclusive(signal, work);
    const { stalls } = this;
    const limit =
      deadlineMs === undefined ? undefined : timeLimit(signal, Math.max(MIN_WRITE_MS, deadlineMs - performance.now()));
    try {
      return await mutex.runExclusive(limit?.signal ?? signal, () => {
        limit?.clear();
        if (this.stalls === stalls) return work();
        throw new BenchError(
          "write_timeout",
          "This was not sent: the device did not take the write before it.",
          STUCK_HINT,
        );
      });
    } catch (error) {
      if (!limit?.expired()) throw error;
      throw new BenchError(
        "write_timeout",
        "This was not sent: an earlier call still had the connection when timeout_ms ran out.",
        'Call again when it has ended, or with a longer timeout_ms. send with keys "ctrl-c" stops a running command.',
      );
    } finally {
      limit?.clear();
    }
  }

  /**
   * Writes the keep-alive line. It is not journalled, and is skipped while the device has half a line or a transfer
   * runs.
   */
  writeBetweenLines(bytes: Buffer): Promise<void> {
    const { guard, borrowed, transport } = this.host;
    return this.writes.runExclusive(undefined, async () => {
      if (borrowed() || guard.hasPartialLine) return;
      guard.admitKeepAlive(bytes);
      await this.transmit(transport(), bytes, undefined, undefined);
    });
  }

  private throughGuard(
    bytes: Buffer,
    signal: AbortSignal | undefined,
    { deadlineMs, binary = false }: WriteOptions,
    send: (passed: Buffer) => Promise<void>,
  ): Promise<number> {
    const { guard, borrowed, transport } = this.host;
    return this.queue(this.writes, signal, deadlineMs, async () => {
      // Throw now if the port is closed, before the token is spent.
      transport();
      if (borrowed() && !binary)
        throw new BenchError(
          "port_busy",
          "A transfer is using this connection, so nothing was sent.",
          "Wait for it, or cancel its job.",
        );
      return guard.write(bytes, binary, send);
    });
  }

  private async recordAndTransmit(
    bytes: Buffer,
    recorded: Buffer,
    signal: AbortSignal | undefined,
    { by = "agent", deadlineMs, binary }: WriteOptions,
  ): Promise<void> {
    const { journal, secrets, record, wrote } = this.host;
    const transport = this.host.transport();
    if (by !== this.lastBy) record("writer", { by });
    this.lastBy = by;
    // Record before writing, so that the journal has the write before its reply.
    journal.appendSent(binary ? recorded : secrets.typed(bytes, recorded), stampNow());
    this.wroteAt = journal.end;
    if (bytes.length > 0) this.midLine = bytes.at(-1) !== 0x0a && bytes.at(-1) !== 0x0d;
    let failure: string | undefined;
    try {
      await this.transmit(transport, bytes, signal, deadlineMs);
      this.sentBytes += bytes.length;
    } catch (error) {
      const written = error instanceof WriteFailed ? error.written : 0;
      this.sentBytes += written;
      failure = messageOf(error);
      record("write_failed", { written, message: failure });
      throw error;
    } finally {
      this.lastWriteMs = performance.now();
      wrote(failure);
    }
  }

  private async transmit(
    transport: Transport,
    bytes: Buffer,
    signal: AbortSignal | undefined,
    deadlineMs: number | undefined,
  ): Promise<void> {
    try {
      await (deadlineMs === undefined
        ? transport.write(bytes, signal)
        : this.transmitBy(transport, bytes, signal, deadlineMs));
    } catch (error) {
      if (codeOf(error) === "write_timeout" && performance.now() < (deadlineMs ?? Number.POSITIVE_INFINITY))
        this.stalls++;
      throw error;
    }
  }

  /** A device that keeps up with its baud rate gets the whole write, also past the deadline: half of it could do harm. */
  private async transmitBy(
    transport: Transport,
    bytes: Buffer,
    signal: AbortSignal | undefined,
    deadlineMs: number,
  ): Promise<void> {
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
      const drainMs = this.host.wireMs(Math.min(at, 2 * SLICE_BYTES));
      const limit = timeLimit(signal, Math.max(MIN_WRITE_MS + drainMs, deadlineMs - performance.now()));
      try {
        await transport.write(bytes.subarray(at, at + SLICE_BYTES), limit.signal);
      } catch (error) {
        if (!(error instanceof WriteFailed)) throw error;
        const written = at + error.written;
        if (!limit.expired()) throw new WriteFailed(error.code, written, bytes.length);
        const message = `${written} of ${bytes.length} bytes were sent: the other end took no more within timeout_ms.`;
        throw Object.assign(new WriteFailed("write_timeout", written, bytes.length), { message });
      } finally {
        limit.clear();
      }
    }
  }
}
