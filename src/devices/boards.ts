import type { PortFacts } from "./port-info.ts";
import type { ResetStyle } from "./reset-sequences.ts";

export interface KnownBoard {
  vids: readonly number[];
  /** Without `pids`, the entry covers all of the vendor's other products. */
  pids?: readonly number[];
  name: string;
  /** An Espressif chip, or a bridge that ESP boards commonly carry. */
  esp?: true;
  /** `none`: DTR and RTS reach no pin, as on a debug probe's serial port. */
  reset?: ResetStyle | "none";
  /** Where firmware provides the USB port, one board shows any of its family's identities in turn. */
  family?: string;
  /** The serial number describes the firmware and not the board. */
  sharedSerial?: true;
}

const ESPRESSIF = [0x303a];
const SILABS = [0x10c4];
const WCH = [0x1a86];
const ARDUINO = [0x2341, 0x2a03];
const RASPBERRY_PI = [0x2e8a];
const ST = [0x0483];

const ESP_OTG = { vids: ESPRESSIF, esp: true, reset: "usb_otg", family: "esp" } as const;
const PICO = { vids: RASPBERRY_PI, reset: "touch_1200", family: "rp2" } as const;

/** An Arduino with native USB sets the top bit of its bootloader's product ID while a sketch runs. */
function nativeArduino(name: string, bootloaderPid: number): KnownBoard {
  return { vids: ARDUINO, pids: [bootloaderPid, bootloaderPid | 0x8000], name, reset: "touch_1200", family: name };
}

const ESP_TINYUSB: KnownBoard = { ...ESP_OTG, name: "ESP32 (native USB)" };

/** Boards by USB id. The first entry that matches wins. */
const KNOWN_BOARDS: readonly KnownBoard[] = [
  { vids: ESPRESSIF, pids: [0x1001], name: "ESP32 (USB-Serial/JTAG)", esp: true, reset: "usb_jtag", family: "esp" },
  { ...ESP_OTG, pids: [0x0002], name: "ESP32-S2 (USB-OTG)" },
  { ...ESP_OTG, pids: [0x0009], name: "ESP32-S3 (USB-OTG)" },
  ESP_TINYUSB,
  { vids: SILABS, pids: [0xea64], name: "CP2102C bridge", esp: true, reset: "cp2102c" },
  { vids: SILABS, pids: [0xea60, 0xea70, 0xea71], name: "CP210x bridge", esp: true },
  { vids: WCH, pids: [0x7523, 0x7522], name: "CH340 bridge", esp: true },
  { vids: WCH, pids: [0x55d3], name: "CH343 bridge", esp: true },
  { vids: WCH, pids: [0x55d4], name: "CH9102 bridge", esp: true },
  { vids: [0x0403], pids: [0x6001, 0x6010, 0x6011, 0x6014, 0x6015], name: "FTDI bridge", esp: true },
  { vids: [0x067b], pids: [0x2303], name: "PL2303 bridge" },
  { vids: ARDUINO, pids: [0x0001, 0x0043, 0x006a, 0x0243], name: "Arduino Uno", reset: "arduino" },
  { vids: ARDUINO, pids: [0x0010, 0x0042, 0x0210, 0x0242], name: "Arduino Mega", reset: "arduino" },
  { ...nativeArduino("Arduino Leonardo", 0x0036), sharedSerial: true },
  { ...nativeArduino("Arduino Micro", 0x0037), sharedSerial: true },
  { ...nativeArduino("Arduino Micro", 0x0237), sharedSerial: true },
  nativeArduino("Arduino Zero", 0x004d),
  nativeArduino("Arduino MKR WiFi 1010", 0x0054),
  nativeArduino("Arduino Nano 33 IoT", 0x0057),
  nativeArduino("Arduino Nano 33 BLE", 0x005a),
  { vids: ARDUINO, name: "Arduino" },
  { vids: RASPBERRY_PI, pids: [0x000c], name: "Raspberry Pi Debug Probe", reset: "none" },
  { ...PICO, pids: [0x000a], name: "RP2040 (Pico SDK)" },
  { ...PICO, pids: [0x0005], name: "Raspberry Pi Pico (MicroPython)" },
  { ...PICO, name: "RP2040 or RP2350" },
  { vids: ST, pids: [0x3748, 0x374b, 0x374e, 0x374f, 0x3752, 0x3753, 0x3754], name: "ST-Link", reset: "none" },
  { vids: ST, pids: [0x5740], name: "STM32 (native USB)", reset: "none" },
  { vids: [0x1366], name: "J-Link", reset: "none" },
  { vids: [0x0d28], pids: [0x0204], name: "DAPLink", reset: "none" },
  { vids: [0x1d50], pids: [0x6018], name: "Black Magic Probe", reset: "none" },
  { vids: [0x1fc9], pids: [0x0090, 0x0143], name: "NXP LPC-Link or MCU-Link", reset: "none" },
  { vids: [0x03eb], pids: [0x2111, 0x2145, 0x2169, 0x2175], name: "Microchip EDBG", reset: "none" },
  { vids: [0x04b4], pids: [0xf154, 0xf155, 0xf166], name: "KitProg3", reset: "none" },
  { vids: [0x0451], pids: [0xbef3], name: "XDS110", reset: "none" },
  { vids: [0x1cbe], pids: [0x00fd], name: "TI ICDI", reset: "none" },
  { vids: WCH, pids: [0x8010, 0x8012], name: "WCH-Link", reset: "none" },
  { vids: [0x16c0], pids: [0x0483], name: "Teensy", reset: "none" },
  { vids: [0x239a], name: "Adafruit board", reset: "touch_1200", family: "adafruit" },
  { vids: [0x2886], name: "Seeed board", reset: "touch_1200", family: "seeed" },
  { vids: [0x2fe3], name: "Zephyr (native USB)", reset: "none", family: "zephyr" },
];

export function knownBoard({ vid, pid, product }: Pick<PortFacts, "vid" | "pid" | "product">): KnownBoard | undefined {
  if (vid === undefined || pid === undefined) return undefined;
  const known = KNOWN_BOARDS.find((board) => board.vids.includes(vid) && (board.pids?.includes(pid) ?? true));
  // Arduino's TinyUSB on an ESP32-S3 borrows the ids of USB-Serial/JTAG, and gives the board's name as its product.
  // Windows reports its driver's name instead, in any language.
  const borrowed = known?.reset === "usb_jtag" && process.platform !== "win32" && product && !product.includes("JTAG");
  return borrowed ? ESP_TINYUSB : known;
}

/** Factory and example values: zeros, `0001`, and the digits in order. */
const PLACEHOLDER_SERIAL = /^(0*1?|0?123456(78(90?)?)?|0123456789ab(cdef)?)$/i;

/** Whether the serial number can be expected to belong to one board alone. */
export function hasOwnSerial(port: Pick<PortFacts, "vid" | "pid" | "serial_number">): boolean {
  return !PLACEHOLDER_SERIAL.test(port.serial_number ?? "") && !knownBoard(port)?.sharedSerial;
}

/** Whether this board is known to restart into its bootloader when its port is set to `baud`. */
export function rebootsAt(port: Pick<PortFacts, "vid" | "pid"> | undefined, baud: number): boolean {
  return baud === 1200 && knownBoard(port ?? {})?.reset === "touch_1200";
}
