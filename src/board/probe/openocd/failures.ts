import { EXAMPLE_LINES } from "../../../base/config-examples.ts";
import type { ErrorCode } from "../../../base/error-codes.ts";
import { BenchError } from "../../../base/errors.ts";

interface Failure {
  /** Words of OpenOCD's own source, from 0.11 on. The first group is passed to `cause`. */
  pattern: RegExp;
  code: ErrorCode;
  cause(detail: string): string;
  hint: string;
}

const BUSY_HINT = "End the debug session, OpenOCD or other Benchwire that uses it.";

/** Earlier entries explain later ones: a probe that may not be opened also logs "open failed". */
const FAILURES: readonly Failure[] = [
  {
    pattern: /Can't find (.+)/,
    code: "probe_config",
    cause: (file) => `OpenOCD cannot find ${file}.`,
    hint: "Correct `config` under [probe]. Files are looked for in the project, then in OpenOCD's scripts folder.",
  },
  {
    pattern:
      /Debug Adapter has to be specified|session transport was not selected|session's transport is not selected|Check config file order|unable to select a session transport/,
    code: "probe_config",
    cause: () => "OpenOCD was not told which probe to use.",
    hint: `Put the interface file first, as in ${EXAMPLE_LINES.openocdFiles}.`,
  },
  {
    pattern: /cannot be chosen by serial number/,
    code: "probe_config",
    cause: () => "This OpenOCD cannot choose this kind of probe by its serial number.",
    hint: "Install OpenOCD 0.12 or newer.",
  },
  {
    pattern: /LIBUSB_ERROR_ACCESS|Access denied \(insufficient permissions\)|unable to open CMSIS-DAP device/,
    code: "permission_denied",
    cause: () => "OpenOCD may not open the probe.",
    hint: "On Linux, install OpenOCD's udev rules (60-openocd.rules) and plug the probe in again. Elsewhere, close the program that has the probe.",
  },
  {
    pattern: /LIBUSB_ERROR_NOT_SUPPORTED|libusb_open\(\) failed with LIBUSB_ERROR_NOT_FOUND/,
    code: "probe_not_found",
    cause: () => "The probe has no driver that OpenOCD can use.",
    hint: "On Windows, give the probe the WinUSB driver, or use its maker's server.",
  },
  {
    pattern: /LIBUSB_ERROR_BUSY|could not claim interface|maximum number of connections/,
    code: "probe_busy",
    cause: () => "Another program has the probe.",
    hint: BUSY_HINT,
  },
  {
    pattern: /Failed to open device: /,
    code: "probe_busy",
    cause: () => "Another program has the J-Link, or OpenOCD may not open it.",
    hint: "End the debug session that uses it. On Linux, also install OpenOCD's udev rules (60-openocd.rules).",
  },
  {
    pattern: /No device matches the serial string|open failed \(serial mismatch\)/,
    code: "probe_not_found",
    cause: () => "No attached probe has the serial number that was asked for.",
    hint: "Check `serial_number` under [probe]. Without it, that of the console's port is used. `benchwire doctor` lists the probes.",
  },
  {
    pattern: /Multiple devices found/,
    code: "ambiguous_probe",
    cause: () => "Several probes are attached.",
    hint: `Set ${EXAMPLE_LINES.serialNumber}. \`benchwire doctor\` lists the probes.`,
  },
  {
    pattern:
      /open failed|no device found|No J-Link device found|unable to find a matching CMSIS-DAP|unable to open ftdi device|could not find or open device|Failed to connect[:']|LIBUSB_ERROR_NO_DEVICE|remote_bitbang.*(?:Connection reset|Broken pipe|socket closed)/,
    code: "probe_not_found",
    cause: () => "The probe is not attached, or does not answer.",
    hint: "Plug it in with a data cable, and check that the interface file in `config` under [probe] is for this probe.",
  },
  {
    pattern:
      /AP lock engaged|in secured state|Device Security Bit Set|device protected|write protected|sector \d+ is protected|RDP level [12]/,
    code: "chip_locked",
    cause: () => "The chip's flash is protected.",
    hint: "Unlocking erases the whole chip, so ask the user. OpenOCD's command for it is the flash driver's `unlock` or `mass_erase`, or `nrf52_recover`.",
  },
  {
    pattern: /no flash bank found for address (\S+)/,
    code: "wrong_address",
    cause: (address) => `The image is linked for ${address}, where this chip has no flash.`,
    hint: "Correct the flash origin in the linker script, or the target file in `config` under [probe].",
  },
  {
    pattern: /auto_probe failed|Cannot identify target|UNEXPECTED idcode/,
    code: "wrong_chip",
    cause: () => "The chip is not the one that OpenOCD's target file describes.",
    hint: `Name this chip's target file, as in ${EXAMPLE_LINES.openocdFiles}.`,
  },
  {
    pattern: /checksum mismatch|diff \d+ address|verify failed/,
    code: "verify_failed",
    cause: () => "The flash does not hold the image after writing it.",
    hint: 'Flash again. If it persists, check the supply, and slow the probe with commands = ["adapter speed 500"] under [probe].',
  },
  {
    // Some ST-Link clones always read a low voltage, so this counts only when nothing above explains the failure.
    pattern: /target voltage may be too low|VTarget = 0\.\d+ V/,
    code: "chip_not_responding",
    cause: () => "The probe measures no supply on the board.",
    hint: "Power the board, and connect the probe's VTref and ground.",
  },
  {
    pattern:
      /unable to connect to the target|Error connecting DP|scan chain interrogation failed|Could not find MEM-AP|examination failed|not examined|Memory not ready|Not halted/i,
    code: "chip_not_responding",
    cause: () => "The probe works, but the chip does not answer it.",
    hint: 'Check the board\'s power and the debug wires. Firmware that sleeps or reuses the debug pins needs args = ["-c", "reset_config srst_only connect_assert_srst"] under [probe].',
  },
];

/** The cause of a failure, from what OpenOCD logged while it happened, and what it said of the chip `earlier`. */
export function explainOpenocd(log: readonly string[], earlier: readonly string[] = []): BenchError {
  for (const { pattern, code, cause, hint } of FAILURES) {
    const line = [...log, ...(code.includes("chip") ? earlier : [])].find((text) => pattern.test(text));
    if (line !== undefined)
      return new BenchError(code, `${cause(pattern.exec(line)?.[1] ?? "")} OpenOCD: ${line.trim()}`, hint);
  }
  const errors = log.filter((line) => /error|invalid|unknown/i.test(line));
  // The ST-Link driver logs "claim interface failed" only at debug level.
  if (errors.length === 0 && log.includes("It ended with code 1.")) {
    return new BenchError(
      "probe_busy",
      `OpenOCD ended without a reason, as it does when another program has the ST-Link. OpenOCD: ${log.at(-2)}`,
      BUSY_HINT,
    );
  }
  const shown = errors.length > 0 ? errors.slice(0, 3) : log.slice(-3);
  return new BenchError(
    "probe_failed",
    `OpenOCD failed: ${shown.join(" ").slice(0, 500)}`,
    "Check the probe's cable, and [probe] in benchwire.toml.",
  );
}
