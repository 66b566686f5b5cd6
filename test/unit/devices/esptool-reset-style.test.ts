import { expect, test } from "vitest";
import { portInfoOf } from "../../../src/devices/discovery.ts";
import { resetStyleOf } from "../../../src/devices/reset.ts";

test.each([
  ["a bridge", { vid: 0x1a86, pid: 0x7523 }, "esp_classic"],
  ["a port without USB ids", {}, "esp_classic"],
  ["a CP2102C", { vid: 0x10c4, pid: 0xea64 }, "cp2102c"],
  ["USB-Serial/JTAG", { vid: 0x303a, pid: 0x1001, product: "USB JTAG/serial debug unit" }, "usb_jtag"],
  ["an unknown device, which may need DTR,", { vid: 0x1234, pid: 0x5678 }, "generic"],
])("where esptool flashes, %s has its own style", (_, facts, style) => {
  expect(resetStyleOf(portInfoOf({ port: "p", transport: "usb", ...facts }), true)).toBe(style);
});
