import { endianness } from "node:os";
import { codeOf } from "../../base/errors.ts";
import type { LineSettings } from "../transport.ts";
import { settingsMismatch, settingsRejected } from "./settings.ts";
import { ioctl, type TerminalAbi } from "./terminal-abi.ts";

export interface Terminal {
  fd: number;
  path: string;
  abi: TerminalAbi;
  isPty: boolean;
}

const XON = 0x11;
const XOFF = 0x13;
/** macOS takes these in termios, and any other rate through an ioctl of its own afterwards. */
const DARWIN_RATES = [300, 600, 1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400];
const DARWIN_INTERIM_RATE = 9600;
const LITTLE_ENDIAN = endianness() === "LE";

function readTermios({ fd, abi }: Terminal): Uint8Array {
  const termios = new Uint8Array(abi.size);
  ioctl(fd, abi.request.getTermios, termios);
  return termios;
}

function writeTermios({ fd, abi, isPty }: Terminal, termios: Uint8Array): void {
  const { setTermios, setSpeed } = abi.request;
  const baud = new DataView(termios.buffer).getUint32(abi.offset.ospeed, LITTLE_ENDIAN);
  if (setSpeed === undefined || isPty || DARWIN_RATES.includes(baud)) {
    ioctl(fd, setTermios, termios);
    return;
  }
  const interim = termios.slice();
  for (const at of [abi.offset.ispeed, abi.offset.ospeed]) {
    new DataView(interim.buffer).setUint32(at, DARWIN_INTERIM_RATE, LITTLE_ENDIAN);
  }
  ioctl(fd, setTermios, interim);
  ioctl(fd, setSpeed, Int32Array.of(baud, 0));
}

/** Raw in both directions. HUPCL is left out, so that closing does not drop DTR and reset a board. */
function encode({ offset, flag, rateBits }: TerminalAbi, base: Uint8Array, settings: LineSettings): Uint8Array {
  const termios = base.slice();
  const view = new DataView(termios.buffer);
  let cflag = flag.CREAD | flag.CLOCAL | rateBits(settings.baud) | ((settings.data_bits - 5) * flag.CS6);
  if (settings.parity !== "none") cflag |= flag.PARENB;
  if (settings.parity === "odd") cflag |= flag.PARODD;
  if (settings.stop_bits === 2) cflag |= flag.CSTOPB;
  if (settings.flow_control === "hardware") cflag |= flag.CRTSCTS;
  view.setUint32(offset.cflag, cflag, LITTLE_ENDIAN);
  view.setUint32(offset.iflag, settings.flow_control === "software" ? flag.IXON | flag.IXOFF : 0, LITTLE_ENDIAN);
  view.setUint32(offset.oflag, 0, LITTLE_ENDIAN);
  view.setUint32(offset.lflag, 0, LITTLE_ENDIAN);
  view.setUint32(offset.ispeed, settings.baud, LITTLE_ENDIAN);
  view.setUint32(offset.ospeed, settings.baud, LITTLE_ENDIAN);
  termios[offset.min] = 1;
  termios[offset.time] = 0;
  termios[offset.start] = XON;
  termios[offset.stop] = XOFF;
  return termios;
}

function decode({ offset, flag }: TerminalAbi, termios: Uint8Array): Record<keyof LineSettings, string | number> {
  const view = new DataView(termios.buffer);
  const cflag = view.getUint32(offset.cflag, LITTLE_ENDIAN);
  const software = view.getUint32(offset.iflag, LITTLE_ENDIAN) & flag.IXON ? "software" : "none";
  const parity = cflag & flag.PARODD ? "odd" : "even";
  return {
    baud: view.getUint32(offset.ospeed, LITTLE_ENDIAN),
    data_bits: 5 + (cflag & (3 * flag.CS6)) / flag.CS6,
    parity: cflag & flag.PARENB ? parity : "none",
    stop_bits: cflag & flag.CSTOPB ? 2 : 1,
    flow_control: cflag & flag.CRTSCTS ? "hardware" : software,
  };
}

/** Turns off echo and all translation, and leaves the wire's settings alone. It lasts even if those are then refused. */
export function stopEcho(terminal: Terminal): void {
  const termios = readTermios(terminal);
  const { iflag, oflag, lflag } = terminal.abi.offset;
  for (const at of [iflag, oflag, lflag]) termios.fill(0, at, at + 4);
  writeTermios(terminal, termios);
}

/** Takes effect at once and flushes nothing. If the driver refuses any part, the old settings return. */
export function applySettings(terminal: Terminal, settings: LineSettings): void {
  const before = readTermios(terminal);
  try {
    writeTermios(terminal, encode(terminal.abi, before, settings));
    // A pty has no wire: it accepts any framing and reports 8 bits without parity.
    if (terminal.isPty) return;
    const refusal = settingsMismatch(terminal.path, settings, decode(terminal.abi, readTermios(terminal)));
    if (refusal) throw refusal;
  } catch (error) {
    writeTermios(terminal, before);
    throw codeOf(error) === "EINVAL" ? settingsRejected(terminal.path, settings, "EINVAL") : error;
  }
}
