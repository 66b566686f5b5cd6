import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { constants as osConstants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import { codeOf } from "../../base/errors.ts";
import { libcFunction } from "../../base/libc.ts";
import type { ProcessTree } from "../../base/process-tree.ts";
import {
  type EndReason,
  type TerminalSize,
  type Transport,
  type TransportSink,
  WRITE_STALL_MS,
  WriteFailed,
} from "../transport.ts";
import { CanonicalLine, disableSignalKeys } from "./canonical-line.ts";
import { type Launch, loadUnixBinding } from "./launch.ts";

const dup = libcFunction("int dup(int fd)");
const ioctl = libcFunction("int ioctl(int fd, unsigned long request)");
const FIOCLEX = process.platform === "linux" ? 0x5451 : 0x20006601;

const HANGUP_GRACE_MS = 500;
const MAX_WRITE_RETRY_MS = 20;
/** More than a terminal can hold, so only a child that goes on flooding reaches it. */
const MAX_DRAIN_BYTES = 1024 * 1024;

/**
 * Uses node-pty's binding without its terminal class, which drops the last output, reports an exit 200 ms late when
 * a child holds the terminal, and spins on a full one.
 */
export class PosixPty implements Transport {
  readonly pid: number;
  private readonly sink: TransportSink;
  private readonly tree: ProcessTree;
  private readonly native = loadUnixBinding();
  private readonly master: number;
  private readonly line: CanonicalLine;
  private slave: number | undefined;
  private reader: ReadStream | undefined;
  private released = false;
  private closing: Promise<void> | undefined;

  constructor({ program, args, cwd, env, size, tree }: Launch, sink: TransportSink) {
    this.sink = sink;
    this.tree = tree;
    const { fd, pid, pty } = this.native.binding.fork(
      program,
      args,
      Object.entries(env).map(([name, value]) => `${name}=${value}`),
      cwd,
      size.cols,
      size.rows,
      -1,
      -1,
      true,
      this.native.spawnHelper,
      (code, signal) => this.onExit(code, signal),
    );
    this.pid = pid;
    this.master = fd;
    this.line = new CanonicalLine(fd);
    tree.started(pid);
    try {
      this.startReading(pty);
    } catch (error) {
      this.release();
      throw error;
    }
  }

  async write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    let written = 0;
    let retryMs = 1;
    let progressAt = performance.now();
    if (!this.released) this.line.refuseIfCut(bytes);
    while (written < bytes.length) {
      if (signal?.aborted) throw new WriteFailed("cancelled", written, bytes.length);
      const count = this.writeSome(bytes.subarray(written));
      if (count === undefined) throw new WriteFailed("disconnected", written, bytes.length);
      if (count > 0) {
        written += count;
        retryMs = 1;
        progressAt = performance.now();
        if (written === bytes.length) return;
      } else if (performance.now() - progressAt >= WRITE_STALL_MS) {
        throw new WriteFailed("write_timeout", written, bytes.length);
      }
      // Node cannot wait for a terminal to have room.
      await sleep(retryMs);
      retryMs = Math.min(retryMs * 2, MAX_WRITE_RETRY_MS);
    }
  }

  passSignalKeys(bytes: Buffer): (() => void) | undefined {
    const restore = this.released ? undefined : disableSignalKeys(this.master, bytes);
    return restore && (() => this.released || restore());
  }

  resize({ cols, rows }: TerminalSize): void {
    if (!this.released) this.native.binding.resize(this.master, cols, rows, 0, 0);
  }

  async drainInput(): Promise<void> {
    this.drain();
  }

  close(): Promise<void> {
    // The tree is read before the hang-up, while children can still be traced to their parents.
    this.closing ??= this.tree.end(["SIGHUP", "SIGTERM"], HANGUP_GRACE_MS);
    this.drain();
    this.release();
    return this.closing;
  }

  private startReading(slavePath: string): void {
    ioctl(this.master, FIOCLEX);
    // Hold the slave open, or Linux ends the reading when a program closes its streams, though it may open /dev/tty later.
    if (process.platform === "linux") this.slave = openSync(slavePath, constants.O_RDWR | constants.O_NOCTTY);
    // The stream gets a copy of the master: it closes its descriptor on an error, which would hang up on the program.
    const copy = dup(this.master);
    ioctl(copy, FIOCLEX);
    this.reader = new ReadStream(copy);
    this.reader.on("data", (bytes: Buffer) => this.sink.data(bytes));
    // Read errors are ignored, since the program's exit ends the connection.
    this.reader.on("error", () => {});
  }

  /** Undefined when the terminal is gone. */
  private writeSome(bytes: Buffer): number | undefined {
    if (this.released) return undefined;
    let count: number;
    try {
      count = writeSync(this.master, bytes);
    } catch (error) {
      return codeOf(error) === "EAGAIN" ? 0 : undefined;
    }
    this.line.sent(bytes.subarray(0, count));
    return count;
  }

  private drain(): void {
    const buffer = Buffer.allocUnsafe(4096);
    for (let total = 0; !this.released && total < MAX_DRAIN_BYTES; ) {
      let count: number;
      try {
        count = readSync(this.master, buffer);
      } catch {
        return;
      }
      if (count === 0) return;
      total += count;
      this.sink.data(Buffer.from(buffer.subarray(0, count)));
    }
  }

  private release(): void {
    if (this.released) return;
    this.released = true;
    this.reader?.destroy();
    if (this.slave !== undefined) closeSync(this.slave);
    closeSync(this.master);
  }

  private onExit(code: number, signal: number): void {
    this.tree.leaderExited();
    this.drain();
    if (this.released) return;
    this.release();
    this.sink.ended(exitReason(code, signal));
  }
}

function exitReason(code: number, signal: number): EndReason {
  if (signal === 0) return { type: "exit", code };
  const name = Object.entries(osConstants.signals).find(([, number]) => number === signal)?.[0];
  return { type: "exit", code: 128 + signal, signal: name ?? `SIG${signal}` };
}
