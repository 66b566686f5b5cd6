// Bit positions are those in avr-libc's and Microchip's device headers. A classic fuse bit is programmed when it is 0.

const SPIEN = 0x20;
const CLOCK_SOURCE = 0x0f;
/** The values of a lock byte or key that mean unlocked, on parts with UPDI. */
const UNLOCKED_KEYS = [0xc5, 0x5cc5c55c];

const NO_ISP =
  "a fuse that turns off serial programming or the reset pin, after which only a high-voltage programmer or debugWIRE reaches the chip";
const NO_UPDI =
  "a fuse that gives the UPDI pin another job, after which only a high-voltage programmer reaches the chip";
const NO_CLOCK = "a fuse that selects an external clock, without which no programmer reaches the chip";
const LOCKED = "lock bits, after which the firmware cannot be read or changed without erasing the chip";
const UNKNOWN =
  "fuses or lock bits whose values cannot be checked here, and a wrong one locks every ordinary programmer out";

/** RSTDISBL and DWEN in the high fuse, for parts that do not have them in bits 7 and 6. */
const RESET_PIN_BITS: [part: RegExp, mask: number][] = [
  [/^t13a?$/, 0x09],
  [/^t[24]313a?$/, 0x81],
  [/^t26$/, 0x10],
  [/^m8a?$/, 0x80],
  [/^usb(?:82|162)$/, 0x80],
  // These have JTAG's fuses or others there.
  [/^(?:m(?:16|32|64|128|256)\d{0,2}(?:a|p|pa|pb|u4|u6|rf\w+)?|m85[13]5|usb\d+|c(?:an)?\d+)$/, 0],
];

function resetPinBits(part: string): number {
  if (/^m(?:168|328)/.test(part)) return 0xc0;
  return RESET_PIN_BITS.find(([pattern]) => pattern.test(part))?.[1] ?? 0xc0;
}

/** `value` is NaN if it comes from a file. */
function lockOut(part: string, memory: string, value: number): string | undefined {
  if (!/^(?:lock(?:bits)?|[lh]?fuse|fuse[015s]|syscfg0|all|etc)$/.test(memory)) return undefined;
  if (Number.isNaN(value) || /^(?:fuses?|all|etc)$/.test(memory)) return UNKNOWN;
  if (memory.startsWith("lock")) return (value & 3) === 3 || UNLOCKED_KEYS.includes(value) ? undefined : LOCKED;
  if (memory === "fuse5" || memory === "syscfg0") {
    if (part.startsWith("t")) return (value & 0x0c) === 0x04 ? undefined : NO_UPDI;
    return /^(?:avr)?\d+(?:d[du]|e[ab])/.test(part) && !(value & 0x10) ? NO_UPDI : undefined;
  }
  const tiny13 = /^t13a?$/.test(part);
  if (memory === "lfuse") {
    if (tiny13 && value & 0x80) return NO_ISP;
    return value & (tiny13 ? 0x03 : CLOCK_SOURCE) ? undefined : NO_CLOCK;
  }
  if (memory !== "hfuse") return undefined;
  const serialProgramming = tiny13 ? 0 : part === "t26" ? 0x08 : SPIEN;
  return value & serialProgramming || ~value & resetPinBits(part) ? NO_ISP : undefined;
}

/** What these arguments write that locks a programmer out. Ordinary fuse values and the lock bits of an Arduino do not. */
export function avrdudeLockOut(args: string[]): string | undefined {
  if (args.includes("-n")) return undefined;
  const valuesOf = (flag: string): string[] =>
    args.flatMap((word, at) => (word === flag ? (args[at + 1] ?? []) : word.startsWith(flag) ? word.slice(2) : []));
  const part = (valuesOf("-p").at(-1) ?? "")
    .toLowerCase()
    .replace(/^atmega/, "m")
    .replace(/^attiny/, "t")
    .replace(/^at90/, "");
  const terminal = valuesOf("-T");
  const writes = [
    ...args.map((word) => /^(?:-U)?(\w+):w:([^:]*)/.exec(word)),
    ...terminal.map((command) => /^ *w\w* +(\w+) +(?:0 +)?(\S+)/.exec(command)),
  ].flatMap((write) => (write && lockOut(part, write[1] ?? "", Number(write[2]))) ?? []);
  const configured = terminal.some((command) => /\b(?:rstdisbl|spien|dwen|lb|key|\w+pincfg)=\S/.test(command));
  const what = writes[0] ?? (configured ? UNKNOWN : undefined);
  return what && `It writes ${what}.`;
}
