import { constants, open } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { BenchError, codeOf, unsupported } from "../../base/errors.ts";
import { tryLockDescriptor } from "../../base/file-lock.ts";
import { libcFunction } from "../../base/libc.ts";
import { DescriptorStream } from "../descriptor.ts";
import { type LineSettings, type Transport, type TransportSink, WRITE_STALL_MS, WriteFailed } from "../transport.ts";
import { explainOpenError, portBusy, portClosed } from "./open-errors.ts";
import { closeTerminal } from "./posix-close.ts";
import { findTerminal, lockersOf } from "./posix-device.ts";
import { type PosixLines, posixLines } from "./posix-lines.ts";
import { checkBaud } from "./settings.ts";
import { ioctl, ioctlRead, type TerminalAbi } from "./terminal-abi.ts";
import { applySettings, stopEcho, type Terminal } from "./termios.ts";

const tcflush = libcFunction("int tcflush(int fd, int queue)");
const flock = libcFunction("int flock(int fd, int operation)");
const LOCK_UN = 8;
const MAX_BITS_PER_BYTE = 12;
const OUTPUT_GRACE_MS = 250;
const OUTPUT_CHECK_MS = 2;
/** The most that a USB adapter holds of what the driver has counted as sent. */
const ADAPTER_BYTES = 640;
const GONE_CODES = ["EIO", "ENXIO", "ENODEV"];

/** Ignores a failure, for cleaning up after a device that may have gone already. */
function attempt<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}

/** Root may open a port that screen holds exclusively. On a pty the flag outlives its holder, and means nothing. */
function isHeldExclusively({ fd, abi, isPty }: Terminal): boolean {
  const { isExclusive } = abi.request;
  return !isPty && isExclusive !== undefined && attempt(() => ioctlRead(fd, isExclusive)) === 1;
}

class PosixPort implements Transport {
  readonly lines: PosixLines | undefined;
  private readonly terminal: Terminal;
  private readonly stream: DescriptorStream;
  private baud: number;
  private closing: Promise<void> | undefined;
  private released = false;

  constructor(terminal: Terminal, baud: number, sink: TransportSink) {
    this.terminal = terminal;
    this.baud = baud;
    this.lines = posixLines(terminal.fd, terminal.abi, {
      onDescriptor: (action, call) => this.onDescriptor(action, call),
      drainOutput: () => this.drainOutput(),
    });
    this.stream = new DescriptorStream(terminal.fd, {
      data: (bytes) => sink.data(bytes),
      gone: (cause) => {
        if (this.closing) return;
        this.closing = this.release();
        void this.closing.then(() => sink.ended({ type: "disconnect", message: `${terminal.path}: ${cause}` }));
      },
    });
  }

  write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    if (this.closing) return Promise.reject(new WriteFailed("disconnected", 0, bytes.length));
    return this.stream.write(bytes, signal);
  }

  async configure(settings: LineSettings): Promise<void> {
    checkBaud(settings.baud);
    // Drain first: the command that makes the device change its rate must go out at the old rate.
    await this.drainOutput();
    this.onDescriptor("change its settings", () => applySettings(this.terminal, settings));
    this.baud = settings.baud;
  }

  async drainInput(): Promise<void> {
    this.stream.drain();
  }

  async discard(which: "input" | "output" | "both"): Promise<void> {
    this.onDescriptor("flush", (fd) => tcflush(fd, this.terminal.abi.queue[which]));
    if (which === "input" || (await this.drainOutput())) return;
    throw unsupported(
      `The driver of ${this.terminal.path} cannot drop output that the device has not taken.`,
      "Close the connection, which drops it, and open it again.",
    );
  }

  close(): Promise<void> {
    this.closing ??= this.finishOutput().then(() => {
      this.stream.drain();
      return this.release();
    });
    return this.closing;
  }

  /** Refuses the call once the port is closed, when the descriptor's number may belong to another file. */
  private onDescriptor(action: string, call: (fd: number) => void): void {
    const { fd, path } = this.terminal;
    if (this.closing) throw portClosed(path);
    try {
      call(fd);
    } catch (error) {
      const code = codeOf(error);
      if (error instanceof BenchError || code === undefined) throw error;
      if (GONE_CODES.includes(code)) throw portClosed(path);
      throw unsupported(
        `${path} cannot ${action} (${code}).`,
        "Its adapter or driver lacks this. Another adapter may have it.",
      );
    }
  }

  /** How long to wait for so many bytes to leave. */
  private patienceMs(bytes: number): number {
    return Math.min((bytes * MAX_BITS_PER_BYTE * 1000) / this.baud + OUTPUT_GRACE_MS, WRITE_STALL_MS);
  }

  /** Gives accepted bytes the time they need on the wire. False if flow control still holds some back. */
  private async drainOutput(): Promise<boolean> {
    const { fd, abi } = this.terminal;
    const queued = (): number => (this.released ? 0 : (attempt(() => ioctlRead(fd, abi.request.outputQueue)) ?? 0));
    const deadline = performance.now() + this.patienceMs(queued());
    while (queued() > 0 && performance.now() < deadline) await sleep(OUTPUT_CHECK_MS);
    return queued() === 0;
  }

  private async finishOutput(): Promise<void> {
    const { fd, abi } = this.terminal;
    this.stream.cancelWrite();
    if (this.lines?.breaking) attempt(() => ioctl(fd, abi.request.breakOff));
    if (!(await this.drainOutput())) attempt(() => tcflush(fd, abi.queue.output));
  }

  private release(): Promise<void> {
    const { fd, abi } = this.terminal;
    this.released = true;
    this.stream.stop();
    attempt(() => ioctl(fd, abi.request.shared));
    // A child between fork and exec shares the descriptor, and would keep the lock past close().
    attempt(() => flock(fd, LOCK_UN));
    return closeTerminal(fd, this.patienceMs(ADAPTER_BYTES));
  }
}

async function claim(path: string, abi: TerminalAbi): Promise<Terminal> {
  const device = await findTerminal(path);
  // Look for a lock before opening: on Linux even an open that is given up raises the owner's DTR and RTS.
  if (!device.isPty && (await lockersOf(device.stats)).length > 0) throw await portBusy(path);
  const unopened = { fd: -1, path, abi, isPty: device.isPty };
  // A newly plugged port echoes from its opening until it is raw, so the C functions are bound beforehand.
  attempt(() => tryLockDescriptor(unopened.fd));
  attempt(() => stopEcho(unopened));
  const fd = await promisify(open)(device.path, constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
  const terminal = { ...unopened, fd };
  let claimed = false;
  try {
    claimed = !isHeldExclusively(terminal) && tryLockDescriptor(fd);
  } finally {
    if (!claimed) await closeTerminal(fd, OUTPUT_GRACE_MS);
  }
  if (!claimed) throw await portBusy(path);
  return terminal;
}

export async function openPosixPort(
  path: string,
  settings: LineSettings,
  sink: TransportSink,
  abi: TerminalAbi,
): Promise<Transport> {
  let terminal: Terminal | undefined;
  try {
    terminal = await claim(path, abi);
    stopEcho(terminal);
    ioctl(terminal.fd, abi.request.exclusive);
    applySettings(terminal, settings);
    return new PosixPort(terminal, settings.baud, sink);
  } catch (error) {
    if (terminal) {
      const { fd } = terminal;
      attempt(() => ioctl(fd, abi.request.shared));
      await closeTerminal(fd, OUTPUT_GRACE_MS);
    }
    throw await explainOpenError(path, error);
  }
}
