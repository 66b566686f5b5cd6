import { isInputOnly, pinWarnings, whyForbidden } from "./chips.ts";
import { Refusal } from "./refusal.ts";
import { type GuardSection, HIGHEST_PIN } from "./section.ts";

export const hexByte = (byte: number): string => byte.toString(16).padStart(2, "0");

/** The lines that firmware serves for `i2c_read`, `i2c_write` and `gpio`. */
export const BRIDGE = {
  i2cRead: (address: number, register: number, length: number): string =>
    `I2C_READ,${[address, register, length].map(hexByte)}`,
  i2cWrite: (address: number, data: number[]): string => `I2C_WRITE,${[address, ...data].map(hexByte)}`,
  gpio: (pin: number, level?: number): string => `GPIO,${pin},${level === undefined ? "IN" : `OUT,${level}`}`,
};

const READ = /^(?:I2C_READ,([\da-fA-F]{2})(?:,[\da-fA-F]{2}){2}|GPIO,(0|[1-9]\d{0,2}),IN)$/;
/** PCF8574 and PCF8574A port expanders, and TCA9548A multiplexers: they have no registers, so any byte is a write. */
const REGISTERLESS = [
  [0x20, 0x27],
  [0x38, 0x3f],
  [0x70, 0x77],
] as const;
/** These match anywhere in a line, since firmware may skip a prefix. Without a comma or a number, the word is another command. */
const I2C_WRITE = /I2C_WRITE(?=\s*,|\s+(?:0x)?[\da-f]+\b)\s*,?\s*([^\s,]*)/gi;
const GPIO = /GPIO(?=\s*,|\s+[+-]?\d)\s*,?\s*([^\s,]*)[\s,]*([a-z]*)/gi;
/** Spellings that firmware accepts if it skips any separator after the word. A shell's `gpio27/value` matches neither. */
const LOOSE_I2C_WRITE = /I2C_WRITE\s*(?:[-:;=|/#.]\s*)?((?:0x)?[\da-f]+)\b/gi;
const LOOSE_GPIO = /GPIO[^a-z\d]*(\d+)[^a-z\d]*OUT(?:PUT)?[^a-z\d]+\d/gi;

/** An I2C read begins by writing its register, and firmware may read a pin by making it an input. */
function whyReadChanges(guards: readonly GuardSection[], line: string): string | undefined {
  const [, hex, pin] = READ.exec(line) ?? [];
  if (pin !== undefined && guards.some(({ never_drive }) => never_drive.includes(Number(pin))))
    return `Pin ${pin} is listed in never_drive. Firmware may read it by making it an input, which lets go of what it drives.`;
  const address = Number.parseInt(hex ?? "", 16);
  // At address 0 the register is a command to every part: 06 resets them.
  if (address < 0x08 || address > 0x77)
    return "This I2C address is reserved. Parts on the bus may take the register for a command, such as reset.";
  if (!REGISTERLESS.some(([first, last]) => address >= first && address <= last)) return undefined;
  if (whitelistOf(guards).includes(address) || readListOf(guards).includes(address)) return undefined;
  return `A port expander or multiplexer at 0x${hexByte(address)} takes the register byte for a write. If it is another part, the user can list it in i2c_read.`;
}

/** Whether a line is a read that changes nothing. */
export function isBridgeRead(guards: readonly GuardSection[], line: string): boolean {
  return READ.test(line) && whyReadChanges(guards, line) === undefined;
}

export function readListOf(guards: readonly GuardSection[]): number[] {
  return [...new Set(guards.flatMap(({ i2c_read = [] }) => i2c_read))];
}

export function whitelistOf(guards: readonly GuardSection[]): number[] {
  const lists = guards.flatMap(({ i2c_write }) => (i2c_write ? [i2c_write] : []));
  return (lists[0] ?? []).filter((address) => lists.every((list) => list.includes(address)));
}

function checkAddress(guards: readonly GuardSection[], spelt: string, strict: boolean): void {
  const address = /^(?:0x)?[\da-f]+$/i.test(spelt) ? Number.parseInt(spelt, 16) : undefined;
  const whitelist = whitelistOf(guards);
  if (address === undefined ? !strict : whitelist.includes(address)) return;
  const what =
    address === undefined ? "This I2C address cannot be read as hex" : `0x${hexByte(address)} is not whitelisted`;
  const allowed = whitelist.map((each) => `0x${hexByte(each)}`).join(", ") || "none";
  throw new Refusal("address_not_whitelisted", `${what}. Addresses that may be written: ${allowed}.`);
}

function checkOutput(guards: readonly GuardSection[], spelt: string): string[] {
  const pin = Number.parseInt(spelt, 10);
  if (Number.isNaN(pin)) return [];
  for (const { chip, never_drive } of guards) {
    const why =
      (never_drive.includes(pin) && `Pin ${pin} is listed in never_drive.`) ||
      (chip ? whyForbidden(chip, pin) : (pin < 0 || pin > HIGHEST_PIN) && `There is no pin ${pin}.`);
    if (why) throw new Refusal("pin_forbidden", `${why} It can never be an output.`);
  }
  return guards.flatMap(({ chip }) => (chip ? pinWarnings(chip, pin) : []));
}

/** Making a flash or USB pin an input stops the chip or its link as surely as driving it. */
function checkInput(guards: readonly GuardSection[], spelt: string): string[] {
  const pin = Number.parseInt(spelt, 10);
  for (const { chip } of guards) {
    const why = chip && !Number.isNaN(pin) && !isInputOnly(chip, pin) && whyForbidden(chip, pin);
    if (why)
      throw new Refusal("pin_forbidden", `${why} Firmware may read a pin by making it an input, so it is not read.`);
  }
  return [];
}

/** Refuses forbidden writes, and under `strict` those that cannot be read. Returns warnings. */
export function checkBridgeWrites(guards: readonly GuardSection[], text: string, strict: boolean): string[] {
  for (const [, address = ""] of [...text.matchAll(I2C_WRITE), ...text.matchAll(LOOSE_I2C_WRITE)])
    checkAddress(guards, address, strict);
  const warnings = [...text.matchAll(GPIO), ...text.matchAll(LOOSE_GPIO)].flatMap(([, pin = "", mode = ""]) => {
    // 010 is 8 to one parser and 10 to another.
    if (strict && !/^(?:0|[1-9]\d*)$/.test(pin))
      throw new Refusal("pin_forbidden", "The pin is not a plain decimal number.", "Write it like GPIO,13,OUT,1.");
    return /^in(?:put)?$/i.test(mode) ? checkInput(guards, pin) : checkOutput(guards, pin);
  });
  const change = whyReadChanges(guards, text);
  return change ? [...warnings, change] : warnings;
}
