import { setTimeout as sleep } from "node:timers/promises";
import type { WindowsPortBinding } from "@serialport/bindings-cpp";
import { BenchError, invalidArgument, messageOf, unsupported } from "../../base/errors.ts";
import {
  type ControlLines,
  type LineErrors,
  type LineLevels,
  type LineSettings,
  type Transport,
  type TransportSink,
  WRITE_STALL_MS,
  WriteFailed,
} from "../transport.ts";
import { portClosed, portNotFound } from "./open-errors.ts";
import { checkBaud, settingsMismatch, settingsRejected } from "./settings.ts";
import {
  comm,
  decodeState,
  ERROR_BITS,
  ESCAPE,
  encodeState,
  lineSteps,
  MODEM_BIT,
  PURGE,
  readState,
} from "./windows-comm.ts";

const READ_BYTES = 64 * 1024;
/** A write reports only when all of it is done, so it goes in slices of about a tenth of a second. */
const SLICE_BYTES_PER_BAUD = 0.01;
const DRAIN_CHECKS = 20;
const COMSTAT = { bytes: 12, inputQueue: 4 };

class WindowsPort implements Transport, ControlLines {
  readonly lines: ControlLines = this;
  levels: LineLevels = { dtr: false, rts: false };
  private readonly port: WindowsPortBinding;
  private readonly path: string;
  /** Windows says which errors occurred since it was last asked, not how many, so these are lower bounds. */
  private readonly errors: LineErrors = { framing: 0, parity: 0, overrun: 0, breaks: 0 };
  private settings: LineSettings;
  private reading: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  private released = false;
  private interruptWrite: ((failure: "disconnected") => void) | undefined;

  constructor(port: WindowsPortBinding, path: string, settings: LineSettings) {
    this.port = port;
    this.path = path;
    this.settings = settings;
  }

  /** Raises DTR and RTS, as POSIX does: many USB consoles are silent without DTR. A virtual port may have neither. */
  raiseLines(): void {
    const on = { dtr: true, rts: true };
    if (lineSteps(this.levels, on).every((step) => comm("EscapeCommFunction", this.handle(), step))) this.levels = on;
  }

  start(sink: TransportSink): void {
    this.reading = this.readAll(sink);
  }

  async write(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    const sliceBytes = Math.ceil(this.settings.baud * SLICE_BYTES_PER_BAUD);
    for (let written = 0; written < bytes.length; written += sliceBytes) {
      if (this.closing) throw new WriteFailed("disconnected", written, bytes.length);
      if (signal?.aborted) throw new WriteFailed("cancelled", written, bytes.length);
      const failure = await this.writeSlice(bytes.subarray(written, written + sliceBytes));
      if (failure) throw new WriteFailed(failure, written, bytes.length);
    }
  }

  async configure(settings: LineSettings): Promise<void> {
    checkBaud(settings.baud);
    const handle = this.handle();
    const before = readState(handle);
    if (!before) throw portClosed(this.path);
    const accepted = comm("SetCommState", handle, encodeState(before, settings, this.levels));
    const after = accepted ? readState(handle) : undefined;
    const refusal = after
      ? settingsMismatch(this.path, settings, decodeState(after))
      : settingsRejected(this.path, settings, "SetCommState failed");
    if (refusal) {
      comm("SetCommState", handle, encodeState(before, this.settings, this.levels));
      throw refusal;
    }
    this.settings = settings;
  }

  async set(levels: Partial<LineLevels>): Promise<void> {
    for (const step of lineSteps(this.levels, levels)) this.escape(step, "set DTR and RTS");
    this.levels = { dtr: levels.dtr ?? this.levels.dtr, rts: levels.rts ?? this.levels.rts };
  }

  async setBreak(on: boolean): Promise<void> {
    this.escape(on ? ESCAPE.SETBREAK : ESCAPE.CLRBREAK, "send BREAK");
  }

  async status(): ReturnType<ControlLines["status"]> {
    const bits = Buffer.alloc(4);
    const known = comm("GetCommModemStatus", this.handle(), bits);
    const on = (line: keyof typeof MODEM_BIT): boolean => (bits.readUInt32LE() & MODEM_BIT[line]) !== 0;
    const modem = { ...this.levels, cts: on("cts"), dsr: on("dsr"), dcd: on("dcd"), ri: on("ri") };
    return { ...(known && { modem }), ...(this.queuedInput() !== undefined && { errors: { ...this.errors } }) };
  }

  /** A read is always outstanding on another thread, so this waits for it to empty the driver's queue. */
  async drainInput(): Promise<void> {
    for (let check = 0; check < DRAIN_CHECKS; check++) {
      const queued = this.queuedInput();
      await sleep(1);
      if (!queued) return;
    }
  }

  async discard(which: "input" | "output" | "both"): Promise<void> {
    if (!comm("PurgeComm", this.handle(), PURGE[which])) throw portClosed(this.path);
  }

