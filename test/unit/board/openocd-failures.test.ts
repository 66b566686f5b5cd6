import { expect, test } from "vitest";
import { explainOpenocd } from "../../../src/board/probe/openocd/failures.ts";

// Each line is a message of OpenOCD's source, in the order in which its drivers log them.
test.each([
  ["probe_not_found", ["Error: open failed"]],
  ["probe_not_found", ["Error: unable to find a matching CMSIS-DAP device"]],
  ["probe_not_found", ["Error: No J-Link device found"]],
  ["permission_denied", ["Error: libusb_open() failed with LIBUSB_ERROR_ACCESS", "Error: open failed"]],
  [
    "permission_denied",
    [
      "Warn : could not open device 0x2e8a:0x000c: Access denied (insufficient permissions)",
      "Error: unable to find a matching CMSIS-DAP device",
    ],
  ],
  [
    "probe_busy",
    ["Error: libusb_claim_interface() failed with LIBUSB_ERROR_BUSY", "Error: unable to open ftdi device"],
  ],
  [
    "probe_busy",
    ["Warn : could not claim interface: Resource busy", "Error: unable to find a matching CMSIS-DAP device"],
  ],
  ["probe_busy", ["Info : clock speed 1000 kHz", "It ended with code 1."]],
  ["ambiguous_probe", ["Error: Multiple devices found, specify the desired device"]],
  ["chip_not_responding", ["Error: Error connecting DP: cannot read IDR"]],
  ["chip_not_responding", ["Error: JTAG scan chain interrogation failed: all ones"]],
  [
    "chip_locked",
    [
      "Error: Could not find MEM-AP to control the core",
      "nRF52 device has AP lock engaged (see UICR APPROTECT register).",
    ],
  ],
  ["chip_locked", ["Error: stm32x device protected", "Error: failed erasing sectors 0 to 3"]],
  ["verify_failed", ["Error: checksum mismatch - attempting binary compare"]],
  ["probe_failed", ["Info : Target voltage: 3.240000", "Error: something new"]],
])("%s: %j", (code, log) => {
  expect(explainOpenocd(log)).toMatchObject({ code, hint: expect.stringMatching(/\w/) });
});

test("a missing supply explains a silent chip, but not a later failure with a cause of its own", () => {
  const start = ["Error: target voltage may be too low for reliable debugging"];
  expect(explainOpenocd([...start, "Error: init mode failed (unable to connect to the target)"]).message).toMatch(
    /no supply/,
  );
  expect(explainOpenocd(["Warn : no flash bank found for address 0x00000000"], start).code).toBe("wrong_address");
});
