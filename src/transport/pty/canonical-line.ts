import { limitExceeded } from "../../base/errors.ts";
import { libcFunction } from "../../base/libc.ts";

const tcgetattr = libcFunction("int tcgetattr(int fd, void *termios)");
const tcsetattr = libcFunction("int tcsetattr(int fd, int when, void *termios)");
const TCSANOW = 0;

/** `struct termios` and its constants. Both drivers keep one byte of their buffer for the line's end. */
const LINUX = {
  /** @limit A line to a terminal without a line editor, on Linux. @past Refused. */
  maxLineBytes: 4095,
  localFlagsAt: 12,
  keysAt: 17,
  disabledKey: 0,
  flag: { ISIG: 0x1, ICANON: 0x2, NOFLSH: 0x80, IEXTEN: 0x8000 },
  key: { INTR: 0, QUIT: 1, ERASE: 2, KILL: 3, EOF: 4, SUSP: 10, EOL: 11, LNEXT: 15, EOL2: 16 },
};
const MACOS: typeof LINUX = {
  /** @limit A line to a terminal without a line editor, on macOS. @past As on Linux. */
  maxLineBytes: 1023,
  localFlagsAt: 24,
  keysAt: 32,
  disabledKey: 0xff,
  flag: { ISIG: 0x80, ICANON: 0x100, NOFLSH: 0x80000000, IEXTEN: 0x400 },
  key: { EOF: 0, EOL: 1, EOL2: 2, ERASE: 3, KILL: 5, INTR: 8, QUIT: 9, SUSP: 10, LNEXT: 14 },
};
const SYSTEM = process.platform === "linux" ? LINUX : MACOS;
const INLCR = 0x40;
const IGNCR = 0x80;
const ICRNL = 0x100;
const LF = 0x0a;
const CR = 0x0d;

function termiosOf(fd: number): Buffer {
  const termios = Buffer.alloc(128);
  tcgetattr(fd, termios);
  return termios;
}

/**
 * QEMU's `-serial stdio` makes its terminal raw but leaves the signal keys on, so a 0x03 among `bytes` would end it.
 * Returns what turns them on again, unless the program has changed the settings since.
 */
export function disableSignalKeys(fd: number, bytes: Buffer): (() => void) | undefined {
  const { flag, key, keysAt, localFlagsAt } = SYSTEM;
  const before = termiosOf(fd);
  const local = before.readUInt32LE(localFlagsAt);
  const signals = [key.INTR, key.QUIT, key.SUSP].some((index) => bytes.includes(before.readUInt8(keysAt + index)));
  if (!signals || !(local & flag.ISIG) || local & flag.ICANON) return undefined;
  const changed = Buffer.from(before);
  changed.writeUInt32LE(local - flag.ISIG, localFlagsAt);
  tcsetattr(fd, TCSANOW, changed);
  const applied = termiosOf(fd);
  return () => void (termiosOf(fd).equals(applied) && tcsetattr(fd, TCSANOW, before));
}

type Effect = "end" | "erase" | "quote";

interface Line {
  length: number;
  /** The next byte is text, whatever it is. */
  quoted: boolean;
}

/** Follows the unfinished line that a terminal in canonical mode holds, since its driver silently cuts a long one. */
export class CanonicalLine {
  private readonly fd: number;
  private readonly termios = Buffer.alloc(128);
  private readonly line: Line = { length: 0, quoted: false };
  /** What each special byte does to the line, as of the last check. Undefined in raw mode. */
  private effects: Map<number, Effect> | undefined;

  constructor(fd: number) {
    this.fd = fd;
  }

  refuseIfCut(bytes: Buffer): void {
    this.effects = this.readEffects();
    if (!this.effects) Object.assign(this.line, { length: 0, quoted: false });
    const longest = this.advance({ ...this.line }, bytes);
    if (longest <= SYSTEM.maxLineBytes) return;
    const earlier = this.line.length > 0 ? ` (${this.line.length} were sent earlier without a line end)` : "";
    throw limitExceeded(
      `Nothing was sent: a line would reach ${longest} bytes${earlier}, and while the terminal is in canonical mode ` +
        `its driver drops all after the first ${SYSTEM.maxLineBytes}.`,
      "Send shorter lines, or pass the text in a file. At the prompt of a line editor such as bash's there is no limit.",
    );
  }

  sent(bytes: Buffer): void {
    this.advance(this.line, bytes);
  }

  /** Returns the greatest length that the line reaches. */
  private advance(line: Line, bytes: Buffer): number {
    if (!this.effects) return 0;
    let longest = 0;
    for (const byte of bytes) {
      const effect: Effect | undefined = line.quoted ? undefined : this.effects.get(byte);
      line.quoted = effect === "quote";
      if (effect === "end") line.length = 0;
      else if (effect === "erase") line.length = Math.max(0, line.length - 1);
      else if (!effect) longest = Math.max(longest, ++line.length);
    }
    return longest;
  }

  private readEffects(): Map<number, Effect> | undefined {
    const { flag, key } = SYSTEM;
    tcgetattr(this.fd, this.termios);
    const input = this.termios.readUInt32LE(0);
    const local = this.termios.readUInt32LE(SYSTEM.localFlagsAt);
    if (!(local & flag.ICANON)) return undefined;

    const effects = new Map<number, Effect>();
    const bind = (effect: Effect, ...keys: number[]): void => {
      for (const index of keys) effects.set(this.termios.readUInt8(SYSTEM.keysAt + index), effect);
    };
    bind("erase", key.ERASE);
    bind("end", key.EOF, key.EOL, key.KILL);
    if (local & flag.ISIG && !(local & flag.NOFLSH)) bind("end", key.INTR, key.QUIT, key.SUSP);
    if (local & flag.IEXTEN) {
      bind("end", key.EOL2);
      bind("quote", key.LNEXT);
    }
    effects.delete(SYSTEM.disabledKey);
    if (!(input & INLCR)) effects.set(LF, "end");
    if (input & ICRNL && !(input & IGNCR)) effects.set(CR, "end");
    return effects;
  }
}