  close(): Promise<void> {
    this.closing ??= this.drainInput()
      .then(() => this.release())
      .then(() => this.reading);
    return this.closing;
  }

  private handle(): number {
    if (this.closing || this.port.fd === null) throw portClosed(this.path);
    return this.port.fd;
  }

  private escape(code: number, action: string): void {
    if (comm("EscapeCommFunction", this.handle(), code)) return;
    throw unsupported(
      `${this.path} cannot ${action}.`,
      'The driver lacks this, or flow_control "hardware" has taken RTS.',
    );
  }

  private queuedInput(): number | undefined {
    const flags = Buffer.alloc(4);
    const status = Buffer.alloc(COMSTAT.bytes);
    if (this.port.fd === null || !comm("ClearCommError", this.port.fd, flags, status)) return undefined;
    for (const name of Object.keys(ERROR_BITS) as (keyof LineErrors)[]) {
      if (flags.readUInt32LE() & ERROR_BITS[name]) this.errors[name]++;
    }
    return status.readUInt32LE(COMSTAT.inputQueue);
  }

  private writeSlice(slice: Buffer): Promise<"write_timeout" | "disconnected" | undefined> {
    return new Promise((resolve) => {
      const finish = (failure?: "write_timeout" | "disconnected"): void => {
        clearTimeout(stall);
        resolve(failure);
      };
      const stall = setTimeout(() => {
        if (this.port.fd !== null) comm("PurgeComm", this.port.fd, PURGE.abortOutput);
        finish("write_timeout");
      }, WRITE_STALL_MS);
      this.interruptWrite = finish;
      this.port.write(slice).then(
        () => finish(),
        () => finish("disconnected"),
      );
    });
  }

  private async readAll(sink: TransportSink): Promise<void> {
    const scratch = Buffer.allocUnsafeSlow(READ_BYTES);
    while (!this.released) {
      const result = await this.port.read(scratch, 0, READ_BYTES).catch(messageOf);
      if (typeof result === "string") {
        if (this.closing) return;
        this.closing = this.release();
        await this.closing;
        sink.ended({ type: "disconnect", message: `${this.path}: ${result}` });
      } else if (result.bytesRead > 0) {
        const bytes = Buffer.allocUnsafeSlow(result.bytesRead);
        scratch.copy(bytes, 0, 0, bytes.length);
        sink.data(bytes);
      }
    }
  }

  /** Closing may drop DTR before RTS, which resets an ESP. Hardware flow control must first give RTS back. */
  private lowerRts(handle: number): void {
    const state = this.settings.flow_control === "hardware" && readState(handle);
    if (state)
      comm("SetCommState", handle, encodeState(state, { ...this.settings, flow_control: "none" }, this.levels));
    if (this.levels.rts)
      for (const step of lineSteps(this.levels, { rts: false })) comm("EscapeCommFunction", handle, step);
  }

  private async release(): Promise<void> {
    this.released = true;
    this.interruptWrite?.("disconnected");
    const handle = this.port.fd;
    if (handle === null) return;
    this.lowerRts(handle);
    comm("CancelIoEx", handle, null);
    // Closing fails only for a device that is gone, whose handle is of no more use.
    await this.port.close().catch(() => undefined);
  }
}

/** Finds the cause in the message, since the binding gives no error code. */
function explain(path: string, settings: LineSettings, message: string): BenchError {
  if (message.includes("Access denied")) {
    return new BenchError(
      "port_busy",
      `${path} is in use by another program.`,
      "Close any serial monitor or flasher, then open it again.",
    );
  }
  if (message.includes("SetCommState")) return settingsRejected(path, settings, message);
  return message.includes("File not found") ? portNotFound(path) : portNotFound(path, `did not open (${message})`);
}

/** `path` is a port's one name. Any other spelling is refused here, because no guard would have seen it. */
export async function openWindowsPort(path: string, settings: LineSettings, sink: TransportSink): Promise<Transport> {
  // CNCA0 and the like are com0com's virtual ports.
  if (!/^(?:COM|CNC[AB])\d{1,4}$/.test(path))
    throw invalidArgument(`${path} is not a serial port.`, "Give a name such as COM3. `list_ports` shows them.");
  const { WindowsBinding } = await import("@serialport/bindings-cpp");
  // Without hupcl both lines start off. With it DTR comes on as RTS goes off, which can strand an ESP in its loader.
  const binding = await WindowsBinding.open({ path, baudRate: settings.baud, hupcl: false }).catch((error) => {
    throw explain(path, settings, messageOf(error));
  });
  const port = new WindowsPort(binding, path, settings);
  try {
    // The lines come first: hardware flow control would raise RTS alone, which resets an ESP.
    port.raiseLines();
    await port.configure(settings);
  } catch (error) {
    await port.close();
    throw error;
  }
  port.start(sink);
  return port;
}
