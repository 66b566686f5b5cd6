interface Chip {
  pins: number[];
  /** Pins that can never be outputs, grouped by the reason. */
  forbidden: Record<string, number[]>;
  /** Pins whose use as an output gets a warning. */
  risky: Record<string, number[]>;
}

const span = (first: number, last: number): number[] => Array.from({ length: last - first + 1 }, (_, n) => first + n);

const FLASH = "is wired to the flash or PSRAM";
const USB = "carries USB data";
const INPUT_ONLY = "can only be an input";
const STRAPPING = "is a strapping pin: its level at reset decides how the chip boots";
const CONSOLE = "carries the serial console";

export const CHIP_NAMES = ["esp32", "esp32s2", "esp32s3", "esp32c3", "esp32c6", "esp32h2", "uno"] as const;
export type ChipName = (typeof CHIP_NAMES)[number];

/** GPIO numbers, and on the Uno Arduino's pin numbers. */
const CHIPS: Record<ChipName, Chip> = {
  esp32: {
    pins: [...span(0, 19), 21, 22, 23, 25, 26, 27, ...span(32, 39)],
    forbidden: { [FLASH]: [...span(6, 11), 16, 17], [INPUT_ONLY]: span(34, 39) },
    risky: { [STRAPPING]: [0, 2, 5, 12, 15], "selects the flash voltage at reset": [12], [CONSOLE]: [1, 3] },
  },
  esp32s2: {
    pins: [...span(0, 21), ...span(26, 46)],
    forbidden: { [FLASH]: span(26, 32), [USB]: [19, 20], [INPUT_ONLY]: [46] },
    risky: { [STRAPPING]: [0, 45], [CONSOLE]: [43, 44] },
  },
  esp32s3: {
    pins: [...span(0, 21), ...span(26, 48)],
    forbidden: {
      [FLASH]: span(26, 32),
      "is wired to octal flash or PSRAM on many modules": span(33, 37),
      [USB]: [19, 20],
    },
    risky: { [STRAPPING]: [0, 3, 45, 46], [CONSOLE]: [43, 44] },
  },
  esp32c3: {
    pins: span(0, 21),
    forbidden: { [FLASH]: span(12, 17), "powers the flash": [11], [USB]: [18, 19] },
    risky: { [STRAPPING]: [2, 8, 9], [CONSOLE]: [20, 21] },
  },
  esp32c6: {
    pins: span(0, 30),
    forbidden: { [FLASH]: span(24, 30), [USB]: [12, 13] },
    risky: { [STRAPPING]: [4, 5, 8, 9, 15], [CONSOLE]: [16, 17] },
  },
  esp32h2: {
    pins: span(0, 27),
    forbidden: { [FLASH]: span(15, 21), [USB]: [26, 27] },
    risky: { [STRAPPING]: [2, 3, 8, 9, 25], [CONSOLE]: [23, 24] },
  },
  uno: { pins: span(0, 19), forbidden: { "is wired to the USB bridge": [0, 1] }, risky: {} },
};

function reasons(groups: Record<string, number[]>, chip: ChipName, pin: number): string[] {
  return Object.entries(groups).flatMap(([why, pins]) =>
    pins.includes(pin) ? `Pin ${pin} of the ${chip} ${why}.` : [],
  );
}

/** A number that the chip does not have is forbidden too: firmware may wrap it round to one that it has. */
export function whyForbidden(chip: ChipName, pin: number): string | undefined {
  const { pins, forbidden } = CHIPS[chip];
  return pins.includes(pin) ? reasons(forbidden, chip, pin)[0] : `The ${chip} has no pin ${pin}.`;
}

/** True for a pin that can only be an input, so that reading it changes nothing. */
export function isInputOnly(chip: ChipName, pin: number): boolean {
  return CHIPS[chip].forbidden[INPUT_ONLY]?.includes(pin) ?? false;
}

export function pinWarnings(chip: ChipName, pin: number): string[] {
  return reasons(CHIPS[chip].risky, chip, pin);
}

export function forbiddenPins(chip: ChipName): number[] {
  return Object.values(CHIPS[chip].forbidden).flat();
}
