import { expect, test } from "vitest";
import { FlashFailureWatch } from "../../../src/firmware/flash-failures.ts";

const VAGUE = "A fatal error occurred: Could not open COM3, the port is busy or doesn't exist.";
const FATAL = "A fatal error occurred: ";
const NO_FLASH = "WARNING: Failed to communicate with the flash chip, read/write operations will fail.";

function watchOf(lines) {
  const watch = new FlashFailureWatch();
  for (const line of lines) watch.read(line);
  return watch;
}

// Failures that the rigs cannot provoke as any user; test/e2e/toolchain-failures.test.ts has the others.
test.each([
  ["may not open", ["│ Invalid value for '--port' / '-p': Path '/dev/ttyUSB0' is not readable.   │"]],
  ["may not open", ["avrdude OS error: cannot open port /dev/ttyACM0: Permission denied"]],
  ["may not open", [VAGUE, "([Errno 13] could not open port /dev/ttyUSB0: [Errno 13] Permission denied)"]],
  ["Another program", [VAGUE, "(could not open port 'COM3': PermissionError(13, 'Access is denied.', None, 5))"]],
  ["could not open", [VAGUE]],
  ["does not hear", ["Download mode successfully detected, but getting no sync reply: The serial TX path seems down."]],
  ["noisy", ["A fatal error occurred: Invalid head of packet (0x65): Possible serial noise or corruption."]],
  ["out of step", ["avrdude error: protocol expects OK byte 0x10 but got 0x14"]],
  ["read back differs", ["A fatal error occurred: MD5 of file does not match data in flash!"]],
  ["cannot reach its flash", [NO_FLASH, `${FATAL}Packet content transfer stopped (received 8 bytes)`]],
  [
    "cannot reach its flash",
    [NO_FLASH.replace("WARNING", "Warning"), "Chip is ESP32", `${FATAL}The chip stopped responding.`],
  ],
  [
    "another revision",
    [
      NO_FLASH,
      `${FATAL}a.bin requires chip revision in range [v0.3 - v1.99] (this chip is revision v0.0). Use --force to flash anyway.`,
    ],
  ],
  ["helper program", [`${FATAL}Failed to write to target RAM (result was 01070000: Operation timed out)`]],
  ["helper program", [`ERROR: ${FATAL}Failed to start stub flasher. There was no response.`]],
  ["Nothing answered", [`${FATAL}Failed to connect to ESP32: Timed out waiting for packet header`]],
  ["broke off", [`${FATAL}Timed out waiting for packet header`]],
  ["raised the baud", [`${FATAL}Unable to verify flash chip connection (No serial data received.).`]],
  ["another chip", [`${FATAL}This chip is ESP32-S3, not ESP32. Wrong chip argument?`]],
  ["security settings", [`${FATAL}Detected flash encryption and secure download mode enabled.`]],
  ["another revision", [`${FATAL}'bootloader.bin' requires chip`, "revision 3 or higher."]],
  [
    "no valid signature",
    ["avrdude: Device signature = 0x000000", "avrdude: Expected signature for ATmega328P is 1E 95 0F"],
  ],
  ["did not answer", ["avrdude: stk500_getsync() attempt 1 of 10: not in sync: resp=0x00"]],
  ["did not answer", ["Error: programmer is not responding", "Error: unable to open port COM3 for programmer arduino"]],
  ["did not start", ["avrdude: butterfly_recv(): programmer is not responding"]],
  [
    "was not found",
    ["Error: cannot find USB device with vid=0x16c0 pid=0x5dc", "Error: unable to open port usb for programmer usbasp"],
  ],
  ["chip does not answer", ["avrdude: error: program enable: target doesn't answer. 1"]],
  ["image to flash does not", ["avrdude OS error: file build/app.hex is not readable: No such file or directory"]],
  ["USB bootloader", ["dfu-util: No DFU capable USB device available", "*** [upload] Error 74"]],
  [
    "may not open the USB",
    ["dfu-util: Cannot open DFU device 0483:df11", "dfu-util: No DFU capable USB device available"],
  ],
  ["did not start", ["No device found on ttyACM0", "Failed uploading: uploading error: exit status 1"]],
  ["USB bootloader", ["No accessible RP-series devices in BOOTSEL mode were found."]],
  ["protected", ["ERROR: The operation attempted is unavailable due to readback protection in"]],
  ["was not found", ["2026-01-01T10:00:00 WARN usb.c: Couldn't find any ST-Link devices"]],
])("%s: %j", (cause, lines) => {
  expect(watchOf(lines).failure()?.cause).toContain(cause);
});

test.each([
  [
    `${FATAL}Image is empty.`,
    ["Invalid head of packet (0x65)", "$", "", "CMake Error at run_serial_tool.cmake:66 (message):"],
  ],
  [
    "avrdude error: invalid file format q",
    ["avrdude error: programmer is not responding", "avrdude: AVR device initialized", "$"],
  ],
  [
    "Error: Flash loader not found",
    ["$", "FATAL ERROR: command exited with status 1: flasher", "*** [upload] Error 1"],
  ],
  [`${FATAL}Unknown size 3`, ["$", "ninja: build stopped: subcommand failed."]],
  ["ModuleNotFoundError: No module named 'serial'", ["Traceback (most recent call last):", "$"]],
])("an unknown failure is told in the flasher's words: %s", (cause, lines) => {
  expect(watchOf(lines.map((line) => (line === "$" ? cause : line))).failure()).toEqual({ cause });
});

test("a known failure also has the flasher's words", () => {
  const line = `${FATAL}MD5 of file does not match data in flash!`;
  expect(watchOf([line, "Hard resetting via RTS pin..."]).failure()?.cause.endsWith(line)).toBe(true);
});

test("a flasher has given up unless a later attempt wrote the image", () => {
  expect(watchOf(["Hash of data verified.", `${FATAL}The chip stopped responding.`]).gaveUp).toBe(true);
  expect(watchOf([`${FATAL}The chip stopped responding.`, "Hash of data verified."]).gaveUp).toBe(false);
});
