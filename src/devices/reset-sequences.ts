import type { LineLevels } from "../transport/transport.ts";

export const RESET_STYLES = [
  "generic",
  "esp_classic",
  "cp2102c",
  "usb_jtag",
  "usb_otg",
  "arduino",
  "touch_1200",
] as const;

export type ResetStyle = (typeof RESET_STYLES)[number];
export type ResetMode = "run" | "bootloader";

export type ResetStep =
  /** `together` asks for both lines in one call, where the system has one. */
  | { lines: Partial<LineLevels>; together?: true; windowsOnly?: true }
  | { waitMs: number }
  | { baud: number }
  /** The last moment at which the new boot cannot have printed. */
  | "mark"
  /** Back to the baud rate and levels from before. */
  | "restore";

export interface ResetSequences {
  run?: readonly ResetStep[];
  bootloader: readonly ResetStep[];
  /** The chip provides the USB port itself, which may leave the bus and return. */
  vanishes?: true;
}

// An ESP board's two transistors make RTS alone hold reset, and DTR alone pull the boot pin low.
const BOTH_OFF = { lines: { dtr: false, rts: false } };
const BOTH_ON = { lines: { dtr: true, rts: true } };
const HOLD_RESET = { lines: { dtr: false, rts: true } };
const BOOT_PIN = { lines: { dtr: true, rts: false } };

const wait = (waitMs: number): ResetStep => ({ waitMs });

/** The boot pin is sampled as reset ends, so on a board with little capacitance the two must change as one. */
const ESP_DOWNLOAD: readonly ResetStep[] = [HOLD_RESET, wait(100), "mark", { ...BOOT_PIN, together: true }, wait(50)];

/** An Uno runs on until DTR's edge reaches its reset pin, through a capacitor that must first discharge. */
const DTR_PULSE: readonly ResetStep[] = [BOTH_OFF, wait(250), "mark", BOTH_ON];

export const SEQUENCES: Record<ResetStyle, ResetSequences> = {
  generic: { run: [HOLD_RESET, wait(100), "mark", BOTH_ON], bootloader: [...ESP_DOWNLOAD, BOTH_OFF] },
  esp_classic: { run: [HOLD_RESET, wait(100), "mark", BOTH_OFF], bootloader: [...ESP_DOWNLOAD, BOTH_OFF] },
  // This bridge moves RTS by itself when data arrives. With DTR left on, that cannot reset the chip.
  cp2102c: {
    run: [HOLD_RESET, wait(100), "mark", BOTH_ON, wait(100), BOOT_PIN, { ...BOTH_OFF, windowsOnly: true }],
    bootloader: ESP_DOWNLOAD,
  },
  // DTR alone sets a download flag and both off clears it. No pin is held, so the mark precedes the request.
  usb_jtag: {
    run: [BOTH_OFF, "mark", HOLD_RESET, wait(100), BOTH_OFF],
    bootloader: [BOTH_OFF, wait(100), BOOT_PIN, wait(100), BOTH_ON, "mark", HOLD_RESET, wait(100), BOTH_OFF],
    vanishes: true,
  },
  // Software on the chip watches the lines, and expects to see them change one at a time. Arduino's TinyUSB console
  // prints only while DTR is on, and its `Serial` is true only once RTS is on too.
  usb_otg: {
    run: [HOLD_RESET, wait(200), "mark", BOTH_OFF, wait(200), BOTH_ON],
    bootloader: [HOLD_RESET, wait(100), BOTH_ON, "mark", BOOT_PIN, wait(50), BOTH_OFF],
    vanishes: true,
  },
  arduino: { run: DTR_PULSE, bootloader: DTR_PULSE },
  // An RP2040 acts on the baud rate alone, an Arduino on DTR falling. Raising DTR too soon calls its reset off.
  touch_1200: {
    bootloader: [{ lines: { dtr: true } }, "mark", { baud: 1200 }, { lines: { dtr: false } }, wait(500), "restore"],
    vanishes: true,
  },
};

/** Boards with USB of their own restart into their bootloader when the host sets 1200 baud, and a Teensy at 134. */
export function startsBootloader(baud: number): boolean {
  return baud === 1200 || baud === 134;
}
