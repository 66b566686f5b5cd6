import { libcFunction } from "../../base/libc.ts";

// ioctl is declared variadic, because Apple silicon passes such arguments differently.
const ioctlCall = libcFunction("int ioctl(int fd, unsigned long request, ...)");

export function ioctl(fd: number, request: number, argument: Uint8Array | Int32Array | null = null): void {
  ioctlCall(fd, request, "void *", argument);
}

export function ioctlRead(fd: number, request: number): number {
  const value = new Int32Array(1);
  ioctl(fd, request, value);
  return value[0] ?? 0;
}

/** One system's numbers for terminal control. Offsets are in bytes, into its termios structure. */
export interface TerminalAbi {
  request: Record<
    | "getTermios"
    | "setTermios"
    | "exclusive"
    | "shared"
    | "outputQueue"
    | "getModem"
    | "setModem"
    | "raiseModem"
    | "lowerModem"
    | "breakOn"
    | "breakOff",
    number
  > &
    Partial<Record<"isExclusive" | "errorCounts" | "setSpeed", number>>;
  size: number;
  offset: Record<
    "iflag" | "oflag" | "cflag" | "lflag" | "ispeed" | "ospeed" | "min" | "time" | "start" | "stop",
    number
  >;
  flag: Record<"CS6" | "CSTOPB" | "CREAD" | "PARENB" | "PARODD" | "CLOCAL" | "CRTSCTS" | "IXON" | "IXOFF", number>;
  /** tcflush's selectors. */
  queue: Record<"input" | "output" | "both", number>;
  /** The bits of c_cflag that select a rate. */
  rateBits(baud: number): number;
}

const LINUX_LOW_RATES = [0, 50, 75, 110, 134, 150, 200, 300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400];
const LINUX_HIGH_RATES = [
  57600, 115200, 230400, 460800, 500000, 576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000,
  4000000,
];
const BOTHER = 0x1000;

/** asm-generic/ioctls.h and termbits.h, with struct termios2. */
export const LINUX: TerminalAbi = {
  request: {
    getTermios: 0x802c542a,
    setTermios: 0x402c542b,
    exclusive: 0x540c,
    shared: 0x540d,
    isExclusive: 0x80045440,
    outputQueue: 0x5411,
    getModem: 0x5415,
    raiseModem: 0x5416,
    lowerModem: 0x5417,
    setModem: 0x5418,
    breakOn: 0x5427,
    breakOff: 0x5428,
    errorCounts: 0x545d,
  },
  size: 44,
  offset: { iflag: 0, oflag: 4, cflag: 8, lflag: 12, time: 22, min: 23, start: 25, stop: 26, ispeed: 36, ospeed: 40 },
  flag: {
    CS6: 0x10,
    CSTOPB: 0x40,
    CREAD: 0x80,
    PARENB: 0x100,
    PARODD: 0x200,
    CLOCAL: 0x800,
    CRTSCTS: 0x80000000,
    IXON: 0x400,
    IXOFF: 0x1000,
  },
  queue: { input: 0, output: 1, both: 2 },
  // A standard rate goes by its code, which is all that stty and older programs can read.
  rateBits: (baud) =>
    LINUX_LOW_RATES.includes(baud) ? LINUX_LOW_RATES.indexOf(baud) : BOTHER + 1 + LINUX_HIGH_RATES.indexOf(baud),
};

/** sys/ttycom.h, sys/termios.h and IOKit/serial/ioss.h. Fields are 64 bits wide, and only their low half is used. */
export const DARWIN: TerminalAbi = {
  request: {
    getTermios: 0x40487413,
    setTermios: 0x80487414,
    setSpeed: 0x80085402,
    exclusive: 0x2000740d,
    shared: 0x2000740e,
    outputQueue: 0x40047473,
    getModem: 0x4004746a,
    lowerModem: 0x8004746b,
    raiseModem: 0x8004746c,
    setModem: 0x8004746d,
    breakOn: 0x2000747b,
    breakOff: 0x2000747a,
  },
  size: 72,
  offset: { iflag: 0, oflag: 8, cflag: 16, lflag: 24, start: 44, stop: 45, min: 48, time: 49, ispeed: 56, ospeed: 64 },
  flag: {
    CS6: 0x100,
    CSTOPB: 0x400,
    CREAD: 0x800,
    PARENB: 0x1000,
    PARODD: 0x2000,
    CLOCAL: 0x8000,
    CRTSCTS: 0x30000,
    IXON: 0x200,
    IXOFF: 0x400,
  },
  queue: { input: 1, output: 2, both: 3 },
  rateBits: () => 0,
};
