import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { BenchError, messageOf } from "../../base/errors.ts";
import {
  type ControlLines,
  type LineSettings,
  type Transport,
  type TransportSink,
  WRITE_STALL_MS,
  WriteFailed,
} from "../transport.ts";
import type { BoardMessage, BoardRequest, BoardStart } from "./board-messages.ts";
import { readFlashImage } from "./intel-hex.ts";
import type { PinDrives, PinOutputs } from "./pin-names.ts";
import type { PinReading } from "./pins.ts";
import { parseSimUrl, UNO_URL } from "./sim-url.ts";

/** Bytes that may wait for the firmware to read them, as in a serial driver's buffer. */
const QUEUE_BYTES = 4096;
/** The board's time that firmware gets to react to a pin, which outlasts the usual debounce, and the host's limit on that. */
const REACTION = { boardMs: 100, hostMs: 5000, pollMs: 10 };

/** Powers on a virtual board, running one of the example firmwares. */
export async function openSim(url: string, settings: LineSettings, sink: TransportSink): Promise<SimTransport> {
  const { image, speed } = parseSimUrl(url);
  const board = new SimTransport({ flash: await readFlashImage(image), settings, speed }, sink);
  await board.start();
  return board;
}

export class SimTransport implements Transport {
  private readonly worker: Worker;
  private readonly sink: TransportSink;
  private readonly answers: Array<(done: boolean) => void> = [];
  private state: "starting" | "running" | "closing" | "ended" = "starting";
  private closed: Promise<void> | undefined;
  private failure = "it was closed";
  private queued = 0;
  private reading: PinReading = { outputs: {}, ranMs: 0 };
  private wakeWriter: (() => void) | undefined;
  private tick: (() => void) | undefined;

  readonly lines: ControlLines = {
    levels: { dtr: true, rts: true },
    set: async ({ dtr = this.lines.levels.dtr, rts = this.lines.levels.rts }): Promise<void> => {
      const rising = dtr && !this.lines.levels.dtr;
      Object.assign(this.lines, { levels: { dtr, rts } });
      await this.ask({ type: rising ? "reset" : "sync" });
    },
    // A USART reads a break as one zero byte.
    setBreak: async (on): Promise<void> => {
      if (on && this.queued < QUEUE_BYTES) this.enqueue(Uint8Array.of(0));
    },
    status: async () => ({}),
  };

  constructor(workerData: BoardStart, sink: TransportSink) {
    this.sink = sink;
    this.worker = new Worker(new URL("./sim-worker.js", import.meta.url), { workerData, execArgv: [] });
    this.worker.on("message", (message: BoardMessage) => this.receive(message));
    this.worker.on("error", (error) => {
      this.failure = messageOf(error);
    });
    this.worker.on("exit", () => this.end());
  }

  async start(): Promise<void> {
    await this.ask({ type: "sync" });
    this.state = "running";
    this.letTimePass();
  }

  async write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    let written = 0;
    while (written < bytes.length) {
      if (signal?.aborted) throw new WriteFailed("cancelled", written, bytes.length);
      if (this.state !== "running") throw new WriteFailed("disconnected", written, bytes.length);
      if (this.queued < QUEUE_BYTES) {
        // The bytes are copied, because a message to a thread carries all the memory behind a view.
        const piece = new Uint8Array(bytes.subarray(written, written + QUEUE_BYTES - this.queued));
        this.enqueue(piece);
        written += piece.length;
      } else if (await this.stalls(signal)) {
        throw new WriteFailed("write_timeout", written, bytes.length);
      }
    }
  }

  configure(settings: LineSettings): Promise<void> {
    return this.ask({ type: "configure", settings });
  }

  drainInput(): Promise<void> {
    return this.ask({ type: "sync" });
  }

  /** Input is never buffered, so there is only output to drop. */
  discard(which: "input" | "output" | "both"): Promise<void> {
    return this.ask({ type: which === "input" ? "sync" : "drop_queue" });
  }

  /** Takes an Intel HEX file, which runs after the next reset. */
  async loadFlash(flash: Uint8Array): Promise<void> {
    await this.ask({ type: "load", flash });
  }

  /** Drives input pins, lets the firmware react, and returns the output pins. */
  async drivePins(drives: PinDrives, signal: AbortSignal): Promise<PinOutputs> {
    await this.ask({ type: "pins", drives });
    const reactedMs = this.reading.ranMs + (drives.length > 0 ? REACTION.boardMs : 0);
    const deadlineMs = performance.now() + REACTION.hostMs;
    while (this.reading.ranMs < reactedMs && performance.now() < deadlineMs) {
      await sleep(REACTION.pollMs, undefined, { signal });
      await this.ask({ type: "pins", drives: [] });
    }
    return this.reading.outputs;
  }

  /** Calls `tick` every `ms` of the board's own clock. The board waits for each call. */
  every(ms: number, tick: () => void): void {
    this.tick = tick;
    void this.post({ type: "tick_every", ms });
  }

  close(): Promise<void> {
    this.closed ??= this.powerOff();
    return this.closed;
  }

  private async powerOff(): Promise<void> {
    if (this.state === "ended") return;
    this.state = "closing";
    await this.post({ type: "sync" });
    await this.worker.terminate();
  }

  /** Lets the board's clock run on, once the host has acted on the start or on a tick. */
  private letTimePass(): void {
    setImmediate(() => this.post({ type: "tick_seen" }));
  }

  private enqueue(bytes: Uint8Array): void {
    this.queued += bytes.length;
    void this.post({ type: "send", bytes });
  }

  /** Waits for room in the queue, the board's end or the signal. True if none of them came in time. */
  private stalls(signal?: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const settle = (stalled: boolean): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        this.wakeWriter = undefined;
        resolve(stalled);
      };
      const wake = (): void => settle(false);
      const timer = setTimeout(settle, WRITE_STALL_MS, true);
      signal?.addEventListener("abort", wake);
      this.wakeWriter = wake;
    });
  }

  /** False if the board ended before it answered. */
  private post(request: BoardRequest): Promise<boolean> {
    if (this.state === "ended") return Promise.resolve(false);
    this.worker.postMessage(request);
    return new Promise((resolve) => this.answers.push(resolve));
  }

  private async ask(request: BoardRequest): Promise<void> {
    if (await this.post(request)) return;
    throw new BenchError("disconnected", `The virtual board stopped: ${this.failure}.`, `Open ${UNO_URL} again.`);
  }

  private receive(message: BoardMessage): void {
    if (message === "done") {
      this.answers.shift()?.(true);
      return;
    }
    if (message === "tick") {
      this.tick?.();
      this.letTimePass();
      return;
    }
    if ("outputs" in message) {
      this.reading = message;
      return;
    }
    const { printed, taken } = message;
    if (printed.length > 0) this.sink.data(Buffer.from(printed));
    this.queued -= taken;
    if (taken > 0) this.wakeWriter?.();
  }

  private end(): void {
    const unexpected = this.state === "running";
    this.state = "ended";
    for (const answer of this.answers.splice(0)) answer(false);
    this.wakeWriter?.();
    if (unexpected) this.sink.ended({ type: "disconnect", message: `The virtual board stopped: ${this.failure}.` });
  }
}
