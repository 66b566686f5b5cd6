import { invalidArgument } from "../../base/errors.ts";

export const SUPPLY_VOLTS = 5;
/** The pins as the Arduino core numbers them: A0 is 14. */
export const FIRST_ANALOG_PIN = 14;
export const PIN_COUNT = 20;
/** Pins 0 and 1 carry the serial port. */
export const FIRST_FREE_PIN = 2;

/** A level on a digital pin, volts on an analog one, or null to leave the pin unconnected. */
export type PinInput = number | "high" | "low" | null;
/** Volts by pin number. */
export type PinDrives = [pin: number, volts: number | null][];
/** By pin name: a level, or a duty cycle such as "pwm 50%". */
export type PinOutputs = Record<string, number | string>;

export function pinName(pin: number): string {
  return pin < FIRST_ANALOG_PIN ? `${pin}` : `A${pin - FIRST_ANALOG_PIN}`;
}

function pinNumber(name: string): number {
  const [, prefix = "", digits] = /^([AD]?)(\d{1,2})$/i.exec(name.trim()) ?? [];
  const pin = Number(digits) + (prefix.toUpperCase() === "A" ? FIRST_ANALOG_PIN : 0);
  if (pin >= FIRST_FREE_PIN && pin < PIN_COUNT) return pin;
  const reason = pin < FIRST_FREE_PIN ? "carries the serial port" : "is not on an Uno";
  throw invalidArgument(`Pin ${JSON.stringify(name.slice(0, 20))} ${reason}.`, "The pins are 2 to 13, and A0 to A5.");
}

function voltsOf(name: string, input: PinInput): number | null {
  if (input === null) return null;
  if (typeof input === "string") return input === "high" ? SUPPLY_VOLTS : 0;
  const analog = /^a/i.test(name.trim());
  if (analog && input >= 0 && input <= SUPPLY_VOLTS) return input;
  if (!analog && (input === 0 || input === 1)) return input * SUPPLY_VOLTS;
  throw invalidArgument(
    `Pin ${name} cannot be ${input}.`,
    `Give 0 or 1 for a digital pin, 0 to ${SUPPLY_VOLTS} volts for A0 to A5, or null to disconnect it.`,
  );
}

/** Checks a caller's pins, all before any is driven. */
export function pinDrives(inputs: Record<string, PinInput>): PinDrives {
  return Object.entries(inputs).map(([name, input]) => [pinNumber(name), voltsOf(name, input)]);
}
