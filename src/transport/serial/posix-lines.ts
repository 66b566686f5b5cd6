import { BenchError } from "../../base/errors.ts";
import type { ControlLines, LineErrors, LineLevels, ModemStatus } from "../transport.ts";
import { ioctl, ioctlRead, type TerminalAbi } from "./terminal-abi.ts";

const MODEM_BIT = { dtr: 0x2, rts: 0x4, cts: 0x20, dcd: 0x40, ri: 0x80, dsr: 0x100 };
/** Linux's struct serial_icounter_struct, in ints. */
const COUNTER_INTS = 20;
const COUNTER = { frame: 6, overrun: 7, parity: 8, brk: 9, bufferOverrun: 10 };

interface OpenPort {
  /** Runs a call on the port's descriptor while it is open, and explains a failure. */
  onDescriptor(action: string, call: (fd: number) => void): void;
  /** Waits for what was written to leave, and says whether it has. */
  drainOutput(): Promise<boolean>;
}

function readModem(fd: number, abi: TerminalAbi): ModemStatus | undefined {
  try {
    const bits = ioctlRead(fd, abi.request.getModem);
    const on = (line: keyof ModemStatus): boolean => (bits & MODEM_BIT[line]) !== 0;
    return { dtr: on("dtr"), rts: on("rts"), cts: on("cts"), dsr: on("dsr"), dcd: on("dcd"), ri: on("ri") };
  } catch {
    return undefined;
  }
}

function readErrors(fd: number, abi: TerminalAbi): LineErrors | undefined {
  if (abi.request.errorCounts === undefined) return undefined;
  const counters = new Int32Array(COUNTER_INTS);
  try {
    ioctl(fd, abi.request.errorCounts, counters);
  } catch {
    return undefined;
  }
  const count = (name: keyof typeof COUNTER): number => (counters[COUNTER[name]] ?? 0) >>> 0;
  return {
    framing: count("frame"),
    parity: count("parity"),
    overrun: count("overrun") + count("bufferOverrun"),
    breaks: count("brk"),
  };
}

function writeLevels(fd: number, { request }: TerminalAbi, { dtr, rts }: Partial<LineLevels>): void {
  const bitsAt = (level: boolean): number => (dtr === level ? MODEM_BIT.dtr : 0) | (rts === level ? MODEM_BIT.rts : 0);
  const raise = bitsAt(true);
  const lower = bitsAt(false);
  if (raise && lower) ioctl(fd, request.setModem, Int32Array.of((ioctlRead(fd, request.getModem) | raise) & ~lower));
  else if (raise) ioctl(fd, request.raiseModem, Int32Array.of(raise));
  else if (lower) ioctl(fd, request.lowerModem, Int32Array.of(lower));
}

export interface PosixLines extends ControlLines {
  readonly breaking: boolean;
}

/** Undefined where the driver has no modem lines, as on a pty. */
export function posixLines(
  openFd: number,
  abi: TerminalAbi,
  { onDescriptor, drainOutput }: OpenPort,
): PosixLines | undefined {
  const initial = readModem(openFd, abi);
  if (!initial) return undefined;
  // The kernel counts from when the adapter was plugged in.
  const errorsAtOpen = readErrors(openFd, abi);
  const lines = {
    levels: { dtr: initial.dtr, rts: initial.rts },
    breaking: false,
    async set(levels: Partial<LineLevels>): Promise<void> {
      onDescriptor("set DTR and RTS", (fd) => writeLevels(fd, abi, levels));
      lines.levels = { dtr: levels.dtr ?? lines.levels.dtr, rts: levels.rts ?? lines.levels.rts };
    },
    async setBreak(on: boolean): Promise<void> {
      // Linux starts a break only once the output has gone, and would block this process until then.
      if (on && !(await drainOutput())) {
        throw new BenchError(
          "write_timeout",
          "BREAK was not sent: earlier output is still queued.",
          'Check flow_control, or drop that output: control with flush "output".',
        );
      }
      onDescriptor("send BREAK", (fd) => ioctl(fd, on ? abi.request.breakOn : abi.request.breakOff));
      lines.breaking = on;
    },
    async status(): ReturnType<ControlLines["status"]> {
      const status: { modem?: ModemStatus; errors?: LineErrors } = {};
      onDescriptor("read its lines", (fd) => {
        const modem = readModem(fd, abi);
        if (modem) status.modem = modem;
        const errors = readErrors(fd, abi);
        if (!errors || !errorsAtOpen) return;
        for (const name of Object.keys(errors) as (keyof LineErrors)[]) errors[name] -= errorsAtOpen[name];
        status.errors = errors;
      });
      return status;
    },
  };
  return lines;
}
